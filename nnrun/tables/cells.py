"""How cells are held in Arrow, whatever they came from.

A column is text (CSV), has a type of its own (Parquet, data frames), or is `MIXED` (Excel, JSON).
A mixed column keeps real numbers beside their text, so that the number 1.234 is never taken for
the text "1.234", which may mean 1234.
"""

import datetime
import math
import numbers
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MIXED = pa.struct([("text", pa.string()), ("number", pa.float64())])
NO_TEXT = pa.nulls(1, pa.string())[0]


class WrittenNumber(str):
    """A JSON number in its own spelling, which a float would lose for `1e5` or a long id."""

    __slots__ = ()


def cell_text(value: object) -> str | None:
    """A Python value as a person would write it in a cell; None where it is missing."""
    if value is None or isinstance(value, str):
        return value or None
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas's, which need not be imported
        return None
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        return None if math.isnan(value) else str(value).removesuffix(".0")
    if isinstance(value, Decimal):
        return None if value.is_nan() else f"{value:f}"
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def as_number(label: str) -> float | None:
    try:
        return float(label) if math.isfinite(float(label)) else None
    except ValueError:
        return None


def mixed_column(values: Sequence[object]) -> pa.Array:
    """A `MIXED` column from Python values."""
    texts = [cell_text(value) for value in values]
    kinds = {kind for kind in set(map(type, values)) if _is_number_class(kind)}
    floats = [
        float(text) if text and type(value) in kinds else None
        for value, text in zip(values, texts, strict=True)
    ]
    children = [pa.array(texts, pa.string()), pa.array(floats, pa.float64())]
    return pa.StructArray.from_arrays(children, fields=list(MIXED))


def as_text(column: pa.Array) -> pa.Array:
    """Any column as strings, with nulls for its empty cells."""
    kind = column.type
    if kind == pa.string():
        return column
    if kind == MIXED:
        return column.field("text")
    if pa.types.is_dictionary(kind):
        return as_text(column.dictionary_decode())
    if pa.types.is_timestamp(kind):
        zone = "Z" if kind.tz else ""
        text = column.cast(pa.timestamp(kind.unit)).cast(pa.string())
        text = pc.replace_substring_regex(text, r"(\.0+)?$", zone, max_replacements=1)
        return pc.replace_substring_regex(text, " 00:00:00$", "")
    if pa.types.is_floating(kind):
        return _float_text(column)
    if pa.types.is_duration(kind):
        return pc.binary_join_element_wise(_float_text(pa.array(to_seconds(column))), "s", "")
    if pa.types.is_decimal(kind):  # 0E-10 and 1.0000000000 only show the column's scale
        return pc.replace_substring_regex(column.cast(pa.string()), r"^(0)E-\d+$|\.0+$", r"\1")
    try:
        return column.cast(pa.string())
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:  # lists, raw bytes and the like
        return pa.array(map(cell_text, column.to_pylist()), pa.string())


def split_numbers(column: pa.Array) -> tuple[np.ndarray | None, pa.Array | None]:
    """The cells stored as numbers (NaN elsewhere) and the rest as text; None for an absent part."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.type == MIXED:
        stored, text = column.field("number"), column.field("text")
        if stored.null_count == len(stored):
            return None, text
        if stored.null_count == text.null_count:
            return to_floats(stored), None
        return to_floats(stored), pc.if_else(stored.is_null(), text, NO_TEXT)
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return to_floats(column), None
    if pa.types.is_decimal(column.type):
        return to_floats(column.cast(pa.string())), None
    return None, as_text(column)


def to_floats(column: pa.Array) -> np.ndarray:
    """A writable float64 array, with NaN for nulls."""
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False, writable=True)


def holds_times(column: pa.Array) -> bool:
    """Whether a column is stored as durations or as times of day."""
    return bool(pa.types.is_duration(column.type) or pa.types.is_time(column.type))


def to_seconds(times: pa.Array) -> np.ndarray:
    ticks = to_floats(times.view(pa.int32() if times.type.bit_width == 32 else pa.int64()))
    return ticks / {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[times.type.unit]


def to_mask(flags: pa.Array, *, nulls: bool) -> np.ndarray:
    """Arrow booleans as NumPy's, with `nulls` where there is none."""
    return flags.fill_null(nulls).to_numpy(zero_copy_only=False)


def is_blank(column: pa.Array) -> np.ndarray:
    """Which cells are empty or hold only spaces."""
    return to_mask(pc.utf8_is_space(as_text(column)), nulls=True)


def _is_number_class(kind: type) -> bool:
    is_other = kind in (bool, np.timedelta64)  # which both count as integers
    return not is_other and issubclass(kind, WrittenNumber | float | numbers.Integral)


def _float_text(column: pa.Array) -> pa.Array:
    # Arrow would write the id 12345678901.0 with an exponent.
    values = to_floats(column)
    whole = (values == np.trunc(values)) & (np.abs(values) < 2.0**63)
    digits = pa.array(np.where(whole, values, 0).astype(np.int64), mask=np.isnan(values))
    return pc.if_else(whole | np.isnan(values), digits.cast(pa.string()), column.cast(pa.string()))
