"""Splits text into rows with Python's `csv`, and finds the quotes that would swallow rows.

A stray quote makes one cell of all that lies between it and the next quote, wherever that is.
So each cell that spans lines has to show that it was meant.
"""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from nnrun.errors import InputError, refusal
from nnrun.tables.header import HEAD_ROWS
from nnrun.tables.resemblance import Resemblance

SPACES = " "  # as a separator, any run of spaces and tabs

_MAX_CELL_BYTES = 1 << 24
_LINES_AHEAD = 1_000  # a longer cell at the end of a block is left to `split`
_TELLING_CELLS = 4  # of hidden rows, too many to look right by chance
_TELLING_LINES = 10  # likewise, where no column has a look of its own
_CLOSE_IT = 'Close or remove it; a quote that belongs to the text is written "" inside quotes.'


class Record(NamedTuple):
    """The fields of a row, and the lines of the text (from 1) on which it starts and ends."""

    fields: list[str]
    line: int
    last_line: int


class Splitter:
    def __init__(self, source: str, separator: str, padded: bool = True) -> None:
        self._source, self._separator = source, separator
        self._padded = padded or separator == SPACES
        self._longest_paragraph = 0  # in lines, of the cells that surely span them

    def split(
        self, lines: list[str], lines_above: int = 0, more: Callable[[], str] = str
    ) -> Iterator[Record]:
        """The rows that begin in `lines`, which grows by `more` while a quoted cell goes on."""

        def supply() -> Iterator[str]:
            yield from lines
            while line := more():
                lines.append(line)
                yield line

        reader, line = self._reader(supply()), 1
        try:
            while line <= len(lines):
                yield Record(next(reader), line, reader.line_num)
                line = reader.line_num + 1
        except csv.Error:
            raise self._stray(lines_above + line, "is never closed") from None

    def close_quotes(self, block: bytes, more: Callable[[], bytes]) -> tuple[bytes, bool]:
        """The block up to the end of its last row, and whether all its quotes are in order."""
        if self._padded:
            return block, False
        end = f"\\x{ord(self._separator):02x}\\n"
        sound = f'^(?:(?:"(?:[^"]|"")*"|[^"{end}][^{end}]*|)[{end}])*$'
        for _ in range(2):
            if pc.match_substring_regex(pa.array([block]), sound)[0].as_py():
                return block, True
            lines = []
            for line in islice(iter(more, b""), _LINES_AHEAD):
                lines.append(line.removesuffix(b"\n") + b"\n")
                if line.count(b'"') % 2:
                    break
            block += b"".join(lines)
        return block, False

    def check_quotes(
        self, records: Sequence[Record], lines: list[str], lines_above: int, width: int
    ) -> list[str]:
        """`find_hidden_rows`, for text whose quotes may be out of order."""
        for record in records:
            # A quote that is left open on the last line takes in only the line's end.
            is_open = record is records[-1] and "\n" in "".join(record.fields)
            if is_open or record.line < record.last_line:
                self._require_sound(record, lines, lines_above)
        return self.find_hidden_rows(records, lines_above, width)

    def find_hidden_rows(
        self, records: Sequence[Record], lines_above: int, width: int
    ) -> list[str]:
        """Refuses quotes that swallow rows. Returns the lines of those that merely might."""
        if not (spanning := [each for each in records if each.line < each.last_line]):
            return []
        # In a sorted file, the first rows are unlike those around a quote.
        near = {
            at + step for at, r in enumerate(records) if r.line < r.last_line for step in (-1, 1)
        }
        picks = [*sorted(near)[:HEAD_ROWS], *range(HEAD_ROWS)]
        others = (records[at] for at in dict.fromkeys(picks) if 0 <= at < len(records))
        usual = Resemblance([each.fields for each in others if each.line == each.last_line])
        doubtful, suspects = [], []
        for record in spanning:
            hidden = self._hidden_rows(record.fields, width)
            opened = {at for at, field in enumerate(record.fields) if "\n" in field and width > 1}
            familiar, misplaced, new = map(
                len,
                usual.judge(
                    (at, cell)
                    for row in hidden[:HEAD_ROWS]
                    for at, cell in enumerate(row)
                    if at not in opened
                ),
            )
            is_long = width > 1 and len(hidden) >= _TELLING_LINES
            if not hidden or misplaced > familiar / 4 or (new > familiar and not is_long):
                lines = record.last_line - record.line + 1
                self._longest_paragraph = max(self._longest_paragraph, lines)
            elif familiar >= _TELLING_CELLS:
                raise self._swallowing(record, lines_above)
            elif familiar or is_long:
                suspects.append((record, len(hidden)))
            if hidden and all(
                row[at].strip() for row in (hidden[0], hidden[-1]) for at in opened if at < width
            ):
                doubtful.append(f"{lines_above + record.line} to {lines_above + record.last_line}")
        for record, lines in suspects:  # where other cells are as long, it is most likely prose too
            if lines > 2 * self._longest_paragraph:
                raise self._swallowing(record, lines_above)
        return doubtful

    def _reader(self, lines: Iterator[str], strict: bool = False) -> Any:
        csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_BYTES))
        if self._separator == SPACES:
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        return csv.reader(
            lines, delimiter=self._separator, skipinitialspace=self._padded, strict=strict
        )

    def _require_sound(self, record: Record, lines: list[str], above: int) -> None:
        """A quote that was meant closes at the end of a cell."""
        text = "".join(lines[record.line - 1 : record.last_line])
        if '" ' in text and self._separator != SPACES:
            text = re.sub(f'" +(?=[{re.escape(self._separator)}\n])', '"', text)
        try:
            next(self._reader(iter([text]), strict=True))
        except csv.Error as error:
            if "end of data" in str(error):
                raise self._stray(above + record.line, "is never closed") from None
            raise self._swallowing(record, above) from None

    def _hidden_rows(self, fields: list[str], width: int) -> list[list[str]]:
        """The rows that the cells that span lines would be without their quotes, if they fit."""
        text = self._separator.join(field if "\n" in field else "?" for field in fields)
        separator = None if self._separator == SPACES else self._separator
        rows = [line.split(separator) for line in text.split("\n") if line.strip()]
        fitting = [row for row in rows if len(row) == width]
        return fitting if len(fitting) > max(1, 0.8 * len(rows)) else []

    def _swallowing(self, record: Record, lines_above: int) -> InputError:
        until = lines_above + record.last_line
        cause = f"makes one cell of all the rows down to line {until:,}"
        return self._stray(lines_above + record.line, cause)

    def _stray(self, line: int, cause: str) -> InputError:
        return refusal(f"{self._source}:{line}", f'A quote (") opens here and {cause}. {_CLOSE_IT}')
