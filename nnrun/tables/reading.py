"""Reads a table from a file or a stream. The format is told from the content, not the name."""

from __future__ import annotations

import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

import numpy as np
import pyarrow as pa

from nnrun.errors import refusal
from nnrun.tables.cells import as_text, is_blank
from nnrun.tables.decoding import TextReader
from nnrun.tables.delimited import delimited_cells
from nnrun.tables.header import looks_like_value
from nnrun.tables.json_lines import is_json, json_cells
from nnrun.tables.layout import find_layout
from nnrun.tables.names import column_names, fold, is_unnamed
from nnrun.tables.raw import RawTable, ReadOptions

_GZIP, _PARQUET, _WORKBOOKS = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_HEAD_BYTES = 1 << 18
_PARQUET_BATCH_CELLS = 1 << 20
_TOTAL = re.compile(r"(?:grand )?totals?:?|sum:?")


class _Batch(NamedTuple):
    cells: pa.Table
    done: float | None = None  # None where the bytes read so far are the only measure
    separator: str | None = None


def read_table(
    source: Path | BinaryIO, options: ReadOptions, wanted: Sequence[str] = ()
) -> RawTable:
    """The whole table. Names that are `wanted` help to find its header and separator."""
    batches = list(stream_table(source, options, wanted))
    cells = pa.concat_tables([batch.cells for batch in batches], promote_options="default")
    table = replace(batches[0], cells=cells, rows=np.concatenate([each.rows for each in batches]))
    spacers = [
        name for name in table.names if is_unnamed(name) and is_blank(table.text(name)).all()
    ]
    return replace(table, cells=cells.drop_columns(spacers))


def stream_table(
    source: Path | BinaryIO,
    options: ReadOptions,
    wanted: Sequence[str] = (),
    progress: Callable[[float], None] | None = None,
) -> Iterator[RawTable]:
    """The table in batches of bounded size. `progress` is told the share done, where known."""
    name = _source_name(source)
    count = 0
    try:
        with ExitStack() as stack:
            stream = stack.enter_context(source.open("rb")) if isinstance(source, Path) else source
            size = _size(stream)
            for cells, done, separator in _batches(stream, name, options, wanted):
                if not len(cells):
                    continue
                rows = np.arange(count + 1, count + len(cells) + 1, dtype=np.int64)
                count += len(cells)
                table = RawTable(name, cells, rows, options, separator)
                yield table
                if progress and (done or size):
                    progress(done or stream.tell() / size)
    except FileNotFoundError:
        raise refusal(name, "There is no such file. Check the path.") from None
    except IsADirectoryError:
        raise refusal(name, "This is a folder. Give the path of a table file.") from None
    except (gzip.BadGzipFile, zlib.error, EOFError):
        raise refusal(name, "The gzip file is damaged or cut short. Get it again.") from None
    except OSError as error:
        cause = error.strerror or error
        raise refusal(
            name, f"The file cannot be read ({cause}). Check it and its rights."
        ) from None
    if not count:
        raise refusal(name, "The table has no data rows. Add some below the header.")
    _refuse_totals_row(table)


def _batches(
    stream: BinaryIO, source: str, options: ReadOptions, wanted: Sequence[str]
) -> Iterator[_Batch]:
    magic = stream.read(4)
    rejoined = cast(BinaryIO, io.BufferedReader(_Rejoined(magic, stream)))
    if magic.startswith(_GZIP):
        unpacked = cast(BinaryIO, gzip.GzipFile(fileobj=rejoined))
        yield from _batches(unpacked, source, options, wanted)
    elif magic == _PARQUET:
        # Parquet is read from its end, which a pipe cannot give before the rest.
        yield from _parquet_batches(
            stream if _size(stream) else io.BytesIO(rejoined.read()), source
        )
    elif magic in _WORKBOOKS:
        from nnrun.tables.workbook import workbook_cells

        for cells, done in workbook_cells(io.BytesIO(rejoined.read()), source, options, wanted):
            yield _Batch(cells, done)
    else:
        reader = TextReader(rejoined, source, options.encoding)
        head = reader.read(_HEAD_BYTES)
        if is_json(head):
            yield from map(_Batch, json_cells(head, reader))
            return
        layout = find_layout(head.decode(), source, options, wanted)
        for cells in delimited_cells(head, reader, layout):
            yield _Batch(_without_blank_rows(cells), separator=layout.separator)


def _parquet_batches(stream: BinaryIO, source: str) -> Iterator[_Batch]:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
        names = column_names(file.schema_arrow.names, source)
        count = 0
        for batch in file.iter_batches(max(_PARQUET_BATCH_CELLS // max(len(names), 1), 1)):
            count += len(batch)
            yield _Batch(pa.table(batch.columns, names=names), count / file.metadata.num_rows)
    except (pa.ArrowException, OSError) as error:
        message = f"The Parquet file is damaged or cut short ({error}). Write it again."
        raise refusal(source, message) from None


def _without_blank_rows(cells: pa.Table) -> pa.Table:
    blank = np.ones(len(cells), dtype=bool)
    for column in cells.columns:
        blank &= is_blank(column.combine_chunks())
        if not blank.any():
            return cells
    return cells.filter(~blank)


def _refuse_totals_row(table: RawTable) -> None:
    """A sum under the data would be learnt as one enormous example."""
    last = [as_text(column[-1:].combine_chunks())[0].as_py() for column in table.cells.columns]
    filled = [(name, text) for name, text in zip(table.names, last, strict=True) if text]
    if len(table) < 3 or len(filled) < 2 or not _TOTAL.fullmatch(fold(filled[0][1])):
        return
    (name, label), *others = filled
    is_unique = table.text(name).to_pylist().count(label) == 1
    if is_unique and all(looks_like_value(text) for _, text in others):
        raise refusal(
            table.place(len(table) - 1, name),
            f'The last row, "{label}", looks like a row of totals. '
            "Delete it, or move it up if it is data.",
        )


def _source_name(source: Path | BinaryIO) -> str:
    name = str(source) if isinstance(source, Path) else getattr(source, "name", None)
    return name if isinstance(name, str) and name not in ("", "<stdin>") else "standard input"


def _size(stream: BinaryIO) -> int:
    """The length of a stream, or 0 where it cannot be had without reading it all."""
    if isinstance(stream, gzip.GzipFile) or not stream.seekable():
        return 0
    position = stream.tell()
    size = stream.seek(0, io.SEEK_END)
    stream.seek(position)
    return size


class _Rejoined(io.RawIOBase):
    """A stream with its first bytes put back. Closing it leaves the caller's stream open."""

    def __init__(self, start: bytes, rest: BinaryIO) -> None:
        self._start, self._rest = io.BytesIO(start), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._start.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
