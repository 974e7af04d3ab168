"""Chooses the features of a table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow.compute as pc

from nnrun.counting import count_distinct, is_whole
from nnrun.errors import InputError, Problems
from nnrun.tables.inference import infer_type
from nnrun.tables.leaks import LEAK, column_values, find_leaks
from nnrun.tables.media import are_numbered_tags, form_of, names_photos
from nnrun.tables.names import ID_WORDS, is_unnamed, name_words
from nnrun.tables.parsing import ColumnType
from nnrun.tables.raw import RawTable

_SAMPLE_ROWS = 10_000
_ENOUGH_ROWS = 20  # to tell a column of unique values from a short table
_SERIAL_WORDS = {"idx", "key", "no", "nr", "num", "number", "code", "row", "serial"}
_TIME_WORDS = {"year", "yr", "month", "week", "day", "hour", "time", "age", "date", "period"}


@dataclass(frozen=True)
class Omission:
    """Why a column is not a feature."""

    kind: Literal["id", "text", "constant", "empty", "leak"]
    reason: str


@dataclass(frozen=True)
class Selection:
    types: dict[str, ColumnType]
    left_out: dict[str, Omission]
    kept_leaks: dict[str, str]
    """Likely leaks that were asked for or are all there is, and what is merely very close."""


# Whether a column names photos that are there.
HasPhotos = Callable[[str], bool]


def choose_features(
    table: RawTable,
    candidates: Sequence[str],
    targets: Mapping[str, np.ndarray],
    classification: bool,
    kinds: Mapping[str, str],
    has_photos: HasPhotos = lambda _: False,
) -> Selection:
    """Types the candidates on the training rows, and leaves out those that would not help.

    Columns in `kinds` get that kind and are always kept.
    """
    table.require(candidates)
    sample = table.sample(_SAMPLE_ROWS)
    types: dict[str, ColumnType] = {}
    left_out: dict[str, Omission] = {}
    problems = Problems()
    for name in candidates:
        with problems.gathering():
            if name in kinds:
                types[name] = infer_type(table, name, kinds[name])
                continue
            if has_photos(name):
                types[name] = ColumnType("image")
                continue
            verdict = _judge(table, sample, name, is_only_candidate=len(candidates) == 1)
            if isinstance(verdict, Omission):
                left_out[name] = verdict
            else:
                types[name] = verdict
    problems.raise_any()

    leaks = find_leaks(table, types, targets, classification)
    # Where nothing else is left, the target is simply a function of its features.
    if len(exact := [name for name in leaks if leaks[name].startswith(LEAK)]) < len(types):
        left_out |= {name: Omission("leak", leaks[name]) for name in exact if name not in kinds}
    return Selection(
        {name: types[name] for name in types if name not in left_out},
        {name: left_out[name] for name in candidates if name in left_out},
        {name: why for name, why in leaks.items() if name not in left_out},
    )


def named_type(table: RawTable, name: str, has_photos: HasPhotos) -> ColumnType:
    """Of a column that is asked for as a feature."""
    if has_photos(name):
        return ColumnType("image")
    return _refined(table, name, infer_type(table, name))


def _refined(table: RawTable, name: str, found: ColumnType) -> ColumnType:
    form = form_of(table, name) if found.kind == "category" else None
    return ColumnType("tags" if form == "tags" else "text") if form else found


def candidate_type(table: RawTable, name: str) -> ColumnType:
    """Ids mix numbers and text freely, which must not be refused as junk among numbers."""
    is_name = (
        _is_named_id(table, name) or names_photos(table, name) or are_numbered_tags(table, name)
    )
    return infer_type(table, name, "category" if is_name else None)


def is_id_or_text(table: RawTable, name: str) -> bool:
    sample = table.select([name]).sample(_SAMPLE_ROWS)
    try:
        verdict = _judge(table, sample, name, is_only_candidate=False)
    except InputError:  # told later, with all else that is wrong
        return False
    return verdict.kind in ("id", "text")


def _is_named_id(table: RawTable, name: str) -> bool:
    words = name_words(name)
    return bool(ID_WORDS.intersection(words[:1] + words[-1:])) and not _has_fractions(table, name)


def _judge(
    table: RawTable, sample: RawTable, name: str, is_only_candidate: bool
) -> ColumnType | Omission:
    """The type of a column that is worth keeping, or why it is not."""
    words, is_named_id = name_words(name), _is_named_id(table, name)
    column_type = candidate_type(table, name)
    values = column_values(sample, name, column_type)
    if (distinct := count_distinct(values)) < 2:
        values = column_values(sample := table, name, column_type)  # a sample misses rare values
        distinct = count_distinct(values)
    count = len(values) - int(np.count_nonzero(np.isnan(values)))
    if count == 0:
        return Omission("empty", "no values")
    # One value among gaps is a tick box if it is a category; as a number it would be filled in.
    if distinct == 1 and (count == len(values) or column_type.kind != "category"):
        return Omission("constant", "the same value in every row")
    if distinct > count / 2 and names_photos(sample, name):
        return Omission("id", "photos that are not found: give paths from the table's folder")
    if is_named_id and distinct > count / 2 and _repeats_little(table, sample, name):
        return Omission("id", "an id")
    if column_type.kind == "category":
        if not is_named_id and (refined := _refined(table, name, column_type)) != column_type:
            return refined
        is_varied = distinct > count / 2 if count >= _ENOUGH_ROWS else distinct == count >= 5
        if is_varied and _repeats_little(table, sample, name):
            return _unique_text(is_unique=distinct > 0.95 * count)
    elif column_type.kind == "number" and distinct == len(values) and is_whole(values):
        if is_unnamed(name):
            return Omission("id", "an unnamed index")
        if not is_only_candidate and _counts_rows(values, sample.rows, words):
            return Omission("id", "a row counter")
        if count >= _ENOUGH_ROWS and (words == ["index"] or _SERIAL_WORDS & set(words[-1:])):
            return Omission("id", "a different number in every row")
    return column_type


def _has_fractions(table: RawTable, name: str) -> bool:
    """Whether the cells are measurements, as when "ID" is an inner diameter."""
    text = table.select([name]).sample(_SAMPLE_ROWS).text(name)
    fractions = pc.match_substring_regex(text, r"^\s*-?\d*[.,]\d*[1-9]\d*\s*$")
    return bool(fractions.true_count > (len(fractions) - fractions.null_count) / 2)


def _repeats_little(table: RawTable, sample: RawTable, name: str) -> bool:
    """Confirms on all rows what a sample suggests: in a long table, postcodes do repeat."""
    if len(sample) == len(table):
        return True
    text = table.text(name).drop_null()
    return bool(pc.count_distinct(text).as_py() > len(text) / 2)


def _unique_text(is_unique: bool) -> Omission:
    if is_unique:
        return Omission("id", "a different code in nearly every row")
    return Omission("text", "text that seldom repeats")


def _counts_rows(values: np.ndarray, rows: np.ndarray, words: list[str]) -> bool:
    """Whether unique whole numbers only number the rows, in the file's order or another."""
    are_years = values.min() >= 1500 and values.max() <= 2200 and not _SERIAL_WORDS & set(words)
    if are_years or _TIME_WORDS.intersection(words) or len(values) < 5:
        return False
    offsets = values - rows
    if np.ptp(offsets) == 0 and offsets[0] in (-1, 0):
        return True
    # Measurements this crowded would repeat. The slack is for rows that were taken out.
    return bool(len(values) >= 50 and np.ptp(values) < 1.5 * rows.max())
