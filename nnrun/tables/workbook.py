"""Reads a sheet of an Excel workbook."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, BinaryIO

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from nnrun.errors import refusal, suggest
from nnrun.tables.cells import cell_text, mixed_column
from nnrun.tables.header import HEAD_ROWS, count_named, find_header, has_values, no_header
from nnrun.tables.names import column_names, fold
from nnrun.tables.raw import Batch, ReadOptions

Row = list[Any]

_BATCH_CELLS = 1 << 20


class _Sheet:
    def __init__(self, book: CalamineWorkbook, name: str) -> None:
        try:
            sheet = book.get_sheet_by_name(name, load_merged_cells=True)
            self._merges = sheet.merged_cell_ranges
        except MergedCellsNotSupported:  # OpenDocument
            sheet, self._merges = book.get_sheet_by_name(name, load_merged_cells=False), []
        top, self._left = sheet.start or (0, 0)
        rows = enumerate(sheet.to_python(), top)
        self.rows: dict[int, Row] = {at: row for at, row in rows if any(map(_is_filled, row))}
        """Those that are not blank, by their place in the sheet."""

    def unmerged(self, header_position: int | None) -> tuple[list[Row], int]:
        """The rows from the header on, each cell with its merged value, and the empty rows."""
        places = [*self.rows]
        header = -1 if header_position is None else places[header_position]
        upper, lower = self._header_rows(header)
        # A heading that is merged across the table is not a value of each column.
        headings = (
            {at for at, row in self.rows.items() if at > lower and sum(map(_is_filled, row)) < 2}
            if self._merges
            else set()
        )
        covered: set[int] = set()
        for (top, left), (bottom, right) in self._merges:
            left, right = left - self._left, right - self._left
            if top not in self.rows or not 0 <= left < len(self.rows[top]):
                continue
            right = left if top == lower or top in headings else right
            covered.update(spanned := range(top, min(bottom, places[-1]) + 1))
            for row in filter(None, map(self.rows.get, spanned)):
                row[left : right + 1] = [self.rows[top][left]] * len(row[left : right + 1])
        if upper in covered and upper in self.rows:
            self.rows[lower] = _joined_names(self.rows[upper], self.rows[lower], header == upper)
        below = range(max(lower, places[0]), places[-1])
        empty_rows = sum(at not in self.rows and at not in covered for at in below)
        return [row for at, row in self.rows.items() if at >= lower], empty_rows

    def _header_rows(self, header: int) -> tuple[int, int]:
        """The row of groups and that of names. Names that are merged over both show where."""
        for (top, _), (bottom, _) in self._merges:
            is_tall = top <= header <= bottom and bottom - top in (1, 2) and bottom in self.rows
            if is_tall and not has_values(_head([self.rows[bottom]])[0]):
                return top, bottom
        return header - 1, header


def _joined_names(upper: Row, lower: Row, is_upper_wanted: bool) -> Row:
    """A name above its unit stays. Under a group's name the lower one counts, or else both."""
    groups, parts = (Counter(row) for row in _head([upper, lower]))
    names = []
    for group, part in zip(*_head([upper, lower]), strict=True):
        if is_upper_wanted and group and groups[group] == 1:
            names.append(group)
        else:
            names.append(f"{group} {part}".strip() if part and parts[part] > 1 else part)
    return names


def _is_filled(cell: object) -> bool:
    return bool(str(cell).strip())


def workbook_cells(
    stream: BinaryIO, source: str, options: ReadOptions, wanted: Sequence[str]
) -> Iterator[Batch]:
    try:
        book = CalamineWorkbook.from_filelike(stream)
        sheet = _choose_sheet(book, source, options.sheet, wanted)
    except CalamineError as error:
        raise refusal(
            source,
            f"This cannot be read as an Excel workbook ({error}). If it is a zip archive, "
            "unpack it; otherwise save it again as .xlsx, without a password.",
        ) from None
    head = _head(sheet.rows.values())
    position = find_header(head, wanted, options.names)
    grid, empty_rows = sheet.unmerged(position)
    if position is not None:
        (header,), grid = _head(grid[:1]), grid[1:]
    elif not options.names:
        raise no_header(source, head[0])
    elif len(options.names) != len(head[0]):
        raise refusal(
            source,
            f"`dataset.names` has {len(options.names)} names, but the sheet has "
            f"{len(head[0])} columns. Give one name for each.",
        )
    else:
        header = list(options.names)
    names = column_names(header, source)
    step = max(_BATCH_CELLS // len(names), 1)
    for start in range(0, len(grid), step):
        columns = [mixed_column(cells) for cells in zip(*grid[start : start + step], strict=True)]
        done = min((start + step) / len(grid), 1.0)
        yield Batch(pa.table(columns, names=names), done, empty_rows=0 if start else empty_rows)


def _choose_sheet(
    book: CalamineWorkbook, source: str, sheet: str | int | None, wanted: Sequence[str]
) -> _Sheet:
    """The named sheet, or the first visible one that has the most of the wanted columns."""
    if sheet is None:
        visible = SheetVisibleEnum.Visible
        names = [each.name for each in book.sheets_metadata if each.visible == visible]
    else:
        names = [_sheet_name(book.sheet_names, sheet, source)]
    best, best_rank = None, (-1, False)
    for name in names:
        found = _Sheet(book, name)
        if not (head := _head(found.rows.values())):
            continue
        named = max(count_named(row, wanted) for row in head)
        is_table = len(head) > 1 and len(head[0]) > 1  # not a cover page or notes
        if (named, is_table) > best_rank:
            best, best_rank = found, (named, is_table)
        if best_rank == (len(wanted), True):
            break
    if not best:
        subject = "Every sheet" if sheet is None else f'The sheet "{names[0]}"'
        raise refusal(source, f"{subject} is empty. Set `dataset.sheet` to one with a table.")
    return best


def _sheet_name(names: list[str], sheet: str | int, source: str) -> str:
    for name in names:
        if fold(name) == fold(str(sheet)):
            return name
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise refusal(
        source,
        f'`dataset.sheet` is "{sheet}", but there is no such sheet (numbers count from 1). '
        + suggest(str(sheet), names),
    )


def _head(grid: Iterable[Row]) -> list[list[str]]:
    return [[cell_text(cell) or "" for cell in row] for row in islice(grid, HEAD_ROWS)]
