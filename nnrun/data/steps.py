"""The even steps at which a series is taken: minutes to years, working days, or plain numbers."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from nnrun.wording import counted

HOUR, DAY, WEEK, YEAR = 3_600, 86_400, 604_800, 31_556_952
_MONTH, _ONE_MONTH = YEAR / 12, np.timedelta64(1, "M")
_EVERY_DAY = "1111111"
_WEEKS_TO_TELL_WORKING_DAYS, _LONGEST_SEASON = 4, 2_100
# A local midnight may lie so far before that of UTC.
_ZONES = 14 * HOUR


@dataclass(frozen=True)
class Step:
    unit: Literal["second", "day", "month", "number"]
    size: float
    phase: float
    """Where step 0 lies, in units."""
    shift: float = 0
    """Seconds into the day, or into the month. For a month's end, from the next one's start."""
    weekdays: str = _EVERY_DAY
    """Those that count, from Monday."""

    @classmethod
    def of(cls, times: np.ndarray, gaps: np.ndarray, are_dates: bool) -> Self:
        """`gaps` lie between the neighbours in each series. Some may span several steps."""
        shortest = np.quantile(gaps, 0.15, method="higher")
        size = float(np.median(gaps[np.abs(gaps - shortest) <= 0.15 * shortest]))
        months = round(size / _MONTH) if are_dates else 0
        if months and abs(size - months * _MONTH) < 2.5 * DAY and size % WEEK:
            month = _calendar(times + _ZONES, "M")
            to_end = times - as_seconds(month + _ONE_MONTH)
            is_at_end = np.mean(to_end >= -DAY - _ZONES) > 0.9
            shift = np.median(to_end if is_at_end else times - as_seconds(month))
            return cls("month", months, int(month[0].astype(int)) % months, float(shift))
        if are_dates and abs(size - DAY) <= HOUR:
            shift = float(np.quantile(times % DAY, 0.5, method="lower"))
            days = np.unique(np.round((times - shift) / DAY).astype(int))
            counts = np.bincount((days + 3) % 7, minlength=7)  # 1970 began on a Thursday
            is_open = (counts > 0) | (counts.max() < _WEEKS_TO_TELL_WORKING_DAYS)
            return cls("day", 1, 0, shift, "".join(map(str, is_open.astype(int))))
        size = round(size) if are_dates and size >= 1 else float(f"{size:.9g}")
        offsets = (times - times[0] + size / 2) % size - size / 2
        phase = (times[0] + np.quantile(offsets, 0.5, method="lower")) % size
        return cls("second" if are_dates else "number", size, float(phase))

    def indices(self, times: np.ndarray) -> np.ndarray:
        """The nearest step of each."""
        if self.unit == "day":
            days = np.round((times - self.shift) / DAY).astype(np.int64).astype("datetime64[D]")
            return np.busday_count("1970-01-01", days, self.weekdays)
        if self.unit == "month":
            times = _calendar(times + _ZONES, "M").astype(np.int64)
        return np.round((times - self.phase) / self.size).astype(np.int64)

    def times(self, indices: np.ndarray) -> np.ndarray:
        if self.unit == "day":
            days = np.busday_offset("1970-01-01", indices, "forward", self.weekdays)
            return as_seconds(days) + self.shift
        counts = indices * self.size + self.phase
        if self.unit != "month":
            return counts
        month = counts.astype(np.int64).astype("datetime64[M]")
        start, end = as_seconds(month), as_seconds(month + _ONE_MONTH)
        return end + self.shift if self.shift <= -DAY else np.minimum(start + self.shift, end - DAY)

    def is_off(self, times: np.ndarray) -> np.ndarray:
        """Far from any step. A month has no fixed day, as when it ends on a working day."""
        distance = np.abs(times - self.times(self.indices(times)))
        return distance > (1 if self.unit == "month" else 0.3) * self.length

    def written(self, indices: np.ndarray) -> list[str]:
        times = self.times(indices)
        if self.unit == "number":
            return [f"{each:.12g}" for each in times]
        is_daily = not (self.times(np.arange(8)) % DAY).any()
        unit: Literal["D", "s", "ms"] = "D" if is_daily else "s" if self.size >= 1 else "ms"
        moments = np.datetime_as_string(np.round(times * 1e3).astype("datetime64[ms]"), unit)
        return [each.replace("T", " ") for each in moments]

    @property
    def length(self) -> float:
        """Roughly, in seconds or in the numbers' own unit."""
        return self.size * {"day": DAY, "month": _MONTH}.get(self.unit, 1)

    @property
    def seasons(self) -> list[int]:
        """In steps, shortest first."""
        if self.unit == "day":
            week = self.weekdays.count("1")
            return [week, 52 * week]
        cycles = () if self.unit == "number" else (DAY, WEEK, YEAR)
        found = (round(cycle / self.length) for cycle in cycles)
        return [steps for steps in found if 1 < steps <= _LONGEST_SEASON]

    def __str__(self) -> str:
        if self.unit == "number":
            return f"{self.size:g}"
        if self.weekdays != _EVERY_DAY:
            return f"1 day, {self.weekdays.count('1')} to a week"
        units = {
            "year": YEAR,
            "month": _MONTH,
            "week": WEEK,
            "day": DAY,
            "hour": HOUR,
            "minute": 60,
        }
        name = next((n for n in units if round(self.length / units[n], 6) % 1 == 0), None)
        return counted(round(self.length / units[name]), name) if name else f"{self.size:g} s"


def _calendar(seconds: np.ndarray, unit: str) -> np.ndarray:
    return seconds.astype(np.int64).astype("datetime64[s]").astype(f"datetime64[{unit}]")


def as_seconds(moments: np.ndarray) -> np.ndarray:
    return moments.astype("datetime64[s]").astype(np.float64)
