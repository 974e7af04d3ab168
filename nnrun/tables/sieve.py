"""Numbers the rows of a file, and keeps those that are data. Every other row is accounted for."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from nnrun.errors import Problems, Remedy
from nnrun.tables.categories import missing_keys
from nnrun.tables.cells import split_numbers, to_mask
from nnrun.tables.gaps import is_mark
from nnrun.tables.header import HEAD_ROWS, Row, count_named
from nnrun.tables.names import fold, is_unnamed
from nnrun.tables.raw import Batch, RawTable, ReadOptions
from nnrun.tables.resemblance import Resemblance
from nnrun.tables.storage import Store
from nnrun.tables.sums import find_sums
from nnrun.wording import counted, listed

_MOST_HEADER_ROWS = 5
_WORDING = re.compile(r"\w[?:]|\{|(?:\S+ ){3}")
_COLUMNS_CONSULTED = 50
_MOST_ROWS_TO_SKIP = 20  # more misfits than these have another cause


class Sieve:
    def __init__(self, source: str, options: ReadOptions) -> None:
        self.source = source
        self.options = options
        """Gains the further header rows that `skip_rows` has named."""
        self._rows_seen = self._empty_rows = 0
        self._doubtful_lines: list[str] = []
        self._left_out: dict[str, list[int]] = defaultdict(list)

    def sift(self, batch: Batch) -> RawTable:
        rows = np.arange(len(batch.cells), dtype=np.int64) + self._rows_seen + 1
        table = RawTable(self.source, Store(batch.cells), rows, self.options, batch.separator)
        self._empty_rows += batch.empty_rows
        self._doubtful_lines += batch.doubtful_lines
        if not len(table):
            return table
        is_skipped, problems = np.isin(rows, self.options.skip_rows), Problems()
        is_header = _repeats_header(table)
        if not self._rows_seen:
            is_header[self._further_headers(table, is_skipped, problems)] = True
        self._rows_seen += len(table)

        misfits = [at for at in batch.misfits if not is_skipped[at] and not is_header[at]]
        remedy = Remedy("If the lines are split in the wrong places, set `dataset.separator`.")
        if len(misfits) <= min(_MOST_ROWS_TO_SKIP, len(table) / 2):
            remedy = self._skipping(rows[misfits].tolist())
        problems.extend(replace(batch.misfits[at], remedy=remedy) for at in misfits)
        problems.raise_any()
        table = self._without(table, is_skipped, "named in `dataset.skip_rows`")
        return self._without(table, is_header[~is_skipped], "of further headers")

    def without_sums(self, table: RawTable) -> RawTable:
        return self._without(table, find_sums(table), "of totals")

    def notes(self) -> list[str]:
        """What became of the rows that are not in the table."""
        notes = [
            f"Left out {counted(len(rows), 'row')} {reason}: row {listed(rows)} of {self.source}."
            for reason, rows in self._left_out.items()
        ]
        if beyond := [row for row in self.options.skip_rows if row > self._rows_seen]:
            notes.append(f"{self.source} has no row {listed(beyond)} for `dataset.skip_rows`.")
        if self._empty_rows:
            notes.append(f"Left out {counted(self._empty_rows, 'empty row')} of {self.source}.")
        if self._doubtful_lines:
            notes.append(
                f"Quotes join lines {listed(self._doubtful_lines)} of {self.source} into one row. "
                "If those are rows of their own, remove the quotes."
            )
        return notes

    def _without(self, table: RawTable, is_left_out: np.ndarray, reason: str) -> RawTable:
        if not is_left_out.any():
            return table
        self._left_out[reason] += table.rows[is_left_out].tolist()
        return table.take(~is_left_out)

    def _skipping(self, rows: list[int]) -> Remedy:
        skipped = tuple(sorted({*self.options.skip_rows, *rows}))
        return Remedy(
            "Rows that are not data belong in `dataset.skip_rows`:", "skip_rows", skipped, True
        )

    def _further_headers(
        self, table: RawTable, is_skipped: np.ndarray, problems: Problems
    ) -> list[int]:
        """The first rows that the training file had as headers. Any others are a problem."""
        names = table.names[:_COLUMNS_CONSULTED]
        rows = _texts(table.select(names).head(HEAD_ROWS))
        below = rows[max(1, min(_MOST_HEADER_ROWS, len(rows) // 3)) :]
        usual = Resemblance(below, missing_keys(self.options))
        known = []
        for at, row in enumerate(rows[:_MOST_HEADER_ROWS]):
            cells = dict(zip(map(fold, names), map(fold, row), strict=True))
            familiar, misplaced, new = usual.judge(enumerate(row))
            # One word among values is a marker. New words are data, unless they read like labels.
            labels = [cell for cell in new if _WORDING.search(cell) or new.count(cell) > 2]
            telling = [*dict.fromkeys(misplaced), *labels]
            marks = [key for key in cells.values() if key]
            if is_skipped[at]:
                if (misplaced or new) and not familiar:
                    self.options = replace(self.options, headers=(*self.options.headers, cells))
            elif any(_agree(cells, header) for header in self.options.headers) or (
                len(marks) > 1 and all(map(is_mark, marks))
            ):
                known.append(at)
            elif len(telling) > 1 and not familiar:
                shown = listed([f'"{" ".join(cell.split())[:40]}"' for cell in telling[:3]])
                problems.add(
                    f"{self.source}  row {at + 1}",
                    f"This looks like a further header ({shown}), not like the rows below it. If "
                    "it is data, correct it or move it down.",
                    self._skipping([at + 1]),
                )
            else:
                break
        return known


def _texts(table: RawTable) -> list[Row]:
    columns = (table.text(name).fill_null("").to_pylist() for name in table.names)
    return [*zip(*columns, strict=True)]


def _agree(cells: dict[str, str], header: dict[str, str]) -> bool:
    shared = cells.keys() & header.keys()
    return any(map(header.get, shared)) and all(cells[name] == header[name] for name in shared)


def _repeats_header(table: RawTable) -> np.ndarray:
    """Files that were joined end to end bring their headers along."""
    found = np.zeros(len(table), bool)
    if len(names := table.names[:_COLUMNS_CONSULTED]) > 1:
        _, text = split_numbers(table.column(names[-1]))
        suspects = found if text is None else to_mask(pc.equal(text, names[-1]), nulls=False)
        cells = _texts(table.select(names).take(suspects)) if suspects.any() else []
        wanted = max(2, sum(not is_unnamed(name) for name in names))
        rows = ([cell.removeprefix("\ufeff") for cell in row] for row in cells)
        found[suspects] = [count_named(row, names) >= wanted for row in rows]
    return found
