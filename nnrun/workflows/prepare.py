"""From a data set to arrays: split, fit the preprocessing on the training rows, encode."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from nnrun.config.schema import Arrays, Config, Parity, Table
from nnrun.datasets.examples import Dataset, Examples
from nnrun.datasets.parity import Encoding
from nnrun.datasets.splits import DEFAULT_SHARE, Split, Splitter, column_for
from nnrun.datasets.table import diagnosing_tables
from nnrun.errors import Problems, refusal
from nnrun.limits import require_memory
from nnrun.preprocess.choose_columns import Columns, choose_columns, recorded_columns
from nnrun.preprocess.fit_inputs import fit_arrays, fit_features
from nnrun.preprocess.fit_target import RawTarget, fit_target, read_target
from nnrun.preprocess.inputs import ArrayInputs, Encoded, TableInputs, parse_columns
from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.runs.record import RunRecord
from nnrun.tables.columns import infer_type, parse_numbers
from nnrun.tables.raw import RawTable
from nnrun.workflows.input_layers import token_count, with_suitable_scaling
from nnrun.workflows.output_layer import can_standardise_target, output_activation

# The inputs as float32: here, on their way to the engine, and resident there.
_BYTES_PER_INPUT = 12


@dataclass(frozen=True, eq=False)
class Part:
    examples: Examples
    encoded: Encoded
    truth: np.ndarray
    weights: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Prepared:
    config: Config
    """With the data's settings resolved."""
    dataset: Dataset
    splitter: Splitter
    split: Split
    preprocessor: Preprocessor
    columns: Columns
    parts: dict[str, Part]
    """`train`, and `validation` and `test` where there are such rows."""
    rows_without_target: int


def uses_ensemble(config: Config, dataset: Dataset) -> bool:
    arrays = dataset.pool.arrays
    return config.model is None and (arrays is None or arrays.ndim == 2)


def prepare(
    config: Config, dataset: Dataset, split: Split | None = None, earlier: RunRecord | None = None
) -> Prepared:
    """A cross-validation gives its own `split`. An `earlier` run's choice of columns stands."""
    with diagnosing_tables(config):
        return _prepare(config, dataset, split, earlier)


def _prepare(
    config: Config, dataset: Dataset, split: Split | None, earlier: RunRecord | None
) -> Prepared:
    if not dataset.task and len(dataset.targets) == 1 and output_activation(config) == "softmax":
        dataset = replace(dataset, task="classification")
    raw_target = read_target(config, dataset)
    config = _resolve(config, dataset, raw_target)
    splitter = Splitter.of(config, dataset.pool.table, raw_target.classes)
    sizes = config.split.test or 0, config.split.validation or 0
    own_test = None if split else dataset.test
    split = split or splitter.split(raw_target.usable, *sizes)
    target = fit_target(config, dataset, raw_target, split)

    examples = {name: dataset.pool.take(rows) for name, rows in vars(split).items() if len(rows)}
    without_target = len(dataset.pool) - len(raw_target.usable)
    if own_test:
        is_known = target.is_known(target.truth(own_test.table))
        without_target += int((~is_known).sum())
        if not is_known.any():
            message = "The target is empty in every row. Give this file to `nnrun predict` instead."
            raise refusal(config.place("dataset.test_path"), message)
        examples["test"] = own_test if is_known.all() else own_test.take(np.flatnonzero(is_known))
    truth = {name: target.truth(part.table) for name, part in examples.items()}

    inputs: TableInputs | ArrayInputs
    if examples["train"].arrays is None:
        columns, inputs, encoded = _encode_tables(
            config, dataset, examples, truth["train"], earlier
        )
    else:
        columns = Columns({}, list(dataset.ids))
        inputs = fit_arrays(examples["train"], config.preprocess)
        encoded = {name: inputs.encode(part) for name, part in examples.items()}

    source = config.dataset
    preprocessor = Preprocessor(
        inputs=inputs,
        target=target,
        ids=columns.ids,
        tokens=token_count(config, inputs),
        # A later file may well have another separator or sheet, which the reader can see.
        reading=replace(dataset.pool.table.options.for_later_files(), separator=None, sheet=None),
        array_names=(source.inputs, source.target) if isinstance(source, Arrays) else ("x", "y"),
    )
    for name, part in examples.items():
        preprocessor.check_tokens(encoded[name].inputs, part.table)
    parts = {
        name: Part(part, encoded[name], truth[name], _weights(config, part.table, name))
        for name, part in examples.items()
    }
    return Prepared(config, dataset, splitter, split, preprocessor, columns, parts, without_target)


def _resolve(config: Config, dataset: Dataset, target: RawTarget) -> Config:
    split, is_regression = config.split, target.classes is None
    # The ensemble's members validate on each other's rows, unless that would look into the future.
    needs_validation = not uses_ensemble(config, dataset) or split.is_ordered
    validation = DEFAULT_SHARE if needs_validation else 0
    config = config.changed(
        "split",
        test=0 if dataset.test else DEFAULT_SHARE if split.test is None else split.test,
        validation=validation if split.validation is None else split.validation,
        seed=config.seed if split.seed is None else split.seed,
    )
    if isinstance(config.dataset, Table | Arrays):
        config = config.changed("dataset", task="regression" if is_regression else "classification")
    if is_regression and config.preprocess.scale_target is None:
        config = config.changed("preprocess", scale_target=can_standardise_target(config))
    return with_suitable_scaling(config)


def _encode_tables(
    config: Config,
    dataset: Dataset,
    examples: dict[str, Examples],
    truth: np.ndarray,
    earlier: RunRecord | None,
) -> tuple[Columns, TableInputs, dict[str, Encoded]]:
    source, parity = config.dataset, None
    tables = {name: part.table for name, part in examples.items()}
    if isinstance(source, Parity):
        parity = Encoding(source.count, source.base, tuple(source.features))
        tables = {name: parity.derive(table) for name, table in tables.items()}
    if earlier:
        columns = recorded_columns(earlier, tables["train"])
    else:
        columns = choose_columns(config, dataset, tables["train"], truth)

    parsed, problems = {}, Problems()
    for name, table in tables.items():
        with problems.gathering():
            parsed[name] = parse_columns(table, columns.types)
    problems.raise_any()
    marks_filled = uses_ensemble(config, dataset)
    features = fit_features(
        parsed["train"], columns.types, config.preprocess, marks_filled, len(truth)
    )
    inputs = TableInputs(features, parity)
    rows = sum(map(len, tables.values()))
    require_memory(
        _BYTES_PER_INPUT * rows * math.prod(inputs.shape),
        config.place("preprocess.max_categories"),
        f"{rows:,} rows of {inputs.shape[0]:,} inputs",
        "Lower `max_categories`, or use fewer rows or columns.",
    )
    encoded = {name: inputs.encode_parsed(parsed.pop(name), len(tables[name])) for name in tables}
    return columns, inputs, encoded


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
