"""Which inputs of a data set are compared to find its copies."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow.compute as pc

from nnrun.config.datasets import Table
from nnrun.config.schema import Config
from nnrun.data.copies import (
    array_readers,
    column_reader,
    find_copies,
    value_reader,
)
from nnrun.data.examples import Dataset, Examples
from nnrun.data.groups import components
from nnrun.tables.media import is_prose
from nnrun.tables.names import fold
from nnrun.tables.parsing import MEDIA
from nnrun.tables.raw import RawTable
from nnrun.tables.selection import is_id_or_text

_MOST_COLUMNS = 200
# In more rows than both of these, a photo or text is a placeholder, and will be met again.
_MOST_USES, _LARGEST_SHARE = 12, 0.02


def copies_in(config: Config, dataset: Dataset, target: np.ndarray) -> np.ndarray | None:
    """Over the pool and then the data's own test part."""
    parts = [dataset.pool, *([dataset.test] if dataset.test else [])]
    rows, is_sure = sum(map(len, parts)), bool(config.split.keep_copies_together)
    if dataset.pool.arrays:
        if len({part.arrays.width for part in parts}) > 1:  # refused when they are encoded
            return None
        readers, are_long = array_readers([part.arrays for part in parts])
        return find_copies(readers, rows, target, is_sure or are_long)
    tables = [part.table for part in parts]
    shared = [name for name in tables[0].names if all(table.find(name) for table in tables)]
    # A copy may have got an id of its own.
    inputs = (column_reader(tables, name) for name in _inputs(config, dataset) if name in shared)
    if media := [name for name in media_columns(config, dataset) if name in shared]:
        contents = {name: _contents(parts, name, name in dataset.photo_columns) for name in media}
        readers = chain(map(value_reader, contents.values()), inputs)
        first = find_copies(readers, rows, target, is_sure, is_telling=True)
        for name, same in contents.items():
            # A text whose rows differ in their target, as a product's do, is a category.
            if name in dataset.photo_columns or _tells_the_target(same, target):
                first = _linked(first, same)
        return first
    if (first := find_copies(inputs, rows, target, is_sure)) is not None:
        return first
    if references := {
        name for name in shared[:_MOST_COLUMNS] if _numbers_rows(config, tables[0], name)
    }:
        rest = (name for name in _inputs(config, dataset) if name in {*shared} - references)
        first = find_copies((column_reader(tables, name) for name in rest), rows, target)
        if first is not None:
            return first
    # Where inputs repeat by chance, an id or a measured target still shows what was copied.
    ids = (name for name in shared[:_MOST_COLUMNS] if is_id_or_text(tables[0], name))
    if target.dtype.kind == "f" or any(ids):
        return find_copies((column_reader(tables, name) for name in shared), rows)
    return None


def _contents(parts: list[Examples], name: str, are_photos: bool) -> np.ndarray:
    """For each row, the first with the same photo under any name, or the same text."""
    cells: list[Any] = []
    for part in parts:
        texts = (fold(cell or "") for cell in part.table.text(name).to_pylist())
        cells += part.photos.digests(part.table, name) if are_photos else texts
    firsts: dict[Any, int] = {}
    return np.array([firsts.setdefault(cell or at, at) for at, cell in enumerate(cells)])


def _without_placeholders(same: np.ndarray) -> np.ndarray:
    is_stock = np.bincount(same)[same] > max(_MOST_USES, _LARGEST_SHARE * len(same))
    return np.where(is_stock, np.arange(len(same)), same)


def _tells_the_target(same: np.ndarray, target: np.ndarray) -> bool:
    """Whether rows with the same content differ far less in their target than any two do."""
    first = _without_placeholders(same)[: len(target)]

    def distance(values: np.ndarray) -> float:
        gaps = np.nan_to_num(np.abs(values - values[first]))
        return float((gaps if values.dtype.kind == "f" else gaps > 0).sum())

    return distance(target) <= 0.4 * distance(np.random.default_rng(0).permutation(target))


def _linked(first: np.ndarray | None, same: np.ndarray) -> np.ndarray | None:
    """Both ties at once, unless they chain a large part of the rows together."""
    rows, same = np.arange(len(same)), _without_placeholders(same)
    if (same == rows).all():
        return first
    if first is None:
        return same
    labels = components(np.r_[rows, rows], np.r_[first, same])
    largest = int(np.bincount(labels).max())
    if largest > max(int(np.bincount(first).max()) + _MOST_USES, len(rows) // 10):
        return first
    return np.unique(labels, return_index=True)[1][labels]


def media_columns(config: Config, dataset: Dataset) -> list[str]:
    """The photos and the prose among the inputs."""
    source, pool = config.dataset, dataset.pool.table
    if not isinstance(source, Table):
        return [*dataset.photo_columns]
    kinds = {pool.find(name): kind for name, kind in source.columns.items()}
    return [
        name
        for name in _candidates(config, dataset)
        if (
            kinds[name] in MEDIA
            if name in kinds
            else name in dataset.photo_columns or is_prose(pool, name)
        )
    ]


def _inputs(config: Config, dataset: Dataset) -> Iterator[str]:
    are_named, pool = getattr(config.dataset, "features", None), dataset.pool.table
    plain = (name for name in _candidates(config, dataset) if name not in dataset.photo_columns)
    return (name for name in plain if are_named or not is_id_or_text(pool, name))


def _candidates(config: Config, dataset: Dataset) -> list[str]:
    source, pool = config.dataset, dataset.pool.table
    if not isinstance(source, Table):
        return []
    beside = [config.fit.sample_weight or "", config.split.group or ""]
    unused = {*map(pool.find, [*beside, *source.ignore, *(source.id or ())])}
    names = pool.require(source.features) if source.features else dataset.other_columns
    return [name for name in names if name not in unused]


def _numbers_rows(config: Config, table: RawTable, name: str) -> bool:
    """Whole numbers that never repeat, such as a reference of any name."""
    head = table.select([name]).head(100).text(name)
    if name == table.find(config.split.time or "") or not pc.all(pc.utf8_is_digit(head)).as_py():
        return False
    return len(head.unique()) == len(head) and len(table.text(name).unique()) == len(table)
