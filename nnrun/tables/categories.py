"""Cells as categories: spellings of one value are merged, and the usual one is its label."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nnrun.tables.names import fold
from nnrun.tables.raw import RawTable, ReadOptions

# Three zeros after a comma are left alone: "1,000" is seldom 1.
_WHOLE_WITH_FRACTION = re.compile(r"(-?(?:0|[1-9][0-9]*))(?:\.0+|,00?)")


@dataclass(frozen=True, eq=False)
class Categories:
    """For each row a position in `labels` and `keys`, or -1 where its cell is missing."""

    codes: np.ndarray
    labels: list[str]
    keys: list[str]


def category_key(text: str) -> str:
    """What two spellings of one category share: ` Red` and `red`, or `1` and `1.0`."""
    key = fold(text)
    whole = _WHOLE_WITH_FRACTION.fullmatch(key)
    return whole[1] if whole else key


def missing_keys(options: ReadOptions) -> set[str]:
    """The keys of the cells that are missing in a column of any kind."""
    return {"", *map(category_key, options.missing)}


def parse_categories(
    table: RawTable, name: str, key_of: Callable[[str], str] = category_key
) -> Categories:
    """The categories of a column, in the order in which they first appear."""
    encoded = table.text(name).fill_null("").dictionary_encode()
    spellings, indices = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    counts = np.bincount(indices, minlength=len(spellings)).tolist()
    missing = {"", *map(key_of, table.options.missing)}
    keys = [key_of(spelling) for spelling in spellings]
    commonest: dict[str, int] = {}
    for position, key in enumerate(keys):
        if key not in missing and counts[position] > counts[commonest.setdefault(key, position)]:
            commonest[key] = position
    code_of = {key: code for code, key in enumerate(commonest)}
    codes = np.array([code_of.get(key, -1) for key in keys], dtype=np.int32)
    labels = [spellings[position].strip() for position in commonest.values()]
    return Categories(codes[indices], labels, list(commonest))
