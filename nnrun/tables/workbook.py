"""Reads a sheet of an Excel workbook."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, BinaryIO

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from nnrun.errors import refusal, suggest
from nnrun.tables.cells import cell_text, mixed_column
from nnrun.tables.header import HEAD_ROWS, count_named, find_header, no_header
from nnrun.tables.names import column_names, fold
from nnrun.tables.raw import ReadOptions

Grid = list[Sequence[Any]]

_BATCH_CELLS = 1 << 20


def workbook_cells(
    stream: BinaryIO, source: str, options: ReadOptions, wanted: Sequence[str]
) -> Iterator[tuple[pa.Table, float]]:
    """Batches of cells, each with the share of the sheet that is done."""
    try:
        book = CalamineWorkbook.from_filelike(stream)
        grid = _choose_grid(book, source, options.sheet, wanted)
    except CalamineError as error:
        raise refusal(
            source,
            f"This cannot be read as an Excel workbook ({error}). If it is a zip archive, "
            "unpack it; otherwise save it again as .xlsx, without a password.",
        ) from None
    head = _head(grid)
    position = find_header(head, wanted, options.names)
    if position is not None:
        header, grid = head[position], grid[position + 1 :]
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
        yield pa.table(columns, names=names), min((start + step) / len(grid), 1.0)


def _choose_grid(
    book: CalamineWorkbook, source: str, sheet: str | int | None, wanted: Sequence[str]
) -> Grid:
    """The named sheet, or the first visible one that has the most of the wanted columns."""
    if sheet is None:
        visible = SheetVisibleEnum.Visible
        names = [each.name for each in book.sheets_metadata if each.visible == visible]
    else:
        names = [_sheet_name(book.sheet_names, sheet, source)]
    best: Grid = []
    best_rank = (-1, False)
    for name in names:
        rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python()
        grid: Grid = [row for row in rows if any(str(cell).strip() for cell in row)]
        if not grid:
            continue
        named = max(count_named(row, wanted) for row in _head(grid))
        is_table = len(grid) > 1 and len(grid[0]) > 1  # not a cover page or notes
        if (named, is_table) > best_rank:
            best, best_rank = grid, (named, is_table)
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


def _head(grid: Grid) -> list[list[str]]:
    return [[cell_text(cell) or "" for cell in row] for row in islice(grid, HEAD_ROWS)]
