"""Raw rows to labelled predictions: for test scoring, the commands, the server and the API."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnrun.datasets.examples import Examples
from nnrun.errors import InputError, refusal
from nnrun.preprocess.features import Flags
from nnrun.preprocess.inputs import rows_per_batch
from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.preprocess.targets import UNKNOWN_CLASS, ClassTarget, NumberTarget
from nnrun.tables.columns import parse_categories
from nnrun.tables.raw import RawTable

# The network: float32 inputs to outputs.
Forward = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Predictions:
    table: RawTable
    predicted: np.ndarray
    """A probability for each class, or each target in its own units."""
    truth: np.ndarray | None
    flags: Flags


@dataclass(frozen=True)
class Predictor:
    preprocessor: Preprocessor
    forward: Forward
    values_per_row: int
    threshold: float | None = None
    """Of two classes, the second is predicted from this probability up."""

    def __post_init__(self) -> None:
        if self.threshold is None:
            return
        if len(getattr(self.preprocessor.target, "classes", ())) != 2:
            raise refusal("threshold", "Only a model of two classes has a threshold. Leave it out.")
        if not (isinstance(self.threshold, Real) and 0 <= self.threshold <= 1):
            raise refusal("threshold", "Give a probability from 0 to 1, such as 0.3.")

    def predict_encoded(self, inputs: np.ndarray) -> np.ndarray:
        """`Predictions.predicted` for `Encoded.inputs`, in batches of a bounded size."""
        step = rows_per_batch(self.values_per_row)
        batches = (inputs[start : start + step] for start in range(0, len(inputs), step))
        outputs = [self.forward(self.preprocessor.network_inputs(batch)) for batch in batches]
        return self.preprocessor.target.decode(np.concatenate(outputs))

    def predict(self, examples: Examples) -> Iterator[Predictions]:
        target = self.preprocessor.target
        # A narrow file can be wide once its categories are one-hot, or its classes many.
        outputs = len(target.classes if isinstance(target, ClassTarget) else target.names)
        step = rows_per_batch(int(np.prod(self.preprocessor.inputs.shape)) + 8 * outputs)
        for start in range(0, len(examples), step):
            rows = np.arange(start, min(start + step, len(examples)))
            batch = examples if len(examples) <= step else examples.take(rows)
            encoded = self.preprocessor.inputs.encode(batch)
            self.preprocessor.check_tokens(encoded.inputs, batch.table)
            has_truth = all(batch.table.find(name) for name in target.names)
            truth = _truth(target, batch.table) if has_truth else None
            yield Predictions(
                batch.table, self.predict_encoded(encoded.inputs), truth, encoded.flags
            )

    def dump(self, predictions: Predictions) -> pa.Table:
        return dump(self.preprocessor, predictions, self.threshold)


def _truth(target: ClassTarget | NumberTarget, table: RawTable) -> np.ndarray:
    """Rows that await their answer often hold a mark such as `?` in its place."""
    try:
        return target.truth(table)
    except InputError:
        cells = (cell for name in target.names for cell in parse_categories(table, name).labels)
        marks = [cell for cell in cells if not any(map(str.isdigit, cell))]
        options = replace(table.options, missing=(*table.options.missing, *marks))
        return target.truth(replace(table, options=options))


def dump(
    preprocessor: Preprocessor, predictions: Predictions, threshold: float | None = None
) -> pa.Table:
    """The columns of every prediction dump."""
    target, table = preprocessor.target, predictions.table
    if isinstance(target, ClassTarget):
        answers = _class_columns(target, predictions, threshold)
    else:
        answers = _number_columns(target.names, predictions)
    answers["flags"] = _flag_column(predictions.flags, len(table))
    ids = {
        f"id_{name}" if name in answers or name == "row" else name: table.text(name)
        for name in preprocessor.ids or (["file"] if preprocessor.pixel_scaling else [])
        if table.find(name)
    }
    return pa.table({"row": table.rows, **ids, **answers})


def _class_columns(
    target: ClassTarget, predictions: Predictions, threshold: float | None
) -> dict[str, pa.Array]:
    labels, probabilities = pa.array(target.classes, pa.string()), predictions.predicted
    columns = {}
    if (truth := predictions.truth) is not None:
        known = labels.take(pa.array(truth, mask=truth < 0))
        written = predictions.table.text(target.name)
        columns["truth"] = pc.if_else(truth == UNKNOWN_CLASS, written, known)
    chosen = probabilities.argmax(axis=1) if threshold is None else probabilities[:, 1] >= threshold
    columns["prediction"] = labels.take(chosen.astype(np.int32))
    for label, column in zip(target.classes, probabilities.T, strict=True):
        columns[f"p_{label}"] = pa.array(np.ascontiguousarray(column))
    return columns


def _number_columns(names: list[str], predictions: Predictions) -> dict[str, pa.Array]:
    return {
        f"{role}_{name}" if len(names) > 1 else role: pa.array(column, mask=np.isnan(column))
        for role, values in (("truth", predictions.truth), ("prediction", predictions.predicted))
        if values is not None
        for name, column in zip(names, values.T, strict=True)
    }


def _flag_column(flags: Flags, rows: int) -> pa.Array:
    pieces = [pc.if_else(has, f"; {flag}", "") for flag, has in flags.items()]
    if not pieces:
        return pa.repeat("", rows)
    return pc.utf8_slice_codeunits(pc.binary_join_element_wise(*pieces, ""), 2)
