"""Several labels for each row: the truth has a 0 or 1 for each, and each gets a probability."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnrun import limits
from nnrun.engine.jobs import Objective
from nnrun.errors import refusal
from nnrun.heads import losses
from nnrun.heads.base import MOST_SIGNALS, Head, Output, Target, dumped_numbers, rare_notes
from nnrun.scoring.baselines import CONSTANT, Baseline, boosted_trees, ridge_regression
from nnrun.scoring.labels import best_thresholds, decided, halves, label_loss_by_row
from nnrun.seeds import sample_positions
from nnrun.tables.categories import category_key
from nnrun.tables.gaps import MISSING_WORDS
from nnrun.tables.labels import natural_order
from nnrun.tables.media import filled_text, tags_in
from nnrun.tables.parsing import ColumnType, parse_numbers
from nnrun.tables.raw import RawTable
from nnrun.wording import counted, listed

if TYPE_CHECKING:
    from nnrun.config.schema import Config, KerasSpec
    from nnrun.data.examples import Dataset
    from nnrun.data.splits import Split

_ROWS_FOR_THRESHOLDS = 5_000
_NOT_LABELLED = MISSING_WORDS - {"none"}


@dataclass(frozen=True)
class LabelHead(Head):
    names: list[str]
    """A column for each label, or one column of tags."""
    tags: list[str]
    thresholds: list[float] = field(default_factory=list, compare=False)
    task: Literal["multilabel"] = "multilabel"

    SCORES = ("micro_f1", "macro_f1", "exact_match", "label_loss")
    FOLLOWED = ("micro_f1", "macro_f1")
    BY_ROW = ("label_loss", "exact_match")
    IS_DISCRETE = True
    PLOTS = ("labels",)

    @classmethod
    def read(cls, config: Config, dataset: Dataset) -> Target:
        table, names, place = dataset.pool.table, dataset.targets, config.place("dataset.target")
        tags = names if names[1:] else _tags_of(table, names[0])
        if not 1 < len(tags) <= limits.CLASSES:
            found = f'"{names[0]}" has {counted(len(tags), "tag")}'
            message = f"{found}, where 2 to {limits.CLASSES:,} are needed. Part tags by , ; or |."
            raise refusal(place, message)
        what = f"{len(table):,} rows of {len(tags):,} labels"
        limits.require_memory(40 * len(table) * len(tags), place, what, "Remove the rare labels.")
        truth = (head := cls(names, tags)).truth(table)

        def fit(config: Config, split: Split) -> tuple[Head, np.ndarray]:
            if getattr(config.dataset, "positive", None):
                message = "Each label is its own positive class. Remove this."
                raise refusal(config.place("dataset.positive"), message)
            if not np.ptp(truth[split.train], axis=0).any():
                raise refusal(
                    place, "All training rows have the same labels. Choose another target."
                )
            return head, truth

        is_known = head.is_known(truth)
        sets = np.unique(np.packbits(truth > 0, axis=1), axis=0, return_inverse=True)[1]
        return Target(is_known, fit, [np.where(is_known, sets, -1)])

    def truth(self, table: RawTable) -> np.ndarray:
        """-1 where it is missing. In a column of tags, an empty cell is a row with no label."""
        if self.names[1:]:
            answers = [parse_numbers(table, name, ColumnType("boolean")) for name in self.names]
            return np.nan_to_num(np.column_stack(answers), nan=-1).astype(np.int8)
        cells = filled_text(table, self.names[0]).fill_null("").dictionary_encode()
        slots = {category_key(tag): slot for slot, tag in enumerate(self.tags)}
        by_cell = np.zeros((len(cells.dictionary), len(slots) + 1), np.int8)
        for row, cell in zip(by_cell, cells.dictionary.to_pylist(), strict=True):
            row[[slots.get(category_key(tag), -1) for tag in tags_in(cell)]] = 1
            if category_key(cell) in _NOT_LABELLED:
                row[:] = -1
        truth = by_cell[cells.indices.to_numpy(), :-1]
        written = pc.utf8_length(pc.utf8_trim_whitespace(table.text(self.names[0]).fill_null("")))
        truth[written.to_numpy() > pc.utf8_length(cells.dictionary_decode()).to_numpy()] = -1
        return truth

    def is_known(self, truth: np.ndarray) -> np.ndarray:
        return truth.min(axis=1) >= 0

    @property
    def output_layer(self) -> KerasSpec:
        return {"type": "Dense", "units": len(self.tags), "activation": "sigmoid"}

    def objective(
        self, config: Config, output: Output, truth: np.ndarray
    ) -> tuple[KerasSpec, Objective]:
        loss, link = losses.for_labels(config, output, count := len(self.tags))
        subject = counted(count, "label")
        return loss, Objective(self.output_layer, (count,), subject, link, are_labels=True)

    def signals(
        self, truth: np.ndarray, random: np.random.Generator, most: int = MOST_SIGNALS
    ) -> np.ndarray:
        if len(self.tags) <= most:
            return truth.astype(np.float64)
        return truth @ random.normal(size=(len(self.tags), most))

    def tuned(self, truth: np.ndarray, outputs: np.ndarray) -> Head:
        return replace(self, thresholds=best_thresholds(truth, outputs).tolist())

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        return decided(outputs, np.array(self.thresholds or 0.5, np.float32))

    def dump(
        self, predicted: np.ndarray, truth: np.ndarray | None, table: RawTable
    ) -> dict[str, pa.Array]:
        probabilities, chosen = halves(predicted)
        roles = {"truth": truth, "prediction": chosen.astype(np.int8), "p": probabilities}
        return {
            name: pa.array(np.ascontiguousarray(column), mask=column < 0)
            for role, values in roles.items()
            if values is not None
            for name, column in zip(self._columns(role), values.T, strict=True)
        }

    @property
    def predicted_columns(self) -> list[str]:
        return self._columns("p") + self._columns("prediction")

    def dumped_truth(self, dump: pa.Table) -> np.ndarray:
        return dumped_numbers(dump, self._columns("truth")).astype(np.int8)

    def describe(self) -> dict[str, Any]:
        meaning = "The probability of each label. A row has those that reach their threshold."
        thresholds = self.thresholds or [0.5] * len(self.tags)
        return {"output": meaning, "thresholds": dict(zip(self.tags, thresholds, strict=True))}

    def baselines(
        self, inputs: np.ndarray, truth: np.ndarray, held_out: np.ndarray, seed: int
    ) -> list[Baseline]:
        """Each gets thresholds too, from a fifth of the training rows that it is not fitted on."""
        aside = sample_positions(len(truth), min(_ROWS_FOR_THRESHOLDS, 1 + len(truth) // 5), seed)
        rest, asked = np.delete(np.arange(len(truth)), aside), np.vstack([inputs[aside], held_out])
        known = inputs[rest], truth[rest].astype(np.float32)
        shares = np.broadcast_to(truth.mean(axis=0), (len(asked), len(self.tags)))
        found = [
            Baseline(CONSTANT, shares, "The constant guess is the commonest training labels."),
            ridge_regression(*known, asked, seed),
            *boosted_trees(*known, 0, asked, seed),
        ]

        def with_thresholds(baseline: Baseline) -> Baseline:
            given = baseline.predicted.clip(1e-3, 1 - 1e-3)
            head = self.tuned(truth[aside], given[: len(aside)])
            return replace(baseline, predicted=head.decode(given[len(aside) :]))

        return [*map(with_thresholds, found)]

    def as_answers(self, truth: np.ndarray) -> np.ndarray:
        return decided(np.where(truth > 0, 0.95, 0.05))

    def is_like(self, other: Head) -> bool:
        return {*self.tags} == {*getattr(other, "tags", ())}

    def mistakes(self, truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        order = np.argsort(-label_loss_by_row(truth, predicted), kind="stable")
        return order[(halves(predicted)[1] != truth).any(axis=1)[order]]

    def in_words(self, truth: np.ndarray, predicted: np.ndarray) -> tuple[str, str]:
        true, chosen = (
            ", ".join(self.tags[at] for at in np.flatnonzero(each)) or "no label"
            for each in (truth, predicted[len(self.tags) :])
        )
        return true, chosen

    def count_classes(self, truths: Mapping[str, np.ndarray]) -> dict[str, dict[str, int]]:
        counts = {part: truth.sum(axis=0).tolist() for part, truth in truths.items()}
        return {tag: {p: counts[p][at] for p in counts} for at, tag in enumerate(self.tags)}

    def notes(self, dataset: Dataset, truths: Mapping[str, np.ndarray]) -> list[str]:
        notes = rare_notes(self.count_classes(truths))
        if self.names[1:]:
            return notes
        if blank := sum(int(np.sum(~truth.any(axis=1))) for truth in truths.values()):
            notes.append(
                f'"{self.names[0]}" is empty in {counted(blank, "row")}, which is taken as no '
                "label. If they are not labelled yet, remove them."
            )
        if new := dataset.test and self.unscored(dataset.test.table):
            notes.append(f"Not scored, as only the test rows have them: {listed(new)}.")
        return notes

    def unscored(self, table: RawTable) -> list[str]:
        known = {*map(category_key, self.tags)}
        found = [] if self.names[1:] else _tags_of(table, self.names[0])
        return [f'"{tag}"' for tag in found if category_key(tag) not in known]

    def _columns(self, role: str) -> list[str]:
        return [f"{role}_{tag}" for tag in self.tags]


def _tags_of(table: RawTable, name: str) -> list[str]:
    """Each in its commonest spelling."""
    cells = filled_text(table, name).drop_null().to_pylist()
    spellings = Counter(tag for cell in cells for tag in tags_in(cell)).most_common()
    tags = {category_key(tag): tag for tag, _ in reversed(spellings)}
    return sorted((tags[key] for key in tags if key not in MISSING_WORDS), key=natural_order)
