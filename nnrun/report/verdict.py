"""Is the network any good? Its held-out score beside the baselines', in plain words."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from nnrun.report import uncertainty
from nnrun.report.analysis import Analysis, Comparison, Estimate, Outcome, Verdict
from nnrun.report.baselines import CONSTANT, LINEAR, Baseline
from nnrun.report.evidence import Scored, Units
from nnrun.runs.record import DataSummary
from nnrun.scores import HIGHER_IS_BETTER, SCORERS, Scores
from nnrun.wording import counted, number

_SIGNIFICANCE = 0.05
_IMBALANCE = 3  # the largest class over the smallest
_FEW_UNITS, _TOO_FEW_UNITS, _FEW_OF_A_CLASS = 30, 6, 5

_CONCLUSIONS: dict[tuple[Outcome | None, Outcome | None], str] = {
    ("better", "better"): "The network beats both baselines.",
    ("better", "unclear"): "The network beats a constant guess, but has no clear lead over a "
    "linear model.",
    ("better", "worse"): "The network beats a constant guess, but a linear model does better.",
    ("unclear", "better"): "The network beats a linear model, but has no clear lead over a "
    "constant guess.",
    ("unclear", "unclear"): "The network is not clearly better than either baseline.",
    ("unclear", "worse"): "The network loses to a linear model, and does not clearly beat a "
    "constant guess.",
    ("worse", "better"): "The network beats a linear model, but a constant guess does better.",
    ("worse", "unclear"): "The network does worse than a constant guess.",
    ("worse", "worse"): "The network does worse than both baselines.",
    ("better", None): "The network beats a constant guess.",
    ("unclear", None): "The network is not clearly better than a constant guess.",
    ("worse", None): "The network does worse than a constant guess.",
    (None, None): "There is no baseline to compare the network with.",
}
_NOTHING_HELD_OUT = "No rows were held out, so nothing shows how the network does on new ones."
_REASONS = {
    "auc": "The classes are imbalanced, so the verdict goes by auc: accuracy flatters a guess.",
    "f1": "The classes are imbalanced, so the verdict goes by f1, where each class counts alike.",
    "r2": "The verdict goes by the mean r2 of the targets, which does not depend on their units.",
}


def judge(
    scored: Scored,
    data: DataSummary,
    baselines: list[Baseline],
    baseline_scores: dict[str, Scores],
    units: Units | None,
) -> Verdict:
    metric = _headline_metric(scored, data)
    headline = _estimate(metric, scored, baselines, units)
    by_target = [
        _estimate_alone(column, name, scored, baselines, units)
        for column, name in enumerate(data.targets if len(data.targets) > 1 else [])
    ]
    conclusion = _CONCLUSIONS[headline.outcome(CONSTANT), headline.outcome(LINEAR)]
    method = [_REASONS[metric]] if metric in _REASONS else []
    method += [baseline.description for baseline in baselines]
    method.append(
        f"Intervals and paired tests treat each {units.noun if units else 'row'} as one piece of "
        "evidence. They cover the luck of the split, and not that of the seed."
    )
    return Verdict(
        part=scored.part,
        rows=len(scored.truth),
        headline=headline,
        by_target=by_target,
        conclusion=_NOTHING_HELD_OUT if scored.part == "train" else conclusion,
        cautions=_cautions(scored, data, units, by_target),
        method=method,
        baseline_scores=baseline_scores,
    )


def _class_counts(scored: Scored) -> np.ndarray:
    return np.bincount(scored.truth[scored.truth >= 0], minlength=scored.predicted.shape[1])


def _headline_metric(scored: Scored, data: DataSummary) -> str:
    if not data.classes:
        has_r2 = len(data.targets) > 1 and scored.truth.var(axis=0).all()
        return "r2" if has_r2 else "rmse"
    trained = [counts["train"] for counts in data.classes.values()]
    if max(trained) < _IMBALANCE * min(trained) or len(scored.truth) < _FEW_UNITS:
        return "accuracy"
    if len(trained) > 2:
        return "f1"
    return "auc" if _class_counts(scored).min() >= _FEW_OF_A_CLASS else "accuracy"


def _estimate(
    metric: str, scored: Scored, baselines: list[Baseline], units: Units | None
) -> Estimate:
    truth, codes = scored.truth, units.codes if units else None
    value = SCORERS[metric](truth, scored.predicted)
    values = uncertainty.row_values(metric, truth, scored.predicted)
    comparisons = []
    for baseline in baselines:
        if not math.isfinite(theirs := SCORERS[metric](truth, baseline.predicted)):
            continue
        their_values = uncertainty.row_values(metric, truth, baseline.predicted)
        p_value = uncertainty.p_value(values, their_values, codes)
        is_ahead = (value > theirs) == (metric in HIGHER_IS_BETTER)
        outcome: Outcome = "better" if is_ahead else "worse"
        outcome = outcome if p_value < _SIGNIFICANCE else "unclear"
        comparisons.append(
            Comparison(baseline=baseline.name, value=theirs, p_value=p_value, outcome=outcome)
        )
    rarest = min(filter(None, _class_counts(scored)), default=1) if truth.ndim == 1 else len(truth)
    # On the rows that it was fitted to, an interval would promise what it cannot keep.
    is_held_out = scored.part != "train"
    interval = uncertainty.interval(metric, values, codes, int(rarest)) if is_held_out else None
    return Estimate(metric=metric, value=value, interval=interval, comparisons=comparisons)


def _estimate_alone(
    column: int, name: str, scored: Scored, baselines: list[Baseline], units: Units | None
) -> Estimate:
    alone = Scored(scored.part, scored.truth[:, [column]], scored.predicted[:, [column]])
    theirs = [replace(each, predicted=each.predicted[:, [column]]) for each in baselines]
    return _estimate("rmse", alone, theirs, units).model_copy(update={"target": name})


def _cautions(
    scored: Scored, data: DataSummary, units: Units | None, by_target: list[Estimate]
) -> list[str]:
    if scored.part == "train":
        return []
    cautions = []
    count = int(units.codes.max()) + 1 if units else len(scored.truth)
    if count < _FEW_UNITS:
        few = counted(count, units.noun if units else "row")
        shows = (
            "no gap can be told from luck" if count < _TOO_FEW_UNITS else "small gaps do not show"
        )
        cautions.append(f"With only {few} held out, {shows}.")
    if scored.part == "validation":
        cautions.append("There are no test rows. Validation rows flatter what was chosen on them.")
    if data.classes and len(scored.truth) >= _FEW_UNITS:
        counts, labels = _class_counts(scored), list(data.classes)
        chosen = np.unique(scored.predicted.argmax(axis=1))
        if len(chosen) == 1:
            cautions.append(f'It predicts "{labels[chosen[0]]}" for every row.')
        if len(labels) == 2 and counts.min() < _FEW_OF_A_CLASS:
            rare, rows = labels[counts.argmin()], counted(int(counts.min()), "held-out row")
            cautions.append(f'"{rare}" has {rows}: too few to tell how well it is found.')
    for baseline in (CONSTANT, LINEAR):
        if lost := [f'"{e.target}"' for e in by_target if e.outcome(baseline) == "worse"]:
            more = f" and {len(lost) - 3} more" if lost[3:] else ""
            cautions.append(f"A {baseline} does better on {', '.join(lost[:3])}{more}.")
    return cautions


def terminal_lines(analysis: Analysis) -> list[str]:
    lines = []
    if verdict := analysis.verdict:
        headline = verdict.headline
        score = f"{verdict.part.capitalize()} {headline.metric} {number(headline.value)}"
        if headline.interval:
            score += " (95% interval {} to {})".format(*map(number, headline.interval))
        others = ", ".join(f"{c.baseline} {number(c.value)}" for c in headline.comparisons)
        lines.append(f"Verdict: {verdict.conclusion}")
        lines.append(f"  {score}; {others}." if others else f"  {score}.")
        lines += [f"  {caution}" for caution in verdict.cautions]
    if reading := analysis.reading:
        lines.append(f"Curves:  {reading.pattern.capitalize()}. {reading.evidence}")
        lines.append(f"Next:    {reading.next_step}")
    return lines
