"""Lengths of time and times of day, as seconds. A time of day counts from midnight."""

import re
from collections.abc import Iterable
from statistics import median

from nnrun.tables.numerals import by_word, read_numeral

SECONDS_IN = by_word(
    {
        "week weeks": 604_800,
        "d day days": 86_400,
        "h hr hrs hour hours": 3_600,
        "m min mins minute minutes": 60,
        "s sec secs second seconds": 1,
        "ms milliseconds": 1e-3,
        "us μs µs microseconds": 1e-6,
        "ns nanoseconds": 1e-9,
    }
)
MINUTES_FIRST = "m:s"  # the unit of a column in which 3:45 is under four minutes

_TERM = re.compile(r"(\d[\d.,]*+(?:e[-+]\d+)?) ?([a-zμµ]+)\.?(?:,? and |,? ?)")
_TERMS = re.compile(f"(?:{_TERM.pattern})+")
_CODE = re.compile(r"[\d.,]+[A-Z]")  # 38S and 26D are sizes and seats
_ISO = re.compile(r"p(?=t|\d+d)([\d.,]+d)?(?:t((?:[\d.,]+[hms])+))?")
_CLOCK = re.compile(
    r"(?:(?P<days>\d+)(?: ?d(?:ays?)?,? \+?|\.(?=\d\d:\d\d:)))?(?P<first>\d{1,4})"
    r"(?:(?::|\.(?=\d\d ?[ap]))(?P<second>[0-5]\d)(?::(?P<third>[0-5]\d))?(?P<fraction>[.,]\d+)?)?"
    r" ?(?P<half>[ap](?=\.?m))?(?(half)\.?m\.?|z?)"
)


def read_duration(text: str, minutes_first: bool = False) -> dict[str, float]:
    """The seconds under each decimal mark that the text can be read with.

    It takes `1h 25m`, `PT85M`, `01:25:00`, `1:25 am`, and what Python and pandas print.
    """
    if len(text) > 99 or _CODE.fullmatch(text.strip()):
        return {}
    text = " ".join(text.lower().split())
    sign, text = (-1, text[1:]) if text.startswith("-") else (1, text)
    if (clock := _CLOCK.fullmatch(text)) and (clock["second"] or clock["half"]):
        seconds = _clock_seconds(clock, sign, minutes_first)
        return {} if seconds is None else dict.fromkeys(".,", seconds)
    if iso := _ISO.fullmatch(text):
        text = "".join(iso.groups(""))
    text = re.sub(r"^(\d+h ?[0-5]\d)$", r"\1m", text)
    terms = _TERM.findall(text) if _TERMS.fullmatch(text) else []
    sizes = [SECONDS_IN.get(word, 0) for _, word in terms]
    if not terms or 0 in sizes or sizes != sorted(set(sizes), reverse=True):
        return {}
    amounts = [read_numeral(amount)[0] for amount, _ in terms]
    return {
        mark: sign * sum(each[mark] * size for each, size in zip(amounts, sizes, strict=True))
        for mark in ".,"
        if all(mark in each for each in amounts)
    }


def has_minutes_first(texts: Iterable[str]) -> bool:
    """Whether a column's `45:10` is minutes and seconds, as in a race, or hours and minutes."""
    short, others = [], []
    for text in (text for text in texts if ":" in text):
        as_hours, as_minutes = (abs(read_duration(text, way).get(".", 0)) for way in (False, True))
        if as_hours != as_minutes:
            short.append(as_minutes)
        # A race has no 0:30:15 beside 45:10, and 00:00 says nothing.
        elif as_hours >= 3600 or (as_hours and text.count(":") == 1):
            others.append(as_hours)
    if short and others:  # whichever keeps the column together
        return median(short) * 60**0.5 > median(others)
    past_any_timetable = sum(seconds >= 30 * 60 for seconds in short)
    return past_any_timetable > len(short) / 20 and max(short) < 100 * 60


def _clock_seconds(clock: re.Match[str], sign: int, minutes_first: bool) -> float | None:
    first, second, third = (int(clock[part] or 0) for part in ("first", "second", "third"))
    fraction = float((clock["fraction"] or "0").replace(",", "."))
    if clock["half"]:
        if first > 12:
            return None
        first = first % 12 + 12 * (clock["half"] == "p")
    elif not clock["third"] and not clock["days"] and (minutes_first or clock["fraction"]):
        first, second, third = 0, first, second
    seconds = first * 3600 + second * 60 + third + fraction
    # In "-1 days +23:00:00" the sign belongs to the days alone.
    return sign * int(clock["days"]) * 86_400 + seconds if clock["days"] else sign * seconds
