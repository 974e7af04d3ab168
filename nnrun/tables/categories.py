"""Cells as categories: spellings of one value are merged, and the usual one is its label."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from nnrun.tables.names import fold
from nnrun.tables.raw import FRAME, RawTable, ReadOptions

# Three zeros after a comma are left alone: "1,000" is seldom 1.
_WHOLE_WITH_FRACTION = re.compile(r"(-?(?:0|[1-9][0-9]*))(?:\.0+|,00?|(?<=^0)e-[0-9]+)")
_FEWEST_COMMON, _COMMON_SHARE = 5, 0.15
# Short as they are, these are words and not codes.
_WORDS = ({"no"}, {"ok"}, {"y", "n"}, {"m", "f"})


@dataclass(frozen=True, eq=False)
class Categories:
    """For each row a position in `labels` and `keys`, or -1 where its cell is missing."""

    codes: np.ndarray
    labels: list[str]
    keys: list[str]
    is_from_frame: bool = False

    def __getitem__(self, rows: slice) -> Categories:
        """With no more labels than rows, so that work on each label stays in proportion."""
        if len(codes := self.codes[rows]) >= len(self.labels):
            return replace(self, codes=codes)
        used = np.unique(codes[codes >= 0])
        labels, keys = ([each[code] for code in used] for each in (self.labels, self.keys))
        codes = np.where(codes < 0, -1, np.searchsorted(used, codes))
        return replace(self, codes=codes, labels=labels, keys=keys)


def category_key(text: str, cased: Collection[str] = ()) -> str:
    """What two spellings of one category share: ` Red` and `red`, or `1` and `1.0`.

    Letter case is kept for the keys in `cased`.
    """
    if (key := fold(text)) in cased:
        return " ".join(text.split())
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
    return Categories(codes[indices], labels, list(commonest), table.source == FRAME)


def is_common(count: int, total: int) -> bool:
    """Whether one of a value's spellings is too frequent to be a slip."""
    return count >= max(_FEWEST_COMMON, _COMMON_SHARE * total)


def common_spellings(table: RawTable, name: str) -> dict[str, list[str]]:
    """By key, the spellings that differ in letter case alone, where several are common."""
    tally = table.text(name).drop_null().value_counts()
    tally = tally.filter(pc.greater_equal(tally.field("counts"), _FEWEST_COMMON))
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for text, count in zip(*(part.to_pylist() for part in tally.flatten()), strict=True):
        groups[fold(text)][" ".join(text.split())] += count
    common = {
        key: sorted(text for text in group if is_common(group[text], group.total()))
        for key, group in groups.items()
        if len(group) > len({text.casefold() for text in group})
    }
    return {key: texts for key, texts in common.items() if len(texts) > 1}


def cased_keys(table: RawTable, name: str) -> tuple[str, ...]:
    """Case tells `AA` from `Aa`, but not in a column that has both `Male` and `MALE`."""
    groups = common_spellings(table, name)
    has_words = any(map(_is_one_word, groups.values())) or any(w <= {*groups} for w in _WORDS)
    return () if has_words and not table.options.match_case else tuple(sorted(groups))


def _is_one_word(spellings: list[str]) -> bool:
    word = spellings[0].lower()
    styles = {word, word.upper(), word.title(), word.capitalize()}
    return len(set(filter(str.isalpha, word))) > 2 and styles.issuperset(spellings)
