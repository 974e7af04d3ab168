"""What every head is: fitted on the training rows, frozen, and the same again from its JSON.

`truth` has a row's right answer along its first axis, in whatever form the head likes.
`predicted` has a column for each class or target, as `decode` gives it and the scores take it.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa

from nnrun.errors import InputError, refusal
from nnrun.scoring.metrics import SCORERS, Scores
from nnrun.wording import listed

if TYPE_CHECKING:
    from nnrun.config.schema import Config, KerasSpec
    from nnrun.data.examples import Dataset
    from nnrun.data.splits import Split
    from nnrun.engine.jobs import Objective
    from nnrun.runs.record import DataSummary
    from nnrun.scoring.baselines import Baseline
    from nnrun.tables.raw import RawTable

SEE_WHY = (
    "If it holds amounts, give it the type `number` or `duration` in `dataset.columns`, with no "
    "`dataset.task`; any cell that is none is then named."
)

_RARE_ROWS = 10
MOST_SIGNALS = 12


@dataclass(frozen=True)
class Output:
    """How a model's network ends."""

    place: str
    activation: str = "linear"
    units: int | None = None
    """None where that is left to the head."""
    bounds: tuple[float, float] | None = None
    """As measured, where no stock activation is named."""
    is_settled: bool = False
    """An earlier process accepted it together with the loss, and that stands."""


@dataclass(frozen=True, eq=False)
class Target:
    """The target of every row in the pool, before anything is fitted."""

    is_known: np.ndarray
    fit: Callable[[Config, Split], tuple[Head, np.ndarray]]
    """The head for a split, and the truth of every row."""
    values: Sequence[np.ndarray]
    """For each target, a code or a float for each row, by which related rows are found."""
    strata: np.ndarray | None = None
    """Codes that a split should keep in proportion."""


class Head(ABC):
    """Each kind is a frozen dataclass with the targets' `names`, and a `task` that names it."""

    SCORES: ClassVar[Sequence[str]]
    """Of `SCORERS`."""
    FOLLOWED: ClassVar[Sequence[str]]
    """The scores that training follows. Runs are ranked on the first."""
    BY_ROW: ClassVar[Sequence[str]]
    """The scores that are means over rows. The first stands in for those that are not."""
    BESIDE: ClassVar[Sequence[str]] = ()
    """The scores that the verdict gives beside the one that it goes by."""
    IS_DISCRETE: ClassVar[bool] = False
    """Its truth stands for labels, and not for amounts."""
    PLOTS: ClassVar[Sequence[str]] = ()
    """Those of the report's studies that apply, such as `classes` or `regions`."""

    if TYPE_CHECKING:

        @property
        def task(self) -> str: ...

        @property
        def names(self) -> list[str]: ...

    # From cells to the truth.

    @classmethod
    @abstractmethod
    def read(cls, config: Config, dataset: Dataset) -> Target: ...

    @classmethod
    def resolve(cls, config: Config, output: Output) -> Config:
        """The config with this task's defaults."""
        return config

    @abstractmethod
    def truth(self, table: RawTable) -> np.ndarray: ...

    @abstractmethod
    def is_known(self, truth: np.ndarray) -> np.ndarray:
        """Which rows have a truth."""

    def is_foreign(self, truth: np.ndarray) -> np.ndarray:
        """Which rows have a truth that the network has no output for."""
        return np.zeros(len(truth), bool)

    def require_plausible(self, table: RawTable, truth: np.ndarray) -> None:  # noqa: B027
        """Refuses what looks like a typo. Rows of `truth` after the table's are for comparison."""

    def bounded(self, truth: np.ndarray) -> Head:
        """One whose answers keep to what the training rows show to be possible."""
        return self

    # Training.

    @property
    @abstractmethod
    def output_layer(self) -> KerasSpec: ...

    @abstractmethod
    def objective(
        self, config: Config, output: Output, truth: np.ndarray
    ) -> tuple[KerasSpec, Objective]:
        """The loss, and the rest that the engine needs. Refuses an output that cannot serve."""

    def row_weights(self, config: Config, truth: np.ndarray) -> np.ndarray | None:
        """What `fit.class_weight` makes of each training row."""
        if config.fit.class_weight is not None:
            message = (
                f"Under `task: {self.task}` no class is weighted. Use `sample_weight` instead."
            )
            raise refusal(config.place("fit.class_weight"), message)
        return None

    def signals(
        self, truth: np.ndarray, random: np.random.Generator, most: int = MOST_SIGNALS
    ) -> np.ndarray:
        """A few columns of a like size that stand for the truth, for trees to regress on."""
        spread = truth.std(axis=0)
        return (truth - truth.mean(axis=0)) / np.where(spread > 0, spread, 1)

    def unscored(self, table: RawTable) -> list[str]:
        """The labels of these rows that the truth has no place for, in quotes."""
        return []

    # Answers.

    def tuned(self, truth: np.ndarray, outputs: np.ndarray) -> Head:
        """One that decides as the network's outputs for the validation rows suggest."""
        return self

    @abstractmethod
    def decode(self, outputs: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def dump(
        self, predicted: np.ndarray, truth: np.ndarray | None, table: RawTable
    ) -> dict[str, pa.Array]:
        """Its columns of a prediction dump."""

    @property
    @abstractmethod
    def predicted_columns(self) -> list[str]:
        """Those of a dump that hold `predicted`."""

    def for_keeping(self, dump: pa.Table) -> pa.Table:
        """What a run stores of a dump that has the truth."""
        return dump

    def dumped_answers(self, dump: pa.Table) -> np.ndarray:
        """`predicted` again, from what a run has stored."""
        return dumped_numbers(dump, self.predicted_columns)

    @abstractmethod
    def dumped_truth(self, dump: pa.Table) -> np.ndarray:
        """The truth again, from a dump whose cells are all text."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """How to read the network's output, for an export."""

    def decided(self, predicted: np.ndarray) -> np.ndarray:
        """As the scores that go by a decision must take it."""
        return predicted

    def explained(self, predicted: np.ndarray) -> dict[str, np.ndarray]:
        """By the ending of its columns, which of `predicted` each row's reasons are for."""
        return {"": predicted[:, : self.output_layer["units"]].argmax(axis=1)}

    def with_threshold(self, threshold: float) -> Head:
        raise refusal("threshold", "Only a model of two classes has a threshold. Leave it out.")

    @property
    def labels(self) -> list[str]:
        """The classes, if the truth has any."""
        return []

    # Judging.

    def score(self, truth: np.ndarray, predicted: np.ndarray) -> Scores:
        """Every score that is defined on these rows."""
        scores = {name: SCORERS[name](truth, predicted) for name in self.SCORES}
        return {name: value for name, value in scores.items() if math.isfinite(value)}

    @classmethod
    def score_names(cls, targets: Sequence[str]) -> list[str]:
        return [*cls.SCORES]

    @abstractmethod
    def baselines(
        self, inputs: np.ndarray, truth: np.ndarray, held_out: np.ndarray, seed: int
    ) -> list[Baseline]:
        """Fitted on `inputs` and `truth`, with their answers for the inputs `held_out`."""

    def as_answers(self, truth: np.ndarray) -> np.ndarray:
        """In the form of `predicted`."""
        return truth

    def baselines_without_rows(self, data: DataSummary, rows: int) -> list[Baseline]:
        """Those that a run's record is enough for."""
        return []

    def is_like(self, other: Head) -> bool:
        """Whether scores of the two mean the same, given that they share a task and names."""
        return {*self.labels} == {*other.labels}

    def headline(self, truth: np.ndarray, data: DataSummary) -> str:
        """The score that the verdict goes by."""
        return self.FOLLOWED[0]

    def sensitive_score(self, truth: np.ndarray) -> str:
        """One that shows even a small change in the predictions."""
        return self.BY_ROW[0]

    @property
    def segment_score(self) -> str:
        """A mean over rows, or its root, that is not bound to grow with the target."""
        return self.BY_ROW[-1]

    def scored_alone(self) -> dict[str, str]:
        """The targets that get a verdict of their own too, each with its score."""
        return {}

    def evidence(self, truth: np.ndarray) -> int:
        """How many rows the weakest part of a score rests on."""
        return len(truth)

    def cautions(self, truth: np.ndarray, predicted: np.ndarray) -> list[str]:
        return []

    @abstractmethod
    def mistakes(self, truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """The rows that are wrong, worst first."""

    @abstractmethod
    def in_words(self, truth: np.ndarray, predicted: np.ndarray) -> tuple[str, str]:
        """Both, of one row."""

    def count_classes(self, truths: Mapping[str, np.ndarray]) -> dict[str, dict[str, int]]:
        """The rows of each class, by part."""
        return {}

    def facts(self) -> list[str]:
        """How the target is taken, where nothing is amiss."""
        return []

    def notes(self, dataset: Dataset, truths: Mapping[str, np.ndarray]) -> list[str]:
        """What the user should know of the target, given its truth in each part."""
        return []


def rare_notes(counts: Mapping[str, Mapping[str, int]]) -> list[str]:
    """`counts` has the rows of each label in each part."""
    sizes = {label: sum(by_part.values()) for label, by_part in counts.items()}
    rare = [f'"{label}" ({size})' for label, size in sizes.items() if size < _RARE_ROWS]
    note = f"Kept, though with too few rows to learn or score well: {listed(rare)}."
    return [note] if rare else []


def nothing_to_learn(config: Config, name: str, only: str) -> InputError:
    return refusal(
        config.place("dataset.target"),
        f'"{name}" is "{only}" in every training row, so there is nothing to learn. Choose '
        "another target, or a split that mixes its values.",
    )


def dumped_numbers(dump: pa.Table, names: Sequence[str]) -> np.ndarray:
    return np.column_stack([dump[name].cast(pa.float64()).to_numpy() for name in names])
