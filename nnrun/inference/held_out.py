"""What a run keeps of its answers for the held-out rows."""

import csv
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
import pyarrow.csv

from nnrun import scratch
from nnrun.files import replacing
from nnrun.heads.base import Head
from nnrun.inference.predictor import Predictions, dump
from nnrun.preprocess.prepared import Prepared
from nnrun.preprocess.units import units_of
from nnrun.runs import folder
from nnrun.runs.folder import RunFolder, damaged
from nnrun.scoring.metrics import ROW_SCORES
from nnrun.tables.writing import write_tables

_VALUES_BESIDE_ANSWERS = 32


class RowScores(NamedTuple):
    values: np.ndarray
    units: np.ndarray | None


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


def save_predictions(run: RunFolder, prepared: Prepared, name: str, predicted: np.ndarray) -> None:
    """Of the training rows, only the header."""
    part, preprocessor = prepared.parts[name], prepared.preprocessor

    def dumped(piece: slice) -> pa.Table:
        table = part.examples.table.take(np.arange(piece.start, piece.stop))
        flags = {flag: has[piece] for flag, has in part.flags.items()}
        rows = Predictions(table, predicted[piece], part.truth[piece], flags)
        return preprocessor.head.for_keeping(dump(preprocessor, rows))

    pieces = scratch.pieces(len(predicted), _VALUES_BESIDE_ANSWERS + 2 * predicted.shape[1])
    tables = [dumped(slice(0, 1))[:0]] if name == "train" else map(dumped, pieces)
    with replacing(run.path / folder.PREDICTIONS) as partial, partial.open("wb") as file:
        write_tables(tables, file, ".csv")


def stored_answers(run: RunFolder, head: Head) -> tuple[np.ndarray, np.ndarray]:
    """The truth, and what was predicted."""
    table = read_predictions(run)
    try:
        return head.dumped_truth(table), head.dumped_answers(table)
    except (KeyError, ValueError) as error:
        raise damaged(run.path, f"{folder.PREDICTIONS} cannot be read") from error


def out_of_fold_answers(run: RunFolder) -> np.ndarray:
    try:
        return np.load(run.path / folder.OUT_OF_FOLD, allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise damaged(run.path, f"{folder.OUT_OF_FOLD} cannot be read") from error


def save_row_scores(run: RunFolder, prepared: Prepared, predicted: dict[str, np.ndarray]) -> None:
    """All that a paired test needs, so that runs can be compared without their data."""
    arrays: dict[str, Any] = {}
    for part in predicted.keys() - {"train"}:
        truth = prepared.rows_of(part).truth
        for metric in prepared.preprocessor.head.BY_ROW:
            arrays[f"{part} {metric}"] = ROW_SCORES[metric](truth, predicted[part])
        if units := units_of(prepared, part):
            arrays[f"{part} units"] = units.codes.astype(np.int32)
    with replacing(run.path / folder.ROW_SCORES) as partial:
        np.savez(partial, **dict(sorted(arrays.items())))


def stored_row_scores(run: RunFolder, part: str, metric: str) -> RowScores | None:
    try:
        with np.load(run.path / folder.ROW_SCORES, allow_pickle=False) as file:
            return RowScores(file[f"{part} {metric}"], file.get(f"{part} units"))
    except OSError, ValueError, KeyError, EOFError, BadZipFile:
        return None
