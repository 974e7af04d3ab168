"""Finds an id whose rows always share one target, such as a patient with several scans."""

import re

import numpy as np

from nnrun.counting import count_dissent
from nnrun.seeds import sample_positions
from nnrun.tables.categories import parse_categories
from nnrun.tables.names import name_words
from nnrun.tables.raw import RawTable

_SAMPLE_ROWS, _MOST_COLUMNS, _GLANCE = 5_000, 200, 20
_DISSENT = 0.05  # of what chance would give: a few labels may be typos
_ID_WORDS = {"id", "uuid", "guid", "code", "key", "no", "nr"}
_ENTITIES = {
    *("patient", "subject", "participant", "person", "user", "customer", "client", "account"),
    *("household", "student", "speaker", "session", "case", "device", "animal", "sample"),
    *("donor", "volunteer", "respondent", "individual", "child", "family", "employee", "driver"),
    *("author", "writer", "player", "mouse", "rat", "cow", "specimen", "lesion", "recording"),
}
# With fewer values, a column is a category whose every value a model should learn.
_FEWEST_NAMED, _FEWEST_OTHER = 10, 30


def is_an_individual(name: str) -> bool:
    stem = re.sub(r" ?(id|no|nr|num|number|code)$", "", " ".join(name_words(name)))
    return stem.rpartition(" ")[2] in _ENTITIES


def find_group(table: RawTable, names: list[str], target: np.ndarray) -> str | None:
    """Of several, the one with the largest groups. `target` has codes, or else floats."""
    is_classes = target.dtype.kind == "i"
    rows = np.flatnonzero(target >= 0 if is_classes else np.isfinite(target))
    answers = np.unique(target[rows], return_inverse=True)[1]
    picks = sample_positions(len(rows), _SAMPLE_ROWS)
    sample, found = table.take(rows[picks]), {}
    glance = sample.head(2 * _GLANCE)
    for at, name in enumerate(names):
        words = name_words(name)
        is_named = is_an_individual(name) or bool(_ID_WORDS.intersection(words[:1] + words[-1:]))
        if not is_named and at >= _MOST_COLUMNS:
            continue
        if len(firsts := parse_categories(glance, name).labels[:_GLANCE]) < _GLANCE:
            firsts = parse_categories(sample, name).labels[:_GLANCE]
        is_worded = any(any(map(str.isalpha, each)) for each in firsts[1::2])
        if not (is_named or is_worded or all(map(str.isdecimal, firsts))):
            continue
        fewest, some = _FEWEST_NAMED if is_named else _FEWEST_OTHER, parse_categories(sample, name)
        if len(some.labels) < fewest:
            continue
        differing, by_chance = dissent(some.codes, answers[picks])
        if differing > 10 + 2 * _DISSENT * by_chance:
            continue
        values = parse_categories(table, name)
        count = len(np.unique(codes := values.codes[rows]))
        is_finer = not is_classes or count >= 2 * (answers.max() + 1)
        is_id = count >= fewest and is_finer and _decides(codes, answers)
        # An age that decides the class is a cause: its neighbours have the same one.
        if is_id and (is_named or is_worded or _is_jumbled(values.labels, codes, answers)):
            found[name] = count
    return min(found, key=found.__getitem__, default=None)


def _decides(codes: np.ndarray, answers: np.ndarray) -> bool:
    """Whether its rows agree where many would differ by chance, and are a fair share of all."""
    filled = codes[codes >= 0]
    if np.mean(np.bincount(filled)[filled] > 1) < 0.1:
        return False
    differing, by_chance = dissent(codes, answers)
    return by_chance >= 10 and differing <= _DISSENT * by_chance


def _is_jumbled(labels: list[str], codes: np.ndarray, answers: np.ndarray) -> bool:
    """Whether neighbouring numbers differ in their answers about as much as any two do."""
    present, firsts = np.unique(codes[codes >= 0], return_index=True)
    order = np.argsort([labels[code].zfill(20) for code in present])
    in_order = answers[codes >= 0][firsts[order]]
    shuffled = np.random.default_rng(0).permutation(in_order)
    steps, by_chance = (np.abs(np.diff(each)).mean() for each in (in_order, shuffled))
    return bool(0.6 * by_chance < steps < 1.5 * by_chance)


def dissent(codes: np.ndarray, answers: np.ndarray) -> tuple[int, int]:
    """The rows whose answer is not the commonest of their code: as they are, and by chance."""
    codes, answers = codes[codes >= 0], answers[codes >= 0]
    shuffled = np.random.default_rng(0).permutation(answers)
    return count_dissent(codes, answers), count_dissent(codes, shuffled)


def components(ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each number up to the largest, a label that it shares with all that pairs tie it to."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(ones)), (ones, others)), (ones.max() + 1,) * 2)
    return connected_components(links, directed=False)[1]
