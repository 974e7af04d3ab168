"""What training will see, as `check` shows it and the run's record keeps it."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

import numpy as np

from nnrun.datasets.examples import fingerprint
from nnrun.preprocess.features import CategoryFeature
from nnrun.preprocess.inputs import Feature, TableInputs
from nnrun.preprocess.targets import UNKNOWN_CLASS, ClassTarget, NumberTarget
from nnrun.runs.record import ColumnSummary, DataSummary
from nnrun.tables.categories import common_spellings
from nnrun.tables.columns import MISSING_WORDS, category_key
from nnrun.wording import clock, counted, listed
from nnrun.workflows.prepare import Prepared

_RARE_CLASS_ROWS = 10
_MATCH_CASE = "If they differ, set `dataset.match_case: true`."


def describe_data(prepared: Prepared) -> DataSummary:
    inputs, target = prepared.preprocessor.inputs, prepared.preprocessor.target
    classes: dict[str, dict[str, int]] = {}
    if isinstance(target, ClassTarget):
        for name, part in prepared.parts.items():
            counts = np.bincount(part.truth[part.truth >= 0], minlength=len(target.classes))
            for label, count in zip(target.classes, counts.tolist(), strict=True):
                classes.setdefault(label, {})[name] = count
    return DataSummary(
        source=Path(prepared.dataset.pool.table.source).name,
        task=target.task,
        targets=target.names,
        input_shape=inputs.shape,
        split=_split_method(prepared),
        rows={name: len(part.truth) for name, part in prepared.parts.items()},
        rows_without_target=prepared.rows_without_target,
        classes=classes,
        columns=describe_columns(prepared),
        ids=prepared.columns.ids,
        left_out=prepared.columns.left_out,
        notes=[
            *prepared.dataset.notes,
            *prepared.columns.notes,
            *_notes(prepared, classes),
            *_reading_notes(prepared),
        ],
    )


def describe_columns(prepared: Prepared) -> list[ColumnSummary]:
    inputs = prepared.preprocessor.inputs
    features = inputs.features if isinstance(inputs, TableInputs) else []
    return [_column(feature, prepared) for feature in features]


def row_fingerprints(prepared: Prepared) -> dict[str, str]:
    parts = {"validation": prepared.parts["train"]} | prepared.parts  # out of fold, if no other
    return {
        name: fingerprint(prepared.dataset.fingerprint, part.examples.table.rows, part.truth)
        for name, part in parts.items()
        if name != "train"
    }


def _split_method(prepared: Prepared) -> str:
    split = prepared.config.split
    if split.time or split.group:
        method = f"by time ({split.time})" if split.time else f"by group ({split.group})"
    elif not split.shuffle:
        method = "by file order"
    else:
        method = "shuffled" if prepared.splitter.classes is None else "stratified"
    return f"{method}, with the data's own test part" if prepared.dataset.test else method


def _column(feature: Feature, prepared: Prepared) -> ColumnSummary:
    if isinstance(feature, CategoryFeature):
        rare = feature.distinct - len(feature.labels)
        detail = f"{feature.distinct:,} values" + (f", {rare:,} share a slot" if rare else "")
        detail = "constant" if feature.distinct == 1 else detail
    elif feature.type.kind == "date":
        days = np.array([feature.low, feature.high], np.int64).astype("datetime64[s]")
        detail = " to ".join(np.datetime_as_string(days, unit="D"))
    elif feature.type.kind == "duration":
        detail = " to ".join(map(clock, (feature.low, feature.high)))
    else:
        detail = (
            "constant" if feature.low == feature.high else f"{feature.low:g} to {feature.high:g}"
        )
    flags = (part.encoded.flags.get(f"filled:{feature.name}") for part in prepared.parts.values())
    return ColumnSummary(
        name=feature.name,
        kind=feature.type.kind,
        inputs=feature.width,
        filled=sum(int(rows.sum()) for rows in flags if rows is not None),
        detail=detail,
    )


def _merged_spellings(prepared: Prepared) -> list[str]:
    dataset, spellings = prepared.dataset, defaultdict(set)
    for text in dataset.pool.table.text(dataset.targets[0]).drop_null().unique().to_pylist():
        spellings[text.strip().casefold()].add(text.strip())
    merged = [" and ".join(sorted(same)) for same in spellings.values() if len(same) > 1]
    return [] if dataset.exact_labels else merged


def _reading_notes(prepared: Prepared) -> list[str]:
    """Where cells could have been taken in another way."""
    table, target = prepared.parts["train"].examples.table, prepared.preprocessor.target
    notes = []
    for name, column_type in prepared.columns.types.items():
        if column_type.kind == "category" and table.find(name):
            groups = [" / ".join(each) for each in common_spellings(table, name).values()]
            if groups and column_type.cased:
                notes.append(f'Letter case tells values of "{name}" apart: {listed(groups)}.')
            elif groups:
                notes.append(f'Taken as one value of "{name}": {listed(groups)}. {_MATCH_CASE}')
    if isinstance(target, NumberTarget):
        for at, (name, column_type) in enumerate(zip(target.names, target.types, strict=True)):
            if column_type.kind == "duration":
                cell, seconds = table.text(name)[0], prepared.parts["train"].truth[0, at]
                notes.append(
                    f'"{name}" is predicted and scored in seconds: {cell} is {seconds:,.10g}.'
                )
    return notes


def _notes(prepared: Prepared, classes: dict[str, dict[str, int]]) -> list[str]:
    notes = []
    if prepared.rows_without_target:
        count = prepared.rows_without_target
        notes.append(f"Left out {counted(count, 'row')} whose target is missing or infinite.")
    sizes = {label: sum(counts.values()) for label, counts in classes.items()}
    if rare := [f'"{label}" ({size})' for label, size in sizes.items() if size < _RARE_CLASS_ROWS]:
        notes.append(f"Kept, though with too few rows to learn or score well: {listed(rare)}.")
    notes += [
        f'"{label}" is taken as a class. If it means no label, add it to `dataset.missing`.'
        for label in classes
        if category_key(label) in MISSING_WORDS
    ]
    if classes and (merged := _merged_spellings(prepared)):
        notes.append(f"Taken as one class: {listed(merged)}. {_MATCH_CASE}")
    test = prepared.parts.get("test")
    if classes and test and (strangers := int((test.truth == UNKNOWN_CLASS).sum())):
        notes.append(f"Counted as wrong: {counted(strangers, 'test row')} of an unknown class.")
    if not test:
        notes.append("There are no test rows, so no score is free of the choices made in training.")
    return notes
