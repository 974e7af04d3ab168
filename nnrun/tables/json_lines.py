"""Reads JSON Lines, and a JSON list of objects.

Python's parser is used because Arrow's refuses a column that mixes numbers with text such as
"NA", and respells long ids and anything that looks like a date.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from nnrun.errors import refusal
from nnrun.tables.cells import WrittenNumber
from nnrun.tables.decoding import TextReader
from nnrun.tables.raw import record_cells

_BLOCK_BYTES = 1 << 21  # Python's objects take many times the room of their text
_START = re.compile(rb'\s*(?:(?:```|#|//).*\n\s*)*+(\[\s*)?\{\s*["}]')
_DECODER = json.JSONDecoder(parse_int=WrittenNumber, parse_float=WrittenNumber)


def is_json(head: bytes) -> bool:
    return _START.match(head) is not None


def json_cells(head: bytes, reader: TextReader) -> Iterator[pa.Table]:
    """The cells of a file; `head` is the part that `reader` has already given."""
    if head.lstrip().startswith(b"["):
        records = _decode((head + reader.read(-1)).decode(), reader.source, 1)
        yield record_cells([_row(each, reader.source) for each in records], reader.source)
        return
    names: list[str] = []
    block, lines_above = head + reader.read(_BLOCK_BYTES), 0
    while block:
        records = [
            _row(_decode(text, reader.source, line), f"{reader.source}:{line}")
            for line, text in enumerate(block.decode().split("\n"), lines_above + 1)
            if text.strip() and not text.startswith(("```", "#", "//"))
        ]
        cells = record_cells(records, reader.source, known=names)
        names = cells.column_names
        yield cells
        lines_above = reader.lines_read
        block = reader.read(_BLOCK_BYTES)


def _decode(text: str, source: str, line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise refusal(
            f"{source}:{line + error.lineno - 1}",
            f"This is not valid JSON ({error.msg}: character {error.colno}). "
            "Write one whole object on each line.",
        ) from None
    except RecursionError:
        raise refusal(f"{source}:{line}", "This is nested too deeply. Use flat objects.") from None


def _row(value: Any, place: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise refusal(place, 'A row is not a JSON object. Write each like {"name": "value"}.')
    return value
