"""Reads a table from a file or a stream. The format is told from the content, not the name."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np
import pyarrow as pa

from nnrun import scratch
from nnrun.errors import InputError, refusal
from nnrun.limits import require_memory
from nnrun.tables.cells import is_blank
from nnrun.tables.decoding import TextReader
from nnrun.tables.delimited import delimited_cells
from nnrun.tables.json_lines import is_json, json_cells
from nnrun.tables.layout import find_layout
from nnrun.tables.names import column_names, is_unnamed
from nnrun.tables.raw import Batch, RawTable, ReadOptions
from nnrun.tables.sieve import Sieve
from nnrun.tables.storage import Store, stored

_GZIP, _PARQUET, _WORKBOOKS = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_HEAD_BYTES = 1 << 18
_PARQUET_BATCH_CELLS = 1 << 20
# Its number, its part, its target and its prediction stay in memory, as does a column at a time.
_BYTES_FOR_A_ROW, _FEW_ROWS = 100, 1_000_000


def read_table(
    source: Path | BinaryIO, options: ReadOptions, wanted: Sequence[str] = ()
) -> RawTable:
    """The whole table. Names that are `wanted` help to find its header and separator."""
    sieve = Sieve(_source_name(source), options)
    numbers, separators = [], []

    def batches() -> Iterator[pa.Table]:
        for batch in _sifted(source, sieve, wanted):
            numbers.append(batch.rows)
            separators.append(batch.separator)
            if (count := int(batch.rows[-1])) > _FEW_ROWS:
                what = f"Keeping track of the first {count:,} rows"
                require_memory(
                    _BYTES_FOR_A_ROW * count, sieve.source, what, "Use a sample of them."
                )
            yield batch.cells

    cells = Store(stored(batches()))
    rows = scratch.put_away(np.concatenate(numbers))
    table = RawTable(sieve.source, cells, rows, options, separators[0])
    names = [n for n in table.names if not (is_unnamed(n) and is_blank(table.text(n)).all())]
    table = sieve.without_sums(table.select(names))
    return replace(table, options=sieve.options, notes=tuple(sieve.notes()))


def stream_table(
    source: Path | BinaryIO,
    options: ReadOptions,
    wanted: Sequence[str] = (),
    progress: Callable[[float], None] | None = None,
    note: Callable[[str], None] = lambda _: None,
) -> Iterator[RawTable]:
    """The table in batches of bounded size.

    `progress` is told the share done, where known, and `note` at last of the rows left out.
    """
    sieve = Sieve(_source_name(source), options)
    yield from map(sieve.without_sums, _sifted(source, sieve, wanted, progress))
    for text in sieve.notes():
        note(text)


def column_names_in(path: Path, options: ReadOptions, wanted: Sequence[str]) -> list[str]:
    """Those of a file's header, whatever is wrong with its rows. None if it is no table."""
    with suppress(InputError, OSError, EOFError, zlib.error), path.open("rb") as stream:
        for batch in _batches(stream, str(path), options, wanted):
            return batch.cells.column_names
    return []


def _sifted(
    source: Path | BinaryIO,
    sieve: Sieve,
    wanted: Sequence[str],
    progress: Callable[[float], None] | None = None,
) -> Iterator[RawTable]:
    name, has_rows = sieve.source, False
    try:
        with ExitStack() as stack:
            stream = stack.enter_context(source.open("rb")) if isinstance(source, Path) else source
            size = _size(stream)
            for batch in _batches(stream, name, sieve.options, wanted):
                if len(table := sieve.sift(batch)):
                    has_rows = True
                    yield table
                if progress and (batch.done or size):
                    progress(batch.done or stream.tell() / size)
    except FileNotFoundError:
        raise refusal(name, "There is no such file. Check the path.") from None
    except IsADirectoryError:
        raise refusal(name, "This is a folder. Give the path of a table file.") from None
    except gzip.BadGzipFile, zlib.error, EOFError:
        raise refusal(name, "The gzip file is damaged or cut short. Get it again.") from None
    except OSError as error:
        cause = error.strerror or error
        raise refusal(
            name, f"The file cannot be read ({cause}). Check it and its rights."
        ) from None
    if not has_rows:
        raise refusal(name, "The table has no data rows. Add some below the header.")


def _batches(
    stream: BinaryIO, source: str, options: ReadOptions, wanted: Sequence[str]
) -> Iterator[Batch]:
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

        yield from workbook_cells(io.BytesIO(rejoined.read()), source, options, wanted)
    else:
        reader = TextReader(rejoined, source, options.encoding)
        head = reader.read(_HEAD_BYTES)
        if is_json(head):
            yield from map(Batch, json_cells(head, reader))
            return
        layout = find_layout(head.decode(), source, options, wanted)
        yield from delimited_cells(head, reader, layout)


def _parquet_batches(stream: BinaryIO, source: str) -> Iterator[Batch]:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
        names = column_names(file.schema_arrow.names, source)
        count = 0
        for batch in file.iter_batches(max(_PARQUET_BATCH_CELLS // max(len(names), 1), 1)):
            count += len(batch)
            yield Batch(pa.table(batch.columns, names=names), count / file.metadata.num_rows)
    except (pa.ArrowException, OSError) as error:
        message = f"The Parquet file is damaged or cut short ({error}). Write it again."
        raise refusal(source, message) from None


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
