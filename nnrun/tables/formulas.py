"""Keeps users' text from running as a formula when a spreadsheet opens a CSV file."""

import re

# Both patterns are also run by Arrow, so they keep to what Python and RE2 read alike.
FORMULA_START = r"^(?:[ \t\r\n]*[=+\-@]|[\t\r])"
SIGNED_NUMBER = r"^[+-](?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"

_formula_start = re.compile(FORMULA_START).match
_signed_number = re.compile(SIGNED_NUMBER).fullmatch


def defuse(text: str) -> str:
    """The text, behind an apostrophe if a spreadsheet would run it."""
    return f"'{text}" if _formula_start(text) and not _signed_number(text) else text


def strip_guard(text: str) -> str:
    """The text without the apostrophe that `defuse` puts before it."""
    return text[1:] if text.startswith("'") and _formula_start(text[1:]) else text
