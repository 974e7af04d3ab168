"""Tells from a column's cells what it holds."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from decimal import Decimal
from functools import partial
from itertools import pairwise
from typing import cast

import numpy as np
import pyarrow as pa

from nnrun.errors import InputError, refusal
from nnrun.seeds import sorted_sample
from nnrun.tables.categories import cased_keys, category_key, missing_keys, parse_categories
from nnrun.tables.cells import as_text, holds_times, split_numbers
from nnrun.tables.conventions import DATE_ORDER, DECIMAL, Convention, is_ambiguous
from nnrun.tables.dates import cast_dates, choose_first_year, read_date
from nnrun.tables.durations import MINUTES_FIRST, has_minutes_first, read_duration
from nnrun.tables.gaps import MISSING_WORDS, is_mark
from nnrun.tables.labels import BOOLEAN_PAIRS
from nnrun.tables.numerals import (
    CURRENCIES,
    MAGNITUDES,
    cast_numerals,
    read_numeral,
    split_magnitude,
)
from nnrun.tables.parsing import MEDIA, ColumnType, Kind, cast_plain, parse_numbers
from nnrun.tables.raw import RawTable
from nnrun.tables.storage import Store

# Bad cells outside the sample are refused all the same, when the column is parsed.
_SAMPLE_ROWS = 10_000
_PLAIN_CELLS_READ = 200
_FEW_VALUES = 10
_UNIT_LETTERS = "kKmMhs"  # any other letter right after a number makes a code, such as 12A

Tally = dict[str, int]  # how often each text occurs


def infer_type(table: RawTable, name: str, kind: str | None = None) -> ColumnType:
    """The type of a column, of the given `kind` if any. Refuses cells that do not fit it."""
    if kind == "category":
        return _category_type(table, name)
    if kind in (*MEDIA, "tags"):
        return ColumnType(cast(Kind, kind))
    if kind in (None, "number") and _has_plain_fractions(table, name):
        return ColumnType("number", decimal=".")
    sample = _filled_sample(table, name)
    tally = _tally(sample, name)
    if kind is None:
        kind = "duration" if holds_times(sample.column(name)) else _infer_kind(tally)
        if kind == "boolean" and not _is_boolean(table, name):
            kind = "category"
    if kind == "category":
        return _category_type(table, name)
    if kind == "boolean":
        column_type = ColumnType("boolean")
    elif kind == "date":
        order = _settle(DATE_ORDER, table, tally)
        column_type = ColumnType("date", date_order=order, first_year=choose_first_year(tally))
    elif kind == "duration":
        unit = MINUTES_FIRST if has_minutes_first(tally) else None
        column_type = ColumnType("duration", _settle(DECIMAL, table, tally), unit=unit)
    else:
        column_type = _number_type(table, sample, name, tally)
    # Checking a sample would give a wrong count of bad cells, so only its verdict is used.
    if not _parses(sample, name, column_type):
        parse_numbers(table, name, column_type)
    return column_type


def _has_plain_fractions(table: RawTable, name: str) -> bool:
    """Such a column is settled by one cast and one cell, which spares a wide table minutes."""
    if table.options.decimal == "," or (cells := table.first_cells(name)).type != pa.string():
        return False
    fractions = (cell for cell in cells.to_pylist() if cell and "." in cell)
    if not any([*DECIMAL.read(cell)] == ["."] for cell in fractions):
        return False
    if table.is_bare(name):
        return True
    cast = partial(cast_numerals, decimal=".")
    is_short = len(table) <= _SAMPLE_ROWS
    return is_short and cast_plain(table.column(name), cast, table.options) is not None


def _is_boolean(table: RawTable, name: str) -> bool:
    """Checks every row for a third answer. Beside yes and no, "None" is one."""
    keys = set(parse_categories(table, name).keys) - (MISSING_WORDS - {"none"})
    return any(keys <= pair for pair in BOOLEAN_PAIRS)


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
        picks = sorted_sample(len(column), _SAMPLE_ROWS)
        if len(_tally_text(as_text(column.take(picks[:100])), table)) < 3:
            # Nearly empty or constant: a sample could miss the few cells that tell its kind.
            encoded = as_text(column).fill_null("").dictionary_encode()
            firsts = np.unique(encoded.indices.to_numpy(), return_index=True)[1]
            picks = np.union1d(picks, firsts[:_SAMPLE_ROWS])
        column, rows = column.take(picks), rows[picks]
    return RawTable(
        table.source, Store(pa.table({name: column})), rows, table.options, table.separator
    )


def _tally(sample: RawTable, name: str) -> Tally:
    """The filled cells. Where Arrow vouches for all of them, a few stand for the rest."""
    text = sample.text(name)
    casts = (partial(cast_numerals, decimal="."), partial(cast_numerals, decimal=","), cast_dates)
    is_plain = any(cast_plain(text, each, sample.options) is not None for each in casts)
    return _tally_text(text, sample, _PLAIN_CELLS_READ if is_plain else None)


def _tally_text(text: pa.Array, table: RawTable, limit: int | None = None) -> Tally:
    counted = text.drop_null().value_counts()[:limit]
    pairs = zip(*(part.to_pylist() for part in counted.flatten()), strict=True)
    gaps = missing_keys(table.options) | MISSING_WORDS
    keys = {pair: key for pair in pairs if (key := category_key(pair[0])) not in gaps}
    unmarked = dict(pair for pair, key in keys.items() if not is_mark(key))
    return unmarked if len(unmarked) > 1 else dict(keys.keys())  # beside a lone 1, a dash is a no


def _infer_kind(tally: Tally) -> str:
    if not tally:
        return "number"
    keys = set(map(category_key, tally))
    if any(keys <= pair for pair in BOOLEAN_PAIRS):
        return "boolean"
    units = _units(tally, _has_magnitudes(tally))
    amounts = [cell for cell, unit in units.items() if _is_symbol(unit)]
    open_ended = [cell for cell in amounts if cell.rstrip().endswith("+")]
    if len(tally) <= _FEW_VALUES and len(open_ended) <= len(amounts) / 2:  # as in 0, 1, 2, 3+
        amounts = [cell for cell in amounts if cell not in open_ended]
    if len(amounts) == len(tally):
        digits = [cell.strip() for cell in tally]
        return (
            "category"
            if all(map(str.isdecimal, digits)) and any(map(_is_code, digits))
            else "number"
        )
    if _mostly(amounts, tally):
        return "number"
    if _mostly([cell for cell in tally if read_date(cell)], tally):
        return "date"
    times = [cell for cell in tally if read_duration(cell)]
    has_one_unit = units.keys() >= {*times} and len({units[cell] for cell in times}) == 1
    are_terms = {units.get(cell) for cell in times} == {"d", "m"}  # 30d and 3m: those are months
    if not (has_one_unit or are_terms) and _mostly(
        times + [cell for cell in tally if cell == "0"], tally
    ):
        return "duration"
    # "3.5 kg" is an amount, but "36 months" and "60 months" are two kinds of loan.
    is_varied = len(tally) > _FEW_VALUES or len(tally) == sum(tally.values())
    for unit, _ in Counter(units.values()).most_common(1):
        measured = [cell for cell in units if units[cell] == unit]
        is_word = len(unit) > 1 or unit in _UNIT_LETTERS or all(" " in c.strip() for c in measured)
        if is_varied and is_word and len(measured) > 1 and _mostly(measured, tally):
            return "number"
    return "category"


def _units(cells: Iterable[str], magnitudes: bool) -> dict[str, str]:
    """The cells that are numerals, each with its unit."""
    numerals = {c: read_numeral(split_magnitude(c)[0] if magnitudes else c) for c in cells}
    return {cell: unit for cell, (readings, unit) in numerals.items() if readings}


def _has_magnitudes(tally: Tally) -> bool:
    """Whether letters multiply, as in 850k beside 1.2M, 900 or a $. One throughout is a unit."""
    if not any(words := {cell: split_magnitude(cell)[1] for cell in tally}.values()):
        return False
    sizes: dict[float, list[float]] = defaultdict(list)
    used = set()
    for cell, word in zip(tally, words, strict=True):
        readings, unit = read_numeral(split_magnitude(cell)[0])
        if readings and _is_symbol(unit) and (size := abs(min(readings.values(), key=abs))):
            if word and unit in CURRENCIES:
                return True
            used.add(word)
            sizes[scale := MAGNITUDES.get(word, 1)].append(size * scale)
    if len(sizes) < 2 or {"B", "G"} <= used:  # beside G, B is bytes
        return False
    if ("M" in used and used & {"k", "K"}) or any(len(word) > 1 for word in used):
        return True
    # Else each scale must take over where the last ends, unlike shoes of 9M and 7B, or 400m and 5k.
    return all(
        min(sizes[upper]) < 100 * max(sizes[lower]) for lower, upper in pairwise(sorted(sizes))
    )


def _is_code(digits: str) -> bool:
    """A leading zero, or more digits than a float holds, marks a code and not an amount."""
    if len(digits) < 17 or digits[0] == "0":
        return len(digits) > 1 and digits[0] == "0"
    return Decimal(digits) not in (Decimal(float(digits)), Decimal(repr(float(digits))))


def _category_type(table: RawTable, name: str) -> ColumnType:
    return ColumnType("category", cased=cased_keys(table, name), joins_gaps=True)


def _is_symbol(unit: str) -> bool:
    return unit in ("", "%") or unit in CURRENCIES


def _mostly(fitting: Collection[str], tally: Tally) -> bool:
    """Whether the cells that do not fit are better seen as mistakes than as categories."""
    total, good = sum(tally.values()), sum(tally[cell] for cell in fitting)
    bad, bad_values = total - good, len(tally) - len(fitting)
    if len(fitting) <= _FEW_VALUES and bad >= max(5, 0.02 * total):
        return False  # a scale such as 0, 1, 2, 3+
    if bad_values <= min(max(3, len(fitting) / 10), 12) and len(fitting) > 2 * _FEW_VALUES:
        return True  # markers such as "unknown", however common
    return good >= 0.9 * total or (good > bad and bad_values <= 3)


def _number_type(table: RawTable, sample: RawTable, name: str, tally: Tally) -> ColumnType:
    stored, text = split_numbers(sample.column(name))
    if text is None:
        return ColumnType("number")
    magnitudes = _has_magnitudes(tally)
    if stored is not None:
        tally = _tally_text(text, sample)
    units: Counter[str] = Counter()
    for cell, unit in _units(tally, magnitudes).items():
        units[unit] += tally[cell]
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
                message = f'"{cell.strip()}" can be read in two ways.'
                raise refusal(table.place(position, name), message, DECIMAL.remedy)
    return ColumnType("number", decimal=decimal, unit=unit or None, magnitudes=magnitudes)


def _settle(convention: Convention, table: RawTable, tally: Tally) -> str | None:
    """The choice made by the options, or else by the column, or else by the rest of the file."""
    if given := getattr(table.options, convention.setting):
        return str(given)
    shown = convention.shown_by(tally) or convention.shown_in(table)
    return next(iter(shown)) if len(shown) == 1 else None
