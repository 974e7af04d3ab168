"""Reads CSV, TSV and space-aligned text, a block at a time.

Arrow parses the regular blocks. A block that it cannot take goes to Python's `csv`, which either
makes sense of it or knows the line at fault.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from nnrun.errors import Problems, refusal
from nnrun.tables.decoding import TextReader
from nnrun.tables.header import extent
from nnrun.tables.layout import MAX_CELL_BYTES, SPACES, Layout, split_records

BLOCK_BYTES = 1 << 23
_LINES_SHOWN = 5


def delimited_cells(head: bytes, reader: TextReader, layout: Layout) -> Iterator[pa.Table]:
    """The cells of a file, as text; `head` is the part that `reader` has already given."""
    block = b"".join(head.split(b"\n", layout.lines_above)[layout.lines_above :])
    lines_above = layout.lines_above
    block += reader.read(BLOCK_BYTES)
    while block:
        block = _close_quotes(block, lines_above, reader, layout.separator)
        cells = _parse_regular(block, layout)
        if cells is None:
            cells = _parse_irregular(block, lines_above, reader.source, layout)
        yield cells
        lines_above = reader.lines_read
        block = reader.read(BLOCK_BYTES)


def _close_quotes(block: bytes, lines_above: int, reader: TextReader, separator: str) -> bytes:
    """Extends a block that ends inside a quoted cell to the end of that row."""
    if b'"' not in block or block.count(b'"') % 2 == 0:
        return block
    # A quote opens a cell only at the cell's start; elsewhere it is an inch mark.
    inside_cell = b"[^%b\\n]" % re.escape(separator.encode())
    closed = re.compile(
        b'(?:[^"]++|(?<=%b)"|"(?:[^"]++|"")*+")*+' % inside_cell,
    )
    whole, start = bytearray(block), 0
    while (match := closed.match(whole, start)) and (start := match.end()) < len(whole):
        more = b""
        while b'"' not in more:
            more = reader.read(0)
            whole += more
            if not more or len(whole) - start > MAX_CELL_BYTES:
                line = lines_above + whole.count(b"\n", 0, start) + 1
                raise refusal(
                    f"{reader.source}:{line}",
                    'A quote (") opens here and is never closed. Close or remove it.',
                )
    return bytes(whole)


def _parse_regular(block: bytes, layout: Layout) -> pa.Table | None:
    """The cells of a block in which every row has the usual fields, or else None."""
    has_quotes = b'"' in block
    if has_quotes and (layout.padded or layout.separator == SPACES):
        return None
    if layout.separator == SPACES:
        block = b"\n".join(b" ".join(line.split()) for line in block.split(b"\n"))
    fields = [str(position) for position in range(layout.field_count)]
    try:
        cells = arrow_csv.read_csv(
            pa.BufferReader(block),
            arrow_csv.ReadOptions(column_names=fields, block_size=BLOCK_BYTES // 4 + (1 << 16)),
            arrow_csv.ParseOptions(delimiter=layout.separator, newlines_in_values=has_quotes),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(fields, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns, beyond = cells.columns[: len(layout.names)], cells.columns[len(layout.names) :]
    if any(column.null_count < len(column) for column in beyond):
        return None
    if layout.padded:
        columns = [pc.utf8_ltrim(column, " ") for column in columns]
    return pa.table(columns, names=layout.names)


def _parse_irregular(block: bytes, lines_above: int, source: str, layout: Layout) -> pa.Table:
    rows, problems = [], Problems()
    for fields, line, _ in split_records(block.decode(), layout.separator, layout.padded):
        if layout.fits(fields):
            rows.append(fields)
            continue
        problems.add(f"{source}:{lines_above + line}", _misfit(fields, layout))
        if len(problems) == _LINES_SHOWN:
            break
    problems.raise_any()
    columns = [
        pa.array([row[position] or None for row in rows], pa.string())
        for position in range(len(layout.names))
    ]
    return pa.table(columns, names=layout.names)


def _misfit(fields: list[str], layout: Layout) -> str:
    count, expected = len(fields), len(layout.names)
    separator = {SPACES: "a space", "\t": "a tab"}.get(layout.separator, f'"{layout.separator}"')
    if count < expected:
        remedy = "Complete or remove the line."
    elif extent(fields) > expected:
        remedy = f"Put quotes around a value that holds {separator}, or name every column."
    else:
        remedy = f"Remove the extra separator, or put quotes around a value that holds {separator}."
    return (
        f"This line has {count} field{'s' * (count != 1)}, but the table has {expected} "
        f"column{'s' * (expected != 1)}. {remedy}\n"
        f"If {separator} is not the separator, set `dataset.separator`."
    )
