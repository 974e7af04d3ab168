"""Numbers and lists as a person would write them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

_NAMES_SHOWN = 8


@dataclass(frozen=True)
class Note:
    """Something that the user should know. Scripts go by its kind."""

    kind: str
    message: str


def number(value: float) -> str:
    """Four significant digits, without an exponent where a person would not write one."""
    if not math.isfinite(value):
        return "-"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:#.4g}".removesuffix(".")


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(abs(seconds)), 60)
    return f"{'-' * (seconds < 0)}{minutes // 60}:{minutes % 60:02}:{rest:02}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[object], shown: int = _NAMES_SHOWN) -> str:
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(map(str, names[:shown])) + more
