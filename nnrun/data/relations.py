"""How rows are related, and so what a split must keep apart where the config does not say."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from nnrun import scratch
from nnrun.config.datasets import Parity, Spiral, Table
from nnrun.config.schema import Config
from nnrun.data.copied_rows import copies_in, media_columns
from nnrun.data.copies import (
    column_reader,
)
from nnrun.data.examples import Dataset
from nnrun.data.groups import find_group, is_an_individual
from nnrun.data.series import find_time
from nnrun.data.times import times_of
from nnrun.errors import refusal
from nnrun.tables.categories import parse_categories
from nnrun.tables.media import form_of
from nnrun.tables.raw import RawTable
from nnrun.tables.storage import stored
from nnrun.wording import Note, counted


@dataclass(frozen=True, eq=False)
class Relations:
    config: Config
    """With what was found written into `split`."""
    copies: np.ndarray | None
    """For each row of the pool, the first that it is a copy of."""
    is_barred: np.ndarray
    """The rows of the pool that the data's own test part has, whose group it has, or after it."""
    notes: list[Note]


def relate(
    config: Config, dataset: Dataset, targets: Sequence[np.ndarray], is_begun: bool
) -> Relations:
    """Each target has codes or floats. A run that has begun has its method in its config."""
    notes: list[Note] = []
    if isinstance(config.dataset, Table) and not is_begun:
        config = _with_method(config, config.dataset, dataset, targets, notes)
    rows, wanted = len(dataset.pool), config.split.keep_copies_together
    first = None
    if wanted or not (wanted is False or isinstance(config.dataset, Parity | Spiral)):
        first = copies_in(config, dataset, targets[0])
    is_tested = _shares_a_group(config, dataset)
    copies = None
    if first is not None:
        is_tested |= np.isin(first[:rows], first[rows:])
        count = int(np.count_nonzero(first[:rows] != np.arange(rows)))
        if count and not _are_within_groups(config, dataset, first[:rows]):
            copies = first[:rows]
            message = (
                f"Found {counted(count, 'copied row')}. Copies stay on one side of every split. "
                "If they are separate cases, set `split.keep_copies_together: false`."
            )
            notes.append(Note("copies", message))
    if is_tested.all():
        raise refusal(
            config.place("dataset.test_path"),
            "The test rows hold every training row, or its group, so none is left to train on. "
            "Give other rows, or remove `test_path`.",
        )
    if count := int(is_tested.sum()):
        shared = f"them, or their {config.split.group}" if config.split.group else "them too"
        message = f"Not trained on: {counted(count, 'row')}, as the test part has {shared}."
        notes.append(Note("shared_with_test", message))
    return Relations(config, copies, is_tested | _is_later(config, dataset, notes), notes)


def with_test_rows(dataset: Dataset) -> RawTable:
    """The pool and then the data's own test part, in the columns that both have."""
    pool, test = dataset.pool.table, dataset.test.table if dataset.test else None
    if not test:
        return pool
    names = [name for name in pool.names if test.find(name)]
    pieces = (
        pa.table({name: each.text(name) for name in names})
        for table in (pool, test)
        for piece in scratch.pieces(len(table), len(names))
        for each in [table.take(np.arange(piece.start, piece.stop))]
    )
    return pool.with_cells(stored(pieces), np.r_[pool.rows, test.rows])


def _is_later(config: Config, dataset: Dataset, notes: list[Note]) -> np.ndarray:
    """Than the first row of the data's own test part, unless that lies all over the pool's time."""
    name, rows = config.split.time, len(dataset.pool)
    if not (
        name and dataset.test and dataset.test.table.find(name) and dataset.pool.table.find(name)
    ):
        return np.zeros(rows, bool)
    times = times_of(with_test_rows(dataset), name)
    is_later = times[:rows] > _beginning(times[rows:])
    if is_later.mean() > 0.5:
        message = (
            f'The test rows lie among or before the training rows in "{name}", so their score is '
            "that of filling gaps. To score a forecast, give later rows or remove `test_path`."
        )
        notes.append(Note("shared_with_test", message))
        return np.zeros(rows, bool)
    if count := int(is_later.sum()):
        message = f"Not trained on: {counted(count, 'row')} from after the test part begins."
        notes.append(Note("shared_with_test", message))
    return is_later


def _beginning(times: np.ndarray) -> float:
    """Of most of them. A few may lie far earlier, as do the last days of a shop that has closed."""
    times = np.sort(times[np.isfinite(times)])
    gaps = np.diff(times[: len(times) // 2 + 1])
    wide = np.flatnonzero(gaps > (np.ptp(times[len(gaps) :]) if len(gaps) else 0))
    return times[wide[-1] + 1] if len(wide) else times.min(initial=np.inf)


def _with_method(
    config: Config,
    source: Table,
    dataset: Dataset,
    targets: Sequence[np.ndarray],
    notes: list[Note],
) -> Config:
    split, table, names = config.split, dataset.pool.table, dataset.other_columns
    if split.group or split.is_ordered:
        return config
    # A column that is asked for as an input is there to be learnt from, unless it names people.
    inputs = {*map(table.find, [*source.columns, *(source.features or ())])}
    media = media_columns(config, dataset)
    plain = [name for name in names if name not in media] if names[1:] else []
    candidates = [name for name in plain if name not in inputs or is_an_individual(name)]
    group = find_group(table, candidates, targets[0]) if split.group is None else None
    if group and form_of(table, group) == "tags":
        group = None
    is_open = split.time is None and split.shuffle is None
    time = find_time(table, names, targets) if is_open and not group else None
    if is_open and group:  # a day whose rows share one target, and mostly the next day's too
        firsts = np.sort(np.unique(parse_categories(table, group).codes, return_index=True)[1])
        time = find_time(table.take(firsts), [group], [each[firsts] for each in targets])
    if group and not time:
        message = (
            f'Split by group, as the rows of one "{group}" always share their target. To learn '
            "from that column instead, set `split.group: false`."
        )
        notes.append(Note("group", message))
        return config.changed("split", group=group)
    if time:
        message = (
            f'Split by time, as the rows are a series along "{time}". If their order does not '
            "matter, set `split.time: false`."
        )
        notes.append(Note("series", message))
        return config.changed("split", time=time)
    return config


def _are_within_groups(config: Config, dataset: Dataset, first: np.ndarray) -> bool:
    table = dataset.pool.table
    if not (config.split.group and (name := table.find(config.split.group))):
        return False
    groups = column_reader([table], name)(np.arange(len(table)))
    return bool((groups[first] == groups).all())


def _shares_a_group(config: Config, dataset: Dataset) -> np.ndarray:
    name, rows = config.split.group, len(dataset.pool)
    tables = [dataset.pool.table, *([dataset.test.table] if dataset.test else [])]
    if not (name and tables[1:] and all(table.find(name) for table in tables)):
        return np.zeros(rows, bool)
    codes = column_reader(tables, name)(np.arange(sum(map(len, tables))))
    return np.isin(codes[:rows], codes[rows:])
