"""The even steps at which a series is taken: seconds to years, working hours, or plain numbers."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from nnrun.wording import counted

HOUR, DAY, WEEK, YEAR = 3_600, 86_400, 604_800, 31_556_952
_MONTH, _ONE_MONTH = YEAR / 12, np.timedelta64(1, "M")
_UNITS = {"year": YEAR, "month": _MONTH, "week": WEEK, "day": DAY, "hour": HOUR, "minute": 60}
_LONGEST_SEASON = 2_100
# A time is closed if it has under this share of the busiest's rows, in so many cycles or more.
_CLOSED_SHARE, _FEWEST_CYCLES = 0.1, 4
_FEWEST_WORKING_MONTHS = 15


@dataclass(frozen=True)
class Step:
    unit: Literal["second", "month", "number"]
    size: float
    phase: float
    """Where step 0 lies, in units."""
    shift: float = 0
    """Seconds into the month. For a month's end, from the next one's start."""
    is_on_working_days: bool = False
    """A month's start or end moves off the weekend."""
    cycle: int = 1
    open: tuple[int, ...] = (0,)
    """The places in a cycle, of a day or a week, that count as steps."""

    @classmethod
    def of(cls, times: np.ndarray, gaps: np.ndarray, are_dates: bool) -> Self:
        """`gaps` lie between the neighbours in each series. Some may span several steps."""
        shortest = np.quantile(gaps, 0.15, method="higher")
        size = float(np.median(gaps[np.abs(gaps - shortest) <= 0.4 * shortest]))
        months = round(size / _MONTH) if are_dates else 0
        if months and abs(size - months * _MONTH) < 2.5 * DAY and np.mean(gaps % WEEK == 0) < 0.9:
            return cls._of_months(np.unique(times), months)
        size = _rounded(size) if are_dates and size >= 1 else float(f"{size:.9g}")
        usual = times[0] + np.angle(np.exp(2j * np.pi * (times - times[0]) / size).sum()) * size / (
            2 * np.pi
        )
        offsets = (times - usual + size / 2) % size - size / 2
        phase = float(times[np.argsort(offsets)[len(times) // 2]] % size)
        step = cls("second" if are_dates else "number", size, phase)
        return step._without_closed(times) if are_dates and DAY % size == 0 else step

    @classmethod
    def _of_months(cls, times: np.ndarray, months: int) -> Self:
        month, hour = calendar(times, "M"), np.median(times % DAY)
        from_start, to_end = times - as_seconds(month), times - as_seconds(month + _ONE_MONTH)
        step = cls(
            "month", months, int(month[0].astype(int)) % months, float(np.median(from_start))
        )
        works = len(times) >= _FEWEST_WORKING_MONTHS and np.is_busday(calendar(times, "D")).all()
        reach = (4 if works else 1) * DAY
        if np.mean(to_end >= -reach) > 0.9:
            return replace(step, shift=float(hour - DAY), is_on_working_days=bool(works))
        if works and np.mean(from_start < reach) > 0.9:
            return replace(step, shift=float(hour), is_on_working_days=True)
        return step

    def _without_closed(self, times: np.ndarray) -> Self:
        places = np.unique(self._places(times))
        for cycle in (round(WEEK / self.size), round(DAY / self.size)):
            if cycle <= _LONGEST_SEASON:
                counts = np.bincount(places % cycle, minlength=cycle)
                is_open = counts >= _CLOSED_SHARE * counts.max()
                if counts.max() >= _FEWEST_CYCLES and is_open.mean() < 0.9:
                    return replace(self, cycle=cycle, open=(*np.flatnonzero(is_open).tolist(),))
        return self

    def _places(self, times: np.ndarray) -> np.ndarray:
        if self.unit == "month":
            times = calendar(times, "M").astype(np.int64)
        return np.round((times - self.phase) / self.size).astype(np.int64)

    def indices(self, times: np.ndarray) -> np.ndarray:
        """The nearest step of each. One that is closed gets the next."""
        cycles, places = np.divmod(self._places(times), self.cycle)
        return cycles * len(self.open) + np.searchsorted(self.open, places)

    def times(self, indices: np.ndarray) -> np.ndarray:
        cycles, at = np.divmod(indices, len(self.open))
        counts = (cycles * self.cycle + np.take(self.open, at)) * self.size + self.phase
        if self.unit != "month":
            return counts
        month = counts.astype(np.int64).astype("datetime64[M]")
        start, end = as_seconds(month), as_seconds(month + _ONE_MONTH)
        last_day = end - DAY + self.shift % DAY
        times = last_day if self.shift < 0 else np.minimum(start + self.shift, last_day)
        if not self.is_on_working_days:
            return times
        days = np.busday_offset(
            calendar(times, "D"), 0, "backward" if self.shift < 0 else "forward"
        )
        return as_seconds(days) + self.shift % DAY

    def is_closed(self, times: np.ndarray) -> np.ndarray:
        return ~np.isin(self._places(times) % self.cycle, self.open)

    def is_off(self, times: np.ndarray) -> np.ndarray:
        """Far from any step. A month has no fixed day."""
        distance = np.abs(times - self.times(self.indices(times)))
        return (distance > (1 if self.unit == "month" else 0.3) * self.length) & ~self.is_closed(
            times
        )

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
        return self.size * (_MONTH if self.unit == "month" else 1)

    def steps_in(self, seconds: float) -> int:
        """Of a day, if it is an open one."""
        if seconds == DAY and self.cycle * self.size == WEEK:
            days = (np.array(self.open) * self.size + self.phase) // DAY
            return int(np.bincount(days.astype(int)).max())
        return round(seconds / self.length * len(self.open) / self.cycle)

    @property
    def seasons(self) -> list[int]:
        """In steps, shortest first."""
        cycles = (
            () if self.unit == "number" else (DAY, WEEK, 52 * WEEK if self.size == DAY else YEAR)
        )
        return [steps for steps in map(self.steps_in, cycles) if 1 < steps <= _LONGEST_SEASON]

    def __str__(self) -> str:
        if self.unit == "number":
            return f"{self.size:g}"
        name = next((n for n in _UNITS if round(self.length / _UNITS[n], 6) % 1 == 0), None)
        size = counted(round(self.length / _UNITS[name]), name) if name else f"{self.size:g} s"
        cycle = "week" if self.cycle * self.size == WEEK else "day"
        return f"{size}, {len(self.open)} to a {cycle}" if self.cycle > 1 else size


def _rounded(seconds: float) -> int:
    """A logger's clock wavers about a round step."""
    steps = (unit * round(seconds / unit) for unit in (DAY, HOUR, 60, 5, 1))
    return next((each for each in steps if abs(each - seconds) <= 0.03 * seconds), round(seconds))


def calendar(seconds: np.ndarray, unit: str) -> np.ndarray:
    return seconds.astype(np.int64).astype("datetime64[s]").astype(f"datetime64[{unit}]")


def as_seconds(moments: np.ndarray) -> np.ndarray:
    return moments.astype("datetime64[s]").astype(np.float64)
