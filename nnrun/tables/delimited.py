"""Reads CSV, TSV and space-aligned text, a block at a time.

Arrow parses the regular blocks. A block that it cannot take, or whose quotes are not all in order,
goes to Python's `csv`, which either makes sense of it or knows the line at fault.
"""

import io
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from nnrun.errors import Problem
from nnrun.tables.cells import is_blank
from nnrun.tables.decoding import TextReader
from nnrun.tables.header import HEAD_ROWS, extent
from nnrun.tables.layout import Layout, is_row
from nnrun.tables.raw import Batch
from nnrun.tables.records import SPACES, Record, Splitter
from nnrun.wording import counted

BLOCK_BYTES = 1 << 23


def delimited_cells(head: bytes, reader: TextReader, layout: Layout) -> Iterator[Batch]:
    """The cells of a file, as text; `head` is the part that `reader` has already given."""
    splitter = Splitter(reader.source, layout.separator, layout.padded)
    block = b"".join(head.split(b"\n", layout.lines_above)[layout.lines_above :])
    lines_above = layout.lines_above
    block += reader.read(size := _block_bytes(layout))
    while block:
        block += b"\n" * (not block.endswith(b"\n"))
        cells, doubtful = _parse_regular(block, layout), []
        if b'"' in block and (cells is None or any(map(_has_line_breaks, cells.columns))):
            block, is_sound = splitter.close_quotes(block, lambda: reader.read(0))
            cells = _parse_regular(block, layout) if is_sound else None
            if cells is not None and (telling := _telling_records(cells, block, layout)):
                doubtful = splitter.find_hidden_rows(telling, lines_above, len(layout.names))
            else:
                cells = None
        if cells is None:
            lines = io.StringIO(block.decode()).readlines()
            records = [*splitter.split(lines, lines_above, lambda: reader.read(0).decode())]
            doubtful = splitter.check_quotes(records, lines, lines_above, layout.field_count)
            batch = _from_records(records, lines_above, reader.source, layout)
        else:
            filled = _without_blank_rows(cells)
            batch = Batch(filled, separator=layout.separator, empty_rows=len(cells) - len(filled))
        yield batch._replace(doubtful_lines=doubtful)
        lines_above = reader.lines_read
        block = reader.read(size)


def _block_bytes(layout: Layout) -> int:
    """Each column of a block has a cost of its own, so a wide table takes larger ones."""
    return BLOCK_BYTES * min(1 + layout.field_count // 2_000, 8)


def _telling_records(cells: pa.Table, block: bytes, layout: Layout) -> list[Record]:
    """The rows with enough separators in quotes to hide a row, and some others to judge them by.

    There are none if `cells` does not show the text: it lacks blank lines, and trailing separators.
    """
    breaks, separators = np.zeros((2, len(cells)), np.int64)
    for column in filter(_has_line_breaks, cells.columns):
        breaks += pc.count_substring(column, "\n").fill_null(0).to_numpy()
        separators += pc.count_substring(column, layout.separator).fill_null(0).to_numpy()
    last_lines = np.cumsum(breaks + 1)
    if last_lines[-1] != block.rstrip(b"\n").count(b"\n") + 1 or layout.field_count > len(
        layout.names
    ):
        return []
    is_picked = (breaks > 0) & (separators >= layout.field_count - 1)
    longest_other = np.where(is_picked, 0, breaks).argmax()
    is_picked |= np.convolve(is_picked, [1, 1, 1])[1:-1].astype(bool) & (breaks == 0)
    is_picked[np.flatnonzero(breaks == 0)[:HEAD_ROWS]] = is_picked[longest_other] = True
    columns = (column.fill_null("").to_pylist() for column in cells.filter(is_picked).columns)
    ends = zip(
        (last_lines - breaks)[is_picked].tolist(), last_lines[is_picked].tolist(), strict=True
    )
    return [Record([*row], *end) for row, end in zip(zip(*columns, strict=True), ends, strict=True)]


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
            arrow_csv.ReadOptions(
                column_names=fields, block_size=_block_bytes(layout) // 4 + (1 << 16)
            ),
            arrow_csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=has_quotes,
                ignore_empty_lines=len(fields) > 1,  # in a single column, it is an empty row
            ),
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


def _has_line_breaks(column: pa.ChunkedArray) -> bool:
    texts = (chunk.buffers()[2] for chunk in column.chunks)
    return any(b"\n" in text.to_pybytes() for text in texts if text)


def _without_blank_rows(cells: pa.Table) -> pa.Table:
    blank = np.ones(len(cells), dtype=bool)
    for column in cells.columns:
        blank &= is_blank(column.combine_chunks())
        if not blank.any():
            return cells
    return cells.filter(~blank)


def _from_records(records: list[Record], lines_above: int, source: str, layout: Layout) -> Batch:
    width = len(layout.names)
    rows: list[list[str]] = []
    misfits, empty_rows = {}, 0
    for fields, line, last_line in records:
        if not is_row(fields):
            empty_rows += len(fields) > 1 or width == 1
            continue
        if not layout.fits(fields):
            message = _misfit(fields, layout, lines_above + last_line if last_line > line else None)
            misfits[len(rows)] = Problem(f"{source}:{lines_above + line}", message)
            fields = fields + [""] * (width - len(fields))
        rows.append(fields)
    columns = [pa.array([row[at] or None for row in rows], pa.string()) for at in range(width)]
    cells = pa.table(columns, names=layout.names)
    return Batch(cells, separator=layout.separator, empty_rows=empty_rows, misfits=misfits)


def _misfit(fields: list[str], layout: Layout, quoted_until: int | None) -> str:
    count, expected = len(fields), len(layout.names)
    separator = {SPACES: "a space", "\t": "a tab"}.get(layout.separator, f'"{layout.separator}"')
    if quoted_until:
        remedy = f'A quote (") joins it to the lines down to {quoted_until:,}. Close or remove it.'
    elif count < expected:
        remedy = "Complete or remove the line."
    elif extent(fields) > expected:
        remedy = f"Put quotes around a value that holds {separator}, or name every column."
    else:
        remedy = f"Remove the extra separator, or put quotes around a value that holds {separator}."
    return (
        f"This line has {counted(count, 'field')}, but the table has "
        f"{counted(expected, 'column')}. {remedy}"
    )
