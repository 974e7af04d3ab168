"""The moment of each row, from one column or from a year, a month and a day."""

from __future__ import annotations

import numpy as np

from nnrun.tables.columns import infer_type, parse_numbers
from nnrun.tables.names import fold
from nnrun.tables.raw import RawTable

# Coarsest first: the names of each part, its unit, and its range.
_PARTS = (
    (("year", "yr"), "Y", 0, 9999),
    (("month", "mo", "mnth"), "M", 1, 12),
    (("day",), "D", 1, 31),
    (("hour", "hr"), "h", 0, 24),
)


def calendar_rank(name: str) -> int:
    """0 for a year, and more for its finer parts. -1 for any other name."""
    return next((rank for rank, part in enumerate(_PARTS) if fold(name) in part[0]), -1)


def times_of(table: RawTable, name: str) -> np.ndarray:
    """NaN where there is none. A month, day or hour counts within the coarser parts beside it."""
    times, rank = _numbers(table, name), calendar_rank(name)
    columns = {calendar_rank(each): each for each in table.names} if rank > 0 else {}
    parts = {}
    while rank in columns and rank >= 0:
        values, (*_, low, high) = _numbers(table, columns[rank]), _PARTS[rank]
        if (values < low).any() or (values > high).any() or np.isnan(values).all():
            break
        parts[rank], rank = values, rank - 1
    if len(parts) < 2:
        return times
    moments = np.zeros(len(table), "datetime64[Y]")
    for rank, values in sorted(parts.items()):
        steps = np.nan_to_num(values).astype(np.int64) - (1970 if rank == 0 else _PARTS[rank][2])
        moments = moments + steps.astype(f"timedelta64[{_PARTS[rank][1]}]")
    seconds = moments.astype("datetime64[s]").astype(np.float64)
    return np.where(np.isnan(sum(parts.values())), np.nan, seconds)


def _numbers(table: RawTable, name: str) -> np.ndarray:
    if (column_type := infer_type(table, name)).kind == "category":
        return np.full(len(table), np.nan)
    return parse_numbers(table, name, column_type)
