"""Scores by the values of a column, and the segments that are worse than chance would make them."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from nnrun.counting import mid_ranks
from nnrun.scoring import uncertainty
from nnrun.scoring.metrics import HIGHER_IS_BETTER, SCORERS
from nnrun.tables.categories import parse_categories
from nnrun.tables.parsing import AMOUNTS, ColumnType, parse_numbers
from nnrun.tables.raw import RawTable

_BINS, _FEW_VALUES, _MOST_VALUES = 5, 12, 50
_FALSE_ALARMS = 0.01  # of all segments together
_FEWEST_ROWS, _CLEARLY_WORSE = 10, 1.15
EMPTY, OTHERS = "(empty)", "(others)"


class Segment(BaseModel):
    column: str
    value: str
    rows: int
    target: str | None = None
    """Of several."""
    metric: str
    score: float
    overall: float
    interval: tuple[float, float] | None
    is_worse: bool
    """Than the other rows, beyond chance."""


class Grouping(NamedTuple):
    codes: np.ndarray
    labels: list[str]


def grouping(table: RawTable, name: str, column_type: ColumnType) -> Grouping:
    """Numbers and dates of many values are cut into bins of equal size."""
    if column_type.kind not in (*AMOUNTS, "date"):
        cells = parse_categories(table, name)
        counts = np.bincount(cells.codes[cells.codes >= 0], minlength=len(cells.labels))
        commonest = np.argsort(-counts, kind="stable")[:_MOST_VALUES]
        ranks = np.full(len(counts) + 1, len(commonest))
        ranks[commonest], ranks[-1] = np.arange(len(commonest)), len(commonest) + 1
        return Grouping(ranks[cells.codes], [*(cells.labels[c] for c in commonest), OTHERS, EMPTY])
    values, text = parse_numbers(table, name, column_type), table.text(name)
    rows = np.flatnonzero(np.isfinite(values))
    rows = rows[np.argsort(values[rows], kind="stable")]
    bins = np.unique(values[rows], return_inverse=True)[1]
    if len(rows) and bins[-1] >= _FEW_VALUES:
        bins = uncertainty.blocks(values[rows], _BINS)
    ends = (rows[bins == each][[0, -1]] for each in range(bins.max(initial=-1) + 1))
    labels = [" to ".join(dict.fromkeys(map(str.strip, text.take(e).to_pylist()))) for e in ends]
    codes = np.full(len(values), len(labels))
    codes[rows] = bins
    return Grouping(codes, [*labels, EMPTY])


def segments(
    groupings: Mapping[str, Grouping],
    metric: str,
    truth: np.ndarray,
    predicted: np.ndarray,
    units: np.ndarray | None = None,
    target: str | None = None,
    targets: int = 1,
) -> Iterator[Segment]:
    """`metric` is a mean over rows, or the root of one."""
    overall, are_counts = SCORERS[metric](truth, predicted), metric in HIGHER_IS_BETTER
    values = uncertainty.row_values(metric, truth, predicted)
    errors = 1 - values if are_counts else values ** (0.5 if metric in uncertainty.ROOTS else 1)
    evidence = errors if are_counts else _ranks(errors)
    tests = sum(np.count_nonzero(np.bincount(g.codes) >= _FEWEST_ROWS) for g in groupings.values())
    for column, (codes, labels) in groupings.items():
        for code in np.unique(codes):
            rows = np.flatnonzero(is_in := codes == code)
            own = None if units is None else np.unique(units[rows], return_inverse=True)[1]
            yield Segment(
                column=column,
                value=labels[code],
                rows=len(rows),
                target=target,
                metric=metric,
                overall=overall,
                score=SCORERS[metric](truth[rows], predicted[rows]),
                interval=uncertainty.interval(metric, values[rows], own, len(rows)),
                is_worse=_FEWEST_ROWS <= len(rows) <= len(codes) - _FEWEST_ROWS
                and errors[rows].mean() > _CLEARLY_WORSE * errors[~is_in].mean()
                and _chance(evidence, is_in, units, are_counts) * tests * targets < _FALSE_ALARMS,
            )


def _ranks(errors: np.ndarray) -> np.ndarray:
    """So that one freak row cannot condemn its segment."""
    return mid_ranks(errors) / len(errors)


def _chance(
    errors: np.ndarray, is_in: np.ndarray, units: np.ndarray | None, are_counts: bool
) -> float:
    """Of so many errors in the segment, if it made no difference."""
    from scipy.special import bdtrc, ndtr, stdtr

    terms = (errors - errors.mean()) * (is_in - is_in.mean())
    chance = ndtr(-terms.sum() / (errors.std() * is_in.std() * np.sqrt(len(errors))))
    if are_counts and is_in.mean() < 0.2:  # few errors are too skewed for a bell curve
        chance = bdtrc(errors[is_in].sum() - 1, is_in.sum(), errors.mean())
    if units is not None:
        sums = np.bincount(units, terms)
        noise = sums.std() * np.sqrt(len(sums)) + 1e-30
        chance = max(chance, stdtr(max(len(np.unique(units[is_in])) - 1, 1), -sums.sum() / noise))
    return float(chance)
