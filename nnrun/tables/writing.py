"""Writes result tables as CSV, Parquet or JSON Lines, a batch at a time."""

import json
from collections.abc import Iterable
from contextlib import ExitStack
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnrun.errors import refusal
from nnrun.tables.cells import NO_TEXT, as_text
from nnrun.tables.formulas import FORMULA_START, SIGNED_NUMBER

OUTPUT_SUFFIXES = (".csv", ".parquet", ".jsonl")

_CHUNK_ROWS = 1 << 16


def output_suffix(suffix: str, place: object) -> str:
    if suffix.lower() not in OUTPUT_SUFFIXES:
        raise refusal(place, f"End the output's name in one of {', '.join(OUTPUT_SUFFIXES)}.")
    return suffix.lower()


def write_tables(batches: Iterable[pa.Table], sink: BinaryIO, suffix: str) -> int:
    """Writes batches that share their columns, and returns the row count. Leaves `sink` open."""
    suffix = output_suffix(suffix, suffix or "output")
    if suffix == ".parquet":
        return _write_parquet(batches, sink)
    count = 0
    for position, table in enumerate(batches):
        if suffix == ".csv" and position == 0:
            header = _csv_cells(pa.array(table.column_names, pa.string()))
            sink.write(",".join(header.to_pylist()).encode() + b"\n")
        for chunk in table.to_batches(_CHUNK_ROWS):
            if len(chunk):
                sink.write(_joined(_csv_lines(chunk) if suffix == ".csv" else _json_lines(chunk)))
        count += len(table)
    return count


def _write_parquet(batches: Iterable[pa.Table], sink: BinaryIO) -> int:
    from pyarrow import parquet

    count, writer = 0, None
    with ExitStack() as stack:
        for table in batches:
            writer = writer or stack.enter_context(parquet.ParquetWriter(sink, table.schema))
            writer.write_table(table.cast(writer.schema))
            count += len(table)
        if writer is None:
            parquet.write_table(pa.table({}), sink)
    return count


def _csv_lines(chunk: pa.RecordBatch) -> pa.Array:
    # Arrow's own writer puts quotes around all text or none.
    empty = '""' if chunk.num_columns == 1 else ""  # a blank line would not be read as a row
    cells = [_csv_cells(column).fill_null(empty) for column in chunk.columns]
    cells[-1] = _concat(cells[-1], "\n")
    return pc.binary_join_element_wise(*cells, ",")


def _csv_cells(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return _csv_cells(column.dictionary).take(column.indices)
    if pa.types.is_integer(column.type):
        return column.cast(pa.string())
    if pa.types.is_floating(column.type) and pc.all(pc.is_finite(column)).as_py():
        return column.cast(pa.string())
    text = as_text(column)
    runs = pc.match_substring_regex(text, FORMULA_START)
    if runs.true_count:
        runs = pc.and_not(runs, pc.match_substring_regex(text, SIGNED_NUMBER))
        text = pc.if_else(runs, _concat("'", text), text)
    # A spreadsheet that splits at semicolons or tabs must not find a formula after one.
    needs_quotes = pc.match_substring_regex(text, r'[",\r\n]|[;\t]\s*[=+\-@]')
    if needs_quotes.true_count:
        text = pc.if_else(
            needs_quotes, _concat('"', pc.replace_substring(text, '"', '""'), '"'), text
        )
    return text


def _json_lines(chunk: pa.RecordBatch) -> pa.Array:
    parts: list[pa.Array | str] = []
    for name, column in zip(chunk.column_names, chunk.columns, strict=True):
        key = f"{', ' if parts else '{'}{json.dumps(name, ensure_ascii=False)}: "
        parts += [key, _json_values(column).fill_null("null")]
    return _concat(*parts, "}\n")


def _json_values(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return _json_values(column.dictionary).take(column.indices)
    if pa.types.is_floating(column.type):  # JSON has no NaN or infinity
        return pc.if_else(pc.is_finite(column), column.cast(pa.string()), NO_TEXT)
    if pa.types.is_integer(column.type) or pa.types.is_boolean(column.type):
        return column.cast(pa.string())
    text = as_text(column)
    if not pc.match_substring_regex(text, r'["\\\x00-\x1f]').true_count:
        return _concat('"', text, '"')
    escaped = [
        None if each is None else json.dumps(each, ensure_ascii=False) for each in text.to_pylist()
    ]
    return pa.array(escaped, pa.string())


def _concat(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _joined(lines: pa.Array) -> memoryview:
    """The bytes of all the strings, which Arrow already holds end to end."""
    _, offsets, data = lines.buffers()
    bounds = np.frombuffer(offsets, np.int32)
    return memoryview(data)[bounds[lines.offset] : bounds[lines.offset + len(lines)]]
