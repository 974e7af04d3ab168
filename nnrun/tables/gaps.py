"""The ways in which a cell says that it has no value."""

import re

MISSING_WORDS = frozenset(
    {"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"}
    | {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}  # a spreadsheet's errors
)
# The cells that pandas reads as NaN, after which nobody can tell them apart.
FRAME_GAPS = frozenset(
    {"", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NULL", "null", "None"}
)
# Not + or $, which are values in scales such as +, ++, +++.
_MARK = re.compile(r"[-?.*_:/\N{HYPHEN}-\N{HORIZONTAL BAR}\N{MINUS SIGN}]+")


def is_mark(key: str) -> bool:
    """Whether a folded cell is a mere `?`, `-` or the like."""
    return _MARK.fullmatch(key) is not None


def is_gap(key: str) -> bool:
    """Whether a folded cell is missing, where it stands among numbers."""
    return not key or key in MISSING_WORDS or is_mark(key)
