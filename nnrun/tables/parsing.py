"""Cells as numbers, by a column's stored type.

A value depends only on its own cell, the options and the type. Other cells can cause a refusal,
when they show that a guess would be wrong, but never another value.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnrun.errors import Problems
from nnrun.tables.categories import category_key, missing_keys
from nnrun.tables.cells import NO_TEXT, split_numbers, to_floats
from nnrun.tables.conventions import DATE_ORDER, DECIMAL, Convention, Readings, is_ambiguous
from nnrun.tables.dates import cast_dates, read_date
from nnrun.tables.numerals import CURRENCIES, cast_numerals, read_numeral
from nnrun.tables.raw import RawTable, ReadOptions

Kind = Literal["number", "category", "boolean", "date"]

MISSING_WORDS = frozenset(
    {"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"}
)
BOOLEANS = {
    **dict.fromkeys(("true", "yes", "t", "y", "on", "1", "wahr", "vrai", "verdadero"), 1.0),
    **dict.fromkeys(("false", "no", "f", "n", "off", "0", "falsch", "faux", "falso"), 0.0),
}

_GAP_SPELLINGS = [
    *("", "NaN", "NaT", "\\N"),
    *(case(word) for word in MISSING_WORDS for case in (str.lower, str.upper, str.title)),
]
_BLOCK_ROWS = 1 << 15  # one odd cell slows down only its own block
_PROBE_ROWS = 64
_CELLS_SHOWN = 3


@dataclass(frozen=True)
class ColumnType:
    """What a column holds, and how the training file wrote it."""

    kind: Kind
    decimal: str | None = None
    date_order: str | None = None
    unit: str | None = None  # a currency sign, "%" or a word such as "kg"


class _Unreadable(Exception):
    """A cell has no value. The message goes on from the quoted cell."""


def parse_numbers(table: RawTable, name: str, type: ColumnType) -> np.ndarray:
    """A column as float64: NaN where missing, booleans as 0 and 1, dates as seconds since 1970."""
    if type.kind in ("boolean", "date"):
        return _ColumnParser(table, name, type, table.text(name)).parse()
    stored, text = split_numbers(table.column(name))
    values = stored if text is None else _ColumnParser(table, name, type, text).parse()
    assert values is not None
    if stored is not None and text is not None:
        values = np.where(np.isnan(stored), values, stored)
    for marker in table.options.missing:  # so that -999 also stands for -999.00
        readings, unit = read_numeral(marker)
        if readings and not unit:
            mark = table.options.decimal or type.decimal or "."
            values[values == readings.get(mark, next(iter(readings.values())))] = np.nan
    return values


def gap_keys(options: ReadOptions) -> set[str]:
    """The keys of the cells that are missing in a column of numbers, booleans or dates."""
    return missing_keys(options) | MISSING_WORDS


def cast_plain(
    text: pa.Array, cast: Callable[[pa.Array], pa.Array], options: ReadOptions
) -> np.ndarray | None:
    """The values, if `cast` takes every cell apart from the usual spellings of a gap."""
    with suppress(pa.ArrowInvalid):
        if len(text) > _PROBE_ROWS:
            cast(text[:_PROBE_ROWS])  # a cast that fails on many cells is slow to say so
        return to_floats(cast(text))
    text = pc.ascii_trim_whitespace(text)
    is_gap = pc.is_in(text, pa.array([*_GAP_SPELLINGS, *options.missing], pa.string()))
    text = pc.if_else(is_gap, NO_TEXT, text)
    with suppress(pa.ArrowInvalid):
        cast(text[:_PROBE_ROWS])
        return to_floats(cast(text))
    return None


class _ColumnParser:
    """Casts the plain blocks of a column, and reads the others one distinct cell at a time."""

    def __init__(self, table: RawTable, name: str, type: ColumnType, text: pa.Array) -> None:
        self.table, self.name, self.type, self.text = table, name, type, text
        self.convention: Convention = DATE_ORDER if type.kind == "date" else DECIMAL
        setting = self.convention.setting
        self.given: str | None = getattr(table.options, setting)
        self.choice: str | None = self.given or getattr(type, setting)
        self.faults: dict[str, str] = {}

    def parse(self) -> np.ndarray:
        values = np.empty(len(self.text))
        for start in range(0, len(values), _BLOCK_ROWS):
            block = self.text[start : start + _BLOCK_ROWS]
            plain = self._cast(block)
            values[start : start + _BLOCK_ROWS] = self._read_each(block) if plain is None else plain
        if self.faults:
            self._refuse()
        return values

    def _cast(self, block: pa.Array) -> np.ndarray | None:
        options = self.table.options
        if self.type.kind == "date":
            has_date_markers = any(map(read_date, options.missing))
            return None if has_date_markers else cast_plain(block, cast_dates, options)
        if self.type.kind == "boolean" or self.type.unit == "%":
            return None
        # A cast takes "1.234" at its word. Where a comma is in play, that needs a closer look.
        comma_in_play = self.choice == "," or self.table.separator not in (None, ",")
        if comma_in_play and self._contradiction:
            return None
        return cast_plain(block, lambda text: cast_numerals(text, self.choice), options)

    def _read_each(self, block: pa.Array) -> np.ndarray:
        encoded = block.fill_null("").dictionary_encode()
        gaps = gap_keys(self.table.options)
        values = np.full(len(encoded.dictionary), math.nan)
        for position, cell in enumerate(encoded.dictionary.to_pylist()):
            if (key := category_key(cell)) not in gaps:
                try:
                    values[position] = self._read(cell, key)
                except _Unreadable as fault:
                    self.faults[cell] = str(fault)
        return values[encoded.indices.to_numpy()]

    def _read(self, cell: str, key: str) -> float:
        if self.type.kind == "boolean":
            if key not in BOOLEANS:
                raise self._junk("true or false")
            return BOOLEANS[key]
        if self.type.kind == "date":
            if not (readings := read_date(cell)):
                raise self._junk("a date, such as 2024-01-31")
            return self._choose(readings)
        readings, unit = read_numeral(cell)
        if not readings:
            raise self._junk("a number")
        value = self._choose(readings)
        self._check_unit(unit, value)
        return value

    def _check_unit(self, unit: str, value: float) -> None:
        usual = self.type.unit
        if usual == "%" and not unit and abs(value) > 1:
            raise _Unreadable("has no % sign, unlike the rest of the column. Add one.")
        if unit and usual and unit != usual:
            raise _Unreadable(f"is in {unit}, but the column is in {usual}. Convert it.")
        if unit and not usual and unit not in CURRENCIES:
            raise self._junk("a plain number like the rest of the column")

    def _choose(self, readings: Readings) -> float:
        if not is_ambiguous(readings):
            return next(iter(readings.values()))
        if example := self._contradiction:
            raise _Unreadable(
                f'can be read in two ways, and "{example}" is not written in the expected one. '
                + self.convention.advice
            )
        has_point = self.convention is DECIMAL and abs(readings["."]) < abs(readings[","])
        # Semicolons hint at decimal commas, whatever the training file had.
        is_in_doubt = self.choice == "." and not has_point and self.table.separator == ";"
        if self.choice and (self.given or not is_in_doubt or self.choice in self._shown):
            return readings[self.choice]
        # With nothing to go by, a point is a decimal point, but a comma could be either.
        if has_point:
            return readings["."]
        raise _Unreadable(f"can be read in two ways. {self.convention.advice}")

    @cached_property
    def _shown(self) -> dict[str, str]:
        """The conventions that the column, or else the file, is seen to follow."""
        first_cells = self.text[:_BLOCK_ROWS].drop_null().unique()[:200].to_pylist()
        shown = self.convention.shown_by(first_cells)
        return shown if shown or self.given else self.convention.shown_in(self.table)

    @property
    def _contradiction(self) -> str | None:
        """A cell that shows that this file does not follow the expected convention."""
        expected = self.choice or ("." if self.convention is DECIMAL else None)
        if expected is None or expected in self._shown:
            return None
        return next(iter(self._shown.values()), None)

    def _junk(self, expected: str) -> _Unreadable:
        return _Unreadable(
            f"is not {expected}. Correct it, list it in `dataset.missing` if it marks a missing "
            "value, or train with the column as a category in `dataset.columns`."
        )

    def _refuse(self) -> None:
        is_faulty = pc.is_in(self.text, pa.array(list(self.faults), pa.string()))
        positions = pc.indices_nonzero(is_faulty).to_numpy()
        problems = Problems()
        for position in positions[:_CELLS_SHOWN]:
            cell = self.text[int(position)].as_py()
            shown = " ".join(cell.split())
            message = f'"{shown[:60]}{"..." * (len(shown) > 60)}" {self.faults[cell]}'
            if len(positions) > _CELLS_SHOWN and len(problems) == _CELLS_SHOWN - 1:
                message += f"\nIn all, {len(positions):,} cells of this column cannot be read."
            problems.add(self.table.place(position, self.name), message)
        problems.raise_any()
