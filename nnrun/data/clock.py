"""The time of a forecast's rows: one column, or parts such as a date and an hour."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nnrun.data.steps import DAY, HOUR, WEEK, as_seconds
from nnrun.data.times import part_name, part_numbers
from nnrun.errors import refusal
from nnrun.tables.columns import ColumnType, infer_type
from nnrun.tables.parsing import AMOUNTS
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


@dataclass(frozen=True)
class Clock:
    types: dict[str, ColumnType]

    @classmethod
    def of(cls, table: RawTable, names: Sequence[str], place: str) -> Self:
        clock = cls({name: infer_type(table, name) for name in names})
        first, *finer = clock._roles
        if not finer and clock.types[names[0]].kind not in ("date", *AMOUNTS):
            raise refusal(place, f'"{names[0]}" holds neither dates nor numbers. Choose another.')
        if finer and not (first in ("date", "year") and {*finer} <= {*_PARTS, "duration"}):
            raise refusal(
                place,
                "Begin with a date or a year. Go on with times of day, or with columns that are "
                f"named {', '.join([*_PARTS][1:])}.",
            )
        return clock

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
        values = {name: part_numbers(table, name, kind) for name, kind in self.types.items()}
        if len(values) == 1:
            return values[self.first]
        months, seconds = np.zeros((2, len(table)))
        for (name, each), role in zip(values.items(), self._roles, strict=True):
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
        if "week" in self._roles:  # the first begins on the Monday of 4 January's week
            starts += (3 - (starts // DAY + 6) % 7) * DAY
        return np.where(np.isnan(months), np.nan, starts + seconds)

    @property
    def _roles(self) -> list[str]:
        return [
            each.kind if each.kind in ("date", "duration") else part_name(name) or each.kind
            for name, each in self.types.items()
        ]
