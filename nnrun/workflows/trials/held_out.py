"""Reads the predictions that a run made for its test rows."""

from __future__ import annotations

import csv

import numpy as np
import pyarrow as pa
import pyarrow.csv

from nnrun.runs import folder
from nnrun.runs.folder import RunFolder, damaged
from nnrun.scores import row_log_loss
from nnrun.tables.formulas import strip_guard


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


def numbers(table: pa.Table, names: list[str]) -> np.ndarray:
    return np.column_stack([table[name].cast(pa.float64()).to_numpy() for name in names])


def target_columns(role: str, targets: list[str]) -> list[str]:
    return [f"{role}_{name}" for name in targets] if len(targets) > 1 else [role]


def row_scores(run: RunFolder, metric: str) -> np.ndarray:
    """Each test row's share of `accuracy`, `log_loss`, `mae` or `mse`, which are their means."""
    table, data = read_predictions(run), run.record.data
    if not data.classes:
        truth, given = (
            numbers(table, target_columns(r, data.targets)) for r in ("truth", "prediction")
        )
        return np.mean(np.abs(truth - given) ** (1 if metric == "mae" else 2), axis=1)
    codes = {label: code for code, label in enumerate(data.classes)}
    labels = table["truth"].to_pylist()
    truth = np.array([codes.get(label, codes.get(strip_guard(label), -1)) for label in labels])
    given = numbers(table, [f"p_{label}" for label in data.classes])
    if metric == "accuracy":
        return (given.argmax(axis=1) == truth).astype(float)
    return row_log_loss(truth, given)
