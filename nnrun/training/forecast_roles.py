"""Finds the time of a table, and the columns that tell its series apart or are known ahead."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nnrun.config.schema import Config
from nnrun.data.clock import Clock, packing_of
from nnrun.data.examples import Dataset
from nnrun.data.series import is_named_as_time, series_keys
from nnrun.data.splits import column_for
from nnrun.data.steps import DAY
from nnrun.data.times import calendar_rank, part_name
from nnrun.errors import Problems, refusal
from nnrun.tables.inference import infer_type
from nnrun.tables.media import filled_text
from nnrun.tables.names import name_words
from nnrun.tables.raw import RawTable

_ROWS_TO_FIND_KEYS = 200_000
# What is set by a plan or by the calendar.
_PLANNED = {"promo", "promotion", "promotions", "onpromotion", "holiday", "workingday", "discount"}


def find_roles(config: Config, dataset: Dataset, given: dict[str, Any]) -> dict[str, Any]:
    """The `forecast` settings that are not given."""
    table = dataset.pool.table
    ignored = table.require(getattr(config.dataset, "ignore", ()))
    others, problems = [name for name in dataset.other_columns if name not in ignored], Problems()
    kinds = dict(_kinds(table, others, problems))
    named = np.atleast_1d(given.get("time", [])).tolist()
    time = [column_for(config, table, "forecast.time", n) for n in named] or _time(table, kinds)
    if not time:
        problems.raise_any()
        message = "No column of dates was found. Name the time: --set forecast.time=COLUMN."
        raise refusal(table.source, message)
    times = Clock.of(table, time, config.place("forecast.time")).times(table)
    names = [name for name, kind in kinds.items() if name not in time and kind != "date"]
    moments = np.unique(times, return_inverse=True)[1]
    some = moments % max(1, len(table) // _ROWS_TO_FIND_KEYS) == 0
    series = [*series_keys(table.take(some), names, moments[some])]
    has_target = filled_text(table, dataset.targets[0]).is_valid().to_numpy(zero_copy_only=False)
    is_coming = times > np.nanmax(times[has_target], initial=-np.inf)
    coming, horizon = table.take(is_coming), given.get("horizon")

    def is_known(name: str) -> bool:
        """A horizon of rows after the last target shows it. Fewer may just await theirs."""
        if len(np.unique(times[is_coming])) >= max(2, horizon if isinstance(horizon, int) else 0):
            return not filled_text(coming, name).null_count and not part_name(name)
        return bool(_PLANNED.intersection(name_words(name)))

    known = [name for name in names if name not in series and is_known(name)]
    found = {"time": time, "series": series, "known": known}
    return {key: value for key, value in found.items() if value and key not in given}


def _kinds(table: RawTable, names: list[str], problems: Problems) -> Iterator[tuple[str, str]]:
    sample = table.sample(500)
    for name in names:
        with problems.gathering():
            is_packed = packing_of(sample, name) and (
                is_named_as_time(name) or part_name(name) or name == names[0]
            )
            yield name, "date" if is_packed else infer_type(sample, name).kind


def _time(table: RawTable, kinds: dict[str, str]) -> list[str]:
    """The finest date and its time of day; else a year and its parts; else a number."""

    def finest(names: list[str]) -> list[str]:
        return sorted(names, key=lambda name: -len(table.text(name).unique()))[:1]

    parts = {part_name(name): name for name in sorted(kinds, key=calendar_rank)}
    clock = [n for n, kind in kinds.items() if kind == "duration" and is_named_as_time(n)][:1]
    clock = clock or [parts[each] for each in ("hour", "minute") if each in parts]
    if date := finest([name for name, kind in kinds.items() if kind == "date"]):
        has_hours = np.nanmax(Clock.of(table, date, "").times(table) % DAY) > 0
        return date + ([] if has_hours else clock)
    if "year" in parts:
        for usual in (("month", "day"), ("week",), ("month",), ("quarter",)):
            if parts.keys() >= {*usual}:
                return [parts["year"], *map(parts.__getitem__, usual), *clock * ("day" in usual)]
    return finest([n for n, kind in kinds.items() if kind == "number" and is_named_as_time(n)])
