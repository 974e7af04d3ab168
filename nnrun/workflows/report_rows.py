"""Prepared data in the forms that a report draws on."""

from __future__ import annotations

import math

import numpy as np

from nnrun.datasets.examples import Examples, table_of
from nnrun.preprocess.inputs import TableInputs
from nnrun.report.evidence import Column, Sample, Units, sample_positions
from nnrun.tables.columns import Categories, parse_categories
from nnrun.workflows.prepare import Prepared, uses_ensemble

_SAMPLE_ROWS, _SAMPLE_VALUES = 1_000, 4_000_000
_WIDEST_ARRAY_OF_COLUMNS = 64
_FEWEST_STRETCHES = 10


def judged_part(prepared: Prepared) -> str:
    """`validation` may be out of fold, and is then not among `prepared.parts`."""
    if "test" in prepared.parts:
        return "test"
    is_out_of_fold = uses_ensemble(prepared.config, prepared.dataset)
    is_out_of_fold &= not prepared.config.split.is_ordered
    return "validation" if "validation" in prepared.parts or is_out_of_fold else "train"


def with_rows(prepared: Prepared, part: str) -> str:
    """The part that holds the rows of `part`."""
    return part if part in prepared.parts else "train"


def units_of(prepared: Prepared, part: str) -> Units | None:
    """Rows of one group, or close in time, tend to be right or wrong together."""
    split, table = prepared.config.split, prepared.parts[part].examples.table
    if split.group and (name := table.find(split.group)):
        _, codes = np.unique(parse_categories(table, name).codes, return_inverse=True)
        return Units(codes, "group")
    if not split.is_ordered or (part == "test" and prepared.dataset.test):
        return None
    rank = np.arange(len(table))
    if (times := prepared.splitter.times) is not None:
        rank = np.argsort(np.argsort(times[getattr(prepared.split, part)], kind="stable"))
    count = min(len(table), max(_FEWEST_STRETCHES, math.isqrt(len(table))))
    return Units(rank * count // len(table), "consecutive block")


def sample_of(prepared: Prepared, name: str) -> Sample:
    part, inputs = prepared.parts[name], prepared.preprocessor.inputs
    most = min(_SAMPLE_ROWS, max(50, _SAMPLE_VALUES // math.prod(inputs.shape)))
    rows = sample_positions(len(part.truth), most, prepared.config.seed)
    examples, columns = part.examples.take(rows), []
    if isinstance(inputs, TableInputs):
        parsed, spans = inputs.parse(examples.table), inputs.spans
        for number, feature in enumerate(inputs.features, start=1):
            if isinstance(cells := parsed[feature.name], Categories):
                values, labels = np.where(cells.codes < 0, np.nan, cells.codes), cells.labels
            else:
                values, labels = np.where(np.isfinite(cells), cells, np.nan), []
            span = spans[feature.name]
            columns.append(Column(feature.name, number, span, values, feature.type.kind, labels))
    elif len(inputs.shape) == 1 and inputs.shape[0] <= _WIDEST_ARRAY_OF_COLUMNS:
        assert examples.arrays is not None
        array = prepared.preprocessor.array_names[0]
        columns = [
            Column(f"{array}[{index}]", index + 1, slice(index, index + 1), values.astype(float))
            for index, values in enumerate(examples.arrays.T)
        ]
    return Sample(name, part.encoded.inputs[rows], part.truth[rows], columns)


def encode_points(prepared: Prepared, points: np.ndarray) -> np.ndarray:
    """Made-up rows of numbers, one for each column, as the network's inputs."""
    inputs = prepared.preprocessor.inputs
    if isinstance(inputs, TableInputs):
        parsed = dict(zip(inputs.spans, points.T, strict=True))
        return inputs.encode_parsed(parsed, len(points)).inputs
    return inputs.encode(Examples(table_of("grid", {}, len(points)), points)).inputs
