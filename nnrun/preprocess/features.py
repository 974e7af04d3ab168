"""One column of a table as inputs of the network."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from nnrun.preprocess.scaling import Scaling
from nnrun.tables.columns import Categories, ColumnType, category_key

# The rows that deserve a second look, under a flag such as `filled:Age`.
Flags = dict[str, np.ndarray]

_DAY = 86_400
_YEAR = 365.2425 * _DAY


def _calendar(seconds: np.ndarray, unit: str) -> np.ndarray:
    return seconds.astype(np.int64).astype("datetime64[s]").astype(f"datetime64[{unit}]")


DATE_PARTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "time": lambda seconds: seconds,
    "month": lambda seconds: _calendar(seconds, "M").astype(np.int64) % 12 + 1,
    "day": lambda seconds: (_calendar(seconds, "D") - _calendar(seconds, "M")).astype(np.int64) + 1,
    "weekday": lambda seconds: (seconds // _DAY + 3) % 7,  # 1970 began on a Thursday
    "weekend": lambda seconds: (seconds // _DAY + 3) % 7 // 5,
    "hour": lambda seconds: seconds % _DAY / 3600,
    # On a circle, December lies beside January.
    "season_sin": lambda seconds: np.sin(2 * np.pi * seconds / _YEAR),
    "season_cos": lambda seconds: np.cos(2 * np.pi * seconds / _YEAR),
}


def far_outside(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Further from the training range than half its width."""
    margin = high / 2 - low / 2
    return (values < low - margin) | (values > high + margin)


@dataclass(frozen=True)
class NumberFeature:
    """A number, a boolean as 0 or 1, or a date as its calendar parts."""

    name: str
    type: ColumnType
    fill: float
    low: float
    high: float
    parts: dict[str, Scaling]
    """`value`, or some of `DATE_PARTS`."""
    marks_filled: bool = False
    """One more input says whether the cell was filled."""
    form: Literal["number"] = "number"

    @property
    def width(self) -> int:
        return len(self.parts) + self.marks_filled

    def encode(self, values: np.ndarray, inputs: np.ndarray) -> Flags:
        is_missing = ~np.isfinite(values)
        values = np.where(is_missing, self.fill, values)
        for column, (part, scaling) in enumerate(self.parts.items()):
            inputs[:, column] = scaling.apply(
                values if part == "value" else DATE_PARTS[part](values)
            )
        if self.marks_filled:
            inputs[:, -1] = is_missing
        return {"filled": is_missing, "range": far_outside(values, self.low, self.high)}


@dataclass(frozen=True)
class CategoryFeature:
    """One-hot, with a last slot for every value that has none of its own."""

    name: str
    labels: list[str]
    """Most frequent first. An empty label is the slot for missing cells."""
    distinct: int
    """How many values the training rows had, which may be more than have a slot."""
    form: Literal["category"] = "category"

    @property
    def type(self) -> ColumnType:
        return ColumnType("category")

    @property
    def width(self) -> int:
        return len(self.labels) + 1

    @cached_property
    def _slots(self) -> dict[str, int]:
        return {category_key(label): slot for slot, label in enumerate(self.labels)}

    def encode(self, values: Categories, inputs: np.ndarray) -> Flags:
        unknown = len(self.labels)
        # Code -1 picks the last entry: the slot for missing cells, or else the commonest value's.
        lookup = [*(self._slots.get(key, unknown) for key in values.keys), self._slots.get("", 0)]
        slots = np.array(lookup)[values.codes]
        inputs[np.arange(len(slots)), slots] = 1
        stranger = "rare" if self.distinct > len(self.labels) else "unseen"
        return {"filled": values.codes < 0, stranger: slots == unknown}
