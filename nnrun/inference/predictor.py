"""Raw rows to labelled predictions: for test scoring, the commands, the server and the API."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnrun import scratch
from nnrun.data.examples import Examples
from nnrun.encoders.base import Flags
from nnrun.errors import InputError
from nnrun.heads.base import Head
from nnrun.inputs import Inputs
from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.tables.categories import category_key, parse_categories
from nnrun.tables.parsing import BOOLEANS
from nnrun.tables.raw import RawTable, named_columns

# The network: float32 inputs to outputs.
Forward = Callable[[Inputs], np.ndarray]
# Further columns of a dump, from inputs and a row of predictions for each.
Extra = Callable[[Inputs, np.ndarray], dict[str, np.ndarray]]

NO_ANSWER = "no_answer"  # the flag of a row for which the network gives NaN or infinity


@dataclass(frozen=True, eq=False)
class Predictions:
    table: RawTable
    predicted: np.ndarray
    """A probability for each class, or each target in its own units."""
    truth: np.ndarray | None
    flags: Flags
    extras: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class Predictor:
    preprocessor: Preprocessor
    forward: Forward
    values_per_row: int
    extras: Sequence[Extra] = ()
    keep: Sequence[str] = ()
    """Columns of the input that its dumps repeat."""

    def with_threshold(self, threshold: float | None) -> Predictor:
        if threshold is None:
            return self
        head = self.preprocessor.head.with_threshold(threshold)
        return replace(self, preprocessor=self.preprocessor.model_copy(update={"head": head}))

    def predict_encoded(self, inputs: Inputs) -> np.ndarray:
        """`Predictions.predicted` for encoded inputs, in batches of a bounded size."""
        batches = map(inputs.take, scratch.pieces(inputs.rows, self.values_per_row))
        outputs = [self.forward(self.preprocessor.network_inputs(batch)) for batch in batches]
        return self.preprocessor.head.decode(np.concatenate(outputs))

    def predict(self, examples: Examples) -> Iterator[Predictions]:
        head = self.preprocessor.head
        if self.preprocessor.window:
            from nnrun.inference.forecasting import next_steps  # slow to load, as `Prepared` is

            table, inputs, predicted, flags = next_steps(
                self.preprocessor, self.predict_encoded, examples
            )
            extras = self._extras(inputs, predicted.reshape(inputs.rows, -1))
            yield Predictions(table, predicted, None, flags, extras)
            return
        # A narrow file can be wide once its categories are one-hot, or its classes many.
        width = self.preprocessor.width + 8 * len(head.predicted_columns)
        for piece in scratch.pieces(len(examples), width):
            rows = np.arange(piece.start, piece.stop)
            batch = examples if len(rows) == len(examples) else examples.take(rows)
            inputs, flags = self.preprocessor.encode(batch)
            has_truth = all(batch.table.find(name) for name in head.names)
            truth = _truth(head, batch.table) if has_truth else None
            predicted = self.predict_encoded(inputs)
            if not np.isfinite(predicted).all():
                flags[NO_ANSWER] = ~np.isfinite(predicted).all(axis=1)
            yield Predictions(batch.table, predicted, truth, flags, self._extras(inputs, predicted))

    def _extras(self, inputs: Inputs, predicted: np.ndarray) -> dict[str, np.ndarray]:
        return {k: v for extra in self.extras for k, v in extra(inputs, predicted).items()}


def _truth(head: Head, table: RawTable) -> np.ndarray:
    """Rows that await their answer often hold a word such as `tbd` in its place."""
    try:
        return head.truth(table)
    except InputError:
        cells = (cell for name in head.names for cell in parse_categories(table, name).labels)
        words = (cell for cell in cells if not any(map(str.isdigit, cell)))
        marks = [
            word for word in words if not (head.IS_DISCRETE and category_key(word) in BOOLEANS)
        ]
        options = replace(table.options, missing=(*table.options.missing, *marks))
        return head.truth(replace(table, options=options))


def dump(
    preprocessor: Preprocessor, predictions: Predictions, keep: Sequence[str] = ()
) -> pa.Table:
    """The columns of every prediction dump."""
    table = predictions.table
    answers = preprocessor.head.dump(predictions.predicted, predictions.truth, table)
    answers |= {name: pa.array(each) for name, each in predictions.extras.items()}
    if (is_void := predictions.flags.get(NO_ANSWER)) is not None:
        given = preprocessor.head.dump(predictions.predicted[:0], None, table.head(0))
        given |= predictions.extras
        answers |= {name: pc.if_else(is_void, None, answers[name]) for name in given}
    answers["flags"] = _flag_column(predictions.flags, len(table))
    if preprocessor.window:
        return pa.table({name: table.column(name) for name in table.names} | answers)
    files = [name for name, kind in preprocessor.media.items() if kind == "image"]
    files += ["file"] if preprocessor.image and not preprocessor.ids else []
    cells = {name: table.text(name) for name in [*preprocessor.ids, *files] if table.find(name)}
    for name in named_columns(table, keep):
        is_typed = pa.types.is_primitive((column := table.column(name)).type)
        cells[name] = column if is_typed else table.text(name)
    ids: dict[str, pa.Array] = {}
    for own, each in cells.items():
        name = own
        while name in (*answers, *ids, "row") or (name != own and name in cells):
            name = f"id_{name}"
        ids[name] = each
    return pa.table({"row": table.rows, **ids, **answers})


def _flag_column(flags: Flags, rows: int) -> pa.Array:
    pieces = [pc.if_else(has, f"; {flag}", "") for flag, has in flags.items()]
    if not pieces:
        return pa.repeat("", rows)
    return pc.utf8_slice_codeunits(pc.binary_join_element_wise(*pieces, ""), 2)
