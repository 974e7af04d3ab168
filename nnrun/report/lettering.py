"""Users' text made fit to draw: short enough, never a formula, and in a font that has it."""

from collections.abc import Sequence
from functools import cache

from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font

FONT = "DejaVu Sans"  # comes with matplotlib

_FONTS_FOR_OTHER_SCRIPTS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "WenQuanYi Micro Hei",
    "Droid Sans Fallback",
    "Arial Unicode MS",
    "Hiragino Sans",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Nirmala UI",
)


@cache
def families() -> tuple[str, ...]:
    """`FONT`, then the installed fonts that fill its gaps."""
    installed = {font.name for font in fontManager.ttflist}
    return (FONT, *(name for name in _FONTS_FOR_OTHER_SCRIPTS if name in installed))


@cache
def _characters(family: str) -> frozenset[int]:
    return frozenset(get_font(findfont(FontProperties(family=[family]))).get_charmap())


def _is_drawable(letter: str) -> bool:
    return letter.isprintable() and any(ord(letter) in _characters(name) for name in families())


def _shortened(text: str, limit: int) -> str:
    """Both ends are kept, since long names tend to share their beginnings."""
    tail = (limit - 1) // 3
    return text if len(text) <= limit else f"{text[: limit - 1 - tail]}…{text[len(text) - tail :]}"


def label(text: object, limit: int = 40, fallback: str | None = None) -> str:
    """What no installed font can draw becomes `fallback`, or else escapes such as `\\u732b`."""
    line = " ".join(str(text).split())
    if not all(map(_is_drawable, line)):
        line = fallback or "".join(c if _is_drawable(c) else ascii(c)[1:-1] for c in line)
    return _shortened(line, limit).replace("$", r"\$")


def labels(names: Sequence[str], limit: int = 18, kind: str = "") -> list[str]:
    """Labels that stay distinct. One that would not gets its number in the page's tables."""
    numbers = [f"{kind} #{position}".strip() for position in range(1, len(names) + 1)]
    short = [label(name, limit, number) for name, number in zip(names, numbers, strict=True)]
    if len(set(short)) == len(short):
        return short
    return [f"#{n} {label(name, limit - 4, kind)}" for n, name in enumerate(names, start=1)]
