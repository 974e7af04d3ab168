"""A data set made ready for a network: split, with its preprocessing fitted, and encoded."""

from dataclasses import dataclass, field

import numpy as np

from nnrun.config.schema import Config
from nnrun.data.examples import Dataset, Examples
from nnrun.data.splits import Split, Splitter
from nnrun.encoders.base import Flags
from nnrun.engine.jobs import Traits
from nnrun.inputs import Inputs
from nnrun.preprocess.choose_columns import Columns
from nnrun.preprocess.origin import Origin
from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.wording import Note


@dataclass(frozen=True, eq=False)
class Part:
    examples: Examples
    inputs: Inputs
    flags: Flags
    truth: np.ndarray
    weights: np.ndarray | None

    def take(self, rows: np.ndarray) -> Part:
        flags = {flag: has[rows] for flag, has in self.flags.items() if has[rows].any()}
        weights = None if self.weights is None else self.weights[rows]
        return Part(
            self.examples.take(rows), self.inputs.take(rows), flags, self.truth[rows], weights
        )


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
    is_out_of_fold: bool
    """The model is validated on the training rows, each by what was not trained on it."""
    traits: Traits
    origin: Origin | None = None
    notes: list[Note] = field(default_factory=list)

    @property
    def is_validated(self) -> bool:
        return self.is_out_of_fold or "validation" in self.parts

    def recognisable_inputs(self) -> Inputs:
        """The training rows as any later run will encode them."""
        train, preprocessor = self.parts["train"], self.preprocessor
        return (
            preprocessor.encode(train.examples)[0]
            if preprocessor.knows_the_target
            else train.inputs
        )

    def rows_of(self, part: str) -> Part:
        return self.parts.get(part, self.parts["train"])
