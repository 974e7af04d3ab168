"""Prepared data in the forms that a report draws on."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from nnrun.inputs import Inputs
from nnrun.preprocess.prepared import Prepared
from nnrun.report.evidence import Sample, Units
from nnrun.seeds import sample_positions
from nnrun.tables.columns import parse_categories

_SAMPLE_ROWS, _SAMPLE_VALUES = 1_000, 4_000_000
_FEWEST_STRETCHES = 10


def judged_part(prepared: Prepared) -> str:
    """`validation` may be out of fold, and is then not among `prepared.parts`."""
    if "test" in prepared.parts:
        return "test"
    has_seen_the_future = prepared.is_out_of_fold and prepared.config.split.is_ordered
    return "validation" if prepared.is_validated and not has_seen_the_future else "train"


def units_of(prepared: Prepared, part: str) -> Units | None:
    """Rows of one group, or close in time, tend to be right or wrong together."""
    part = part if part in prepared.parts else "train"
    split, table = prepared.config.split, prepared.parts[part].examples.table
    if split.group and (name := table.find(split.group)):
        _, codes = np.unique(parse_categories(table, name).codes, return_inverse=True)
        return Units(codes, "group")
    if not split.is_ordered or not len(getattr(prepared.split, part)):
        return None
    rank = np.arange(len(table))
    if (times := prepared.splitter.times) is not None:
        rank = np.argsort(np.argsort(times[getattr(prepared.split, part)], kind="stable"))
    count = min(len(table), max(_FEWEST_STRETCHES, math.isqrt(len(table))))
    return Units(rank * count // len(table), "consecutive block")


def sample_of(prepared: Prepared, name: str) -> Sample:
    part, encoders = prepared.parts[name], prepared.preprocessor.encoders
    most = min(_SAMPLE_ROWS, max(50, _SAMPLE_VALUES // part.inputs.width))
    rows = sample_positions(len(part.truth), most, prepared.config.seed)
    examples = part.examples.take(rows)
    found = (column for encoder in encoders for column in encoder.columns(examples))
    columns = [replace(column, number=number) for number, column in enumerate(found, 1)]
    return Sample(name, part.inputs.take(rows), part.truth[rows], columns)


def encode_points(prepared: Prepared, points: np.ndarray) -> Inputs:
    """Made-up rows of numbers, one for each column of a single input."""
    (encoder,) = prepared.preprocessor.encoders
    return Inputs({encoder.name: encoder.encode_points(points)})
