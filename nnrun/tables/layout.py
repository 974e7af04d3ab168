"""Works out from the first lines of a text file how its table is laid out."""

import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import mode

from nnrun.errors import refusal
from nnrun.tables.header import HEAD_ROWS, count_named, extent, find_header, no_header
from nnrun.tables.names import column_names
from nnrun.tables.raw import ReadOptions
from nnrun.tables.records import SPACES, Record, Splitter

# A comma comes after the others because it also turns up inside numbers and names.
_SEPARATORS = ("\t", ";", "|", ",", SPACES)
_SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": SPACES}
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*\n', re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    separator: str
    padded: bool  # whether a space follows each separator
    names: list[str]
    lines_above: int  # lines before the first data row
    field_count: int  # of a usual row, which a trailing separator makes more than the names
    header_field_count: int

    def fits(self, fields: Sequence[str]) -> bool:
        counts = (len(self.names), self.field_count, self.header_field_count)
        return len(fields) == counts[0] or (len(fields) in counts and extent(fields) <= counts[0])


def is_row(fields: Sequence[str]) -> bool:
    """Whether a line is neither blank nor the fence of a block of code."""
    return extent(fields) > 0 and not (len(fields) == 1 and fields[0].startswith("```"))


def find_layout(head: str, source: str, options: ReadOptions, wanted: Sequence[str]) -> Layout:
    """The layout of a file that starts with `head`."""
    separators: Sequence[str] = _SEPARATORS
    if declared := _SEP_LINE.match(head):
        head, separators = head[declared.end() - 1 :], [declared[1]]
    if options.separator is not None:
        separators = [_given_separator(options.separator, source)]
    lines = io.StringIO(head).readlines()
    splits = {each: _first_records(lines, source, each) for each in separators}
    if not all(splits.values()):
        raise refusal(source, "The file is empty. Give a table with a header and some rows.")
    fitness = {each: _fitness(splits[each], each, options, wanted) for each in separators}
    separator = max(separators, key=fitness.__getitem__)
    if not fitness[separator][1] and fitness.get(",") == fitness[separator]:
        separator = ","  # one column; reading it as CSV still reports stray fields

    records = splits[separator]
    position = find_header([record.fields for record in records], wanted, options.names)
    if position is not None:
        # A stray quote in the header, or above it, would swallow rows like any other.
        above = [*records[: position + 1], *(r for r in records if "\n" not in "".join(r.fields))]
        Splitter(source, separator).check_quotes(above, lines, 0, len(records[position].fields))
        header, line, lines_above = records[position]
        records = records[position + 1 :]
    elif options.names:
        header, line, lines_above = list(options.names), records[0].line, records[0].line - 1
    else:
        raise no_header(f"{source}:{records[0].line}", records[0].fields)

    field_count = mode(len(record.fields) for record in records) if records else len(header)
    filled = [extent(record.fields) for record in records if len(record.fields) == len(header)]
    names = column_names(header[: max([extent(header), *filled])], f"{source}:{line}")
    padded = _is_padded(head, separator)
    return Layout(separator, padded, names, lines_above, max(field_count, len(names)), len(header))


def _first_records(lines: list[str], source: str, separator: str) -> list[Record]:
    records = Splitter(source, separator).split(lines)
    return [*islice((record for record in records if is_row(record.fields)), HEAD_ROWS)]


def _given_separator(setting: str, source: str) -> str:
    separator = _SEPARATOR_WORDS.get(setting, setting)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise refusal(
            source,
            f'`dataset.separator` is "{setting}". '
            'Give one character such as ";", or "tab" or "space".',
        )
    return separator


def _fitness(
    records: list[Record], separator: str, options: ReadOptions, wanted: Sequence[str]
) -> tuple[int, float]:
    """How many wanted names a separator brings out, then how evenly it splits the rows."""
    rows = [record.fields for record in records]
    position = find_header(rows, wanted, options.names)
    header = rows[position or 0]
    named = count_named(header, wanted)
    if options.names and position is None:
        named = int(extent(header) <= len(options.names) <= len(header))
    if len(header) < 2:
        return named, 0.0
    evenness = Counter(map(len, rows))[len(header)] / len(rows)
    # Spaces are in any text, so they count only where they split nearly every row alike.
    return named, max(evenness - 0.7, 0.0) if separator == SPACES else evenness


def _is_padded(head: str, separator: str) -> bool:
    unquoted = re.sub(r'"[^"]*"', "x", head)
    return unquoted.count(separator + " ") > unquoted.count(separator) / 2
