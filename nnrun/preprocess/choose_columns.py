"""Which columns of a table are features and ids, by the config and the training rows."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field

import numpy as np
from pydantic import TypeAdapter

from nnrun.config.schema import Config, Table
from nnrun.datasets.examples import Dataset
from nnrun.errors import Problems, refusal, suggest
from nnrun.runs import format_1
from nnrun.runs.record import RunRecord
from nnrun.tables.columns import ColumnType, infer_type
from nnrun.tables.names import fold
from nnrun.tables.raw import RawTable
from nnrun.tables.selection import choose_features, find_leaks

_COLUMN_TYPE = TypeAdapter(ColumnType)
_UNSCALED = ("category", "boolean")


@dataclass(frozen=True)
class Columns:
    types: dict[str, ColumnType]
    ids: list[str]
    left_out: dict[str, str] = field(default_factory=dict)
    """The columns that nnrun chose to leave out, as opposed to the config, with reasons."""
    notes: list[str] = field(default_factory=list)


def choose_columns(config: Config, dataset: Dataset, table: RawTable, truth: np.ndarray) -> Columns:
    """`table` and `truth` hold the training rows."""
    if isinstance(config.dataset, Table):
        columns = _choose(config, config.dataset, dataset, table, truth)
    else:
        kinds = getattr(config.dataset, "columns", {})
        names = [name for name in table.names if name not in dataset.targets]
        _require_features(config, "dataset.columns", list(kinds), names)
        types = {name: ColumnType(kinds.get(name, "number")) for name in names}
        columns = Columns(types, list(dataset.ids))
    scalable = [name for name, kind in columns.types.items() if kind.kind not in _UNSCALED]
    _require_features(config, "preprocess.columns", list(config.preprocess.columns), scalable)
    return columns


def recorded_columns(record: RunRecord, table: RawTable) -> Columns:
    """The columns as an earlier run chose them, which today's rules might not."""
    types = {}
    for column in record.data.columns:
        if (fields := record.column_types.get(column.name)) is None:
            fields = format_1.column_type(asdict(infer_type(table, column.name, column.kind)))
        types[column.name] = _COLUMN_TYPE.validate_python(fields)
    return Columns(types, record.data.ids, record.data.left_out)


def _require_features(config: Config, key: str, names: list[str], features: list[str]) -> None:
    problems = Problems()
    for name in names:
        if fold(name) not in map(fold, features):
            advice = suggest(name, features) or "Remove it."
            problems.add(config.place(key), f'"{name}" is not a number feature. {advice}')
    problems.raise_any()


def _kept(leaks: dict[str, str]) -> list[str]:
    return [
        f'"{name}" is kept, but may give the answer away ({why}).' for name, why in leaks.items()
    ]


def _choose(
    config: Config, source: Table, dataset: Dataset, table: RawTable, truth: np.ndarray
) -> Columns:
    ids = table.require(source.id or [])
    kinds = dict(zip(table.require(source.columns), source.columns.values(), strict=True))
    targets = dict(zip(dataset.targets, truth.reshape(len(truth), -1).T, strict=True))
    is_classification = truth.ndim == 1
    ignored = table.require(source.ignore)
    if source.features:
        types, problems = {}, Problems()
        for name in table.require(source.features):
            with problems.gathering():
                if name not in ignored:
                    types[name] = infer_type(table, name, kinds.get(name))
        problems.raise_any()
        columns = Columns(
            types, ids, notes=_kept(find_leaks(table, types, targets, is_classification))
        )
    else:
        roles = table.require(filter(None, [config.split.group, config.fit.sample_weight]))
        taken = {*targets, *ignored, *(name for name in ids + roles if name not in kinds)}
        candidates = [name for name in table.names if name not in taken]
        chosen = choose_features(table, candidates, targets, is_classification, kinds)
        if source.id is None:
            ids = [name for name, why in chosen.left_out.items() if why.kind == "id"]
        left_out = {name: why.reason for name, why in chosen.left_out.items()}
        columns = Columns(chosen.types, ids, left_out, _kept(chosen.kept_leaks))
    if not columns.types:
        reasons = "".join(f"\n{name}: {why}" for name, why in columns.left_out.items())
        raise refusal(
            config.place("dataset.features"),
            f"No column is left to predict from. Name the ones to use in `features`.{reasons}",
        )
    return columns
