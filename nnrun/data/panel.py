"""The series of a table laid end to end, with a slot for every step, also one without a row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from nnrun.data.clock import Clock
from nnrun.data.series import combined
from nnrun.data.steps import DAY, HOUR, Step, calendar
from nnrun.errors import refusal
from nnrun.tables.categories import category_key, parse_categories
from nnrun.tables.raw import RawTable
from nnrun.wording import listed

_SLOTS_FOR_A_ROW, _FREE_SLOTS = 20, 10_000


@dataclass(frozen=True, eq=False)
class Moments:
    """The series and the time of each row."""

    table: RawTable
    time: str
    columns: Sequence[str]
    series: np.ndarray
    times: np.ndarray

    @classmethod
    def of(cls, table: RawTable, clock: Clock, columns: Sequence[str]) -> Self:
        time, times = clock.first, clock.times(table)
        codes = [parse_categories(table, name).codes for name in columns]
        for name, is_blank in zip(
            [time, *columns], [np.isnan(times), *(c < 0 for c in codes)], strict=True
        ):
            if is_blank.any():
                message = f"A forecast needs this in every row, and {is_blank.sum():,} have none."
                raise refusal(
                    table.place(int(is_blank.argmax()), name), f"{message} Fill or remove them."
                )
        return cls(table, time, columns, combined(codes, len(table)), times)

    def step(self, are_dates: bool) -> Step:
        order = np.lexsort((self.times, self.series))
        gaps = np.diff(self.times[order])[np.diff(self.series[order]) == 0]
        if not (gaps > 0).any():
            message = (
                f'No series has two different times in "{self.time}". Check `time` and `series`.'
            )
            raise refusal(self.table.source, message)
        return Step.of(self.times, gaps[gaps > 0], are_dates)

    @cached_property
    def labels(self) -> dict[str, list[str]]:
        """By column, the cell of each series."""
        rows = self.table.take(np.unique(self.series, return_index=True)[1])
        return {name: rows.text(name).to_pylist() for name in self.columns}

    @property
    def keys(self) -> list[str]:
        cells = zip(*self.labels.values(), strict=True) if self.columns else [()]
        return [" / ".join(map(category_key, each)) for each in cells]


@dataclass(frozen=True, eq=False)
class Panel:
    """Each series has `margin` slots before its first target and after its last."""

    moments: Moments
    margin: int
    starts: np.ndarray
    """The first slot of each series, and then the number of all."""
    firsts: np.ndarray
    """The step of each series' first slot."""
    slots: np.ndarray
    """Of each row, or -1 where it lies beyond the margins or at a closed time."""

    @classmethod
    def of(cls, moments: Moments, step: Step, has_target: np.ndarray, margin: int) -> Self:
        is_open = ~step.is_closed(moments.times)
        series, indices, has_target = moments.series, _indices(moments, step), has_target & is_open
        count = series.max() + 1
        first, last, earliest = np.full((3, count), [[2**62], [-(2**62)], [2**62]])
        np.minimum.at(first, series[has_target], indices[has_target])
        np.maximum.at(last, series[has_target], indices[has_target])
        np.minimum.at(earliest, series, indices)
        is_blank = last < first
        first, last = np.where(is_blank, earliest, first), np.where(is_blank, earliest - 1, last)
        if (last - first).sum() > _SLOTS_FOR_A_ROW * len(series) + _FREE_SLOTS:
            row = int(np.abs(indices - np.median(indices)).argmax())
            raise refusal(
                moments.table.place(row, moments.time),
                f"At steps of {step}, nearly all steps have no row. Correct this time, which lies "
                "furthest out, or sum the rows over longer steps.",
            )
        starts = np.r_[0, np.cumsum(last - first + 1 + 2 * margin)]
        slots = starts[series] + indices - (first - margin)[series]
        is_inside = is_open & (slots >= starts[series]) & (slots < starts[series + 1])
        return cls(moments, margin, starts, first - margin, np.where(is_inside, slots, -1))

    def __len__(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def series(self) -> np.ndarray:
        """Of each slot."""
        return np.repeat(np.arange(len(self.firsts)), np.diff(self.starts))

    @cached_property
    def steps(self) -> np.ndarray:
        return np.arange(len(self)) + (self.firsts - self.starts[:-1])[self.series]

    @cached_property
    def ages(self) -> np.ndarray:
        """The steps that each slot's series has had, up to and with it."""
        return np.arange(len(self)) - self.starts[self.series] - self.margin + 1

    @property
    def newest(self) -> np.ndarray:
        """The slot of each series' last target."""
        return self.starts[1:] - self.margin - 1

    def laid_out(self, values: np.ndarray) -> np.ndarray:
        """The rows' values by slot, and NaN elsewhere. The hour that comes twice gets the mean."""
        rows = np.flatnonzero((self.slots >= 0) & np.isfinite(values))
        counts = np.bincount(self.slots[rows], minlength=len(self))
        return np.bincount(self.slots[rows], values[rows], len(self)) / np.where(
            counts, counts, np.nan
        )

    def latest(self, is_there: np.ndarray) -> np.ndarray:
        """For each slot the last of its series up to it that `is_there`, or else -1."""
        found = np.maximum.accumulate(np.where(is_there, np.arange(len(self)), -1))
        return np.where(found >= self.starts[self.series], found, -1)

    def running_sums(self, values: np.ndarray) -> np.ndarray:
        """Series by series, or a large one would cost a small one its digits."""
        return np.concatenate([each.cumsum() for each in np.split(values, self.starts[1:-1])])


def _indices(moments: Moments, step: Step) -> np.ndarray:
    table, times = moments.table, moments.times
    if (is_off := step.is_off(times)).any():
        raise refusal(
            table.place(int(is_off.argmax()), moments.time),
            f"The rows come at steps of {step}, but {is_off.sum():,} lie between those. Correct "
            "them, or sum the rows over even steps.",
        )
    indices = step.indices(times)
    order = np.lexsort((indices, moments.series))
    order = order[~step.is_closed(times)[order]]
    is_repeat = (np.diff(indices[order]) == 0) & (np.diff(moments.series[order]) == 0)
    is_third = is_repeat & np.r_[False, is_repeat[:-1]]
    is_repeat &= ~_clocks_go_back(times[order][1:], step) | is_third
    if is_repeat.any():
        row, twin = order[is_repeat.argmax() + 1], order[is_repeat.argmax()]
        others = [n for n in table.names if len({*table.take([row, twin]).text(n).to_pylist()}) > 1]
        hint = f" (these two differ in {listed(others)})" if others else ""
        raise refusal(
            table.place(int(row), moments.time),
            f"Row {table.rows[twin]} has this time too, and {is_repeat.sum():,} rows repeat one in "
            f"all. If the table holds several series, name the columns that tell them apart in "
            f"`forecast.series`{hint}. If a column has the hour, add it to `forecast.time`. "
            "Otherwise remove the repeats, or sum them.",
        )
    return indices


def _clocks_go_back(times: np.ndarray, step: Step) -> np.ndarray:
    """In a Saturday's night, in the autumn of either hemisphere."""
    if step.unit != "second" or step.size > HOUR:
        return np.zeros(len(times), bool)
    month = calendar(times, "M").astype(int) % 12
    since_saturday_night = (times + 4 * DAY + HOUR) % (7 * DAY)
    return (since_saturday_night < 5 * HOUR) & np.isin(month + 1, (2, 3, 4, 9, 10, 11))
