"""One column of a table as inputs of the network."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from nnrun.preprocess.scaling import Scaling
from nnrun.tables.cells import as_number, cell_text
from nnrun.tables.columns import Categories, ColumnType
from nnrun.tables.gaps import FRAME_GAPS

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
    type: ColumnType = field(default=ColumnType("category"))
    form: Literal["category"] = "category"

    @property
    def width(self) -> int:
        return len(self.labels) + 1

    @cached_property
    def _slots(self) -> dict[str, int]:
        return {self.type.key(label): slot for slot, label in enumerate(self.labels)}

    @cached_property
    def _frame_slots(self) -> dict[str, int]:
        """pandas reads 007 as 7, and 1.50 as 1.5."""
        slots = reversed([*enumerate(self.labels)])  # so that the commonest wins
        numbers = {cell_text(as_number(label)): slot for slot, label in slots}
        return {key: slot for key, slot in numbers.items() if key} | self._slots

    @cached_property
    def _gap_slots(self) -> list[int]:
        gaps = FRAME_GAPS if self.type.joins_gaps else {""}
        return [slot for slot, label in enumerate(self.labels) if label in gaps]

    def encode(self, values: Categories, inputs: np.ndarray) -> Flags:
        unknown, gap = len(self.labels), [*self._gap_slots, 0][0]  # or else the commonest value's
        known = self._frame_slots if values.is_from_frame else self._slots
        lookup, is_gap = [], []
        for key, label in zip(values.keys, values.labels, strict=True):
            is_gap.append(key not in known and self.type.joins_gaps and label in FRAME_GAPS)
            lookup.append(gap if is_gap[-1] else known.get(key, unknown))
        # Code -1 picks the last entry.
        slots = np.array([*lookup, gap if values.is_from_frame else known.get("", gap)])[
            values.codes
        ]
        inputs[np.arange(len(slots)), slots] = 1
        # Where the file had only NA, a frame's NaN is that very category.
        is_word = values.is_from_frame and len(self._gap_slots) == 1 and bool(self.labels[gap])
        filled = np.array([*is_gap, not is_word])[values.codes]
        stranger = "rare" if self.distinct > len(self.labels) else "unseen"
        return {"filled": filled, stranger: slots == unknown}
