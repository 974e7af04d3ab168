"""Finds the rows that sum up other rows: subtotals, means, and a total at either end.

Words alone cannot tell, since "Total" is a petrol brand too. So rows are only suspected by their
look. They are sums if, in one and the same column, the rows between them add up to them over most
of the table.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from nnrun.tables.cells import is_blank, to_mask
from nnrun.tables.parsing import rough_numbers
from nnrun.tables.raw import RawTable

_TOTAL = (
    r"(?:sub|grand)?[- ]?(?:totals?|totale|totalt|totaal|totaux)|sum|somme|suma|soma|all|overall"
    r"|[a-z]*(?:summe|summa|gesamt|ergebnis)|razem|celkem|yhteensä|toplam|итого?|всего"
    r"|[合小总總集][计計]|[합소총]계"
)
_MEAN = "average|avg|mean"
_MENTIONS = "(?:^|[^a-z])(?:{})(?:[^a-z]|$)"
_IS_STATISTIC = rf"^ *(?:grand )?(?:{_MEAN}|median|(?:min|max)(?:imum)?|count|std|stdev)[ .:]*$"
_IS_TOTAL = rf"^ *(?:{_TOTAL})[ :]*$"

_COLUMNS_AT_EACH_END = 8
_PROBE_ROWS = 2_000
_FOOTER_ROWS = 6
_ROUNDING = 0.005  # parts that were rounded one by one miss their sum by a little


def find_sums(table: RawTable) -> np.ndarray:
    """A mask of the rows that are sums."""
    count, ends = len(table), _COLUMNS_AT_EACH_END
    table = table.select(dict.fromkeys(table.names[:ends] + table.names[-ends:]))
    if count > _PROBE_ROWS:
        probe = _Ledger(
            table.take(np.r_[: _PROBE_ROWS - _FOOTER_ROWS, count - _FOOTER_ROWS : count])
        )
        if not probe.is_suspicious() and not probe.sums().any():
            return np.zeros(count, bool)
    return _Ledger(table).sums()


class _Ledger:
    def __init__(self, table: RawTable) -> None:
        numbers = {name: rough_numbers(table, name) for name in table.names}
        known = [values for values in numbers.values() if values is not None]
        values = np.column_stack(known) if known else np.empty((len(table), 0))
        self.values = np.where(np.abs(values) < 1e150, values, 0)
        # A column of years or ids may hold the label too, but only at the left.
        labels = [name for at, name in enumerate(table.names) if numbers[name] is None or not at]
        self.labels = [table.text(name) for name in labels]
        self.named = self._matching(_MENTIONS.format(f"{_TOTAL}|{_MEAN}"))

    def is_suspicious(self) -> bool:
        """Whether the ends of a long table hint at sums of more rows than these."""
        sizes = np.abs(self.values)
        is_huge = (2 * sizes > sizes.sum(axis=0)) & (np.count_nonzero(sizes, axis=0) > 9)
        return bool(self.named[-_FOOTER_ROWS:].any() or is_huge.any())

    def sums(self) -> np.ndarray:
        found = np.zeros(len(self.values), bool)
        if not self.values.size:
            return found
        called = self._matching(_IS_STATISTIC) if self.named.any() else found.copy()
        statistics = _beside(self.named & ~called, called)  # such as Max under Total
        # Each round uncovers the next level: quarters, then years, then the grand total.
        while len(rows := np.flatnonzero(~found)) > 2:
            more = next(filter(np.any, self._rounds(rows, statistics[rows])), None)
            if more is None:
                break
            found[rows[more]] = True
        return found | _beside(found, called)

    def _rounds(self, rows: np.ndarray, statistics: np.ndarray) -> Iterator[np.ndarray]:
        values, named = self.values[rows], self.named[rows]
        terms = np.where(statistics[:, None], 0, values)
        blanks = (is_blank(text)[rows] for text in self.labels[:3])
        for suspects in (named & ~statistics, *blanks):
            yield _sums_of_runs(terms, suspects)
            yield _sums_of_runs(terms[::-1], suspects[::-1])[::-1]
        yield _sums_of_runs(values, _chain(values))
        if named.any():
            yield _means_of_runs(values, self._matching(_MENTIONS.format(_MEAN))[rows])
            yield _closing_total(terms, self._matching(_IS_TOTAL)[rows], statistics)

    def _matching(self, pattern: str) -> np.ndarray:
        found = np.zeros(len(self.values), bool)
        for text in self.labels:
            found |= to_mask(pc.match_substring_regex(text, pattern, ignore_case=True), nulls=False)
        return found


def _beside(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Those of `others` that stand in one block with any of `rows`."""
    blocks = np.cumsum(~(rows | others))
    return others & np.isin(blocks, blocks[rows])


def _runs(suspects: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Where the rows above each suspect start and end. Then the whole table above the last one."""
    ends = np.flatnonzero(suspects)
    if 0 < len(ends) < len(suspects):
        yield np.append(0, ends[:-1] + 1), ends
        yield np.zeros(1, int), ends[-1:]


def _between(values: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    running = np.vstack([np.zeros(values.shape[1]), values.cumsum(axis=0)])
    return running[ends] - running[starts]


def _is_precise(values: np.ndarray) -> np.ndarray:
    return (np.abs(values) > 100) | (values % 1 != 0)


def _sums_of_runs(values: np.ndarray, suspects: np.ndarray) -> np.ndarray:
    found = np.zeros_like(suspects)
    for starts, ends in _runs(suspects):
        agrees = np.isclose(_between(values, starts, ends), values[ends], _ROUNDING, 0)
        agrees &= values[ends] != 0
        terms = _between(values != 0, starts, ends)
        is_sum = agrees & (terms > 1)
        covers = (ends - starts) @ is_sum > max((~suspects).sum(), len(values) * 0.6) / 2
        # Small whole numbers add up by chance, but not to more than any ordinary row holds.
        is_outsized = is_sum & (np.abs(values[ends]) > np.abs(values[~suspects]).max(axis=0))
        is_outsized &= (terms > 4) | _is_precise(values[ends])
        is_regular = covers & (is_sum.sum(axis=0) > max(2, 0.9 * len(ends)))
        if (covers & is_outsized.any(axis=0)).any() or is_regular.sum() > 1:
            found[ends[agrees[:, covers].mean(axis=1) >= 0.5]] = True
            break
    return found


def _means_of_runs(values: np.ndarray, suspects: np.ndarray) -> np.ndarray:
    found = np.zeros_like(suspects)
    for starts, ends in _runs(suspects):
        means = _between(values, starts, ends) / np.maximum(ends - starts, 1)[:, None]
        agrees = np.abs(means - values[ends]) < 0.02 * values[~suspects].std(axis=0)
        agrees &= values[ends] != 0
        is_mean = 2 * agrees.sum(axis=1) > np.count_nonzero(values[ends], axis=1)
        is_mean &= (agrees & _is_precise(values[ends])).any(axis=1)
        if (ends - starts)[is_mean & (ends - starts > 2)].sum() > 0.9 * (~suspects).sum():
            found[ends[is_mean]] = True
            break
    return found


def _chain(values: np.ndarray) -> np.ndarray:
    """Suspects that no label marks: each next row that sums several columns since the last."""
    found, start, reach = np.zeros(len(values), bool), 0, 64
    while start < len(values) and values.shape[1] > 1:
        window = values[start : start + reach]
        agrees = np.isclose(window.cumsum(axis=0), 2 * window, _ROUNDING / 2, 0) & (window != 0)
        needed = np.maximum(2, np.count_nonzero(window, axis=1) / 2)
        hits = np.flatnonzero(agrees.sum(axis=1)[3:] >= needed[3:]) + 3
        if len(hits):
            found[start + hits[0]], start, reach = True, start + hits[0] + 1, 64
        elif start + reach < len(values):
            reach *= 8
        else:
            break
    return found if len(values) > 5 else np.zeros_like(found)


def _closing_total(values: np.ndarray, is_total: np.ndarray, statistics: np.ndarray) -> np.ndarray:
    """A last row called Total may also be out of date, or sum more rows than are at hand."""
    found, last = np.zeros_like(is_total), len(values) - 1 - int(statistics[::-1].argmin())
    body, total = np.abs(values[:last]), np.abs(values[last])
    if last > 1 and is_total[last] and is_total.sum() == 1:
        is_large = (total > 2 * body.max(axis=0)) & (total > 0.8 * body.sum(axis=0))
        is_large &= np.count_nonzero(body, axis=0) > 2
        is_large |= (total == body.sum(axis=0)) & (total > body.max(axis=0))
        found[last] = 2 * is_large.sum() > np.count_nonzero(total)
    return found
