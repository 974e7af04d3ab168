"""Tells a series in time from a table that merely has a date: its rows resemble the one before."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from nnrun.errors import InputError
from nnrun.tables.columns import infer_type, parse_categories, parse_numbers
from nnrun.tables.names import name_words
from nnrun.tables.raw import RawTable

_SAMPLE_ROWS, _FEWEST_ROWS, _MOST_COLUMNS, _MOST_KEYS = 200, 30, 200, 6
_KEY_ROWS, _ROWS_FOR_A_SERIES = 20_000, 4
# A correlation with the row before counts from here, and from this many standard errors.
_RESEMBLANCE, _STANDARD_ERRORS = 0.25, 4
_CLOCK_WORDS = {"t", "time", "timestamp", "step", "day", "week", "month", "year", "period", "date"}
_BIRTH_WORDS = {"born", "birth", "birthday", "birthdate", "dob"}


def find_time(table: RawTable, names: list[str], target: np.ndarray) -> str | None:
    """The column along which the table is a series. `target` has codes, or else floats."""
    sample = table.sample(_SAMPLE_ROWS)
    for name in names:
        is_named = bool(_CLOCK_WORDS.intersection(name_words(name)[-1:]))
        is_birth = bool(_BIRTH_WORDS.intersection(name_words(name)))
        if is_birth or (name not in names[:_MOST_COLUMNS] and not is_named):
            continue
        try:
            kind = infer_type(sample, name).kind
            if not (kind == "date" or (kind == "number" and is_named)):
                continue
            times = parse_numbers(table, name, infer_type(table, name, kind))
        except InputError:  # told later, with all else that is wrong
            continue
        previous = previous_rows(table, names, times, target)
        if previous is not None and _keeps_time(times, previous, is_date=kind == "date"):
            return name
    return None


def _keeps_time(times: np.ndarray, previous: np.ndarray, is_date: bool) -> bool:
    """The date when a house was built may go with its price, but rows are not taken by it."""
    rows = np.flatnonzero(previous >= 0)
    steps = times[rows] - times[previous[rows]]
    usual = np.median(steps)
    is_regular = usual > 0 and np.mean(np.abs(steps - usual) <= 0.15 * usual) > 0.7
    moves = np.sign(rows - previous[rows])[steps > 0]
    is_in_order = len(moves) > 0 and abs(moves.mean()) > 0.95
    return bool(is_regular or is_in_order) if is_date else bool(is_regular and is_in_order)


def previous_rows(
    table: RawTable, names: list[str], times: np.ndarray, target: np.ndarray
) -> np.ndarray | None:
    """For each row the one before it in its own series, or -1. None if that tells nothing."""
    is_classes = target.dtype.kind == "i"
    rows = np.flatnonzero(np.isfinite(times) & (target >= 0 if is_classes else np.isfinite(target)))
    if len(rows) < _FEWEST_ROWS:
        return None
    # Rows of one moment come in no order, whatever the file was sorted by.
    rows = np.random.default_rng(0).permutation(rows)
    moments = np.unique(times[rows], return_inverse=True)[1]
    stride = min(math.ceil(len(rows) / _KEY_ROWS), max(1, moments.max() // _ROWS_FOR_A_SERIES))
    some = moments % stride == 0
    keys = _series_keys(table.take(rows[some]), names, moments[some])
    series = _combined([parse_categories(table, name).codes[rows] for name in keys], len(rows))
    order = np.lexsort((moments, series))
    rows, series = rows[order], series[order]
    follows = np.flatnonzero(series[1:] == series[:-1]) + 1
    if len(follows) < _FEWEST_ROWS - 1:
        return None
    measure = _agreement if is_classes else _correlation
    needed = max(_RESEMBLANCE, _STANDARD_ERRORS / math.sqrt(len(follows)))
    if measure(target[rows], series, follows) < needed:
        return None
    previous = np.full(len(table), -1)
    previous[rows[follows]] = rows[follows - 1]
    return previous


def _series_keys(table: RawTable, names: list[str], moments: np.ndarray) -> Sequence[str]:
    """One column or two that give the fewest series in which no moment comes twice. Else none."""

    def is_enough(keys: list[np.ndarray]) -> bool:
        needed = 0.98 * len(moments)
        is_possible = math.prod(int(key.max()) + 2 for key in keys) * (moments.max() + 1) >= needed
        return is_possible and _combined([moments, *keys], len(moments)).max() + 1 >= needed

    if is_enough([]):
        return ()
    found = dict(_possible_keys(table, names))
    for candidates in (combinations(found, 1), combinations([*found][:_MOST_KEYS], 2)):
        keys = {each: [found[name] for name in each] for each in candidates}
        if enough := [each for each in keys if is_enough(keys[each])]:
            return min(enough, key=lambda each: _combined(keys[each], len(moments)).max())
    return ()


def _possible_keys(table: RawTable, names: list[str]) -> Iterator[tuple[str, np.ndarray]]:
    sample = table.sample(10 * _SAMPLE_ROWS)
    for name in names[:_MOST_COLUMNS]:
        labels = parse_categories(sample, name).labels
        if len(labels) > 1 and not any("." in label and label[-1].isdigit() for label in labels):
            codes = parse_categories(table, name).codes
            if codes.max() + 1 <= len(table) / _ROWS_FOR_A_SERIES:
                yield name, codes


def _combined(keys: list[np.ndarray], rows: int) -> np.ndarray:
    """Numbers each combination of the codes from 0."""
    combined = np.zeros(rows, np.int64)
    for key in keys:
        combined = np.unique(combined * (key.max() + 2) + key + 1, return_inverse=True)[1]
    return combined


def _correlation(values: np.ndarray, series: np.ndarray, follows: np.ndarray) -> float:
    """Of ranks, less each series' own level."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[codes]
    ranks -= (np.bincount(series, ranks) / np.bincount(series))[series]
    spread = np.mean(np.square(ranks))
    return float(np.mean(ranks[follows] * ranks[follows - 1]) / spread) if spread > 1e-9 else 0.0


def _agreement(codes: np.ndarray, series: np.ndarray, follows: np.ndarray) -> float:
    """Cohen's kappa, where chance is that of each series' own classes."""
    pairs, counts = np.unique(series * (codes.max() + 1) + codes, return_counts=True)
    sizes = np.bincount(series)[pairs // (codes.max() + 1)]
    chance = np.sum(counts**2 / sizes) / len(codes)
    agreed = np.mean(codes[follows] == codes[follows - 1])
    return float((agreed - chance) / (1 - chance)) if chance < 1 - 1e-9 else 0.0
