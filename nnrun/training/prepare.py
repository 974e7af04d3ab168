"""From a data set to arrays: split, fit the preprocessing on the training rows, encode."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from nnrun import scratch
from nnrun.config.datasets import Arrays, Table
from nnrun.config.schema import Config
from nnrun.data.examples import Dataset, Examples
from nnrun.data.relations import Relations, relate
from nnrun.data.splits import DEFAULT_SHARE, Split, Splitter, column_for
from nnrun.data.table import diagnosing_tables
from nnrun.encoders import ENCODERS
from nnrun.encoders.base import Encoded, Material
from nnrun.engine.jobs import Sketch, Traits
from nnrun.errors import InputError, Problem, Problems, refusal
from nnrun.heads import HEADS
from nnrun.heads.base import Head, Output, Target
from nnrun.models import choose_model, readers
from nnrun.models.base import Model, Needs, is_condensed
from nnrun.preprocess.choose_columns import Columns, choose_columns, recorded_columns
from nnrun.preprocess.lesson import lesson_of
from nnrun.preprocess.origin import Origin
from nnrun.preprocess.prepared import Part, Prepared
from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.preprocess.screening import screened
from nnrun.runs.decisions import UNDECIDED, Decisions
from nnrun.tables.inference import infer_type
from nnrun.tables.parsing import MEDIA, parse_numbers
from nnrun.tables.raw import RawTable
from nnrun.tables.task import infer_task
from nnrun.training import inherit
from nnrun.training.prepare_forecast import prepare_forecast
from nnrun.wording import listed

_DATA_SECTIONS = ("dataset", "split", "preprocess", "forecast")
# Trials that differ in any other setting have their rows prepared anew.
_NOT_READ_IN_PREPARING: dict[str, Any] = {
    "name": True,
    "seed": True,
    "model": {"layers", "arguments"},
    "fit": {"optimizer", "learning_rate", "epochs", "batch_size", "callbacks", "class_weight"},
}


def prepare(
    config: Config,
    dataset: Dataset,
    split: Split | None = None,
    earlier: Decisions = UNDECIDED,
    probe: Callable[[Sketch], Traits] | None = None,
) -> Prepared:
    """A cross-validation gives its own `split`. What an `earlier` process decided stands.

    The network is built for the shapes of the inputs, but may want them, or the target, in
    another way. So it is tried with `probe`, and if need be the rows are prepared once more.
    """
    model, origin = choose_model(config, dataset, Needs()), Origin.of(config)
    if origin:
        config, dataset = inherit.with_task(config, dataset, origin)
    given = Split(**earlier.rows) if earlier.rows else split
    attempt = partial(_prepare, config, dataset, model, given, earlier, origin)
    if config.forecast:
        attempt = partial(prepare_forecast, config, dataset, given, earlier)
    if dataset.shelf and earlier is UNDECIDED and not (split or origin):
        attempt = partial(_shelved, config, dataset, model, attempt)
    with diagnosing_tables(config):
        prepared = attempt(Traits())
        if (sketch := model.sketch(prepared)) and probe:
            with placed_in(config):
                traits = probe(sketch)
            before, after = (
                _with_task(config, dataset, model.output(config, each))[0]
                for each in (Traits(), traits)
            )
            is_unchanged = before == after
            is_unchanged &= not (traits.readers or origin)
            prepared = replace(prepared, traits=traits) if is_unchanged else attempt(traits)
    if not origin:
        return prepared
    prepared = inherit.without_seen_rows(prepared, origin, is_fold=split is not None)
    return inherit.without_own_targets(prepared, origin)


def _shelved(
    config: Config,
    dataset: Dataset,
    model: Model,
    attempt: Callable[[Traits], Prepared],
    traits: Traits,
) -> Prepared:
    """Of the layers, `_prepare` knows only their links and their effect."""
    assert dataset.shelf
    key = (
        config.model_dump_json(exclude=_NOT_READ_IN_PREPARING),
        ({*config.preprocess.model_fields_set}, config.split_seed),
        [layer["inputs"] for layer in config.layers if "inputs" in layer],
        (dataset.fingerprint, model, replace(model.output(config, traits), place=""), traits),
    )
    prepared = dataset.shelf.get(key, partial(attempt, traits))
    resolved = {name: getattr(prepared.config, name) for name in _DATA_SECTIONS}
    return replace(prepared, config=config.model_copy(update=resolved))


def _prepare(
    config: Config,
    dataset: Dataset,
    model: Model,
    split: Split | None,
    earlier: Decisions,
    origin: Origin | None,
    traits: Traits,
) -> Prepared:
    again = partial(
        _prepare, config, dataset, split=split, earlier=earlier, origin=origin, traits=traits
    )
    output = model.output(config, traits)
    config, dataset, task = _with_task(config, dataset, output)
    if earlier.data:
        dataset = replace(dataset, class_order=(*earlier.data.classes,))
    if config.preprocess.transform_target and task != "regression":
        message = f"This is for a number, and the task is {task}. Remove it, or set `dataset.task`."
        raise refusal(config.place("preprocess.transform_target"), message)
    target = HEADS[task].read(config, dataset)
    if not target.is_known.any():
        message = f"No row has a value for {listed(dataset.targets)}. Choose another target."
        raise refusal(config.place("dataset.target"), message)
    if not earlier.data:
        config = readers.with_scale(config, traits)

    relations = Relations(config, None, np.zeros(len(dataset.pool), bool), [])
    if not earlier.is_format_1:
        relations = relate(config, dataset, target.values, is_begun=earlier.data is not None)
    has_two_tests = dataset.test and config.split.test
    config = _with_sizes(relations.config, dataset, target, model, origin)
    splitter = Splitter.of(config, dataset.pool.table, target.strata, relations.copies)
    sizes = config.split.test or 0, config.split.validation or 0
    split = split or splitter.split(np.flatnonzero(target.is_known & ~relations.is_barred), *sizes)
    split = Split(*map(scratch.put_away, vars(split).values()))
    stored = earlier.preprocessing and Preprocessor.model_validate(earlier.preprocessing)
    head: Head | None = stored.head if stored else None
    if origin and not head:
        head = inherit.kept_head(config, dataset, task, output, origin)
    head, truth = (head, head.truth(dataset.pool.table)) if head else target.fit(config, split)
    if not (earlier.data or getattr(config.dataset, "keep_outliers", True)):
        head.require_plausible(dataset.pool.table, truth)
        if dataset.test:
            both = np.concatenate([head.truth(dataset.test.table), truth])
            head.require_plausible(dataset.test.table, both)
    studies = model.studies_the_target and not earlier.is_format_1
    if studies and not stored:
        head = head.bounded(truth[np.r_[split.train, split.validation]])
    if origin and not stored:
        stored = inherit.inherited(config, dataset, head, origin)
    rows = {
        name: (dataset.pool.take(positions), truth[positions])
        for name, positions in vars(split).items()
        if len(positions)
    }
    without_target = int((~target.is_known).sum())
    if dataset.test and "test" not in rows:
        rows["test"] = _own_test_rows(config, dataset.test, head)
        without_target += len(dataset.test) - len(rows["test"][0])

    training, encoded = rows["train"][0], None
    lesson = cache(partial(lesson_of, splitter, split.train, head, rows["train"][1]))
    table = dataset.derivation.derive(training.table) if dataset.derivation else training.table
    if recorded := earlier.data or (origin and origin.facts.data):
        columns = recorded_columns(recorded, None if stored else table)
    else:
        columns = choose_columns(config, dataset, table, rows["train"][1], head)
    if not (preprocessor := stored):
        count = sum(len(examples) for examples, _ in rows.values())
        material = Material(
            config, training, columns.types, count, model.marks_filled, dataset.derivation
        )
        if not earlier.data:
            is_narrow = is_condensed({each.kind for each in columns.types.values()}, head)
            columns = screened(columns, material, lesson, studies and is_narrow)
            needs = Needs.of_columns(config, {each.kind for each in columns.types.values()}, head)
            # Another default model splits and encodes the rows in its own way.
            if studies and (other := choose_model(config, dataset, needs)) is not model:
                return again(model=other)
            _check_encoders(config, columns)
            if has_two_tests:
                columns.facts.append("`split.test` is not used, as the data has its own test part.")
            material = replace(material, types=columns.types)
            raw, images = readers.raw_inputs(config, traits), readers.image_inputs(traits)
            material = replace(material, raw=raw, images=images, lesson=lesson if studies else None)
        preprocessor, encoded = _fit(material, traits, head, columns)
    elif preprocessor.knows_the_target and not origin:
        encoded = [each.encode_training(training, lesson) for each in preprocessor.encoders]

    parts, problems = {}, Problems()
    for name, (examples, truth) in rows.items():
        with problems.gathering():
            if name == "train" and encoded:
                inputs, flags = preprocessor.gather(encoded, examples.table)
            else:
                inputs, flags = preprocessor.encode(examples)
            parts[name] = Part(
                examples, inputs, flags, truth, _weights(config, examples.table, name)
            )
    problems.raise_any()
    is_out_of_fold = model.validates_itself and "validation" not in parts
    # Ordered rows would be validated by members that have seen their future.
    is_out_of_fold &= not config.split.is_ordered or earlier.is_format_1
    return Prepared(
        config,
        dataset,
        splitter,
        split,
        preprocessor,
        columns,
        parts,
        without_target,
        is_out_of_fold,
        traits,
        origin,
        relations.notes,
    )


def _with_task(config: Config, dataset: Dataset, output: Output) -> tuple[Config, Dataset, str]:
    """And with that task's defaults."""
    if not dataset.task and len(dataset.targets) == 1 and output.activation == "softmax":
        dataset = replace(dataset, task="classification")
    task = dataset.task or infer_task(dataset.pool.table, *dataset.targets)
    is_other_loss = config.fit.loss and "Binary" not in config.fit.loss["type"]
    if task == "multilabel" and not dataset.task and is_other_loss:
        task = "regression" if dataset.targets[1:] else "classification"
    if isinstance(config.dataset, Table | Arrays):
        config = config.changed("dataset", task=task)
    return HEADS[task].resolve(config, output), dataset, task


def _check_encoders(config: Config, columns: Columns) -> None:
    for kind in MEDIA:
        is_used = any(each.kind == kind for each in columns.types.values())
        if getattr(config.preprocess, key := f"{kind}_encoder") and not is_used:
            if not isinstance(config.dataset, Table):
                raise refusal(
                    config.place(f"preprocess.{key}"),
                    f"This data has no {kind} files or columns. Remove this.",
                )
            columns.facts.append(f"`{key}` is not used, as no input column has the type `{kind}`.")


def _with_sizes(
    config: Config, dataset: Dataset, target: Target, model: Model, origin: Origin | None
) -> Config:
    split = config.split
    needs_rows = split.is_ordered or (origin and "validation" in origin.facts.data.rows)
    outputs = len(target.values) if target.strata is None else int(target.strata.max()) + 1
    validation = model.validation_share(int(target.is_known.sum()), outputs, bool(needs_rows))
    if origin and model.validates_itself and not needs_rows:
        validation = 0  # it has learnt from all its rows, and only its folds can still validate
    return config.changed(
        "split",
        test=0 if dataset.test else DEFAULT_SHARE if split.test is None else split.test,
        validation=validation if split.validation is None else split.validation,
        seed=config.split_seed,
        shuffle=split.shuffle is not False,
    )


@contextmanager
def placed_in(config: Config) -> Iterator[None]:
    """The engine names a problem by its bare key."""
    try:
        yield
    except InputError as error:
        placed = (Problem(config.place(each.place), each.message) for each in error.problems)
        raise InputError(*placed) from error


def _own_test_rows(config: Config, test: Examples, head: Head) -> tuple[Examples, np.ndarray]:
    is_known = head.is_known(truth := head.truth(test.table))
    if not is_known.any():
        message = "The target is empty in every row. Give this file to `nnrun predict` instead."
        raise refusal(config.place("dataset.test_path"), message)
    return test if is_known.all() else test.take(np.flatnonzero(is_known)), truth[is_known]


def _fit(
    material: Material, traits: Traits, head: Head, columns: Columns
) -> tuple[Preprocessor, list[Encoded]]:
    """Also the training rows, as each encoder has encoded them."""
    encoders, encoded = zip(
        *(each for kind in ENCODERS for each in kind.fit(material)), strict=True
    )
    if len(names := [each.name for each in encoders]) > len({*names}):
        message = f'Two inputs would be named "{max(names, key=names.count)}". Rename the column.'
        raise refusal(material.config.place("dataset"), message)
    source, options = material.config.dataset, material.examples.table.options
    settings = {
        "encoders": encoders,
        "head": head,
        "ids": columns.ids,
        "tokens": readers.tokens(material.config, traits, encoders),
        "reading": options.for_prediction(),
        "target_array": source.target if isinstance(source, Arrays) else "y",
    }
    return Preprocessor.model_validate(settings), [*encoded]


def _weights(config: Config, table: RawTable, part: str) -> np.ndarray | None:
    name = config.fit.sample_weight
    if not name or (part == "test" and not table.find(name)):
        return None
    name = column_for(config, table, "fit.sample_weight", name)
    weights = parse_numbers(table, name, infer_type(table, name, "number"))
    is_valid = np.isfinite(weights) & (weights >= 0)
    if not is_valid.all() or not weights.any():
        message = "`fit.sample_weight` needs a number of 0 or more in every row, and not all 0."
        raise refusal(table.place(int(is_valid.argmin()), name), message)
    return weights
