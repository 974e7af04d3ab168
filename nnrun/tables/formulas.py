"""Keeps users' text from running as a formula when a spreadsheet opens a CSV file."""

import re

# Arrow runs these too, so they keep to what Python and RE2 read alike.
FORMULA_START = r"^(?:[ \t\r\n]*[=+\-@]|[\t\r])"
SIGNED_NUMBER = r"^[+-](?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"

_formula_start = re.compile(FORMULA_START).match


def strip_guard(text: str) -> str:
    """The text without the apostrophe that a written CSV file has before it."""
    return text[1:] if text.startswith("'") and _formula_start(text[1:]) else text
