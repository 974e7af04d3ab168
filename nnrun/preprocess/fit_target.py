"""Settles the task, finds the rows that have a target, and fits its classes or scaling."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nnrun import limits
from nnrun.config.schema import Config
from nnrun.datasets.examples import Dataset
from nnrun.datasets.splits import Split
from nnrun.errors import Problems, refusal
from nnrun.preprocess.scaling import Scaling, fit_scaling
from nnrun.preprocess.targets import ClassTarget, NumberTarget, parse_labels
from nnrun.tables.cells import as_number
from nnrun.tables.columns import Categories, infer_type
from nnrun.tables.selection import infer_task

_SEE_WHY = (
    "If it holds amounts, give it the type `number` or `duration` in `dataset.columns`, with no "
    "`dataset.task`; any cell that is none is then named."
)


@dataclass(frozen=True, eq=False)
class RawTarget:
    """The target of every row in the pool, before anything is fitted."""

    values: Categories | np.ndarray
    unscaled: NumberTarget | None
    usable: np.ndarray
    """The positions of the rows that have a target."""

    @property
    def classes(self) -> np.ndarray | None:
        return self.values.codes if isinstance(self.values, Categories) else None


def read_target(config: Config, dataset: Dataset) -> RawTarget:
    table, names, place = dataset.pool.table, dataset.targets, config.place("dataset.target")
    task = dataset.task or ("regression" if len(names) > 1 else infer_task(table, names[0]))
    if task == "classification":
        if len(names) > 1:
            raise refusal(place, "Several targets must all be numbers. Train a model for each.")
        labels = parse_labels(table, names[0], dataset.exact_labels)
        target = RawTarget(labels, None, np.flatnonzero(labels.codes >= 0))
        _check_classes(labels, names[0], place, is_inferred=not dataset.task)
    else:
        types = [infer_type(table, name, dataset.target_kinds.get(name)) for name in names]
        problems = Problems()
        for name, column_type in zip(names, types, strict=True):
            if column_type.kind in ("category", "date"):
                problems.add(
                    place,
                    f'Regression needs numbers, but "{name}" is a {column_type.kind}. Choose '
                    f"another target. {_SEE_WHY}",
                )
        problems.raise_any()
        unscaled = NumberTarget(names, types, [Scaling()] * len(names))
        values = unscaled.truth(table)
        target = RawTarget(values, unscaled, np.flatnonzero(unscaled.is_known(values)))
    if not len(target.usable):
        raise refusal(place, "The target is empty in every row. Choose another column.")
    return target


def _check_classes(labels: Categories, name: str, place: str, is_inferred: bool) -> None:
    counts = np.bincount(labels.codes[labels.codes >= 0])
    classes, rows = np.count_nonzero(counts), counts.sum()
    if classes > limits.CLASSES or (is_inferred and rows >= 20 and classes > 0.9 * rows):
        raise refusal(
            place,
            f'"{name}" has {classes:,} different values in {rows:,} rows: too many to learn as '
            f"classes (the limit is {limits.CLASSES:,}). Choose another target. {_SEE_WHY}",
        )


def fit_target(
    config: Config, dataset: Dataset, target: RawTarget, split: Split
) -> ClassTarget | NumberTarget:
    values = target.values
    trained = (values.codes if isinstance(values, Categories) else values)[split.train]
    columns = trained.reshape(len(trained), -1).T
    for name, column in zip(dataset.targets, columns, strict=True):
        if column.min() == column.max():
            only = values.labels[column[0]] if isinstance(values, Categories) else f"{column[0]:g}"
            raise refusal(
                config.place("dataset.target"),
                f'"{name}" is "{only}" in every training row, so there is nothing to learn. Choose '
                "another target, or a split that mixes its values.",
            )
    if isinstance(values, Categories):
        codes = np.unique(values.codes[np.concatenate([split.train, split.validation])])
        labels = [values.labels[code] for code in codes]
        ordered = [label for label in dataset.class_order if label in labels]
        classes = ordered or sorted(labels, key=_natural_order)
        return ClassTarget(dataset.targets[0], classes, dataset.exact_labels)
    assert target.unscaled
    method = "standard" if config.preprocess.scale_target else "none"
    scalings = [fit_scaling(column, method) for column in columns]
    return NumberTarget(dataset.targets, target.unscaled.types, scalings)


def _natural_order(label: str) -> tuple[bool, float, str, str]:
    number = as_number(label)
    return number is None, number or 0.0, label.casefold(), label
