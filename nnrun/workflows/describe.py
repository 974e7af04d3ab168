"""What training will see, as `check` shows it and the run's record keeps it."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

import numpy as np

from nnrun.datasets.examples import fingerprint
from nnrun.preprocess.features import CategoryFeature
from nnrun.preprocess.inputs import Feature, TableInputs
from nnrun.preprocess.targets import UNKNOWN_CLASS, ClassTarget
from nnrun.runs.record import ColumnSummary, DataSummary
from nnrun.tables.columns import MISSING_WORDS, category_key
from nnrun.wording import counted
from nnrun.workflows.prepare import Prepared

_RARE_CLASS_ROWS = 10
_NAMES_SHOWN = 8


def describe_data(prepared: Prepared) -> DataSummary:
    inputs, target = prepared.preprocessor.inputs, prepared.preprocessor.target
    classes: dict[str, dict[str, int]] = {}
    if isinstance(target, ClassTarget):
        for name, part in prepared.parts.items():
            counts = np.bincount(part.truth[part.truth >= 0], minlength=len(target.classes))
            for label, count in zip(target.classes, counts.tolist(), strict=True):
                classes.setdefault(label, {})[name] = count
    features = inputs.features if isinstance(inputs, TableInputs) else []
    return DataSummary(
        source=Path(prepared.dataset.pool.table.source).name,
        task=target.task,
        targets=target.names,
        input_shape=inputs.shape,
        split=_split_method(prepared),
        rows={name: len(part.truth) for name, part in prepared.parts.items()},
        rows_without_target=prepared.rows_without_target,
        classes=classes,
        columns=[_column(feature, prepared) for feature in features],
        ids=prepared.columns.ids,
        left_out={name: why.reason for name, why in prepared.columns.left_out.items()},
        notes=[*prepared.dataset.notes, *prepared.columns.notes, *_notes(prepared, classes)],
    )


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


def listed(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more


def _merged_spellings(prepared: Prepared) -> list[str]:
    dataset, spellings = prepared.dataset, defaultdict(set)
    for text in dataset.pool.table.text(dataset.targets[0]).drop_null().unique().to_pylist():
        spellings[text.strip().casefold()].add(text.strip())
    merged = [" and ".join(sorted(same)) for same in spellings.values() if len(same) > 1]
    return [] if dataset.exact_labels else merged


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
        notes.append(
            f"Taken as one class: {listed(merged)}. If they differ, set `dataset.match_case: true`."
        )
    test = prepared.parts.get("test")
    if classes and test and (strangers := int((test.truth == UNKNOWN_CLASS).sum())):
        notes.append(f"Counted as wrong: {counted(strangers, 'test row')} of an unknown class.")
    if not test:
        notes.append("There are no test rows, so no score is free of the choices made in training.")
    return notes
