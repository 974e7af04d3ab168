"""Dates as people write them, as seconds since 1970 UTC. A time with no zone is taken as UTC."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise
from statistics import median_low

import pyarrow as pa
import pyarrow.compute as pc

FIRST_YEAR = 1969  # as in POSIX
# Columns are taken to centre on 1935 to 2034. Going by today's date would make runs unrepeatable.
_USUAL_YEAR = 1985
_ORDERS = ("dmy", "mdy")
# Not `calendar.month_name`, which follows the locale.
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_TIME = re.compile(
    r"(?:t|,? )(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?$"
)
_YEAR, _DAY, _NAME = r"(?P<y>\d{4}|\d\d)", r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<m>[a-z]{3,9})\.?"
_PLAIN_FORMS = [
    re.compile(form)
    for form in (
        r"(?P<y>\d{4})([-/.])(?P<m>\d\d?)\2(?P<d>\d\d?)",
        r"(?P<y>\d{4})年(?P<m>\d\d?)月(?P<d>\d\d?)日",
        r"(?P<y>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)",
        r"(?P<y>(?:19|20)\d\d)-(?P<m>\d\d)",
        rf"{_DAY}\.?[-/ ]?{_NAME},?[-/ ]?{_YEAR}",
        rf"{_NAME}[-/ ]{_DAY},?[-/ ]{_YEAR}",
        rf"{_NAME}[-/ ](?P<y>\d{{4}})",
    )
]
_EITHER_ORDER = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
_VERSION = re.compile(r"(?:\d\.\d\d?|\d\d\.\d)\.\d\d")


def read_date(text: str, first_year: int = FIRST_YEAR) -> dict[str, float]:
    """The moment under each order of day and month that the text can be read in.

    Two digits stand for one of the hundred years from `first_year` on.
    """
    days, seconds = _days_and_seconds(text)
    readings = {}
    for order, (year, month, day) in days.items():
        with suppress(ValueError):
            number = MONTHS.get(month) or int(month)
            full = int(year) if len(year) == 4 else first_year + (int(year) - first_year) % 100
            readings[order] = datetime(full, number, int(day), tzinfo=UTC).timestamp() + seconds
    return readings


def choose_first_year(texts: Iterable[str]) -> int:
    """The `first_year` that keeps a column's years together, around their middle."""
    written = {year for text in texts for year, _, _ in _days_and_seconds(text)[0].values()}
    years = sorted((int(year) for year in written if len(year) == 2), key=lambda y: (y - 35) % 100)
    if not years:
        return FIRST_YEAR
    # On a circle of a hundred years, the column starts after its widest gap.
    gaps = [(year - before - 1) % 100 for before, year in pairwise(years[-1:] + years)]
    start, span = years[gaps.index(max(gaps))], 99 - max(gaps)
    middle, anchor = start + span // 2, _USUAL_YEAR
    if len(full := [int(year) for year in written if len(year) == 4]) > len(years):
        anchor = min(max(median_low(full), 1900), 2100)
    elif start <= 30 and start + span <= 60:  # from about now on, as dates of expiry are
        anchor = 2000 + middle
    return anchor + (middle - anchor + 50) % 100 - 50 - 49


def _days_and_seconds(text: str) -> tuple[dict[str, tuple[str, str, str]], float]:
    text = _WEEKDAY.sub("", " ".join(text.lower().split()))
    if not (time := _TIME.search(text)):
        return _calendar_days(text), 0.0
    if int(time["hour"]) > (12 if time["half"] else 23):
        return {}, 0.0
    return _calendar_days(text[: time.start()]), _seconds_into_day(time)


def cast_dates(text: pa.Array) -> pa.Array:
    """ISO dates as seconds, at Arrow's speed. Raises `ArrowInvalid` if any is not one."""
    try:
        text[:1].cast(pa.timestamp("us"))
        zone = None
    except pa.ArrowInvalid:
        zone = "UTC"
    microseconds = text.cast(pa.timestamp("us", zone)).cast(pa.int64())
    return pc.divide(microseconds.cast(pa.float64(), safe=False), 1e6)


def _calendar_days(text: str) -> dict[str, tuple[str, str, str]]:
    """Year, month and day under each order."""
    for form in _PLAIN_FORMS:
        if parts := form.fullmatch(text):
            return dict.fromkeys(_ORDERS, (parts["y"], parts["m"], parts.groupdict().get("d", "1")))
    if (parts := _EITHER_ORDER.fullmatch(text)) and not _VERSION.fullmatch(text):
        first, _, second, year = parts.groups()
        return {"dmy": (year, second, first), "mdy": (year, first, second)}
    return {}


def _seconds_into_day(time: re.Match[str]) -> float:
    hour = int(time["hour"])
    if time["half"]:
        hour = hour % 12 + 12 * (time["half"] == "pm")
    offset = int(time["hours"] or 0) * 60 + int(time["minutes"] or 0)
    minutes = hour * 60 + int(time["minute"]) + (offset if time["sign"] == "-" else -offset)
    return minutes * 60 + float((time["second"] or "0").replace(",", "."))
