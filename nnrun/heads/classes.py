"""Classification: the truth is a code for each row, and each class gets a probability."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from nnrun import limits
from nnrun.engine.jobs import Objective
from nnrun.errors import refusal, suggest
from nnrun.heads import brief_dump, losses
from nnrun.heads.base import (
    MOST_SIGNALS,
    SEE_WHY,
    Head,
    Output,
    Target,
    nothing_to_learn,
    rare_notes,
)
from nnrun.scoring.baselines import CONSTANT, Baseline, boosted_trees, linear_classifier
from nnrun.scoring.metrics import (
    SCORERS,
    Scores,
    class_probabilities,
    likeliest,
    of_class,
    row_log_loss,
)
from nnrun.tables.categories import Categories, category_key, parse_categories
from nnrun.tables.formulas import strip_guard
from nnrun.tables.gaps import MISSING_WORDS
from nnrun.tables.labels import is_no_label, label_key, merged_labels, natural_order, parse_labels
from nnrun.tables.parsing import BOOLEANS
from nnrun.tables.raw import RawTable
from nnrun.wording import counted, listed

if TYPE_CHECKING:
    from nnrun.config.schema import Config, KerasSpec
    from nnrun.data.examples import Dataset
    from nnrun.data.splits import Split
    from nnrun.runs.record import DataSummary

UNKNOWN_CLASS, NO_CLASS = -1, -2

_FEW_OF_A_CLASS, _FEW_ROWS = 5, 30
# The first class is the positive one below this share. Where that is a 0 or a no, further below.
_RARE_SHARE, _RARE_NO_SHARE = 0.4, 0.25
_NEGATIVE = ("negative", "neg", "-1", "absent", "none")
_IMBALANCE = 3  # the largest class over the smallest


@dataclass(frozen=True)
class ClassHead(Head):
    name: str
    classes: list[str]
    """As the user wrote them. Of two, the second is the positive one."""
    exact: bool = False
    """Labels that differ in letter case are different classes."""
    threshold: Annotated[float | None, Field(exclude=True)] = field(default=None)
    """Of two classes, the second is predicted from this probability up."""
    task: Literal["classification"] = "classification"

    SCORES = ("accuracy", "f1", "auc", "log_loss")
    FOLLOWED = ("accuracy", "f1")
    BY_ROW = ("log_loss", "accuracy")
    IS_DISCRETE = True
    PLOTS = ("classes", "pictures", "regions")

    @classmethod
    def read(cls, config: Config, dataset: Dataset) -> Target:
        (name, *others), place = dataset.targets, config.place("dataset.target")
        if others:
            raise refusal(
                place,
                "Several targets must all be numbers, or all yes or no. Train a model for each.",
            )
        labels = parse_labels(dataset.pool.table, name, dataset.exact_labels)
        counts = np.bincount(labels.codes[labels.codes >= 0])
        distinct, rows = np.count_nonzero(counts), counts.sum()
        if distinct > limits.CLASSES or (not dataset.task and rows >= 20 and distinct > 0.9 * rows):
            raise refusal(
                place,
                f'"{name}" has {distinct:,} different values in {rows:,} rows: too many to learn '
                f"as classes (the limit is {limits.CLASSES:,}). Choose another target. {SEE_WHY}",
            )

        def fit(config: Config, split: Split) -> tuple[Head, np.ndarray]:
            if np.ptp(trained := labels.codes[split.train]) == 0:
                raise nothing_to_learn(config, name, labels.labels[trained[0]])
            codes = np.unique(labels.codes[np.concatenate([split.train, split.validation])])
            found = [labels.labels[code] for code in codes]
            ordered = [label for label in dataset.class_order if label in found]
            head = cls(name, ordered or sorted(found, key=natural_order), dataset.exact_labels)
            head = head._positive_second(config, head._truth_of(labels)[split.train], bool(ordered))
            return head, head._truth_of(labels)

        return Target(labels.codes >= 0, fit, [labels.codes], labels.codes)

    def _positive_second(self, config: Config, truth: np.ndarray, is_ordered: bool) -> ClassHead:
        if (positive := getattr(config.dataset, "positive", None)) is None:
            is_no = BOOLEANS.get(first := self.classes[0].casefold()) == 0 or first in _NEGATIVE
            is_rare = np.mean(truth == 0) < (_RARE_NO_SHARE if is_no else _RARE_SHARE)
            is_first = is_rare and len(self.classes) == 2 and not is_ordered
        elif len(self.classes) == 2 and (code := self.code_of(positive)) is not None:
            is_first = code == 0
        else:
            advice = suggest(positive, self.classes) if len(self.classes) == 2 else "Remove this."
            message = f'"{positive}" is not one of two classes. {advice}'
            raise refusal(config.place("dataset.positive"), message)
        return replace(self, classes=self.classes[::-1]) if is_first else self

    def facts(self) -> list[str]:
        if len(self.classes) > 2 or self.classes == sorted(self.classes, key=natural_order):
            return []
        return [f'f1 and thresholds are about "{self.classes[1]}". `dataset.positive` chooses.']

    @property
    def names(self) -> list[str]:
        return [self.name]

    @property
    def labels(self) -> list[str]:
        return self.classes

    def code_of(self, label: str) -> int | None:
        return self._codes.get(label_key(self.exact)(label))

    def truth(self, table: RawTable) -> np.ndarray:
        """Positions in `classes`, `UNKNOWN_CLASS`, or `NO_CLASS` where the cell is missing."""
        return self._truth_of(parse_categories(table, self.name, label_key(self.exact)))

    def is_known(self, truth: np.ndarray) -> np.ndarray:
        return truth != NO_CLASS

    def is_foreign(self, truth: np.ndarray) -> np.ndarray:
        return truth == UNKNOWN_CLASS

    @property
    def output_layer(self) -> KerasSpec:
        if len(self.classes) == 2:
            return {"type": "Dense", "units": 1, "activation": "sigmoid"}
        return {"type": "Dense", "units": len(self.classes), "activation": "softmax"}

    def objective(
        self, config: Config, output: Output, truth: np.ndarray
    ) -> tuple[KerasSpec, Objective]:
        loss, link = losses.for_classes(config, output, count := len(self.classes))
        widths = (count, self.output_layer["units"])
        return loss, Objective(self.output_layer, widths, f"{count} classes", link, count)

    def row_weights(self, config: Config, truth: np.ndarray) -> np.ndarray | None:
        given, place = config.fit.class_weight, config.place("fit.class_weight")
        if given is None:
            return None
        counts = self._counts(truth)
        if given == "balanced":
            return (len(truth) / (np.count_nonzero(counts) * np.maximum(counts, 1)))[truth]
        weights = np.ones(len(counts))
        for label, weight in given.items():
            if (code := self.code_of(label)) is None:
                raise refusal(place, f'There is no class "{label}". {suggest(label, self.classes)}')
            weights[code] = weight
        if not weights.any():
            raise refusal(place, "With every weight 0, nothing is learnt. Give some class more.")
        return weights[truth]

    def signals(
        self, truth: np.ndarray, random: np.random.Generator, most: int = MOST_SIGNALS
    ) -> np.ndarray:
        """Many classes get random codes, not a column each."""
        if (count := len(self.classes)) <= most:
            return np.eye(count)[truth, int(count == 2) :]
        return random.normal(size=(count, most))[truth]

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        return class_probabilities(outputs)

    def dump(
        self, predicted: np.ndarray, truth: np.ndarray | None, table: RawTable
    ) -> dict[str, pa.Array]:
        labels, columns = pa.array(self.classes, pa.string()), {}
        if truth is not None:
            known = labels.take(pa.array(truth, mask=truth < 0))
            columns["truth"] = pc.if_else(self.is_foreign(truth), table.text(self.name), known)
        chosen = self.decided(predicted).argmax(axis=1)
        columns["prediction"] = labels.take(chosen.astype(np.int32))
        for name, column in zip(self.predicted_columns, predicted.T, strict=True):
            columns[name] = pa.array(np.ascontiguousarray(column))
        return columns

    @property
    def predicted_columns(self) -> list[str]:
        return [f"p_{label}" for label in self.classes]

    def for_keeping(self, dump: pa.Table) -> pa.Table:
        columns = self.predicted_columns
        if len(columns) <= brief_dump.MOST_CLASSES_KEPT or brief_dump.is_brief(dump, columns):
            return dump
        return brief_dump.shortened(dump, columns, self._dumped_codes)

    def dumped_answers(self, dump: pa.Table) -> np.ndarray:
        if not brief_dump.is_brief(dump, self.predicted_columns):
            return super().dumped_answers(dump)
        return brief_dump.probabilities(dump, len(self.classes), self._dumped_codes)

    def dumped_truth(self, dump: pa.Table) -> np.ndarray:
        return self._dumped_codes(dump["truth"])

    def _dumped_codes(self, labels: pa.ChunkedArray) -> np.ndarray:
        codes, cells = {label: code for code, label in enumerate(self.classes)}, labels.to_pylist()
        return np.array(
            [codes.get(c, codes.get(strip_guard(c), UNKNOWN_CLASS)) for c in cells], int
        )

    def describe(self) -> dict[str, Any]:
        meaning = "The probability of each class; a single output is that of the second."
        return {"output": meaning, "classes": self.classes}

    def decided(self, predicted: np.ndarray) -> np.ndarray:
        if self.threshold is None:
            return predicted
        return class_probabilities((predicted[:, 1:] >= self.threshold).astype(np.float32))

    def explained(self, predicted: np.ndarray) -> dict[str, np.ndarray]:
        is_positive = len(self.classes) == 2
        return {"": np.ones(len(predicted), int) if is_positive else predicted.argmax(axis=1)}

    def score(self, truth: np.ndarray, predicted: np.ndarray) -> Scores:
        scores = super().score(truth, predicted)
        if self.threshold is None:
            return scores
        is_claimed = (decided := self.decided(predicted))[:, 1] > 0
        among = {"precision": (truth == 1)[is_claimed], "recall": is_claimed[truth == 1]}
        scores |= {name: SCORERS[name](truth, decided) for name in self.FOLLOWED}
        scores |= {name: float(each.mean()) for name, each in among.items() if len(each)}
        return scores | {"threshold": self.threshold}

    def with_threshold(self, threshold: float) -> Head:
        if len(self.classes) != 2:
            return super().with_threshold(threshold)
        if not (isinstance(threshold, Real) and 0 <= threshold <= 1):
            raise refusal("threshold", "Give a probability from 0 to 1, such as 0.3.")
        return replace(self, threshold=float(threshold))

    def baselines(
        self, inputs: np.ndarray, truth: np.ndarray, held_out: np.ndarray, seed: int
    ) -> list[Baseline]:
        linear = linear_classifier(inputs, truth, len(self.classes), held_out, seed)
        trees = boosted_trees(inputs, truth, len(self.classes), held_out, seed)
        return [_commonest(self._counts(truth), len(held_out)), linear, *trees]

    def as_answers(self, truth: np.ndarray) -> np.ndarray:
        is_class = truth[:, None] == np.arange(len(self.classes))
        return (0.9 * is_class + 0.1 / len(self.classes)).astype(np.float32)

    def baselines_without_rows(self, data: DataSummary, rows: int) -> list[Baseline]:
        return [_commonest(_trained(data), rows)]

    def headline(self, truth: np.ndarray, data: DataSummary) -> str:
        trained = _trained(data)
        if trained.max() < _IMBALANCE * trained.min() or len(truth) < _FEW_ROWS:
            return "accuracy"
        if len(trained) > 2:
            return "f1"
        return "auc" if self._counts(truth).min() >= _FEW_OF_A_CLASS else "accuracy"

    def evidence(self, truth: np.ndarray) -> int:
        return int(min(filter(None, self._counts(truth)), default=1))

    def cautions(self, truth: np.ndarray, predicted: np.ndarray) -> list[str]:
        if len(truth) < _FEW_ROWS:
            return []
        cautions, counts = [], self._counts(truth)
        if len(chosen := np.unique(likeliest(predicted))) == 1:
            remedy = " `predict --threshold` moves the cut." * (len(counts) == 2)
            cautions.append(f'It predicts "{self.classes[chosen[0]]}" for every row.{remedy}')
        if len(counts) == 2 and counts.min() < _FEW_OF_A_CLASS:
            rare, rows = self.classes[counts.argmin()], counted(int(counts.min()), "held-out row")
            cautions.append(f'"{rare}" has {rows}: too few to tell how well it is found.')
        return cautions

    def mistakes(self, truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        chosen = likeliest(predicted)
        order = np.lexsort((-row_log_loss(truth, predicted), -of_class(predicted, chosen)))
        return order[(chosen != truth)[order]]

    def in_words(self, truth: np.ndarray, predicted: np.ndarray) -> tuple[str, str]:
        true = self.classes[int(truth)] if truth >= 0 else "an unknown class"
        return true, f"{self.classes[predicted.argmax()]} ({predicted.max():.0%})"

    def count_classes(self, truths: Mapping[str, np.ndarray]) -> dict[str, dict[str, int]]:
        counts = {part: self._counts(truth).tolist() for part, truth in truths.items()}
        return {
            label: {part: counts[part][code] for part in counts}
            for code, label in enumerate(self.classes)
        }

    def notes(self, dataset: Dataset, truths: Mapping[str, np.ndarray]) -> list[str]:
        notes = rare_notes(self.count_classes(truths))
        notes += [
            f'"{label}" is taken as a class. If it means no label, add it to `dataset.missing`.'
            for label in self.classes
            if category_key(label) in MISSING_WORDS
        ]
        if not self.exact and (merged := merged_labels(dataset.pool.table, self.name)):
            advice = "If they differ, set `dataset.match_case: true`."
            notes.append(f"Taken as one class: {listed(merged)}. {advice}")
        if "test" in truths and (strangers := int(self.is_foreign(truths["test"]).sum())):
            notes.append(f"Counted as wrong: {counted(strangers, 'test row')} of an unknown class.")
        return notes

    @cached_property
    def _codes(self) -> dict[str, int]:
        codes = {label_key(self.exact)(label): code for code, label in enumerate(self.classes)}
        meanings = [BOOLEANS.get(key.casefold()) for key in codes]
        if len(codes) == 2 and set(meanings) == {0, 1}:  # another file may write True as 1
            codes |= {word: meanings.index(meaning) for word, meaning in BOOLEANS.items()}
        return codes

    def _truth_of(self, labels: Categories) -> np.ndarray:
        others = (NO_CLASS if is_no_label(key) else UNKNOWN_CLASS for key in labels.keys)
        return np.array(
            [*map(self._codes.get, labels.keys, others, strict=True), NO_CLASS], np.int32
        )[labels.codes]

    def _counts(self, truth: np.ndarray) -> np.ndarray:
        return np.bincount(truth[truth >= 0], minlength=len(self.classes))


def _trained(data: DataSummary) -> np.ndarray:
    return np.array([rows["train"] for rows in data.classes.values()])


def _commonest(counts: np.ndarray, rows: int) -> Baseline:
    shares = np.broadcast_to(counts / counts.sum(), (rows, len(counts)))
    return Baseline(CONSTANT, shares, "The constant guess is the commonest training class.")
