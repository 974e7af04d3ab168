"""Prepared data in the forms that a report draws on."""

from dataclasses import replace

import numpy as np

from nnrun import scratch
from nnrun.data.relations import with_test_rows
from nnrun.data.series import previous_rows
from nnrun.data.times import times_of
from nnrun.inputs import Inputs
from nnrun.preprocess.prepared import Prepared
from nnrun.report.evidence import Sample
from nnrun.scoring.baselines import LAST_VALUE, Baseline
from nnrun.seeds import sample_positions

_SAMPLE_ROWS, _SAMPLE_VALUES = 1_000, 4_000_000
_NEIGHBOURS = 10


def judged_part(prepared: Prepared) -> str:
    """`validation` may be out of fold, and is then not among `prepared.parts`."""
    if "test" in prepared.parts:
        return "test"
    has_seen_the_future = prepared.is_out_of_fold and prepared.config.split.is_ordered  # format 1
    return "validation" if prepared.is_validated and not has_seen_the_future else "train"


def last_value(prepared: Prepared, rows: np.ndarray) -> list[Baseline]:
    """For a series: each target is taken to be the one before. No rows mean the own test part."""
    dataset, head = prepared.dataset, prepared.preprocessor.head
    table = dataset.pool.table if len(rows) else with_test_rows(dataset)
    if not (time := table.find(prepared.config.split.time or "")):
        return []
    times, truth = times_of(table, time), head.truth(table)
    if not len(rows):
        rows = len(dataset.pool) + np.flatnonzero(head.is_known(truth[len(dataset.pool) :]))
    names = [name for name in dataset.other_columns if name in table.names]
    if (previous := previous_rows(table, names, times, [*truth.reshape(len(truth), -1).T])) is None:
        return []
    # The first row of a series has none, and gets the last of the training rows.
    latest = prepared.split.train[np.nanargmax(times[prepared.split.train])]
    answers = head.as_answers(truth[np.where(previous[rows] < 0, latest, previous[rows])])
    description = "The last value is the true target of the row before, in the same series."
    return [Baseline(LAST_VALUE, answers, description)] if np.isfinite(answers).all() else []


def sample_of(prepared: Prepared, name: str) -> Sample:
    part, encoders = prepared.parts[name], prepared.preprocessor.encoders
    most = min(_SAMPLE_ROWS, max(50, _SAMPLE_VALUES // part.inputs.width))
    count, seed = 0 if part.origins else len(part.truth), prepared.config.seed
    rows = sample_positions(count, most, seed)
    if count > _NEIGHBOURS * most and scratch.is_large(count * part.inputs.row_bytes):
        # Single rows would touch every page of every column, and the fit needs the disk.
        starts = _NEIGHBOURS * sample_positions(count // _NEIGHBOURS, most // _NEIGHBOURS, seed)
        rows = (np.arange(_NEIGHBOURS)[:, None] + starts).ravel()
    examples = part.examples.take(rows)
    found = (column for encoder in encoders for column in encoder.columns(examples))
    columns = [replace(column, number=number) for number, column in enumerate(found, 1)]
    return Sample(name, part.inputs.take(rows), part.truth[rows], columns)


def encode_points(prepared: Prepared, points: np.ndarray) -> Inputs:
    """Made-up rows of numbers, one for each column of a single input."""
    (encoder,) = prepared.preprocessor.encoders
    return Inputs({encoder.name: encoder.encode_points(points)})
