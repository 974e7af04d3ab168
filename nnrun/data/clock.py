"""The time of a forecast's rows: one column, or parts such as a date and an hour."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnrun.data.steps import DAY, HOUR, WEEK, as_seconds
from nnrun.data.times import part_name, part_numbers
from nnrun.errors import refusal
from nnrun.tables.inference import infer_type
from nnrun.tables.parsing import AMOUNTS, ColumnType
from nnrun.tables.raw import RawTable

# For each part: its first and last value, and the months or else the seconds that it counts.
_PARTS = {
    "year": (1000, 3000, 12, 0),
    "quarter": (1, 4, 3, 0),
    "month": (1, 12, 1, 0),
    "week": (1, 53, 0, WEEK),
    "day": (1, 366, 0, DAY),
    "hour": (0, 24, 0, HOUR),
    "minute": (0, 59, 0, 60),
    "second": (0, 59, 0, 1),
}


# One cell that holds several parts. The first pattern that fits every row counts.
_YEAR, _MONTH = r"(?P<year>(?:1[89]|2[01])\d\d)", r"(?P<month>0[1-9]|1[0-2])"
_DAY = r"(?P<day>0[1-9]|[12]\d|3[01])"
_PACKINGS = {
    "yyyymm": f"{_YEAR}{_MONTH}",
    "yyyyww": rf"{_YEAR}(?:-?W)?(?P<week>0[1-9]|[1-4]\d|5[0-3])",
    "yyyymmdd": f"{_YEAR}{_MONTH}{_DAY}",
    "yyyymmddhh": rf"{_YEAR}{_MONTH}{_DAY}(?P<hour>[01]\d|2[0-3])",
    "yyyyQq": f"{_YEAR}[ -]?Q(?P<quarter>[1-4])",
    "Qq yyyy": f"Q(?P<quarter>[1-4])[ -]?{_YEAR}",
}
_OFFSET = r"(:\d\d(?:\.\d+)?) ?(?:Z|[-+]\d\d:?\d\d)$"


@dataclass(frozen=True)
class Clock:
    types: dict[str, ColumnType]
    packing: str | None = None
    """Of the first column."""
    zone: Literal["none", "utc", "local"] = "none"
    """Times with an offset go by their own clock where that shows one time of day."""

    @classmethod
    def of(cls, table: RawTable, names: Sequence[str], place: str) -> Self:
        first, *finer = names
        packing = packing_of(table, first)
        types = {
            n: infer_type(table, n, "category" if packing and n == first else None) for n in names
        }
        clock = cls(types, packing)
        start, *parts = clock._roles
        if not (finer or packing) and types[first].kind not in ("date", *AMOUNTS):
            message = "Choose another, or write its dates like 2024-03-31."
            raise refusal(place, f'"{first}" holds neither dates nor numbers. {message}')
        if finer and not (start in ("date", "year") and {*parts} <= {*_PARTS, "duration"}):
            raise refusal(
                place,
                "Begin with a date or a year. Go on with times of day, or with columns that are "
                f"named {', '.join([*_PARTS][1:])}.",
            )
        if types[first].kind != "date" or (local := _without_offsets(table, first)) is table:
            return clock
        return replace(clock, zone="utc" if np.ptp(clock.times(local) % DAY) else "local")

    @property
    def name(self) -> str:
        """Of the one column that forecasts have for it."""
        return "time" if len(self.types) > 1 else self.first

    @property
    def first(self) -> str:
        return next(iter(self.types))

    @property
    def has_dates(self) -> bool:
        return len(self.types) > 1 or self._roles == ["date"]

    def times(self, table: RawTable) -> np.ndarray:
        """Seconds, or plain numbers. NaN where a cell is missing."""
        table = _without_offsets(table, self.first) if self.zone == "local" else table
        parts = [
            (name, role, part_numbers(table, name, _settled(table, name, kind)))
            for (name, kind), role in zip(self.types.items(), self._roles, strict=True)
        ]
        if self.packing:
            parts[:1] = ((self.first, *each) for each in _unpacked(table, self.first, self.packing))
        if len(parts) == 1:
            return parts[0][2]
        months, seconds = np.zeros((2, len(table)))
        for name, role, each in parts:
            if role not in _PARTS:
                seconds += each
                continue
            low, high, in_months, in_seconds = _PARTS[role]
            if (is_off := (each < low) | (each > high)).any():
                message = f"Each {role} must be from {low} to {high}. Correct it."
                raise refusal(table.place(int(is_off.argmax()), name), message)
            months += (each - (1970 if role == "year" else low)) * in_months
            seconds += (each - low) * in_seconds
        starts = as_seconds(np.nan_to_num(months).astype(int).astype("datetime64[M]"))
        if any(role == "week" for _, role, _ in parts):  # from the Monday of 4 January's week
            starts += (3 - (starts // DAY + 6) % 7) * DAY
        return np.where(np.isnan(months), np.nan, starts + seconds)

    @property
    def _roles(self) -> list[str]:
        roles = [
            each.kind if each.kind in ("date", "duration") else part_name(name) or each.kind
            for name, each in self.types.items()
        ]
        return ["date", *roles[1:]] if self.packing else roles


def _settled(table: RawTable, name: str, kind: ColumnType) -> ColumnType:
    """A history is read whole, so it can show an order of day and month that training did not."""
    return infer_type(table, name, "date") if kind.kind == "date" and not kind.date_order else kind


def packing_of(table: RawTable, name: str) -> str | None:
    cells = table.text(name).drop_null().unique()
    fits = (
        k for k, v in _PACKINGS.items() if pc.all(pc.match_substring_regex(cells, f"^{v}$")).as_py()
    )
    return next(fits, None)


def _unpacked(table: RawTable, name: str, packing: str) -> list[tuple[str, np.ndarray]]:
    parts = pc.extract_regex(cells := table.text(name), f"^{_PACKINGS[packing]}$")
    if (row := pc.and_(cells.is_valid(), parts.is_null()).index(True).as_py()) >= 0:
        raise refusal(table.place(row, name), f'"{cells[row]}" is not like {packing}. Correct it.')
    columns = (each.cast(pa.float64()).to_numpy(zero_copy_only=False) for each in parts.flatten())
    return [*zip(parts.type.names, columns, strict=True)]


def _without_offsets(table: RawTable, name: str) -> RawTable:
    """The same table if the column has none."""
    if getattr((column := table.column(name)).type, "tz", None):
        local = pc.local_timestamp(column)
    elif pc.match_substring_regex(text := table.text(name), _OFFSET).true_count:
        local = pc.replace_substring_regex(text, _OFFSET, r"\1")
    else:
        return table
    (name,) = table.require([name])
    return table.with_cells(table.cells.set_column(table.names.index(name), name, local))
