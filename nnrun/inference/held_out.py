"""Reads the predictions that a run made for its test rows."""

from __future__ import annotations

import csv

import numpy as np
import pyarrow as pa
import pyarrow.csv

from nnrun.heads.base import Head, dumped_numbers
from nnrun.runs import folder
from nnrun.runs.folder import RunFolder, damaged


def read_predictions(run: RunFolder) -> pa.Table:
    """All as text, so that labels and ids stay as they were written."""
    path = run.path / folder.PREDICTIONS
    try:
        with path.open(encoding="utf-8", newline="") as file:
            types = dict.fromkeys(next(csv.reader(file)), pa.string())
        return pyarrow.csv.read_csv(
            path,
            parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
            convert_options=pyarrow.csv.ConvertOptions(column_types=types),
        )
    except (OSError, ValueError, StopIteration) as error:
        raise damaged(run.path, f"{folder.PREDICTIONS} cannot be read") from error


def stored_answers(run: RunFolder, head: Head) -> tuple[np.ndarray, np.ndarray]:
    """The truth, and what was predicted."""
    table = read_predictions(run)
    try:
        return head.dumped_truth(table), dumped_numbers(table, head.predicted_columns)
    except (KeyError, ValueError) as error:
        raise damaged(run.path, f"{folder.PREDICTIONS} cannot be read") from error
