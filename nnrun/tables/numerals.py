"""Numbers as people write them."""

import re
import unicodedata

import pyarrow as pa


def by_word(sizes: dict[str, float]) -> dict[str, float]:
    """An entry for each of the spellings that share a key."""
    return {word: size for words, size in sizes.items() for word in words.split()}


CURRENCIES = frozenset("$€£¥₹₩₽₺₪₫฿")
MAGNITUDES = by_word(
    {
        "k K tsd thousand": 1e3,
        "m M mn mio mil million": 1e6,
        "b B G bn mrd billion": 1e9,
        "T tn trillion": 1e12,
    }
)

_SIGN = f"[{''.join(sorted(CURRENCIES))}]"
_NUMERAL = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>{_SIGN}?) ?(?P<late_sign>-?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?[.,]?)(?P<exponent>[eE][-+]?[0-9]+)?"
    rf"(?P<last_sign>-?) ?(?P<after>{_SIGN}|%|°?[^\W\d_]{{1,8}}(?:/[^\W\d_]+)?[23]?|°|)"
    r"(?P<or_more>\+?)"
)
# Thousands come in threes, or in twos before the last three as in India.
_DIGITS = {
    mark: re.compile(
        rf"([0-9]*|[1-9][0-9]{{0,2}}(?:[{group}' ][0-9]{{3}})+"
        r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3})"
        rf"(?:[{mark}]([0-9]*))?"
    )
    for mark, group in ((".", ","), (",", "."))
}
_MAGNITUDE = re.compile(r"(?<=[0-9])\s?([A-Za-z]+)\b\.?")
_NO_AMOUNT = re.compile(rf"({_SIGN}) *-|- *({_SIGN})")  # an accountant's zero
_INFINITY = re.compile(r"([-+]?)(?:inf|infinity|∞)", re.IGNORECASE)
_POWER = re.compile(r"[0-9][⁰¹²³⁴-⁹]")
_TYPOGRAPHY = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}", "--'")
_SWAP_MARKS = bytes.maketrans(b".,", b",.")


def read_numeral(text: str) -> tuple[dict[str, float], str]:
    """The value under each decimal mark that the text can be read with, and its unit."""
    text = text.strip()
    if not text.isascii():
        if _POWER.search(text):  # normalising would turn 10² into 102
            return {}, ""
        text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    if infinity := _INFINITY.fullmatch(text):
        return dict.fromkeys(_DIGITS, float(f"{infinity[1]}inf")), ""
    if zero := _NO_AMOUNT.fullmatch(text):
        return dict.fromkeys(_DIGITS, 0.0), zero[1] or zero[2]
    if text.startswith("(") and text.endswith(")"):  # an accountant's minus
        text = "-" + text[1:-1]
    parts = _NUMERAL.fullmatch(text)
    if not parts:
        return {}, ""
    sign = parts["sign"] + parts["late_sign"] + parts["last_sign"]
    if len(sign) > 1 or (parts["before"] and parts["after"]):
        return {}, ""
    unit = parts["before"] or parts["after"]
    exponent = parts["exponent"] or ("e-2" if unit == "%" else "")
    scale = 0.01 if unit == "%" and parts["exponent"] else 1.0
    readings = {}
    for mark, pattern in _DIGITS.items():
        if digits := pattern.fullmatch(parts["digits"]):
            whole = re.sub(r"\D", "", digits[1])
            if parts["exponent"] and whole != digits[1]:
                continue  # nobody groups thousands before an exponent
            readings[mark] = float(f"{sign}{whole}.{digits[2] or 0}{exponent}") * scale
    if parts["or_more"] and len(readings) > 1 and parts["digits"].endswith("00"):
        return dict.fromkeys(readings, max(readings.values(), key=abs)), unit  # 10,000+ is a count
    return readings, unit


def split_magnitude(text: str) -> tuple[str, str]:
    """`$1.2M` as `$1.2` and `M`, a key of `MAGNITUDES`; without one, the text and ""."""
    found = _MAGNITUDE.search(text)
    word = found and (found[1] if len(found[1]) == 1 else found[1].lower())
    if not found or word not in MAGNITUDES:
        return text, ""
    return text[: found.start()] + text[found.end() :], word


def cast_numerals(text: pa.Array, decimal: str | None) -> pa.Array:
    """Plain numerals as floats, at Arrow's speed. Raises `ArrowInvalid` if any is not plain."""
    if decimal == ",":
        text = pa.concat_arrays([text])  # a slice would bring its whole column's bytes
        validity, offsets, data = text.buffers()
        swapped = pa.py_buffer(data.to_pybytes().translate(_SWAP_MARKS))
        text = pa.Array.from_buffers(text.type, len(text), [validity, offsets, swapped])
    return text.cast(pa.float64())
