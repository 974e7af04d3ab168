"""What each of a column's many values does to the target, as a few inputs.

A training row's inputs never rest on its own target, nor, in a split by time, on a later one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nnrun import scratch
from nnrun.encoders.base import Lesson
from nnrun.encoders.category_feature import CategoryFeature
from nnrun.seeds import Stream, generator
from nnrun.tables.categories import Categories

# With fewer values, the default model's bins tell nearly each value from the next.
_FEWEST_CODES, _ROWS_FOR_A_CODE, _BINS = 65, 1.15, 49
_STANDARD_ERRORS, _SMALLEST_SHARE = 4, 0.002
_ROUNDS, _MOST_OTHER_INPUTS, _SAMPLE_ROWS = 3, 300, 50_000
# From so many rows on, a network can tell a value from all others.
COMMON_ROWS = 20


@dataclass(frozen=True)
class Effects:
    values: CategoryFeature | list[float]
    """Every value of the training rows: as categories, or else as ascending numbers."""
    inputs: list[list[float]]
    """For each value and then for any other: its standardised effects, and how common it is."""

    @cached_property
    def table(self) -> np.ndarray:
        return np.array(self.inputs, np.float32)

    def describe(self) -> list[dict[str, Any]]:
        values = names(self.values)
        return [
            {"by_value": dict(zip(values, column, strict=False)), "otherwise": column[-1]}
            for column in zip(*self.inputs, strict=True)
        ]


def names(values: CategoryFeature | list[float]) -> list[str]:
    return values.labels if isinstance(values, CategoryFeature) else [f"{v:.0f}" for v in values]


def positions(values: CategoryFeature | list[float], cells: Categories | np.ndarray) -> np.ndarray:
    """Of the cells among the values. Any other, and a gap where they have none, comes last."""
    if isinstance(values, CategoryFeature):
        assert isinstance(cells, Categories)
        slots, is_filled = values.slots(cells)
        return slots if values.knows_gaps else np.where(is_filled, len(values.labels), slots)
    assert isinstance(cells, np.ndarray)
    known = np.asarray(values)
    at = np.searchsorted(known, cells).clip(max=len(known) - 1)
    return np.where(known[at] == cells, at, len(known))


def might_be_codes(cells: np.ndarray) -> list[float]:
    """The values of a number column, if they are whole, many and repeated. Else none."""
    known = cells[np.isfinite(cells)]
    if (known[:100] % 1).any() or (known % 1).any():
        return []
    values = np.unique(known)
    return values.tolist() if _FEWEST_CODES <= len(values) <= len(known) / _ROWS_FOR_A_CODE else []


def act_as_codes(codes: np.ndarray, unexplained: np.ndarray) -> bool:
    """Whether neighbouring numbers differ in their target by more than chance, as shops do."""
    bins = codes * min(_BINS, codes.max() // 4) // (codes.max() + 1)
    rest = unexplained - _means(bins, unexplained, bins.max() + 1)[bins]
    return any(_goes_by_value(codes, each) for each in rest.T)


def _goes_by_value(codes: np.ndarray, rest: np.ndarray) -> bool:
    """The products of all pairs of rows with one value sum to about 0 unless it matters."""
    sums, squares, fourths = (np.bincount(codes, rest**power) for power in (1, 2, 4))
    pairs = np.maximum(np.bincount(codes) - 1, 1)
    excess = np.sum((sums**2 - squares) / pairs)
    error = np.sqrt(2 * np.sum(np.maximum(squares**2 - fourths, 0) / pairs**2))
    return bool(excess > max(_STANDARD_ERRORS * error, _SMALLEST_SHARE * squares.sum()))


def unexplained(others: np.ndarray, signals: np.ndarray) -> np.ndarray:
    return _Linear(others, np.arange(len(others))).rest(signals)


def learn(
    codes: Sequence[np.ndarray], sizes: Sequence[int], others: np.ndarray, lesson: Lesson
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each column, its inputs by value, and those of the training rows."""
    signals, folds, random = lesson.signals, lesson.folds, generator(0, Stream.MEMBERS)
    by_row = [np.zeros((len(signals), signals.shape[1] + 1)) for _ in codes]
    for fold in np.unique(folds):
        known, own = folds < fold if lesson.is_ordered else folds != fold, folds == fold
        if not known.any():
            continue
        linear = _Linear(others, np.flatnonzero(known))
        fits = _fit([each[known] for each in codes], sizes, linear, signals[known])
        for values, (effect, error), each in zip(by_row, fits, codes, strict=True):
            counts = np.bincount(each[known], minlength=len(effect))[each[own]] / known.mean()
            # Unblurred, a common value's effect would tell its fold, and so that fold's targets.
            blur = error[each[own]] / 2 * np.minimum(counts / COMMON_ROWS, 1)[:, None]
            values[own, :-1] = effect[each[own]] + random.normal(size=blur.shape) * blur
            values[own, -1] = np.log1p(counts)
    learnt, linear = [], _Linear(others, np.arange(len(others)))
    for (effect, _), values, each in zip(
        _fit(codes, sizes, linear, signals), by_row, codes, strict=True
    ):
        counts = np.bincount(each, minlength=len(effect))
        if not lesson.is_ordered:  # a later row is not counted, so neither is a rare row itself
            values[:, -1] = np.log1p(counts - (counts < COMMON_ROWS) * (counts > 0))[each]
        table = np.column_stack([effect, np.log1p(counts)])
        center, spread = values.mean(axis=0), values.std(axis=0)
        spread[spread < 1e-9] = np.inf
        learnt.append((((table - center) / spread).round(5), (values - center) / spread))
    return learnt


def _fit(
    codes: Sequence[np.ndarray], sizes: Sequence[int], linear: _Linear, signals: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each is of what the other columns leave unexplained, so that a few rows can show it."""
    rest = signals
    effects = [(np.zeros((size, signals.shape[1])),) * 2 for size in sizes]
    for _ in range(_ROUNDS):
        rest = linear.rest(rest)
        for at, each in enumerate(codes):
            rest += effects[at][0][each]
            effects[at] = _shrunk_means(each, rest, sizes[at])
            rest -= effects[at][0][each]
    return effects


def _means(codes: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    sums = np.column_stack([np.bincount(codes, column, size) for column in values.T])
    return sums / np.maximum(np.bincount(codes, minlength=size), 1)[:, None]


def _shrunk_means(
    codes: np.ndarray, values: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Drawn towards zero by as much of their spread as chance explains, with standard errors."""
    counts, means = np.bincount(codes, minlength=size), _means(codes, values, size)
    rows, seen = len(codes), np.count_nonzero(counts)
    if seen in (1, rows):
        return np.zeros_like(means), np.zeros_like(means)
    noise = np.square(values - means[codes]).sum(axis=0) / (rows - seen)
    between = counts @ np.square(means) - (seen - 1) * noise
    signal = np.maximum(between, 0) / (rows - counts @ counts / rows) * counts[:, None]
    trust = signal / np.maximum(signal + noise, 1e-12)
    return trust * means, trust * np.sqrt(noise / np.maximum(counts, 1)[:, None])


class _Linear:
    """A ridge regression on the other inputs, solved once for any number of targets."""

    def __init__(self, others: np.ndarray, rows: np.ndarray) -> None:
        self._others, self._rows = others, rows
        self._sample = slice(None, None, 1 + len(rows) // _SAMPLE_ROWS)
        inputs = scratch.take(others, rows[self._sample])[:, :_MOST_OTHER_INPUTS]
        self._center, self._spread = inputs.mean(axis=0), np.maximum(inputs.std(axis=0), 1)
        self._inputs = (inputs - self._center) / self._spread
        sample = self._inputs.astype(np.float64)
        self._inverse = np.linalg.inv(sample.T @ sample + np.eye(sample.shape[1]))

    def rest(self, values: np.ndarray) -> np.ndarray:
        """Of values for its rows."""
        values = values - values.mean(axis=0)
        moments = self._inputs.T @ values[self._sample].astype(np.float32)
        weights = (self._inverse @ moments / self._spread[:, None]).astype(np.float32)
        explained = [
            (self._others[piece, :_MOST_OTHER_INPUTS] - self._center) @ weights
            for piece in scratch.pieces_of(self._others)
        ]
        return values - np.concatenate(explained)[self._rows]
