"""Finds the rows that sum up other rows: subtotals, and a total at either end.

Words alone cannot tell, since "Total" is a petrol brand too. So rows are suspected by their look,
and are sums if the rows between them add up to them, over most of the table.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnrun.tables.cells import is_blank, to_mask
from nnrun.tables.parsing import rough_numbers
from nnrun.tables.raw import RawTable

_TOTAL = (
    r"(?:sub|grand)?[- ]?(?:totals?|totale|totalt|totaal|totaux)|sum|somme|suma|soma|all|overall"
    r"|[a-z]*(?:summe|gesamt|ergebnis)|razem|celkem|yhteensä|toplam|итого?|всего"
)
_MENTIONS_TOTAL = rf"(?:^|[^a-z])(?:{_TOTAL})(?:[^a-z]|$)|[合小总總集][计計]|[합소총]계"
_IS_SUMMARY = rf"^ *(?:{_TOTAL}|average|avg|mean|[合总總][计計])[ :]*$"

_COLUMNS_AT_EACH_END = 8
_PROBE_ROWS = 2_000
_FOOTER_ROWS = 3
_ROUNDING = 0.005  # parts that were rounded one by one miss their sum by a little


def find_sums(table: RawTable) -> np.ndarray:
    """A mask of the rows that are sums."""
    count, ends = len(table), _COLUMNS_AT_EACH_END
    table = table.select(dict.fromkeys(table.names[:ends] + table.names[-ends:]))
    if count > _PROBE_ROWS:
        footer = table.cells[-_FOOTER_ROWS:]
        cells = pa.concat_tables([table.cells[: _PROBE_ROWS - _FOOTER_ROWS], footer])
        probe = _Ledger(replace(table, cells=cells, rows=table.rows[:_PROBE_ROWS]))
        if not probe.sums().any() and not probe.ends_oddly():
            return np.zeros(count, bool)
    return _Ledger(table).sums()


class _Ledger:
    def __init__(self, table: RawTable) -> None:
        self.table = table
        numbers = {name: rough_numbers(table, name) for name in table.names}
        known = [values for values in numbers.values() if values is not None]
        values = np.column_stack(known) if known else np.empty((len(table), 0))
        self.values = np.where(np.abs(values) < 1e300, values, 0)
        # A column of years or ids may hold the label too, but only at the left.
        labels = [name for at, name in enumerate(table.names) if numbers[name] is None or not at]
        self.labels = [table.text(name) for name in labels]
        self.named = self._rows_matching(_MENTIONS_TOTAL)

    def sums(self) -> np.ndarray:
        found = self._footers()
        if not self.values.size:
            return found
        suspects = [self.named, *map(is_blank, self.labels[:3])]
        # Each round uncovers the next level: quarters, then years, then the grand total.
        while True:
            rows = np.flatnonzero(~found)
            rounds = (_subtotals(self.values[rows], each[rows]) for each in suspects)
            more = next((each for each in rounds if each.any()), None)
            if more is None:
                found[rows[-1]] |= _is_bare_total(self.values[rows])
                return found
            found[rows[more]] = True
            if found.all():
                return ~found

    def ends_oddly(self) -> bool:
        body, footer = np.abs(self.values[:-_FOOTER_ROWS]), np.abs(self.values[-_FOOTER_ROWS:])
        is_huge = (footer > body.sum(axis=0)) & (np.count_nonzero(body, axis=0) > 1)
        return bool(self.named[-_FOOTER_ROWS:].any() or is_huge.any())

    def _footers(self) -> np.ndarray:
        """Last rows that are plainly called a total or a mean, and whose numbers bear that out."""
        is_called = self._rows_matching(_IS_SUMMARY)
        found = np.zeros(len(self.table), bool)
        first = len(found) - int(is_called[::-1].argmin())
        body, footer = self.values[:first], self.values[first:]
        if first > 1 and len(footer) and not is_called[:first].any():
            is_mean = np.isclose(footer, body.mean(axis=0), _ROUNDING) & (np.ptp(body, axis=0) > 0)
            is_large = np.abs(footer) > 2 * np.abs(body).max(axis=0)
            agrees = ((is_mean | is_large) & (footer != 0)).sum(axis=1)
            found[first:] = agrees > np.count_nonzero(footer, axis=1) / 2
        return found

    def _rows_matching(self, pattern: str) -> np.ndarray:
        found = np.zeros(len(self.table), bool)
        for text in self.labels:
            found |= to_mask(pc.match_substring_regex(text, pattern, ignore_case=True), nulls=False)
        return found


def _subtotals(values: np.ndarray, suspects: np.ndarray) -> np.ndarray:
    """The suspects that sum up the rows above them, or else those below them."""
    if suspects.all() or not suspects.any():
        return np.zeros_like(suspects)
    above = _sums_from_above(values, suspects)
    return above if above.any() else _sums_from_above(values[::-1], suspects[::-1])[::-1]


def _sums_from_above(values: np.ndarray, suspects: np.ndarray) -> np.ndarray:
    ends = np.flatnonzero(suspects)
    starts = np.append(0, ends[:-1] + 1)
    found = np.zeros_like(suspects)
    # The last suspect may also total the whole table, past others that are ordinary rows.
    for first, last in ((starts, ends), (starts[:1], ends[-1:])):
        sums, terms = (_between(each, first, last) for each in (values, values != 0))
        agrees = np.isclose(sums, values[last], _ROUNDING, 0) & (values[last] != 0)
        is_sum = agrees & (terms > 1)
        is_outsized = is_sum & (np.abs(values[last]) > np.abs(values[~suspects]).max(axis=0))
        covered = (last - first)[is_sum.any(axis=1)].sum()
        if covered > (~suspects).sum() / 2 and (is_outsized.any() or is_sum.any(axis=1).sum() > 2):
            found[last[agrees.any(axis=1)]] = True  # also the sum of a single row
            break
    return found


def _between(values: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    running = np.vstack([np.zeros(values.shape[1]), values.cumsum(axis=0)])
    return running[ends] - running[starts]


def _is_bare_total(values: np.ndarray) -> bool:
    """A last row that nothing marks out has to be the sum of several columns."""
    body, last = values[:-1], values[-1]
    if len(body) < 5:
        return False
    is_sum = np.isclose(body.sum(axis=0), last, 1e-4, 0) & (np.abs(last) > np.abs(body).max(axis=0))
    return bool(is_sum.sum() > 1)
