"""Cells as the labels of classes."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from nnrun.tables.categories import Categories, category_key, parse_categories
from nnrun.tables.cells import as_number
from nnrun.tables.gaps import is_gap, is_mark
from nnrun.tables.raw import RawTable

BOOLEAN_PAIRS = ({"true", "false"}, {"yes", "no"})


def is_no_label(key: str) -> bool:
    return is_gap(key.casefold()) or key.casefold().lstrip("+-") in ("inf", "infinity")


def label_key(exact: bool) -> Callable[[str], str]:
    return str.strip if exact else category_key


def _is_answer(keys: Iterable[str]) -> bool:
    return {key.casefold() for key in keys} in BOOLEAN_PAIRS


def parse_labels(table: RawTable, name: str, exact: bool) -> Categories:
    """Among numbers, or yes and no, `NA` is a missing label. Among other words it is a class."""
    labels = parse_categories(table, name, label_key(exact))
    real = [key for key in labels.keys if not is_no_label(key)]
    are_answers = _is_answer(real)
    if not are_answers and any(as_number(key) is None for key in real):
        return labels
    if len(real) < 2 and any(map(is_mark, labels.keys)):  # beside a lone 1, a dash is a class
        return labels
    # Beside yes and no, "None" is a third answer.
    gaps = [is_no_label(k) and not (are_answers and k.casefold() == "none") for k in labels.keys]
    return replace(labels, codes=np.where(np.array([*gaps, True])[labels.codes], -1, labels.codes))


def natural_order(label: str) -> tuple[bool, float, str, str]:
    number = as_number(label)
    return number is None, number or 0.0, label.casefold(), label


def merged_labels(table: RawTable, name: str) -> list[str]:
    """The spellings that differ in letter case alone, such as "A and a"."""
    spellings = defaultdict(set)
    for text in table.text(name).drop_null().unique().to_pylist():
        spellings[text.strip().casefold()].add(text.strip())
    return [" and ".join(sorted(same)) for same in spellings.values() if len(same) > 1]
