"""Tells from the target what task it asks for."""

import numpy as np

from nnrun.counting import is_whole
from nnrun.tables.categories import parse_categories
from nnrun.tables.gaps import is_gap
from nnrun.tables.inference import infer_type
from nnrun.tables.media import are_numbered_tags, form_of
from nnrun.tables.names import ID_WORDS, name_words
from nnrun.tables.parsing import BOOLEANS, parse_numbers
from nnrun.tables.raw import RawTable

_SAMPLE_ROWS = 10_000
_CLASS_WORDS = {"class", "label", "category", "type", "digit", "cluster", "group", "species"}


def infer_task(table: RawTable, name: str, *others: str) -> str:
    """Text, any two values, and whole numbers that look like codes are classes."""
    if others:
        are_answers = all(_is_yes_or_no(table, each) for each in (name, *others))
        return "multilabel" if are_answers else "regression"
    if _has_two_values(table.head(_SAMPLE_ROWS), name) and _has_two_values(table, name):
        return "classification"
    if are_numbered_tags(table, name):
        return "multilabel"
    column_type = infer_type(table, name)
    if column_type.kind in ("category", "boolean"):
        return "multilabel" if form_of(table, name) == "tags" else "classification"
    values = parse_numbers(table, name, column_type)
    levels, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(levels) <= 2:
        return "classification"
    if column_type.kind != "number" or not is_whole(levels) or counts.mean() < 2:
        return "regression"
    words = name_words(name)
    if {*_CLASS_WORDS, *ID_WORDS, "code"}.intersection(words[-1:]) and "of" not in words[-2:]:
        return "classification"
    # Codes count from 0 or 1. Grades from 3 to 8 are a scale, and counts thin out in a long tail.
    is_numbering = levels[0] in (-1, 0, 1) and levels[-1] - levels[0] <= len(levels)
    is_even = len(levels) <= 100 and counts.min() >= max(counts.max() / 2, 10)
    return "classification" if is_numbering and (len(levels) <= 10 or is_even) else "regression"


def _is_yes_or_no(table: RawTable, name: str) -> bool:
    tables = table.head(100), table
    keys = (key for each in tables for key in parse_categories(each, name).keys)
    return all(key in BOOLEANS or is_gap(key) for key in keys)


def _has_two_values(table: RawTable, name: str) -> bool:
    return sum(not is_gap(key) for key in parse_categories(table, name).keys) <= 2
