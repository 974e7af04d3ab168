"""Tells text, tags and the names of photos from categories, and reads their cells."""

import json
import re
from collections import Counter
from contextlib import suppress
from statistics import mean, median
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from nnrun.tables.categories import category_key, missing_keys
from nnrun.tables.cells import as_text
from nnrun.tables.gaps import MISSING_WORDS
from nnrun.tables.raw import RawTable

# `phrases` are short or full of capitals, as titles, names and addresses are.
Form = Literal["tags", "prose", "phrases"]

# The scripts that put no space between words.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"

_SAMPLE_ROWS, _FIRST_CELLS = 2_000, 100
_FEWEST_ROWS, _FEWEST_PAIRS, _FEWEST_REPEATED_TEXTS = 5, 12, 30
_PROSE_WORDS, _TAG_WORDS = 4, 3
_PHOTO = r"(?i)\.(jpe?g|jfif|jif|pjp|pjpeg|png|bmp|gif|tiff?|webp|avif|p[bgp]m)\s*$"
_SEPARATORS = re.compile(r"[,;|\uff0c\u3001]")
_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|([^,;|\s][^,;|]*)""")


def filled_text(table: RawTable, name: str) -> pa.Array:
    """Trimmed, and null where a cell is missing."""
    text = pc.utf8_trim_whitespace(table.text(name))
    is_gap = pc.is_in(pc.utf8_lower(text), pa.array(sorted(missing_keys(table.options))))
    return pc.if_else(is_gap, None, text)


def tags_in(cell: str) -> list[str]:
    """From `Thai, Salads`, `a|b`, or a list as Python, JSON and PostgreSQL write it."""
    if cell[:1] + cell[-1:] in ("[]", "{}"):
        with suppress(ValueError, RecursionError):
            if isinstance(items := json.loads(cell), list):
                return [tag for item in items if item is not None and (tag := str(item).strip())]
        return [tag for item in _ITEM.findall(cell[1:-1]) if (tag := "".join(item).strip())]
    return [tag for part in _SEPARATORS.split(cell) if (tag := part.strip())]


def _begins_with(table: RawTable, name: str, pattern: str) -> bool:
    """Whether one of the first filled cells has it. Quick, as it is asked of every column."""
    if table.is_bare(name):
        return False
    if pa.types.is_primitive((column := table.select([name]).head(_SAMPLE_ROWS).column(name)).type):
        return False
    cells = as_text(column.drop_null()[:_FIRST_CELLS]).drop_null().to_pylist()
    return bool(re.search(pattern, "\n".join(cells)))


def is_photo_name(text: str) -> bool:
    return bool(re.search(_PHOTO, text))


def names_photos(table: RawTable, name: str) -> bool:
    if not _begins_with(table, name, r"\.[A-Za-z]"):
        return False
    cells = table.select([name]).head(_SAMPLE_ROWS).text(name)
    cells = [c for c in cells.drop_null().to_pylist() if category_key(c) not in MISSING_WORDS]
    return sum(map(is_photo_name, cells)) >= 0.9 * len(cells) > 0


def are_numbered_tags(table: RawTable, name: str) -> bool:
    """Lists such as `6,7`. Unlike decimal commas, some have three parts, or all ascend."""
    if not _begins_with(table, name, ","):
        return False
    cells = table.select([name]).head(_SAMPLE_ROWS).text(name).drop_null().unique().to_pylist()
    if not all(re.fullmatch(r"(0|[1-9]\d?)(,(0|[1-9]\d?))*|", cell) for cell in cells):
        return False
    lists = [[*map(int, cell.split(","))] for cell in cells if "," in cell]
    ascend = len(lists) >= _FEWEST_PAIRS and all(a < b for a, b, *_ in lists)
    # Amounts from 0,1 to 0,9 ascend too, but share their first part.
    ascend &= len({each[0] for each in lists}) > 2
    return (ascend or any(each[2:] for each in lists)) and _are_tags(cells)


def has_words(table: RawTable, name: str) -> bool:
    """Three or more in most cells, and not in capitals as names are."""
    cells = table.select([name]).sample(_SAMPLE_ROWS).text(name)
    return bool(
        pc.match_substring_regex(cells, r"\pL \p{Ll}\S* \p{Ll}").true_count > len(cells) / 2
    )


def is_prose(table: RawTable, name: str) -> bool:
    is_worded = _begins_with(table, name, r"[^\W\d] .+ .*[^\W\d]|[^\0-\u0dff]")
    return is_worded and form_of(table, name) == "prose"


def form_of(table: RawTable, name: str) -> Form | None:
    """Of a column that holds no numbers or dates. None for a category or a code."""
    text = filled_text(table.select([name]).sample(_SAMPLE_ROWS), name).drop_null()
    cells = pc.utf8_slice_codeunits(text.unique(), 0, 1_000)
    if len(cells) < _FEWEST_ROWS:
        return None
    if _are_tags(cells.to_pylist()):
        return "tags"
    spaced = pc.replace_substring_regex(cells, f"([{UNSPACED}]{{1,2}})", r" \1 ")
    words = [cell.split() for cell in spaced.to_pylist()]
    is_varied, length = len(cells) > len(text) / 2, median(map(len, words))
    later = [word for each in words for word in each[1:]]
    proper = sum(word.istitle() or any(map(str.isdigit, word)) for word in later)
    if (length >= _PROSE_WORDS and proper < len(later) / 2) or length > 4 * _PROSE_WORDS:
        return "prose" if is_varied or len(cells) > _FEWEST_REPEATED_TEXTS else None
    return "phrases" if is_varied and length > 1 else None


def _are_tags(cells: list[str]) -> bool:
    """Their parts recur, and unlike those of `Austin, TX` have no fixed number or place."""
    lists = [[*map(category_key, tags_in(cell))] for cell in cells]
    uses = Counter(tag for each in lists for tag in each)
    if len(uses) < 3 or uses.total() < 2 * len(uses) or mean(map(len, lists)) < 1.2:
        return False
    if mean(len(tag.split()) for tag in uses.elements()) > _TAG_WORDS:
        return False
    if any("|" in cell for cell in cells) and len({*map(len, lists)}) > 1:
        return True
    firsts = {each[0] for each in lists if each[1:]}
    moved = sum(any(tag in firsts for tag in each[1:]) for each in lists)
    return moved >= 0.1 * len(lists)
