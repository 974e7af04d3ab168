"""Examples to prediction dumps or scores."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from nnrun.data.examples import Examples
from nnrun.errors import refusal, suggest
from nnrun.files import replacing
from nnrun.inference.forecasting import later_steps
from nnrun.inference.predictor import NO_ANSWER, Predictor, dump
from nnrun.scoring.metrics import Scores
from nnrun.tables.writing import OUTPUT_SUFFIXES, write_tables


def dumps(
    predictor: Predictor, batches: Iterable[Examples], flagged: Counter[str] | None = None
) -> Iterator[pa.Table]:
    """`flagged` counts the rows of each flag along the way."""
    for examples in batches:
        for predictions in predictor.predict(examples):
            if flagged is not None:
                flagged.update({flag: int(has.sum()) for flag, has in predictions.flags.items()})
            yield dump(predictor.preprocessor, predictions)


def check_output(path: Path) -> None:
    if path.suffix.lower() not in OUTPUT_SUFFIXES:
        raise refusal(path, f"End the output's name in one of {', '.join(OUTPUT_SUFFIXES)}.")


def write_file(tables: Iterable[pa.Table], path: Path) -> int:
    """The file appears whole or not at all. Returns its rows."""
    with replacing(path) as partial:
        partial.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            return write_tables(tables, file, path.suffix)


@dataclass(frozen=True)
class Evaluation:
    scores: Scores
    rows: int
    without_target: int
    """Left out."""
    of_unknown_class: int
    """Counted as wrong."""
    unscored: Sequence[str] = ()


def evaluate(predictor: Predictor, batches: Iterable[Examples]) -> Evaluation:
    head = predictor.preprocessor.head
    if predictor.preprocessor.window:
        (examples,) = batches
        truth, predicted = later_steps(predictor.preprocessor, predictor.predict_encoded, examples)
        return Evaluation(head.score(truth, predicted), len(truth), 0, 0)
    truths, answers, unscored, source = [], [], set(), ""
    for examples in batches:
        for predictions in predictor.predict(examples):
            source = predictions.table.source
            if predictions.truth is None:
                needs = " and ".join(f'a column "{name}"' for name in head.names)
                if examples.arrays or examples.photos.held:
                    needs = "a folder for each class, or the targets in the .npz file"
                message = f"Scoring needs the true values: {needs}. Without them, use `predict`."
                raise refusal(source, message)
            if (is_void := predictions.flags.get(NO_ANSWER)) is not None:
                raise refusal(
                    f"{source}  row {predictions.table.rows[is_void.argmax()]}",
                    "The network gives NaN or infinity for this row, so there is no score. Look "
                    f"at the rows that `nnrun predict` flags `{NO_ANSWER}`.",
                )
            unscored.update(head.unscored(predictions.table))
            truths.append(predictions.truth)
            answers.append(predictions.predicted)
    truth, predicted = np.concatenate(truths), np.concatenate(answers)
    is_known = head.is_known(truth)
    if not is_known.any():
        raise refusal(source, "The target is empty in every row. Use `nnrun predict` instead.")
    truth = truth[is_known]
    if (strangers := int(head.is_foreign(truth).sum())) == len(truth):
        advice = suggest("", head.labels)
        raise refusal(source, f'No label of "{head.names[0]}" is a class of the model. {advice}')
    scores = head.score(truth, predicted[is_known])
    return Evaluation(scores, len(truth), int((~is_known).sum()), strangers, sorted(unscored))
