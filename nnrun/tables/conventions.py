"""The two habits that make a cell ambiguous: the decimal mark, and the order of day and month."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import pyarrow as pa

from nnrun.errors import Remedy
from nnrun.tables.cells import split_numbers
from nnrun.tables.dates import read_date
from nnrun.tables.numerals import read_numeral, split_magnitude
from nnrun.tables.raw import RawTable

# The value of a cell under each choice that it can be read with. Empty for junk.
Readings = dict[str, float]

_ROWS_CONSULTED = 200


@dataclass(frozen=True)
class Convention:
    setting: str  # the field of `ReadOptions` and of `ColumnType`
    read: Callable[[str], Readings]
    remedy: Remedy

    def shown_by(self, texts: Iterable[str]) -> dict[str, str]:
        """Each choice that some text can only be read with, and one such text."""
        shown: dict[str, str] = {}
        for text in texts:
            if len(readings := self.read(text)) == 1:
                shown.setdefault(next(iter(readings)), text.strip())
        return shown

    def shown_in(self, table: RawTable) -> dict[str, str]:
        """The same for a whole table, judged by its columns that are mostly of this kind."""
        if self.setting not in table.habits:
            shown: dict[str, str] = {}
            for column in map(table.head(_ROWS_CONSULTED).column, table.names):
                texts = _distinct_texts(column)
                if sum(bool(self.read(text)) for text in texts) > 0.8 * len(texts):
                    shown = self.shown_by(texts) | shown
            table.habits[self.setting] = shown
        return table.habits[self.setting]


def is_ambiguous(readings: Readings) -> bool:
    return len(set(readings.values())) > 1


def _distinct_texts(column: pa.Array) -> list[str]:
    _, text = split_numbers(column)
    return [] if text is None else text.drop_null().unique().to_pylist()


DECIMAL = Convention(
    "decimal",
    lambda text: read_numeral(split_magnitude(text)[0])[0],
    Remedy("Set `dataset.decimal` to the decimal mark of the file:", "decimal", (".", ",")),
)
DATE_ORDER = Convention(
    "date_order",
    read_date,
    Remedy("Set `dataset.date_order` to day first or month first:", "date_order", ("dmy", "mdy")),
)
