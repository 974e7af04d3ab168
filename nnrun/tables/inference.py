"""Tells from a column's cells what it holds."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from functools import partial

import numpy as np
import pyarrow as pa

from nnrun.errors import InputError, refusal
from nnrun.tables.categories import category_key, parse_categories
from nnrun.tables.cells import as_text, split_numbers
from nnrun.tables.conventions import DATE_ORDER, DECIMAL, Convention, is_ambiguous
from nnrun.tables.dates import cast_dates, read_date
from nnrun.tables.numerals import CURRENCIES, cast_numerals, read_numeral
from nnrun.tables.parsing import MISSING_WORDS, ColumnType, cast_plain, gap_keys, parse_numbers
from nnrun.tables.raw import RawTable, sample_positions

# Bad cells outside the sample are refused all the same, when the column is parsed.
_SAMPLE_ROWS = 10_000
_PLAIN_CELLS_READ = 200
_FEW_VALUES = 10
_BOOLEAN_PAIRS = ({"true", "false"}, {"yes", "no"})
# A leading zero, or more digits than a float holds, marks a code and not an amount.
_CODE = re.compile(r"0[0-9]+|[0-9]{17,}")

Tally = dict[str, int]  # how often each text occurs


def infer_type(table: RawTable, name: str, kind: str | None = None) -> ColumnType:
    """The type of a column, of the given `kind` if any. Refuses cells that do not fit it."""
    if kind == "category":
        return ColumnType("category")
    sample = _filled_sample(table, name)
    tally = _tally(sample, name)
    if kind is None:
        kind = _infer_kind(tally)
        if kind == "boolean" and not _is_boolean(table, name):
            kind = "category"
    if kind == "category":
        return ColumnType("category")
    if kind == "boolean":
        column_type = ColumnType("boolean")
    elif kind == "date":
        column_type = ColumnType("date", date_order=_settle(DATE_ORDER, table, tally))
    else:
        column_type = _number_type(table, sample, name, tally)
    # Checking a sample would give a wrong count of bad cells, so only its verdict is used.
    if not _parses(sample, name, column_type):
        parse_numbers(table, name, column_type)
    return column_type


def _is_boolean(table: RawTable, name: str) -> bool:
    """Checks every row for a third answer. Beside yes and no, "None" is one."""
    keys = set(parse_categories(table, name).keys) - (MISSING_WORDS - {"none"})
    return any(keys <= pair for pair in _BOOLEAN_PAIRS)


def _parses(table: RawTable, name: str, column_type: ColumnType) -> bool:
    try:
        parse_numbers(table, name, column_type)
    except InputError:
        return False
    return True


def _filled_sample(table: RawTable, name: str) -> RawTable:
    """A table of this one column, with a bounded number of its filled cells."""
    column, rows = table.column(name), table.rows
    if len(column) > _SAMPLE_ROWS:
        picks = sample_positions(len(column), _SAMPLE_ROWS)
        if len(_tally_text(as_text(column.take(picks[:100])), table)) < 3:
            # Nearly empty or constant: a sample could miss the few cells that tell its kind.
            encoded = as_text(column).fill_null("").dictionary_encode()
            firsts = np.unique(encoded.indices.to_numpy(), return_index=True)[1]
            picks = np.union1d(picks, firsts[:_SAMPLE_ROWS])
        column, rows = column.take(picks), rows[picks]
    return RawTable(table.source, pa.table({name: column}), rows, table.options, table.separator)


def _tally(sample: RawTable, name: str) -> Tally:
    """The filled cells. Where Arrow vouches for all of them, a few stand for the rest."""
    text = sample.text(name)
    casts = (partial(cast_numerals, decimal="."), partial(cast_numerals, decimal=","), cast_dates)
    is_plain = any(cast_plain(text, cast, sample.options) is not None for cast in casts)
    return _tally_text(text, sample, _PLAIN_CELLS_READ if is_plain else None)


def _tally_text(text: pa.Array, table: RawTable, limit: int | None = None) -> Tally:
    counted = text.drop_null().value_counts()[:limit]
    pairs = zip(*(part.to_pylist() for part in counted.flatten()), strict=True)
    gaps = gap_keys(table.options)
    return {cell: count for cell, count in pairs if category_key(cell) not in gaps}


def _infer_kind(tally: Tally) -> str:
    if not tally:
        return "number"
    keys = set(map(category_key, tally))
    if any(keys <= pair for pair in _BOOLEAN_PAIRS):
        return "boolean"
    numerals = {cell: read_numeral(cell) for cell in tally}
    units = {cell: unit for cell, (readings, unit) in numerals.items() if readings}
    amounts = [cell for cell, unit in units.items() if _is_symbol(unit)]
    if len(amounts) == len(tally):
        has_codes = any(_CODE.fullmatch(cell.strip()) for cell in tally)
        is_whole = all(cell.strip().isdigit() for cell in tally)
        return "category" if has_codes and is_whole else "number"
    if _mostly(amounts, tally):
        return "number"
    if _mostly([cell for cell in numerals if read_date(cell)], tally):
        return "date"
    # "3.5 kg" is an amount, but "36 months" and "60 months" are two kinds of loan.
    is_varied = len(tally) > _FEW_VALUES or len(tally) == sum(tally.values())
    for unit, _ in Counter(units.values()).most_common(1):
        measured = [cell for cell in units if units[cell] == unit]
        is_word = len(unit) > 1 or all(" " in cell.strip() for cell in measured)
        if is_varied and is_word and len(measured) > 1 and _mostly(measured, tally):
            return "number"
    return "category"


def _is_symbol(unit: str) -> bool:
    return unit in ("", "%") or unit in CURRENCIES


def _mostly(fitting: Collection[str], tally: Tally) -> bool:
    """Whether the cells that do not fit are better seen as mistakes than as categories."""
    total, good = sum(tally.values()), sum(tally[cell] for cell in fitting)
    bad, bad_values = total - good, len(tally) - len(fitting)
    if len(fitting) <= _FEW_VALUES and bad >= max(5, 0.02 * total):
        return False  # a scale such as 0, 1, 2, 3+
    if bad_values <= 3 and len(fitting) > 2 * _FEW_VALUES:
        return True  # a marker such as "?", however common
    return good >= 0.9 * total or (good > bad and bad_values <= 3)


def _number_type(table: RawTable, sample: RawTable, name: str, tally: Tally) -> ColumnType:
    stored, text = split_numbers(sample.column(name))
    if text is None:
        return ColumnType("number")
    if stored is not None:
        tally = _tally_text(text, sample)
    units: Counter[str] = Counter()
    for cell, count in tally.items():
        readings, unit = read_numeral(cell)
        units[unit] += count if readings else 0
    unit = max(units, key=units.__getitem__, default="")
    if not unit:  # a currency sign on only some cells still tells which currency is meant
        unit = next((each for each, _ in units.most_common() if each in CURRENCIES), "")
    elif not _is_symbol(unit) and stored is not None:
        unit = ""
    decimal = _settle(DECIMAL, table, tally)
    if decimal is None and table.separator == ";":
        # Semicolons go with decimal commas, so here not even "1.234" can be taken at its word.
        for cell in tally:
            if is_ambiguous(DECIMAL.read(cell)):
                position = table.text(name).index(cell).as_py()
                message = f'"{cell.strip()}" can be read in two ways. {DECIMAL.advice}'
                raise refusal(table.place(position, name), message)
    return ColumnType("number", decimal=decimal, unit=unit or None)


def _settle(convention: Convention, table: RawTable, tally: Tally) -> str | None:
    """The choice made by the options, or else by the column, or else by the rest of the file."""
    if given := getattr(table.options, convention.setting):
        return str(given)
    shown = convention.shown_by(tally) or convention.shown_in(table)
    return next(iter(shown)) if len(shown) == 1 else None
