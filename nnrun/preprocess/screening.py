"""Leaves out the text that adds little to the other columns, as names and addresses do."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nnrun.encoders.base import Lesson, Material
from nnrun.encoders.condensing import Wide, condense
from nnrun.encoders.effects import unexplained
from nnrun.encoders.table import TableEncoder
from nnrun.encoders.terms import Terms
from nnrun.encoders.text import texts_of
from nnrun.preprocess.choose_columns import Columns
from nnrun.seeds import sample_positions
from nnrun.tables.media import is_prose

_SAMPLE_ROWS, _MOST_TERMS = 4_000, 20_000
_GAIN, _PROSE_GAIN = 0.08, 0.02  # of what the other columns leave unexplained


def screened(
    columns: Columns, material: Material, lesson: Callable[[], Lesson], is_condensed: bool
) -> Columns:
    """Condensed prose does no harm, and stays. So does the best column, if it is all there is."""
    table = material.examples.table
    needed = {name: _PROSE_GAIN if is_prose(table, name) else _GAIN for name in columns.doubtful}
    needed = {name: gain for name, gain in needed.items() if gain == _GAIN or not is_condensed}
    if not needed or len(columns.types) == 1:
        return columns
    rows = sample_positions(len(material.examples), _SAMPLE_ROWS)
    sample = replace(material, examples=material.examples.take(rows), lesson=None)
    rest = lesson().signals[rows]
    for _, others in TableEncoder.fit(sample):
        rest = unexplained(others.values, rest)
    left, gains = replace(lesson(), signals=rest, folds=lesson().folds[rows]), {}
    for name in needed:
        texts = texts_of(sample.examples.table, name)[0]
        terms = Terms.fit(texts, _MOST_TERMS).encode(texts)
        gains[name] = condense(Wide(terms, np.zeros((len(rows), 0), "f")), left).explained
    weak = sorted((name for name in gains if gains[name] < needed[name]), key=gains.__getitem__)
    weak = weak[: len(columns.types) - 1]
    reasons = columns.left_out | dict.fromkeys(weak, "text that adds little")
    return replace(
        columns,
        types={name: each for name, each in columns.types.items() if name not in weak},
        left_out={name: reasons[name] for name in table.names if name in reasons},
    )
