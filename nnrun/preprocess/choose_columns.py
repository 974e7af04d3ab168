"""Which columns of a table are features and ids, by the config and the training rows."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from nnrun.config.datasets import Table
from nnrun.config.schema import Config
from nnrun.data.examples import Dataset
from nnrun.data.table import given_kinds
from nnrun.errors import Problems, refusal, suggest
from nnrun.heads.base import Head
from nnrun.runs import format_1
from nnrun.runs.record import DataSummary
from nnrun.tables.inference import infer_type
from nnrun.tables.leaks import find_leaks
from nnrun.tables.media import has_words
from nnrun.tables.names import fold
from nnrun.tables.parsing import ColumnType
from nnrun.tables.raw import RawTable
from nnrun.tables.selection import choose_features, named_type

_SCALED = ("number", "date", "duration")


@dataclass(frozen=True)
class Columns:
    types: dict[str, ColumnType]
    ids: list[str]
    left_out: dict[str, str] = field(default_factory=dict)
    """The columns that nnrun chose to leave out, as opposed to the config, with reasons."""
    notes: list[str] = field(default_factory=list)
    facts: list[str] = field(default_factory=list)
    doubtful: list[str] = field(default_factory=list)
    """The text that nobody has asked for."""


def choose_columns(
    config: Config, dataset: Dataset, table: RawTable, truth: np.ndarray, head: Head
) -> Columns:
    """`table` and `truth` hold the training rows."""
    if dataset.pool.arrays:
        return Columns({}, list(dataset.ids))
    if isinstance(config.dataset, Table):
        targets = dict(zip(head.names, truth.reshape(len(truth), -1).T, strict=False))
        columns = _choose(config, config.dataset, dataset, table, targets, head.IS_DISCRETE)
    else:
        kinds: Any = getattr(
            config.dataset, "columns", dict.fromkeys(dataset.photo_columns, "image")
        )
        names = [name for name in table.names if name not in dataset.targets]
        _require_features(config, "dataset.columns", list(kinds), names)
        types = {name: ColumnType(kinds.get(name, "number")) for name in names}
        columns = Columns(types, list(dataset.ids))
    scalable = [name for name, kind in columns.types.items() if kind.kind in _SCALED]
    _require_features(config, "preprocess.columns", list(config.preprocess.columns), scalable)
    return columns


def recorded_columns(data: DataSummary, table: RawTable | None) -> Columns:
    """As an earlier process chose them. Format 1 needs the training rows to type them again."""
    types = {
        column.name: format_1.column_type(asdict(infer_type(table, column.name, column.kind)))
        for column in data.columns
        if table
    }
    return Columns({name: ColumnType(**types[name]) for name in types}, data.ids, data.left_out)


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
    config: Config,
    source: Table,
    dataset: Dataset,
    table: RawTable,
    targets: dict[str, np.ndarray],
    are_labels: bool,
) -> Columns:
    ids = table.require(source.id or [])
    kinds = given_kinds(source, table)
    ignored, has_photos = table.require(source.ignore), dataset.photo_columns.__contains__
    if source.features:
        types, problems = {}, Problems()
        for name in table.require(source.features):
            with problems.gathering():
                if name not in ignored:
                    types[name] = (
                        infer_type(table, name, kinds[name])
                        if name in kinds
                        else named_type(table, name, has_photos)
                    )
        problems.raise_any()
        columns = Columns(types, ids, notes=_kept(find_leaks(table, types, targets, are_labels)))
    else:
        roles = table.require(filter(None, [config.split.group or None, config.fit.sample_weight]))
        # The words of one group may tell of the next, as those of a repeated query do.
        worded = [name for name in roles if name not in kinds and has_words(table, name)]
        kinds |= dict.fromkeys(worded, "text")
        roles = [name for name in roles if not has_photos(name)]
        taken = {*targets, *ignored, *(name for name in ids + roles if name not in kinds)}
        candidates = [name for name in table.names if name not in taken]
        # The time of a series is an input even where it merely counts the rows.
        if (time := table.find(config.split.time or "")) in candidates and time not in kinds:
            kinds[time] = infer_type(table, time).kind
        chosen = choose_features(table, candidates, targets, are_labels, kinds, has_photos)
        if source.id is None:
            ids = [name for name, why in chosen.left_out.items() if why.kind == "id"]
        left_out = {name: why.reason for name, why in chosen.left_out.items()}
        wired = {name for layer in config.layers for name in layer.get("inputs", ())}
        texts = [name for name, each in chosen.types.items() if each.kind == "text"]
        doubtful = [name for name in texts if name not in {*kinds} - {*worded} | wired]
        columns = Columns(chosen.types, ids, left_out, _kept(chosen.kept_leaks), [], doubtful)
    if not columns.types:
        reasons = "".join(f"\n{name}: {why}" for name, why in columns.left_out.items())
        raise refusal(
            config.place("dataset.features"),
            f"No column is left to predict from. Name the ones to use in `features`.{reasons}",
        )
    return columns
