"""Rows of settings and scores as CSV."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from nnrun.files import write_text
from nnrun.runs import PARTS
from nnrun.runs.studies import Spread, StudyRecord
from nnrun.settings import setting_text
from nnrun.tables.writing import write_tables


def csv_text(rows: Sequence[Mapping[str, Any]], first: Sequence[str] = ()) -> str:
    """Every column that any row has, after the `first`. An absent value is an empty cell."""
    names = list(dict.fromkeys([*first, *(name for row in rows for name in row)]))
    columns = {
        name: pa.array([_cell(row.get(name)) for row in rows], pa.string()) for name in names
    }
    write_tables([pa.table(columns)], content := io.BytesIO(), ".csv")
    return content.getvalue().decode()


def _cell(value: Any) -> str | None:
    return None if value is None else setting_text(value)


def spread_columns(part: str, scores: Mapping[str, Spread]) -> dict[str, float | None]:
    columns: dict[str, float | None] = {}
    for name, spread in scores.items():
        columns |= {f"{part}.{name}": spread.mean, f"{part}.{name}.sd": spread.deviation}
    return columns


def write_trials(record: StudyRecord, path: Path) -> None:
    """A sweep's test scores are left out, so that nobody chooses by them."""
    is_sweep = record.kind == "sweep"
    parts = ("train", "validation") if is_sweep else PARTS
    rows = [
        trial.settings
        | trial.model_dump(
            include={"seed", "fold", "status", "epochs", "seconds"}, exclude_none=True
        )
        | {f"{p}.{name}": v for p in parts for name, v in trial.metrics.get(p, {}).items()}
        | {"run": trial.run, "error": trial.error}
        for trial in record.trials
    ]
    rows_with_scores_first = sorted(rows, key=len, reverse=True)
    first = [*(record.keys if is_sweep else ["fold"]), *next(iter(rows_with_scores_first), ())]
    write_text(path, csv_text(rows, first))


def write_leaderboard(record: StudyRecord, path: Path) -> None:
    rows = [
        {"rank": rank, "seeds": standing.validation[record.metric].count}
        | standing.settings
        | spread_columns("validation", standing.validation)
        | spread_columns("test", standing.test)
        | {"run": standing.run}
        for rank, standing in enumerate(record.standings, 1)
    ]
    write_text(path, csv_text(rows, ["rank", *record.keys]))
