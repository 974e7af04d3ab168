"""Column names: how they are cleaned, compared and made up where a header has none."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from nnrun.errors import Problems
from nnrun.tables.formulas import strip_guard

ID_WORDS = {"id", "uuid", "guid"}


def fold(text: str) -> str:
    """What is left of a text once letter case, spacing and Unicode form are set aside."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
    return " ".join(strip_guard(text.strip()).casefold().split())


def column_names(header: Iterable[str], place: str) -> list[str]:
    """The trimmed header, with `unnamed_1`, `unnamed_2`... in its gaps. Refuses repeated names."""
    names = [name.strip() for name in header]
    spare = (f"unnamed_{n}" for n in range(1, len(names) + 1) if f"unnamed_{n}" not in names)
    names = [name or next(spare) for name in names]
    problems = Problems()
    for name, count in Counter(names).items():
        if count > 1:
            problems.add(place, f'{count} columns are named "{name}". Give each its own name.')
    problems.raise_any()
    return names


def is_unnamed(name: str) -> bool:
    """Whether the name was made up, by `column_names` or by pandas."""
    return re.fullmatch(r"unnamed_\d+|Unnamed: \d+|__index_level_\d+__", name) is not None


def name_words(name: str) -> list[str]:
    """The lower-case words of a name: `customerID` and `customer_id` give the same two."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
