"""Finds the header among the first rows of a text file or a sheet, below any title."""

import re
from collections.abc import Sequence
from statistics import mode

from nnrun.errors import InputError, refusal
from nnrun.tables.names import fold

HEAD_ROWS = 100  # rows that are enough to see the shape of a table

Row = Sequence[str]

_VALUE = re.compile(r"[-+$€£]?[.,]?\d[\d.,/:\- ]*(?:[eE][-+]?\d+)?%?")
_YEAR = re.compile(r"(?:19|20)\d\d")


def find_header(
    rows: Sequence[Row], wanted: Sequence[str], names: Sequence[str] | None
) -> int | None:
    """The position of the header among rows that are not blank, or None if there is none."""
    if names:
        # A model trained on a file without a header may later be given a file with one.
        return 0 if count_named(rows[0], names) > len(names) / 2 else None
    first_full = _first_full_row(rows)
    best, best_rank = None, (0, False)
    for position, row in enumerate(rows):
        rank = (count_named(row, wanted), _filled(row) > _filled(rows[first_full]) / 2)
        if position > first_full and has_values(row) and rank[0] < 2:
            continue  # a cell of the data that happens to equal a wanted name
        if rank[0] and rank > best_rank and (_filled(row) > 1 or position == first_full):
            best, best_rank = position, rank
    if best is not None:
        return best
    for position in range(first_full, -1, -1):
        row = rows[position]
        is_title = position < first_full and _filled(row) < 2
        if not is_title and not _is_data(row, rows[position + 1 :]):
            return position
    return None


def count_named(row: Row, names: Sequence[str]) -> int:
    """How many of the names the row holds."""
    return len(set(map(fold, row)) & set(map(fold, names)))


def looks_like_value(cell: str) -> bool:
    """Whether a cell is, roughly, a number or a date."""
    return _VALUE.fullmatch(cell.strip()) is not None


def extent(row: Row) -> int:
    """The length of a row without the blank cells at its end."""
    return next((size for size in range(len(row), 0, -1) if row[size - 1].strip()), 0)


def no_header(place: str, row: Row) -> InputError:
    shown = ", ".join(cell.strip()[:20] for cell in row[:4]) + (", ..." if len(row) > 4 else "")
    return refusal(
        place,
        f"The first row holds values ({shown}), not column names. "
        "Add a header, or list the names in `dataset.names`.",
    )


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _first_full_row(rows: Sequence[Row]) -> int:
    """Titles, notes and group labels fill fewer cells than a header and its fuller rows do."""
    counts = sorted(map(_filled, rows))
    usual = min(counts[len(counts) * 4 // 5], mode(map(len, rows)))
    for position, row in enumerate(rows[:-1]):
        has_unnamed_index = not row[0].strip() and extent(row) == _filled(row) + 1
        if _filled(row) + has_unnamed_index >= usual:
            return position
    return 0


def has_values(row: Row) -> bool:
    return any(looks_like_value(cell) and not _YEAR.fullmatch(cell.strip()) for cell in row)


def _is_data(row: Row, below: Sequence[Row]) -> bool:
    """Numbers can name columns too, so a word above a column of numbers outweighs them."""
    if not has_values(row) or list(row) == [str(number) for number in range(len(row))]:
        return False
    for position, cell in enumerate(row):
        column = [other[position] for other in below if position < len(other)]
        is_word = len(cell) > 0 and cell[0].isalpha() and fold(cell) not in ("na", "nan", "null")
        if is_word and column and all(map(looks_like_value, column)):
            return False
    return True
