"""The moment of each row, from one column or from parts such as a year, a month and a day."""

import numpy as np

from nnrun.tables.categories import parse_categories
from nnrun.tables.dates import MONTHS
from nnrun.tables.inference import infer_type
from nnrun.tables.names import fold
from nnrun.tables.parsing import ColumnType, parse_numbers
from nnrun.tables.raw import RawTable

# Coarsest first: the names of each part, and the most that it counts before it starts over.
_PARTS = (
    (("year", "yr"), 0),
    (("quarter",), 4),
    (("month", "mo", "mnth"), 12),
    (("week",), 53),
    (("day",), 366),
    (("hour", "hr"), 24),
    (("minute",), 60),
    (("second", "sec"), 60),
)
_RANKS = {name: rank for rank, (names, _) in enumerate(_PARTS) for name in names}
_WEEK = 3


def calendar_rank(name: str) -> int:
    """0 for a year, and more for its finer parts. -1 for any other name."""
    return _RANKS.get(fold(name), -1)


def part_name(name: str) -> str | None:
    """`hour` for "hr", and so on."""
    return _PARTS[rank][0][0] if (rank := calendar_rank(name)) >= 0 else None


def times_of(table: RawTable, name: str) -> np.ndarray:
    """NaN where there is none. A part that starts over counts within the coarser ones beside it."""
    times, rank, size = _numbers(table, name), calendar_rank(name), 1.0
    columns = {calendar_rank(each): each for each in table.names} if rank > 0 else {}
    values = times
    for coarser in sorted((each for each in columns if 0 <= each < rank), reverse=True):
        known, outer = values[np.isfinite(values)], _numbers(table, columns[coarser])
        if not len(known) or known.max() > _PARTS[rank][1] or not (np.diff(known) < 0).any():
            break
        # A week cuts across months, and a quarter says nothing that the month does not.
        is_idle = (coarser == _WEEK and known.max() > 7) or (coarser, rank) in (
            (1, 2),
            (1, 3),
            (2, 3),
        )
        if not (is_idle or np.isnan(outer).all()):
            size *= np.ptp(known) + 1
            times, values, rank = times + size * outer, outer, coarser
    return times


def _numbers(table: RawTable, name: str) -> np.ndarray:
    return part_numbers(table, name, infer_type(table, name))


def part_numbers(table: RawTable, name: str, column_type: ColumnType) -> np.ndarray:
    """Also of months by their names, and of parts such as 01."""
    if column_type.kind != "category":
        return parse_numbers(table, name, column_type)
    cells = parse_categories(table, name)
    digits = (key.removeprefix("q") for key in cells.keys)
    numbers = [int(key) if key.isdecimal() else MONTHS.get(key[:3], np.nan) for key in digits]
    return np.array([*numbers, np.nan])[cells.codes]
