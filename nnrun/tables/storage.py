"""Holds the cells of a table in a few large blocks, which are mapped files if it is long."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa

from nnrun import scratch

_MOST_ROWS_KEPT, _MOST_NUMBERS_KEPT = 20_000, 40_000_000


def stored(parts: Iterable[pa.Table]) -> pa.Table:
    """One table of them all. A column then lies together, so it can be read without the others."""
    blocks: list[pa.Table] = []
    waiting: list[pa.Table] = []
    size = 0
    for part in parts:
        waiting.append(part)
        if scratch.is_large(size := size + part.get_total_buffer_size()):
            blocks.append(_on_disk(_combined(waiting)))
            size = 0
    if waiting:
        blocks.append(_on_disk(_combined(waiting)) if blocks else _combined(waiting))
    pa.default_memory_pool().release_unused()
    return _joined(blocks)


class Store:
    """The cells that the tables taken from one source share."""

    def __init__(self, cells: pa.Table) -> None:
        self._cells, self.names = cells, cells.column_names
        self.positions = {name: position for position, name in enumerate(self.names)}
        self._numbers: dict[str, np.ndarray | None] = {}

    def table(self, names: list[str], picks: np.ndarray | None) -> pa.Table:
        cells = self._cells.select([self.positions[name] for name in names])
        if picks is None or not names:
            return cells
        return pa.table([self.column(name, picks) for name in names], names=names)

    def column(self, name: str, picks: np.ndarray | None) -> pa.Array:
        blocks = self._cells.column(self.positions[name])
        if blocks.num_chunks == 1:
            return blocks.chunk(0) if picks is None else blocks.chunk(0).take(picks)
        for block in blocks.chunks if picks is None else ():
            _expect(block)
        column = blocks.combine_chunks() if picks is None else _taken(blocks, picks)
        scratch.release()
        pa.default_memory_pool().release_unused()
        return column

    def bare_numbers(self, name: str) -> np.ndarray | None:
        """Read once and kept, where the table is small enough for that."""
        if name not in self._numbers:
            is_kept = len(self._cells) <= _MOST_ROWS_KEPT
            is_kept &= len(self._cells) * len(self.names) <= _MOST_NUMBERS_KEPT
            self._numbers[name] = _bare(self.column(name, None)) if is_kept else None
        return self._numbers[name]


def _bare(column: pa.Array) -> np.ndarray | None:
    if column.type != pa.string() or not (text := column.buffers()[2]):
        return None
    with suppress(pa.ArrowInvalid):
        if not text.to_pybytes().translate(None, b"0123456789.-+eE"):
            return column.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return None


def _taken(blocks: pa.ChunkedArray, picks: np.ndarray) -> pa.Array:
    """Arrow's own `take` would first copy all the blocks into one."""
    if len(blocks) <= _MOST_ROWS_KEPT or not len(picks):
        return blocks.take(picks).combine_chunks()
    if (picks[1:] < picks[:-1]).any():
        distinct, places = np.unique(picks, return_inverse=True)
        return _taken(blocks, distinct).take(places)
    starts = np.cumsum([0, *map(len, blocks.chunks)])
    shares = np.split(picks, np.searchsorted(picks, starts[1:-1]))
    parts = [part for part in zip(blocks.chunks, shares, starts, strict=False) if len(part[1])]
    for block, _, _ in parts:
        _expect(block)
    return pa.concat_arrays([block.take(share - start) for block, share, start in parts])


def _expect(block: pa.Array) -> None:
    for buffer in filter(None, block.buffers()):
        scratch.expect(buffer.address, buffer.size)


def _joined(parts: list[pa.Table]) -> pa.Table:
    return pa.concat_tables(parts, promote_options="default")


def _combined(waiting: list[pa.Table]) -> pa.Table:
    """Empties the list, so that its memory is free at once."""
    block = _joined(waiting)
    waiting.clear()
    return block.combine_chunks()


def _on_disk(block: pa.Table) -> pa.Table:
    def write(sink: pa.NativeFile) -> int:
        with pa.ipc.new_stream(sink, block.schema) as writer:
            writer.write_table(block)
        return int(sink.tell())

    content = pa.py_buffer(scratch.on_disk(write(pa.MockOutputStream())))
    write(pa.FixedSizeBufferWriter(content))
    mapped = pa.ipc.open_stream(content).read_all()
    scratch.release()
    return mapped
