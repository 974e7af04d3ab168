"""The content of `run.json`. A change that old folders would not meet needs a new `FORMAT`."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from nnrun.errors import refusal
from nnrun.wording import Note

FORMAT = 2
UNREADABLE = (OSError, ValueError, LookupError, TypeError)

Status = Literal["running", "interrupted", "failed", "pruned", "complete"]


def read_versioned(path: Path, newest_format: int) -> Any:
    """The JSON in a file that says its format. Damage raises one of `UNREADABLE`."""
    content = json.loads(path.read_bytes())
    if content["format"] > newest_format:
        raise refusal(
            path.parent,
            f"This has format {content['format']}, from a newer nnrun; this one reads up to "
            f"format {newest_format}. Upgrade nnrun.",
        )
    return content


class ColumnSummary(BaseModel):
    name: str
    kind: str
    inputs: int
    filled: int
    """Missing cells, in all parts."""
    detail: str


class DataSummary(BaseModel):
    """What training sees."""

    source: str
    task: str
    targets: list[str]
    input_shape: tuple[int, ...]
    split: str
    rows: dict[str, int]
    """By part. Rows that are validated out of fold count as training rows alone."""
    rows_without_target: int
    classes: dict[str, dict[str, int]]
    """The rows of each class, by part."""
    columns: list[ColumnSummary]
    ids: list[str]
    left_out: dict[str, str]
    """Column names with reasons."""
    notes: list[str]
    warnings: list[Note] = []
    """The notes and leaks that bear on whether a score can be trusted."""

    @property
    def subject(self) -> str:
        """Such as `3 classes`."""
        noun = "labels" if self.task == "multilabel" else "classes"
        return f"{len(self.classes):,} {noun}" if self.classes else self.task


class LayerSummary(BaseModel):
    name: str
    type: str
    shape: tuple[int, ...]
    parameters: int
    inputs: list[str] = []


class RunRecord(BaseModel):
    format: int = FORMAT
    name: str
    status: Status = "running"
    error: str | None = None
    created: str
    """ISO 8601, in UTC."""
    settings: dict[str, Any]
    """config.yaml without its paths, as JSON because that lists a hundred times faster."""
    overrides: dict[str, Any] = {}
    trial: str | None = None
    """In a sweep, identifies the config, the data and the seed."""
    fingerprint: str
    row_fingerprints: dict[str, str] = {}
    """By held-out part: equal where two runs were scored on the same rows."""
    versions: dict[str, str]
    data: DataSummary
    layers: list[LayerSummary]
    parameters: int
    values_per_row: int
    epochs: int = 0
    kept_epoch: int = 0
    stopped_early: bool = False
    out_of_time: bool = False
    """`fit.time_limit` ended training, after the `max_steps` of `settings`."""
    seconds: dict[str, float] = {}
    onnx: str = "pending"
    """`kept`, `pending`, or why there is no ONNX copy."""
    warnings: list[Note] = []
    """Those that training and the verdict add to the data's."""
    checksums: dict[str, str] = {}

    @property
    def rows_belong_together(self) -> bool:
        split = self.settings["split"]
        return bool(split.get("group") or split.get("time") or not split["shuffle"])

    def all_warnings(self) -> list[dict[str, str]]:
        return [vars(each) for each in (*self.data.warnings, *self.warnings)]
