"""Typed columns: infer a type on the training rows, then parse any table by it."""

from nnrun.tables.categories import Categories, category_key, parse_categories
from nnrun.tables.gaps import MISSING_WORDS
from nnrun.tables.inference import infer_type
from nnrun.tables.parsing import ColumnType, parse_column, parse_numbers

__all__ = [
    "MISSING_WORDS",
    "Categories",
    "ColumnType",
    "category_key",
    "infer_type",
    "parse_categories",
    "parse_column",
    "parse_numbers",
]
