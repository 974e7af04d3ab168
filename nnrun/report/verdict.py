"""Is the network any good? Its held-out score beside the baselines', in plain words."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

from nnrun.heads.base import Head
from nnrun.report.analysis import Analysis, Comparison, Estimate, Outcome, Verdict
from nnrun.report.evidence import Scored, Units
from nnrun.runs.record import DataSummary
from nnrun.scoring import uncertainty
from nnrun.scoring.baselines import CONSTANT, LINEAR, Baseline
from nnrun.scoring.metrics import HIGHER_IS_BETTER, SCORERS, Scores
from nnrun.wording import counted, number

_SIGNIFICANCE = 0.05
_FEW_UNITS, _TOO_FEW_UNITS = 30, 6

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
    head: Head,
    data: DataSummary,
    baselines: list[Baseline],
    baseline_scores: dict[str, Scores],
    units: Units | None,
) -> Verdict:
    metric = head.headline(scored.truth, data)
    headline = _estimate(metric, scored, head, baselines, units)
    by_target = [*_estimates_alone(scored, head, baselines, units)]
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
        cautions=_cautions(scored, head, units, by_target),
        method=method,
        baseline_scores=baseline_scores,
    )


def _estimate(
    metric: str, scored: Scored, head: Head, baselines: list[Baseline], units: Units | None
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
    # On the rows that it was fitted to, an interval would promise what it cannot keep.
    is_held_out = scored.part != "train"
    interval = (
        uncertainty.interval(metric, values, codes, head.evidence(truth)) if is_held_out else None
    )
    return Estimate(metric=metric, value=value, interval=interval, comparisons=comparisons)


def _estimates_alone(
    scored: Scored, head: Head, baselines: list[Baseline], units: Units | None
) -> Iterator[Estimate]:
    for column, (name, metric) in enumerate(head.scored_alone().items()):
        alone = Scored(scored.part, scored.truth[:, [column]], scored.predicted[:, [column]])
        theirs = [replace(each, predicted=each.predicted[:, [column]]) for each in baselines]
        yield _estimate(metric, alone, head, theirs, units).model_copy(update={"target": name})


def _cautions(
    scored: Scored, head: Head, units: Units | None, by_target: list[Estimate]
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
    cautions += head.cautions(scored.truth, scored.predicted)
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
