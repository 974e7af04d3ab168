"""Cells as numbers, by a column's stored type.

A value depends only on its own cell, the options and the type. Other cells can cause a refusal,
when they show that a guess would be wrong, but never another value.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnrun.errors import Problem, Problems, Remedy
from nnrun.tables.categories import Categories, category_key, missing_keys, parse_categories
from nnrun.tables.cells import NO_TEXT, holds_times, split_numbers, to_floats, to_seconds
from nnrun.tables.conventions import DATE_ORDER, DECIMAL, Convention, Readings, is_ambiguous
from nnrun.tables.dates import FIRST_YEAR, cast_dates, read_date
from nnrun.tables.durations import MINUTES_FIRST, SECONDS_IN, read_duration
from nnrun.tables.gaps import MISSING_WORDS, is_gap
from nnrun.tables.numerals import (
    CURRENCIES,
    MAGNITUDES,
    cast_numerals,
    read_numeral,
    split_magnitude,
)
from nnrun.tables.raw import RawTable, ReadOptions
from nnrun.wording import listed

Kind = Literal["number", "category", "boolean", "date", "duration", "text", "tags", "image"]
MEDIA = ("text", "image")  # each such column is an input of its own
AMOUNTS = ("number", "duration")
NUMERIC = (*AMOUNTS, "boolean", "date")  # the kinds that `parse_numbers` reads

BOOLEANS = {
    **dict.fromkeys(("true", "yes", "t", "y", "on", "1", "wahr", "vrai", "verdadero"), 1.0),
    **dict.fromkeys(("false", "no", "f", "n", "off", "0", "falsch", "faux", "falso"), 0.0),
}

_GAP_SPELLINGS = [
    *("", "NaN", "NaT", "\\N", "?", "-", "--", "."),
    *(case(word) for word in MISSING_WORDS for case in (str.lower, str.upper, str.title)),
]
_BLOCK_ROWS = 1 << 15  # one odd cell slows down only its own block
_PROBE_ROWS = 64
_FEW_ROWS = 5
_MOST_MARKERS = 12  # more different cells than these are no markers
_SHORTHANDS = ("k", "K", "M")  # as a column's unit. A lone m is as likely to be metres
_JUNK = Remedy(
    "Correct such cells, or train with the column as a category in `dataset.columns`. If they mark "
    "missing values, list them in `dataset.missing`.",
    "missing",
    is_list=True,
)
_OTHER_UNIT = Remedy("Write all the cells of a column in one unit.")


@dataclass(frozen=True)
class ColumnType:
    """What a column holds, and how the training file wrote it."""

    kind: Kind
    decimal: str | None = None
    date_order: str | None = None
    unit: str | None = None  # a currency sign, "%" or a word such as "kg"
    magnitudes: bool = False  # 850k is 850,000
    first_year: int = FIRST_YEAR  # of the hundred that two digits stand for
    cased: tuple[str, ...] = ()  # the categories that letter case tells apart, by their key
    joins_gaps: bool = False  # the categories NA, None and so on count as one with empty cells
    is_literal: bool = False  # as in format 1: durations are ticks, and markers match bit for bit

    def key(self, text: str) -> str:
        return category_key(text, self.cased)


class _Unreadable(Exception):
    """A cell has no value. Holds the cause, which goes on from the quoted cell, and a remedy."""


def parse_column(table: RawTable, name: str, type: ColumnType) -> Categories | np.ndarray:
    if type.kind not in NUMERIC:
        return parse_categories(table, name, type.key)
    return parse_numbers(table, name, type)


def parse_numbers(table: RawTable, name: str, type: ColumnType) -> np.ndarray:
    """A column as float64: NaN where missing, booleans as 0 and 1, and all times as seconds."""
    if _takes_bare_numbers(table, type) and (bare := table.bare_numbers(name)) is not None:
        return bare
    column = table.column(name)
    if type.kind == "duration" and holds_times(column):
        return to_seconds(column)
    if type.kind in ("boolean", "date", "duration"):
        return _ColumnParser(table, name, type, table.text(name)).parse()
    if type.is_literal and pa.types.is_duration(column.type):
        column = column.view(pa.int64())
    stored, text = split_numbers(column)
    values = stored if text is None else _ColumnParser(table, name, type, text).parse()
    assert values is not None
    if stored is not None and text is not None:
        values = np.where(np.isnan(stored), values, stored)
    for marker in table.options.missing:  # so that -999 also stands for -999.00
        readings, unit = read_numeral(marker)
        if readings and not unit:
            mark = table.options.decimal or type.decimal or "."
            number = readings.get(mark, next(iter(readings.values())))
            values[
                np.isin(values, number if type.is_literal else _as_stored(number, column.type))
            ] = np.nan
    return values


def _takes_bare_numbers(table: RawTable, type: ColumnType) -> bool:
    """Whether nothing could give "1.234" or "-999" another meaning."""
    is_plain = type.kind == "number" and not (type.unit or table.options.missing)
    return is_plain and "," not in (type.decimal, table.options.decimal) and not table.has_commas


def _as_stored(number: float, kind: pa.DataType) -> list[float]:
    """A marker, also as it comes back from fewer bits, which keep no -999.9 exactly."""
    with np.errstate(over="ignore"):
        if kind == pa.float16():
            return [float(np.float16(number))]
        # Floats are often widened before they are saved. But 99,999,999 is not 100,000,000.
        may_be_narrow = kind == pa.float32() or not number.is_integer() or abs(number) > 2**63
        return [number, float(np.float32(number))] if may_be_narrow else [number]


def rough_numbers(table: RawTable, name: str) -> np.ndarray | None:
    """The cells that are numbers, before the column has a type; None if few are."""
    stored, text = split_numbers(table.column(name))
    if text is None or stored is not None:
        return stored
    readings = [DECIMAL.read(cell) for cell in text.drop_null()[:20].to_pylist()]
    if sum(map(bool, readings)) <= len(readings) / 2:
        return None
    if (plain := cast_plain(text, lambda t: cast_numerals(t, "."), table.options)) is not None:
        return plain
    encoded = text.fill_null("").dictionary_encode()
    cells = encoded.dictionary.to_pylist()
    mark = table.options.decimal or [*DECIMAL.shown_by(cells[:200]), "."][0]
    values = np.array([DECIMAL.read(cell).get(mark, math.nan) for cell in cells])
    return values[encoded.indices.to_numpy()]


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
        self.faults: dict[str, tuple[str, Remedy]] = {}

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
        if self.type.kind != "number" or self.type.unit in ("%", *_SHORTHANDS):
            return None
        # A cast takes "1.234" at its word. Where a comma is in play, that needs a closer look.
        if (self.choice == "," or self.table.has_commas) and self._contradiction:
            return None
        return cast_plain(block, lambda text: cast_numerals(text, self.choice), options)

    def _read_each(self, block: pa.Array) -> np.ndarray:
        encoded = block.fill_null("").dictionary_encode()
        markers = missing_keys(self.table.options)
        values = np.full(len(encoded.dictionary), math.nan)
        for position, cell in enumerate(encoded.dictionary.to_pylist()):
            if (key := category_key(cell)) not in markers and not is_gap(key):
                try:
                    values[position] = self._read(cell, key)
                except _Unreadable as fault:
                    self.faults[cell] = fault.args
        return values[encoded.indices.to_numpy()]

    def _read(self, cell: str, key: str) -> float:
        if self.type.kind == "boolean":
            if key not in BOOLEANS:
                raise self._junk("true or false")
            return BOOLEANS[key]
        if self.type.kind == "date":
            if not (readings := read_date(cell, self.type.first_year)):
                raise self._junk("a date, such as 2024-01-31")
            return self._choose(readings)
        if self.type.kind == "duration":
            readings = read_duration("0s" if key == "0" else cell, self.type.unit == MINUTES_FIRST)
            if not readings:
                raise self._junk("a duration, such as 90s, 1h 25m or 01:25:00")
            return self._choose(readings)
        return self._read_number(cell)

    def _read_number(self, cell: str) -> float:
        usual = self.type.unit
        if self.type.magnitudes or usual in _SHORTHANDS:
            bare, word = split_magnitude(cell)
            readings, unit = read_numeral(bare)
            if word and readings and (self.type.magnitudes or not unit):
                value = self._choose(readings)
                self._check_unit(unit, value)
                return float(f"{value * MAGNITUDES[word] / MAGNITUDES.get(usual or '', 1):.15g}")
        readings, unit = read_numeral(cell)
        is_other_time = usual in SECONDS_IN and (not readings or unit not in ("", usual))
        if is_other_time and (seconds := read_duration(cell)):
            return self._choose(seconds) / SECONDS_IN[str(usual)]
        if not readings:
            raise self._junk("a number")
        value = self._choose(readings)
        self._check_unit(unit, value)
        if usual in _SHORTHANDS and not unit and value and self._has_shorthand:
            raise _Unreadable(f"has no {usual}, unlike the cells around it.", _OTHER_UNIT)
        return value

    def _check_unit(self, unit: str, value: float) -> None:
        usual = self.type.unit
        if usual == "%" and not unit and abs(value) > 1:
            raise _Unreadable("has no % sign, unlike the rest of the column.", _OTHER_UNIT)
        if unit and usual and _singular(unit) != _singular(usual):
            raise _Unreadable(f"is in {unit}, but the column is in {usual}.", _OTHER_UNIT)
        if unit and not usual and unit not in CURRENCIES:
            raise self._junk("a plain number like the rest of the column")

    @cached_property
    def _has_shorthand(self) -> bool:
        return bool(pc.match_substring_regex(self.text, r"\d[kKM]").true_count)

    def _choose(self, readings: Readings) -> float:
        if not is_ambiguous(readings):
            return next(iter(readings.values()))
        if example := self._contradiction:
            raise _Unreadable(
                f'can be read in two ways, and "{example}" is not written in the expected one.',
                self.convention.remedy,
            )
        has_point = self.convention is DECIMAL and abs(readings["."]) < abs(readings[","])
        # Semicolons hint at decimal commas, whatever the training file had.
        is_in_doubt = self.choice == "." and not has_point and self.table.separator == ";"
        if self.choice and (self.given or not is_in_doubt or self.choice in self._shown):
            return readings[self.choice]
        # With nothing to go by, a point is a decimal point, but a comma could be either.
        if has_point:
            return readings["."]
        raise _Unreadable("can be read in two ways.", self.convention.remedy)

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
        return _Unreadable(f"is not {expected}.", _JUNK)

    def _refuse(self) -> None:
        """One problem for each cause, at its first cell."""
        which = pc.index_in(self.text, pa.array(list(self.faults), pa.string())).fill_null(-1)
        numbers, firsts, counts = np.unique(which.to_numpy(), return_index=True, return_counts=True)
        causes: dict[tuple[str, Remedy], list[tuple[int, str, int]]] = defaultdict(list)
        cells = list(self.faults)
        for first, number, count in sorted(zip(firsts, numbers, counts, strict=True)):
            if number >= 0:
                causes[self.faults[cells[number]]].append((first, cells[number], count))
        Problems(self._problem(*cause, found) for cause, found in causes.items()).raise_any()

    def _problem(self, cause: str, remedy: Remedy, found: list[tuple[int, str, int]]) -> Problem:
        (first, cell, _), *others = found
        message = f"{_quoted(cell)} {cause}"
        if others and remedy is not self.convention.remedy:
            places = [f"{_quoted(cell)} (row {self.table.rows[at]})" for at, cell, _ in others]
            message += f" The same goes for {listed(places)}."
        if (total := sum(count for _, _, count in found)) > len(found) or len(found) > 3:
            message += f" In all, {total:,} cells of this column cannot be read."
        elif remedy is _JUNK and self.table.rows[first] == 1 and len(self.table) > _FEW_ROWS:
            message += " If this row is a further header, name it in `dataset.skip_rows`."
        if remedy is _JUNK and len(found) <= _MOST_MARKERS:
            markers = (*self.table.options.missing, *(cell.strip() for _, cell, _ in found))
            remedy = replace(remedy, values=markers)
        return Problem(self.table.place(first, self.name), message, self.name, remedy)


def _singular(unit: str) -> str:
    return unit.removesuffix("s") if len(unit) > 3 else unit


def _quoted(cell: str) -> str:
    shown = " ".join(cell.split())
    return f'"{shown[:60]}{"..." * (len(shown) > 60)}"'
