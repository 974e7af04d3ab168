"""Holds the cells of a table in a few large blocks, which are mapped files if it is long."""

from collections.abc import Iterable, Sequence, Sized
from contextlib import suppress

import numpy as np
import pyarrow as pa

from nnrun import scratch

_MOST_NUMBERS_KEPT, _ROWS_COPIED_FREELY = 40_000_000, 20_000
_CELLS_BETWEEN_RELEASES = 100_000
_PAGE = 4_096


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
        self._cells_touched = 0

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
        self._cells_touched += len(blocks)
        if self._cells_touched > _CELLS_BETWEEN_RELEASES:
            self._cells_touched = 0
            scratch.release()
            pa.default_memory_pool().release_unused()
        return column

    def bare_numbers(self, name: str) -> np.ndarray | None:
        """Read once and kept, where the table is small enough for that."""
        if name not in self._numbers:
            is_kept = len(self._cells) * len(self.names) <= _MOST_NUMBERS_KEPT
            self._numbers[name] = _bare(self.column(name, None)) if is_kept else None
        return self._numbers[name]


def _bare(column: pa.Array) -> np.ndarray | None:
    if column.type != pa.string() or not (text := column.buffers()[2]):
        return None
    with suppress(pa.ArrowInvalid):
        if not any(
            each.to_pybytes().translate(None, b"0123456789.-+eE") for each in (text[:256], text)
        ):
            return column.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return None


def _taken(blocks: pa.ChunkedArray, picks: np.ndarray) -> pa.Array:
    """Arrow's own `take` would first copy all the blocks into one."""
    if len(blocks) <= _ROWS_COPIED_FREELY or not len(picks):
        return blocks.take(picks).combine_chunks()
    if (picks[1:] < picks[:-1]).any():
        distinct, places = np.unique(picks, return_inverse=True)
        return _taken(blocks, distinct).take(places)
    shares = zip(blocks.chunks, by_part(blocks.chunks, picks), strict=True)
    parts = [(block, own) for block, own in shares if len(own)]
    for block, own in parts:
        _expect(block, own)
    return pa.concat_arrays([block.take(own) for block, own in parts])


def by_part(parts: Sequence[Sized], rows: np.ndarray) -> list[np.ndarray]:
    """Ascending positions in the parts one after another, as positions in each."""
    starts = np.cumsum([0, *map(len, parts[:-1])])
    shares = np.split(rows, np.searchsorted(rows, starts[1:]))
    return [share - start if start else share for share, start in zip(shares, starts, strict=True)]


def _expect(block: pa.Array, rows: np.ndarray | None = None) -> None:
    """Of a few rows, only the pages where they would lie if all cells were equally long."""
    for buffer in filter(None, block.buffers()):
        if rows is None or len(rows) * _PAGE > buffer.size:
            scratch.expect(buffer.address, buffer.size)
            continue
        places = buffer.address + rows * buffer.size // len(block)
        for page in np.unique((places[:, None] + [-_PAGE // 4, _PAGE // 4]) // _PAGE).tolist():
            scratch.expect(page * _PAGE, _PAGE)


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
