"""Tells a series in time from a table that merely has a date: its rows resemble the one before."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from nnrun.counting import mid_ranks
from nnrun.data.times import calendar_rank, times_of
from nnrun.errors import InputError
from nnrun.tables.categories import parse_categories
from nnrun.tables.inference import infer_type
from nnrun.tables.names import name_words
from nnrun.tables.raw import RawTable

_SAMPLE_ROWS, _FEWEST_ROWS, _MOST_COLUMNS, _MOST_KEYS = 200, 30, 200, 6
_KEY_ROWS, _ROWS_FOR_A_SERIES, _MOST_TARGETS = 20_000, 4, 8
# A correlation with the row before counts from here, and from this many standard errors.
_RESEMBLANCE, _STANDARD_ERRORS = 0.25, 4
_CLOSE_RESEMBLANCE, _LONG_SERIES = 0.7, 100
_CLOCK_WORDS = {
    *("t", "ts", "time", "timestamp", "datetime", "date", "step", "timestep", "tick", "period"),
    *("second", "sec", "minute", "hour", "day", "week", "month", "quarter", "year", "yearmonth"),
}
_BIRTH_WORDS = {"born", "birth", "birthday", "birthdate", "dob"}


class _Chain(NamedTuple):
    """Rows by series and then by time."""

    rows: np.ndarray
    series: np.ndarray
    follows: np.ndarray
    """The places among them whose row is not the first of its series."""
    beyond_a_trend: float
    """How much a row's target resembles that of the one before."""


def is_named_as_time(name: str) -> bool:
    words = name_words(name)
    return bool(_CLOCK_WORDS & {*words[-1:]} or {"time", "t", "timestamp"} & {*words[:1]})


def find_time(table: RawTable, names: list[str], targets: Sequence[np.ndarray]) -> str | None:
    """The column along which the table is a series. Each target has codes, or else floats."""
    sample = table.sample(_SAMPLE_ROWS)
    # The parts of a calendar come last, finest first.
    for name in sorted(names, key=lambda name: (calendar_rank(name) >= 0, -calendar_rank(name))):
        words = name_words(name)
        is_named = is_named_as_time(name)
        if _BIRTH_WORDS.intersection(words) or (name not in names[:_MOST_COLUMNS] and not is_named):
            continue
        try:
            kind = infer_type(sample, name).kind
            if not (kind == "date" or (kind == "number" and is_named)):
                continue
            times = times_of(table, name)
        except InputError:  # told later, with all else that is wrong
            continue
        # The years are no separate series of weeks.
        keys = [each for each in names if not 0 <= calendar_rank(each) < calendar_rank(name)]
        chain = _chain(table, keys, times, targets)
        if chain and _keeps_time(times, chain, is_date=kind == "date"):
            return name
    return None


def _keeps_time(times: np.ndarray, chain: _Chain, is_date: bool) -> bool:
    """The date when a house was built may go with its price, but rows are not taken by it."""
    rows, before = chain.rows[chain.follows], chain.rows[chain.follows - 1]
    steps = times[rows] - times[before]
    usual = np.quantile(steps, 0.3)  # some steps may be missed
    is_regular = usual > 0 and np.mean(np.abs(steps - usual) <= 0.15 * usual) > 0.5
    moves = np.sign(rows - before)[steps > 0]
    is_in_order = len(moves) > 0 and abs(moves.mean()) > 0.95
    is_long = len(chain.rows) >= _LONG_SERIES * (chain.series.max() + 1)
    is_smooth = chain.beyond_a_trend >= _CLOSE_RESEMBLANCE and np.mean(steps > 0) > 0.5
    if is_regular:
        return bool(is_date or is_in_order or (is_long and is_smooth))
    wanders = is_in_order and chain.beyond_a_trend >= _needed(len(rows))
    return bool(wanders or is_smooth) if is_date else bool(is_smooth and is_in_order)


def previous_rows(
    table: RawTable, names: list[str], times: np.ndarray, targets: Sequence[np.ndarray]
) -> np.ndarray | None:
    """For each row, one of the moment before in its series, or -1. None if that tells nothing."""
    if not (chain := _chain(table, names, times, targets)):
        return None
    rows, places = chain.rows, np.arange(len(chain.rows))
    is_new = np.r_[True, (np.diff(times[rows]) != 0) | (np.diff(chain.series) != 0)]
    before = np.maximum.accumulate(np.where(is_new, places, 0)) - 1
    previous = np.full(len(table), -1)
    previous[rows] = np.where(
        (before >= 0) & (chain.series[before] == chain.series), rows[before], -1
    )
    return previous


def _needed(steps: int) -> float:
    return max(_RESEMBLANCE, _STANDARD_ERRORS / math.sqrt(steps))


def _chain(
    table: RawTable, names: list[str], times: np.ndarray, targets: Sequence[np.ndarray]
) -> _Chain | None:
    """None unless some target resembles that of the row before."""
    is_classes = targets[0].dtype.kind == "i"
    known = [each >= 0 if is_classes else np.isfinite(each) for each in targets]
    if len(rows := np.flatnonzero(np.isfinite(times) & np.all(known, axis=0))) < _FEWEST_ROWS:
        return None
    # Rows of one moment come in no order, whatever the file was sorted by.
    rows = np.random.default_rng(0).permutation(rows)
    moments = np.unique(times[rows], return_inverse=True)[1]
    stride = min(math.ceil(len(rows) / _KEY_ROWS), max(1, int(moments.max()) // _ROWS_FOR_A_SERIES))
    some = moments % stride == 0
    keys = series_keys(table.take(rows[some]), names, moments[some])
    series = combined([parse_categories(table, name).codes[rows] for name in keys], len(rows))
    order = np.lexsort((moments, series))
    rows, series = rows[order], series[order]
    follows = np.flatnonzero(series[1:] == series[:-1]) + 1
    if len(follows) < _FEWEST_ROWS - 1:
        return None
    if is_classes:
        plain = untrended = max(_agreement(each[rows], series, follows) for each in targets)
    else:
        ranked = [_ranks(each[rows], series) for each in targets[:_MOST_TARGETS]]
        plain = max(_correlation(each, series, follows) for each in ranked)
        untrended = max(
            _correlation(_untrended(e, moments[order]), series, follows) for e in ranked
        )
    return _Chain(rows, series, follows, untrended) if plain >= _needed(len(follows)) else None


def series_keys(table: RawTable, names: list[str], moments: np.ndarray) -> Sequence[str]:
    """Up to three columns that give the fewest series in which no moment comes twice. Else none."""

    def is_enough(keys: list[np.ndarray]) -> bool:
        needed = 0.98 * len(moments)
        is_possible = math.prod(int(key.max()) + 2 for key in keys) * (moments.max() + 1) >= needed
        return is_possible and combined([moments, *keys], len(moments)).max() + 1 >= needed

    if is_enough([]):
        return ()
    found = dict(_possible_keys(table, names))
    for size in (1, 2, 3):
        candidates = combinations([*found][: None if size == 1 else _MOST_KEYS], size)
        keys = {each: [found[name] for name in each] for each in candidates}
        if enough := [each for each in keys if is_enough(keys[each])]:
            return min(enough, key=lambda each: combined(keys[each], len(moments)).max())
    return ()


def _possible_keys(table: RawTable, names: list[str]) -> Iterator[tuple[str, np.ndarray]]:
    sample = table.sample(10 * _SAMPLE_ROWS)
    for name in names[:_MOST_COLUMNS]:
        labels = parse_categories(sample, name).labels
        if len(labels) > 1 and not any("." in label and label[-1].isdigit() for label in labels):
            codes = parse_categories(table, name).codes
            if codes.max() + 1 <= len(table) / _ROWS_FOR_A_SERIES:
                yield name, codes


def combined(keys: list[np.ndarray], rows: int) -> np.ndarray:
    """Numbers each combination of the codes from 0."""
    combined = np.zeros(rows, np.int64)
    for key in keys:
        combined = np.unique(combined * (key.max() + 2) + key + 1, return_inverse=True)[1]
    return combined


def _ranks(values: np.ndarray, series: np.ndarray) -> np.ndarray:
    """Less each series' own level."""
    ranks = mid_ranks(values)
    return ranks - (np.bincount(series, ranks) / np.bincount(series))[series]


def _untrended(ranks: np.ndarray, moments: np.ndarray) -> np.ndarray:
    basis = np.vander(moments / max(1, moments.max()), 3)
    return ranks - basis @ np.linalg.lstsq(basis, ranks)[0]


def _correlation(ranks: np.ndarray, series: np.ndarray, follows: np.ndarray) -> float:
    """Without its level, a short series of unrelated values would be well below 0."""
    if (spread := np.mean(np.square(ranks))) < 1e-9:
        return 0.0
    chance = -(series.max() + 1) / len(follows)
    return float((np.mean(ranks[follows] * ranks[follows - 1]) / spread - chance) / (1 - chance))


def _agreement(codes: np.ndarray, series: np.ndarray, follows: np.ndarray) -> float:
    """Cohen's kappa, where chance is that of each series' own classes."""
    pairs, counts = np.unique(series * (codes.max() + 1) + codes, return_counts=True)
    sizes = np.bincount(series)[pairs // (codes.max() + 1)]
    chance = np.sum(counts**2 / sizes) / len(codes)
    agreed = np.mean(codes[follows] == codes[follows - 1])
    return float((agreed - chance) / (1 - chance)) if chance < 1 - 1e-9 else 0.0
