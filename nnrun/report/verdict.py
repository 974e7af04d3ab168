"""Is the network any good? Its held-out score beside the baselines', in plain words."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nnrun.heads.base import Head
from nnrun.preprocess.units import Units
from nnrun.report.analysis import Analysis, Comparison, Estimate, Outcome, Verdict
from nnrun.report.evidence import Scored
from nnrun.runs.record import DataSummary
from nnrun.scoring import uncertainty
from nnrun.scoring.baselines import CONSTANT, LAST_SEASON, LAST_VALUE, LINEAR, TREES, Baseline
from nnrun.scoring.metrics import HIGHER_IS_BETTER, SCORERS, Scores
from nnrun.wording import Note, counted, listed, number

_FEW_UNITS, _TOO_FEW_UNITS = 30, 6

_IN_A_SENTENCE = {
    CONSTANT: "a constant guess",
    LINEAR: "a linear model",
    TREES: "boosted trees",
    LAST_VALUE: "the last value",
    LAST_SEASON: "the last season",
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
    conclusion = _conclusion(headline)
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
        beside=[_estimate(name, scored, head, baselines, units) for name in head.BESIDE],
        conclusion=_NOTHING_HELD_OUT if scored.part == "train" else conclusion,
        cautions=_cautions(scored, head, units, by_target),
        method=method,
        baseline_scores=baseline_scores,
    )


def _conclusion(headline: Estimate) -> str:
    def having(outcome: Outcome, joint: str) -> str:
        names = [_IN_A_SENTENCE[c.baseline] for c in headline.comparisons if c.outcome == outcome]
        return f" {joint} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))

    beaten, level, ahead = having("better", "and"), having("unclear", "or"), having("worse", "and")
    if not (beaten or level or ahead):
        return "There is no baseline to compare the network with."
    if ahead:
        return f"The network loses to {ahead}." + (f" It beats {beaten}." if beaten else "")
    if not beaten:
        return f"The network is not clearly better than {level}."
    return f"The network beats {beaten}" + (
        f", but has no clear lead over {level}." if level else "."
    )


def warnings_of(analysis: Analysis) -> list[Note]:
    """What a script should not miss. A draw with a model is no cause for one."""
    if not (verdict := analysis.verdict):
        return []
    outcomes = {each.baseline: each.outcome for each in verdict.headline.comparisons}
    notes = [Note("weak_evidence", caution) for caution in verdict.cautions]
    if "worse" in outcomes.values():
        return [Note("baseline_wins", verdict.conclusion), *notes]
    if "unclear" in (outcomes.get(CONSTANT), outcomes.get(LAST_VALUE)):
        return [Note("no_better_than_a_guess", verdict.conclusion), *notes]
    return notes


def _estimate(
    metric: str, scored: Scored, head: Head, baselines: list[Baseline], units: Units | None
) -> Estimate:
    truth, codes = scored.truth, units.codes if units else None

    def scores(predicted: np.ndarray) -> tuple[float, np.ndarray]:
        by_row = uncertainty.row_values(metric, truth, predicted, codes)
        return SCORERS[metric](truth, predicted), by_row

    def meet(
        one: tuple[float, np.ndarray], other: tuple[float, np.ndarray]
    ) -> tuple[float, Outcome]:
        p_value = uncertainty.paired_test(one[1], other[1], codes).p_value
        if p_value >= uncertainty.SIGNIFICANCE:
            return p_value, "unclear"
        return p_value, "better" if (one[0] > other[0]) == (metric in HIGHER_IS_BETTER) else "worse"

    ours = value, values = scores(scored.predicted)
    defined = (b for b in baselines if math.isfinite(SCORERS[metric](truth, b.predicted)))
    theirs, comparisons = {each.name: scores(each.predicted) for each in defined}, []
    for name, their in theirs.items():
        p_value, outcome = meet(ours, their)
        is_telling = meet(their, theirs.get(CONSTANT, their))[1] == "better"
        comparisons.append(
            Comparison(
                baseline=name,
                value=their[0],
                p_value=p_value,
                outcome=outcome,
                beats_a_guess=is_telling,
            )
        )
    # On the rows that it was fitted to, an interval would promise what it cannot keep.
    is_held_out = scored.part != "train"
    interval = (
        uncertainty.interval(metric, values, codes, head.evidence(truth)) if is_held_out else None
    )
    is_undecidable = (len(truth) if codes is None else codes.max() + 1) < _TOO_FEW_UNITS
    return Estimate(
        metric=metric,
        value=value,
        interval=interval,
        comparisons=comparisons,
        is_undecidable=is_undecidable,
    )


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
    if units and units.are_blocks and count >= _TOO_FEW_UNITS:  # their number is ours, not luck's
        units, count = None, len(scored.truth)
    if count < _FEW_UNITS:
        few = counted(count, units.noun if units else "row")
        shows = (
            "no gap can be told from luck" if count < _TOO_FEW_UNITS else "small gaps do not show"
        )
        cautions.append(f"With only {few} held out, {shows}.")
    if scored.part == "validation":
        cautions.append("There are no test rows. Validation rows flatter what was chosen on them.")
    cautions += head.cautions(scored.truth, scored.predicted)
    for baseline, named in _IN_A_SENTENCE.items():
        if lost := [f'"{e.target}"' for e in by_target if e.outcome(baseline) == "worse"]:
            cautions.append(f"The network loses to {named} on {listed(lost, 3)}.")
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
        for each in verdict.beside:
            theirs = "".join(f", {c.baseline} {number(c.value)}" for c in each.comparisons)
            lines.append(f"  {each.metric} {number(each.value)}{theirs.replace(',', ';', 1)}.")
        lines += [f"  {caution}" for caution in verdict.cautions]
    if reading := analysis.reading:
        lines.append(f"Curves:  {reading.pattern.capitalize()}. {reading.evidence}")
        lines.append(f"Next:    {reading.next_step}")
    return lines
