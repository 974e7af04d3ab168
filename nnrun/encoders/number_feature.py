"""A column of numbers, booleans, dates or durations as inputs of the network."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from nnrun.data.steps import DAY, calendar
from nnrun.encoders.base import Flags, Material, far_outside
from nnrun.outliers import is_wild
from nnrun.scaling import Scaling, fit_scaling, median_in_place
from nnrun.tables.names import fold
from nnrun.tables.parsing import ColumnType
from nnrun.wording import clock

_YEAR, _LARGEST = 365.2425 * DAY, sys.float_info.max

DATE_PARTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "time": lambda seconds: seconds,
    "month": lambda seconds: calendar(seconds, "M").astype(np.int64) % 12 + 1,
    "day": lambda seconds: (calendar(seconds, "D") - calendar(seconds, "M")).astype(np.int64) + 1,
    "weekday": lambda seconds: (seconds // DAY + 3) % 7,  # 1970 began on a Thursday
    "weekend": lambda seconds: (seconds // DAY + 3) % 7 // 5,
    "hour": lambda seconds: seconds % DAY / 3600,
    # On a circle, December lies beside January.
    "season_sin": lambda seconds: np.sin(2 * np.pi * seconds / _YEAR),
    "season_cos": lambda seconds: np.cos(2 * np.pi * seconds / _YEAR),
}
_CYCLES = dict.fromkeys(("month", "season_sin", "season_cos"), _YEAR) | {
    "day": 31 * DAY,
    "weekday": 6 * DAY,
    "hour": 23 * 3600,
}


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
    unflagged: tuple[float, float] | None = None
    """The values that get no `range` flag. Runs of format 1 go by `low` and `high`."""
    form: Literal["number"] = "number"

    @classmethod
    def fit(
        cls, name: str, column_type: ColumnType, values: np.ndarray, material: Material
    ) -> Self:
        settings = material.config.preprocess
        methods = {fold(column): method for column, method in settings.columns.items()}
        method = methods.get(fold(name), settings.scale)
        known = values[np.isfinite(values)]
        has_gaps = len(known) < len(values)
        known = known if len(known) else np.zeros(1)
        low, high = float(known.min()), float(known.max())
        fill = median_in_place(known.copy())
        is_split_by = fold(name) == fold(material.config.split.time or "")
        if column_type.kind == "boolean":
            fill, low, high, parts = float(fill >= 0.5), 0.0, 1.0, {"value": Scaling()}
        elif column_type.kind == "date":
            # Seconds since 1970 would swamp any network, so dates are always scaled.
            method = "standard" if method == "none" else method
            # Later rows go on into the rest of a cycle, which its first part says nothing about.
            span = high - low if material.lesson else np.inf
            derived = {
                part: derive(known)
                for part, derive in DATE_PARTS.items()
                if span >= _CYCLES.get(part, 0)
            }
            parts = {
                part: fit_scaling(each, method, settings.feature_range)
                for part, each in derived.items()
                if part == "time" or np.ptp(each) > 0
            }
        else:
            parts = {"value": fit_scaling(known, method, settings.feature_range)}
        usual = known[~is_wild(known)]
        bottom, top = (0.0, 1.0) if column_type.kind == "boolean" else (usual.min(), usual.max())
        bottom, top = float(bottom), float(top)
        margin = top / 2 - bottom / 2
        is_time = column_type.kind == "date" or is_split_by
        unflagged = max(bottom - margin, -_LARGEST), min(top if is_time else top + margin, _LARGEST)
        marks_filled = material.marks_filled and has_gaps
        return cls(name, column_type, fill, low, high, parts, marks_filled, unflagged)

    @property
    def amounts(self) -> int:
        """How many of its first inputs are amounts, as opposed to 0 or 1."""
        return 0 if self.type.kind == "boolean" else len(self.parts)

    @property
    def detail(self) -> str:
        if self.type.kind == "date":
            days = np.array([self.low, self.high], np.int64).astype("datetime64[s]")
            return " to ".join(np.datetime_as_string(days, unit="D"))
        if self.type.kind == "duration":
            return f"{clock(self.low)} to {clock(self.high)}"
        return "constant" if self.low == self.high else f"{self.low:g} to {self.high:g}"

    def describe(self) -> list[dict[str, Any]]:
        parts = [
            {"part": part, "if_missing": self.fill} | vars(scaling)
            for part, scaling in self.parts.items()
        ]
        return parts + [{"one_if": "missing"}] * self.marks_filled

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
        if not self.unflagged:
            return {"filled": is_missing, "range": far_outside(values, self.low, self.high)}
        is_far = (values < self.unflagged[0]) | (values > self.unflagged[1])
        return {"filled": is_missing, "range": is_far}
