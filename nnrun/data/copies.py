"""Finds rows that are copies of each other, and tells them from rows that are equal by chance."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnrun import scratch
from nnrun.data.groups import dissent
from nnrun.inputs import Inputs
from nnrun.tables.raw import RawTable
from nnrun.tables.storage import by_part

# One input of the rows at ascending positions, as codes that are equal where its values are.
Reader = Callable[[np.ndarray], np.ndarray]

_SAMPLE_ROWS, _MOST_COLUMNS = 50_000, 256
_FEWEST_DISTINCT = 12  # with fewer, the inputs simply take few values
_MOST_COPIES, _FEW_COPIES = 12, 6  # of a row, on average


def find_copies(
    readers: Iterable[Reader],
    rows: int,
    target: np.ndarray | None = None,
    is_sure: bool = False,
    is_telling: bool = False,
) -> np.ndarray | None:
    """For each row, the position of the first that it is a copy of, or else its own.

    Equal rows whose `target` varies are separate cases, like the days of one shop. If a
    reader `is_telling`, as one of sentences is, rows are not equal by chance.
    """
    twins, keys, read = np.arange(rows), np.zeros(rows, np.uint64), []
    for reader in readers:  # most tables run out of equal rows after a few columns
        read.append(reader)
        # A hash of the inputs so far. Among a billion rows, two share one by chance once in 40.
        keys += reader(twins).view(np.uint64)
        keys *= np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(32)
        if not (has_twin := _recurs(keys)).any():
            return None
        twins, keys = twins[has_twin], keys[has_twin]
    _, firsts, members = np.unique(keys, return_index=True, return_inverse=True)
    first = np.arange(rows)
    first[twins] = twins[firsts][members]
    if not read or is_sure:
        return first if read else None
    distinct = rows - len(twins) + len(firsts)
    if distinct < _FEWEST_DISTINCT:
        return None
    if rows > _MOST_COPIES * distinct and not _are_measured(read, np.unique(first)):
        return None
    if target is not None:
        found, by_chance = dissent(first[: len(target)], _codes(target))
        # Among a few copies, some labels may be wrong. Many equal rows are a shop's days.
        are_few = len(twins) <= _FEW_COPIES * len(firsts)
        is_lenient = found > 0.2 * by_chance and are_few and _are_measured(read, np.unique(first))
        if found > (0.4 if is_lenient else 0.2) * by_chance:
            return None
    return first if is_telling or len(read) > _MOST_COLUMNS or _exceed_chance(read, rows) else None


def _recurs(keys: np.ndarray) -> np.ndarray:
    ordered = np.sort(keys)
    is_repeat = ordered[1:] == ordered[:-1]
    is_repeat[1:] &= ~is_repeat[:-1]
    return pc.is_in(keys, pa.array(ordered[1:][is_repeat])).to_numpy(zero_copy_only=False)


def _are_measured(readers: list[Reader], distinct: np.ndarray) -> bool:
    """Whether several inputs are as fine as measurements, and unlike a short list of plans."""
    fine = sum(reader(distinct).max() >= min(len(distinct) / 2, 100) for reader in readers)
    return len(distinct) >= 4 * _FEWEST_DISTINCT and fine >= 2


def _without_dummies(columns: Iterable[np.ndarray]) -> list[np.ndarray]:
    """Neighbouring yes-or-no columns that spell out one category become that category."""
    merged: list[np.ndarray] = []
    is_open = False
    for column in columns:
        joint = _codes(2 * merged[-1] + column) if is_open and column.max() <= 1 else None
        if joint is not None and joint.max() <= merged[-1].max() + 1:
            merged[-1] = joint
        else:
            merged.append(column)
            is_open = column.max() <= 1
    return merged


def _exceed_chance(readers: list[Reader], count: int) -> bool:
    """Where rows are equal by chance, many differ from them in just one input."""
    rows = np.arange(count)
    if count > _SAMPLE_ROWS:  # by the values of one input, so that near twins stay together
        varied = max(readers, key=lambda reader: reader(rows[:_SAMPLE_ROWS]).max())
        rows = rows[varied(rows) % math.ceil(count / _SAMPLE_ROWS) == 0]
    columns = _without_dummies(reader(rows) for reader in readers)
    random = np.random.default_rng(0)
    terms = [random.integers(2**63, size=c.max() + 1, dtype=np.uint64)[c] for c in columns]
    total, all_pairs = np.sum(terms, axis=0), len(rows) * (len(rows) - 1) / 2
    twins, expected, is_alone = _others_like(total), 0.0, np.ones(len(rows), bool)
    for column, term in zip(columns, terms, strict=True):
        if (agreeing := _others_like(column).sum() / 2) < all_pairs:
            near = _others_like(total - term) - twins
            expected = max(expected, near.sum() / 2 * agreeing / (all_pairs - agreeing))
            is_alone &= near == 0
    if not twins.any() or twins.sum() / 2 < 1.5 * expected + 3 * math.sqrt(expected):
        return False
    # Chance repeats rows where they crowd, but copying also repeats those that stand alone.
    once = 1 / (1 + twins)
    alone = [np.average(is_alone, weights=weights) for weights in (once * (twins > 0), once)]
    return bool(alone[0] >= 0.5 * alone[1])


def _others_like(values: np.ndarray) -> np.ndarray:
    codes = _codes(values)
    return np.bincount(codes)[codes] - 1


def _codes(values: np.ndarray | pa.Array) -> np.ndarray:
    encoded = pc.dictionary_encode(values, null_encoding="encode")
    return encoded.indices.to_numpy().astype(np.int64)


def joined_text(tables: Sequence[RawTable], name: str) -> pa.Array:
    return pa.concat_arrays([table.text(name).cast(pa.large_string()) for table in tables])


def column_reader(tables: Sequence[RawTable], name: str) -> Reader:
    """Over the tables one after another. One may write as 1.0 what another writes as 1.

    It holds no cells between calls.
    """
    tables, are_numbers = [table.select([name]) for table in tables], False
    with suppress(pa.ArrowInvalid):
        are_numbers = bool(tables[1:] and joined_text(tables, name).cast(pa.float64()))

    def read(rows: np.ndarray) -> np.ndarray:
        pairs = zip(tables, by_part(tables, rows), strict=True)
        parts = [table.take(own) if len(own) < len(table) else table for table, own in pairs]
        cells = joined_text(parts, name) if parts[1:] else parts[0].text(name)
        return _codes(cells.cast(pa.float64()) if are_numbers else cells)

    return read


def array_readers(parts: Sequence[Inputs]) -> tuple[Iterator[Reader], bool]:
    """And whether the rows are too long to be equal by chance, as pictures are."""
    if parts[0].width > _MOST_COLUMNS:
        hashes = np.concatenate([part.hashes() for part in parts])
        is_varied = len(np.unique(hashes)) >= _FEWEST_DISTINCT
        return iter([value_reader(hashes)] if is_varied else []), True
    flat = [part.joined().reshape(part.rows, -1) for part in parts]

    latest: list[np.ndarray] = []  # most inputs are asked for the same few rows

    def read(at: int, rows: np.ndarray) -> np.ndarray:
        pairs = [*zip(flat, by_part(flat, rows), strict=True)]
        if scratch.is_large(len(rows) * parts[0].row_bytes):
            pieces = ((a, own[p]) for a, own in pairs for p in scratch.pieces(len(own), a.shape[1]))
            return _codes(np.concatenate([a[own, at] for a, own in pieces], dtype=np.float64))
        if not (latest and np.array_equal(latest[0], rows)):
            latest[:] = rows, np.concatenate([scratch.read(*pair) for pair in pairs])
        return _codes(latest[1][:, at].astype(np.float64))

    return (partial(read, at) for at in range(parts[0].width)), False


def value_reader(values: np.ndarray) -> Reader:
    return lambda rows: _codes(values[rows])
