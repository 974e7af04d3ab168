"""Prepares new rows for a model that has already learnt from others."""

from dataclasses import replace
from functools import partial

import numpy as np

from nnrun.config.datasets import Arrays, Table
from nnrun.config.schema import Config
from nnrun.data.examples import Dataset
from nnrun.data.splits import Split
from nnrun.encoders.vectors import VectorEncoder
from nnrun.errors import refusal
from nnrun.heads.base import Head, Output
from nnrun.preprocess.lesson import lesson_of
from nnrun.preprocess.origin import Origin
from nnrun.preprocess.prepared import Part, Prepared
from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.preprocess.seen import UNSEEN, VALIDATED
from nnrun.tables.names import fold
from nnrun.wording import Note, counted, listed


def with_task(config: Config, dataset: Dataset, origin: Origin) -> tuple[Config, Dataset]:
    """The same target is the same task, however few values the new rows have."""
    head = origin.facts.preprocessor.head
    if [*map(fold, head.names)] != [*map(fold, dataset.targets)]:
        return config, dataset
    if config.preprocess.scale_target is None and _scale_target(origin) is False:
        config = config.changed("preprocess", scale_target=False)
    return config, replace(dataset, task=dataset.task or head.task)


def kept_head(
    config: Config, dataset: Dataset, task: str, output: Output, origin: Origin
) -> Head | None:
    """The earlier head, unless the target, its classes or the last layer's size are new."""
    head = origin.facts.preprocessor.head
    is_same = (head.task, *map(fold, head.names)) == (task, *map(fold, dataset.targets))
    if not is_same or _scale_target(origin) not in (None, config.preprocess.scale_target):
        return None
    table = dataset.pool.table
    truth, widths = head.truth(table), (head.output_layer["units"], len(head.labels))
    if not (is_new := head.is_foreign(truth)).any():
        return head if output.units in (None, *widths) else None
    cells = table.take(np.flatnonzero(is_new)).text(head.names[0]).to_pylist()
    labels = [f'"{cell}"' for cell in dict.fromkeys(cells)]
    known = len(np.unique(truth[head.is_known(truth) & ~is_new]))
    fits = output.units == known + len(labels) or (output.units, known + len(labels)) == (1, 2)
    if known and not fits and output.units in widths and config.layers:
        raise refusal(
            table.place(int(is_new.argmax()), head.names[0]),
            f"`model.weights` has no class {listed(labels)}. Correct "
            "these rows, or give `model.layers` whose last has a unit for each class.",
        )
    return None


def _scale_target(origin: Origin) -> bool | None:
    return origin.facts.settings["preprocess"].get("scale_target")


def inherited(config: Config, dataset: Dataset, head: Head, origin: Origin) -> Preprocessor:
    preprocessor, source = origin.facts.preprocessor, config.dataset
    is_by_column = isinstance(source, Table) and preprocessor.required
    if not is_by_column and {*(theirs := [*preprocessor.shapes])} != {*config.input_names}:
        raise refusal(
            config.place("model.weights"),
            f"That run takes {listed(theirs)}, and this data gives {listed(config.input_names)}. "
            "Use data of the same kind, with the same names.",
        )
    if isinstance(source, Table):
        needed = {fold(name): name for name in preprocessor.required}
        named = {*map(fold, source.features or needed)} - {*map(fold, source.ignore)}
        if differing := needed.keys() ^ (named - {*map(fold, dataset.targets)}):
            raise refusal(
                config.place("model.weights"),
                f"That run's input columns are used as they are, and the config differs in "
                f"{listed(sorted(needed.get(key, key) for key in differing))}. Remove `features` "
                "and `ignore`, and choose a target that is none of them.",
            )
    condensed = [e.name for e in preprocessor.encoders if isinstance(e, VectorEncoder) and e.scores]
    if condensed and head != preprocessor.head:
        raise refusal(
            config.place("model.weights"),
            f"That run sees {listed(condensed)} only as scores for its own target and classes, "
            "which say little about these. Train without `model.weights`.",
        )
    target = source.target if isinstance(source, Arrays) else "y"
    return preprocessor.model_copy(update={"head": head, "target_array": target})


def without_seen_rows(prepared: Prepared, origin: Origin, is_fold: bool) -> Prepared:
    """No held-out row may be one that the earlier run learnt from, or chose its epoch by."""
    notes = [*prepared.notes]
    if origin.seen is None:
        message = "That run's data is gone, so nnrun cannot check if it learnt from held-out rows."
        return replace(prepared, notes=[*notes, Note("seen_rows", message)])
    if not len(origin.seen.hashes):
        message = "That run's inputs repeat by chance, so the rows that it learnt from are unknown."
        notes.append(Note("seen_rows", message))
    config, seen, parts = prepared.config, origin.seen, dict(prepared.parts)
    positions, returned, dropped = vars(prepared.split).copy(), 0, 0
    # Elsewhere, training on such a row would join a group or a time with the held-out rows.
    can_return = not (config.split.group or config.split.is_ordered)
    for name in [*parts][1:]:
        roles = seen.roles_of(parts[name].inputs)
        is_old = ~np.isin(roles, [UNSEEN, VALIDATED] if name == "validation" else [UNSEEN])
        if name == "test" and is_old.any() and (is_fold or is_old.all()):
            raise refusal(
                config.place("model.weights"),
                f"That run has learnt from {is_old.sum():,} of the {len(is_old):,} rows to be "
                "scored, so the score would flatter. Give new rows, or `split.test: 0` to train.",
            )
        if can_return and len(positions[name]) and is_old.any():
            parts["train"], positions["train"] = _with_rows(
                prepared, parts, positions, name, is_old
            )
            returned += int(is_old.sum())
        else:
            dropped += int(is_old.sum())
        positions[name] = positions[name][~is_old] if len(positions[name]) else positions[name]
        parts[name] = parts[name].take(np.flatnonzero(~is_old))
    notes += [
        Note(
            "seen_rows",
            f"{fate}, as that run has learnt from them: {counted(count, 'held-out row')}.",
        )
        for fate, count in (("Moved to the training rows", returned), ("Left out", dropped))
        if count
    ]
    parts = {name: part for name, part in parts.items() if len(part.truth)}
    return replace(prepared, parts=parts, split=Split(**positions), notes=notes)


def without_own_targets(prepared: Prepared, origin: Origin) -> Prepared:
    """The stored effects rest on the targets of old rows, so those get theirs from other rows."""
    preprocessor, train = prepared.preprocessor, prepared.parts["train"]
    is_same = preprocessor.head == origin.facts.preprocessor.head
    if not (preprocessor.knows_the_target and is_same and origin.seen):
        return prepared
    old = np.flatnonzero(~np.isin(origin.seen.roles_of(train.inputs), [UNSEEN, VALIDATED]))
    lesson = partial(
        lesson_of, prepared.splitter, prepared.split.train, preprocessor.head, train.truth
    )
    for encoder in preprocessor.encoders:
        if encoder.knows_the_target and len(old):
            again = encoder.encode_training(train.examples, lesson)
            train.inputs[encoder.name][old] = again.values[old]
    return prepared


def _with_rows(
    prepared: Prepared,
    parts: dict[str, Part],
    positions: dict[str, np.ndarray],
    name: str,
    chosen: np.ndarray,
) -> tuple[Part, np.ndarray]:
    """The training part with some rows of another, in the order of the data."""
    order = np.argsort(rows := np.r_[positions["train"], positions[name][chosen]])
    train, other = parts["train"], parts[name].take(np.flatnonzero(chosen))
    examples = prepared.dataset.pool.take(rows[order])
    weights = None if other.weights is None else np.r_[train.weights, other.weights][order]
    truth = np.concatenate([train.truth, other.truth])[order]
    return Part(examples, *prepared.preprocessor.encode(examples), truth, weights), rows[order]
