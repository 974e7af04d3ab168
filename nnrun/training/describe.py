"""What training will see, as `check` shows it and the run's record keeps it."""

from pathlib import Path

import numpy as np

from nnrun.data.examples import fingerprint
from nnrun.preprocess.prepared import Prepared
from nnrun.preprocess.seen import TRAINED, VALIDATED, Seen
from nnrun.runs.record import ColumnSummary, DataSummary
from nnrun.tables.labels import natural_order
from nnrun.tables.leaks import LEAK
from nnrun.wording import Note, counted


def describe_data(prepared: Prepared) -> DataSummary:
    preprocessor, dataset, parts = prepared.preprocessor, prepared.dataset, prepared.parts
    head, (first, *others) = preprocessor.head, preprocessor.encoders
    truths = {name: part.truth for name, part in parts.items()}
    notes = [Note("reading", each) for each in dataset.notes] + prepared.notes
    notes += [Note("possible_leak", each) for each in prepared.columns.notes]
    if count := prepared.rows_without_target:
        message = f"Left out {counted(count, 'row')} whose target is missing or infinite."
        notes.append(Note("target", message))
    notes += [Note("target", each) for each in head.notes(dataset, truths)]
    if "test" not in parts:
        message = "There are no test rows, so no score is free of the choices made in training."
        notes.append(Note("no_test_rows", message))
    training = parts["train"].examples
    notes += [Note("column", n) for each in preprocessor.encoders for n in each.notes(training)]
    leaks = [
        Note("leak", f'Left out "{name}" ({why}).')
        for name, why in prepared.columns.left_out.items()
        if why.startswith(LEAK)
    ]
    facts = head.facts() + prepared.columns.facts
    if prepared.origin:
        facts.append(f"Starts from {prepared.origin.facts.run}, with its preprocessing.")
    return DataSummary(
        source=Path(dataset.pool.table.source).name,
        task=head.task,
        targets=head.names,
        input_shape=(preprocessor.width,) if others else first.shape,
        split=_split_method(prepared),
        rows={name: len(getattr(prepared.split, name)) or len(truths[name]) for name in truths},
        rows_without_target=prepared.rows_without_target,
        classes=head.count_classes(truths),
        columns=describe_columns(prepared),
        ids=prepared.columns.ids,
        left_out=prepared.columns.left_out,
        notes=[note.message for note in notes] + facts,
        warnings=leaks + notes,
    )


def describe_columns(prepared: Prepared) -> list[ColumnSummary]:
    flags = [part.flags for part in prepared.parts.values()]
    return [line for each in prepared.preprocessor.encoders for line in each.summaries(flags)]


def row_fingerprints(prepared: Prepared) -> dict[str, str]:
    parts = {"validation": prepared.parts["train"]} | prepared.parts  # out of fold, if no other
    labels = prepared.preprocessor.head.labels
    is_swapped = len(labels) == 2 and labels != sorted(labels, key=natural_order)

    def unswapped(truth: np.ndarray) -> np.ndarray:
        if prepared.config.forecast:  # without the scale, which follows the season
            return truth[:, 0]
        return np.where(truth < 0, truth, 1 - truth) if is_swapped else truth

    return {
        name: fingerprint(
            prepared.dataset.fingerprint, part.examples.table.rows, unswapped(part.truth)
        )
        for name, part in parts.items()
        if name != "train"
    }


def seen_rows(prepared: Prepared, folds: np.ndarray | None) -> Seen:
    """With those of the run that it starts from."""
    if prepared.config.forecast:  # from which no other run starts
        return Seen(np.zeros(0, np.uint32), np.zeros(0, np.int8))
    roles = {"train": TRAINED if folds is None else folds, "validation": VALIDATED}
    inputs = {name: part.inputs for name, part in prepared.parts.items() if name in roles}
    inputs["train"] = prepared.recognisable_inputs()
    own = [Seen.of(each, roles[name]) for name, each in inputs.items()]
    earlier = [prepared.origin.seen] if prepared.origin and prepared.origin.seen else []
    return Seen.joined([*earlier, Seen.joined(own).if_telling()])


def _split_method(prepared: Prepared) -> str:
    split = prepared.config.split
    if split.time or split.group:
        method = f"by time ({split.time})" if split.time else f"by group ({split.group})"
    elif not split.shuffle:
        method = "by file order"
    else:
        method = "shuffled" if prepared.splitter.classes is None else "stratified"
    has_own_test = prepared.dataset.test and not len(prepared.split.test)
    return f"{method}, with the data's own test part" if has_own_test else method
