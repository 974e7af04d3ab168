"""Labelled rows to scores: in all, by segment, and as costs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from nnrun.data.examples import Examples
from nnrun.errors import InputError, refusal, suggest
from nnrun.heads.base import Head
from nnrun.inference.predictor import NO_ANSWER, Predictions, Predictor
from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.scoring.costs import Costs
from nnrun.scoring.metrics import Scores
from nnrun.scoring.segments import Grouping, Segment, grouping, segments
from nnrun.tables.inference import infer_type
from nnrun.tables.parsing import ColumnType
from nnrun.tables.raw import RawTable, named_columns
from nnrun.wording import counted, listed


@dataclass(frozen=True, eq=False)
class Answers:
    truth: np.ndarray
    predicted: np.ndarray
    table: RawTable
    """With the columns to score by."""
    units: np.ndarray | None = None
    without_target: int = 0
    """Left out."""
    unscored: Sequence[str] = ()

    def notes(self, head: Head) -> Iterator[str]:
        if self.without_target:
            yield f"Left out {counted(self.without_target, 'row')} without a target."
        if strangers := int(head.is_foreign(self.truth).sum()):
            rows = counted(strangers, "row")
            yield f"Counted as wrong: {rows} of a class that the model does not know."
        if self.unscored:
            yield f"Not scored, as the model does not know them: {listed(self.unscored)}."


@dataclass(frozen=True)
class Evaluation:
    scores: Scores
    segments: list[Segment] = field(default_factory=list)

    def segment_rows(self) -> list[dict[str, Any]]:
        return [each.model_dump() for each in self.segments]


def answer(predictor: Predictor, batches: Iterable[Examples], by: Sequence[str] = ()) -> Answers:
    head = predictor.preprocessor.head
    if predictor.preprocessor.window:
        from nnrun.inference.forecasting import later_steps

        (examples,) = batches
        part, predicted = later_steps(predictor.preprocessor, predictor.predict_encoded, examples)
        assert part.origins
        return Answers(part.truth, predicted, part.examples.table, part.origins.blocks())
    truths, answers, tables, unscored = [], [], [], set[str]()
    for examples in batches:
        for predictions in predictor.predict(examples):
            truths.append(_truth(head, examples, predictions))
            answers.append(predictions.predicted)
            wanted = predictions.table.select(named_columns(predictions.table, by))
            tables.append(wanted.with_cells(wanted.cells))  # which lets the other columns go
            unscored.update(head.unscored(predictions.table))
    truth, predicted, table = np.concatenate(truths), np.concatenate(answers), tables[0]
    if not (is_known := head.is_known(truth)).any():
        message = "The target is empty in every row. Use `nnrun predict` instead."
        raise refusal(table.source, message)
    if head.is_foreign(truth[is_known]).all():
        message = f'No label of "{head.names[0]}" is a class of the model.'
        raise refusal(table.source, f"{message} {suggest('', head.labels)}")
    if by:
        cells = pa.concat_tables([each.cells for each in tables], promote_options="default")
        rows = np.concatenate([each.rows for each in tables])
        table = table.with_cells(cells, rows).take(is_known)
    left_out = int((~is_known).sum())
    return Answers(truth[is_known], predicted[is_known], table, None, left_out, sorted(unscored))


def _truth(head: Head, examples: Examples, predictions: Predictions) -> np.ndarray:
    table = predictions.table
    if predictions.truth is None:
        needs = " and ".join(f'a column "{name}"' for name in head.names)
        if examples.arrays or examples.photos.held:
            needs = "a folder for each class, or the targets in the .npz file"
        message = f"Scoring needs the true values: {needs}. Without them, use `predict`."
        raise refusal(table.source, message)
    if (is_void := predictions.flags.get(NO_ANSWER)) is not None:
        raise refusal(
            f"{table.source}  row {table.rows[is_void.argmax()]}",
            "The network gives NaN or infinity for this row, so there is no score. Look at the "
            f"rows that `nnrun predict` flags `{NO_ANSWER}`.",
        )
    return predictions.truth


def evaluate(
    preprocessor: Preprocessor, answers: Answers, by: Sequence[str] = (), costs: Costs | None = None
) -> Evaluation:
    """The head has the threshold, if there is one."""
    head, truth, table = preprocessor.head, answers.truth, answers.table
    scores = head.score(truth, answers.predicted)
    if costs:
        given = answers.predicted[:, 1]
        scores |= costs.beside_all_and_none(truth, given, scores["threshold"])
    groupings = {
        name: grouping(table, name, _type_of(preprocessor, table, name))
        for name in named_columns(table, by)
    }
    found = segments_of(head, groupings, truth, answers.predicted, answers.units) if by else ()
    return Evaluation(scores, [*found])


def segments_of(
    head: Head,
    groupings: Mapping[str, Grouping],
    truth: np.ndarray,
    predicted: np.ndarray,
    units: np.ndarray | None,
) -> Iterator[Segment]:
    metric, names = head.segment_score, [*head.scored_alone()]
    if not names:
        yield from segments(groupings, metric, truth, head.decided(predicted), units)
    for at, name in enumerate(names):
        alone = truth[:, [at]], predicted[:, [at]]
        yield from segments(groupings, metric, *alone, units, name, len(names))


def _type_of(preprocessor: Preprocessor, table: RawTable, name: str) -> ColumnType:
    if not preprocessor.window and (known := preprocessor.required.get(name)):
        return known
    try:
        return infer_type(table, name)
    except InputError:
        return ColumnType("category")
