"""A data set made ready for a network: split, with its preprocessing fitted, and encoded."""

from dataclasses import dataclass, field

import numpy as np

from nnrun.config.schema import Config
from nnrun.data.examples import Dataset, Examples
from nnrun.data.splits import Split, Splitter
from nnrun.encoders.base import Flags
from nnrun.encoders.window import History
from nnrun.engine.jobs import Traits
from nnrun.heads.forecast import ForecastHead
from nnrun.inputs import Inputs, Windows
from nnrun.preprocess.choose_columns import Columns
from nnrun.preprocess.origin import Origin
from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.scoring.extrapolation import Sample
from nnrun.scoring.forecasts import is_scored
from nnrun.scoring.uncertainty import BLOCKS, blocks
from nnrun.wording import Note


@dataclass(frozen=True, eq=False)
class Origins:
    """The moments from which a part's forecasts are made."""

    history: History
    ends: np.ndarray
    rows: np.ndarray
    """In the form of `scoring/forecasts.py`."""

    @property
    def windows(self) -> Windows:
        return self.history.windows(self.ends)

    def blocks(self) -> np.ndarray:
        """For each scored step. Forecasts that overlap share errors, so none is very short."""
        at, ahead = np.nonzero(is_scored(self.rows))
        steps = self.history.panel.steps[self.ends][at] + ahead
        count = 2 * (np.ptp(steps) + 1) // self.history.encoder.horizon
        return blocks(steps, int(np.clip(count, 1, BLOCKS)))

    def sample(self) -> Sample:
        return Sample.of(self.windows, self.rows, self.history.panel.steps[self.ends])


@dataclass(frozen=True, eq=False)
class Part:
    examples: Examples
    inputs: Inputs
    flags: Flags
    truth: np.ndarray
    weights: np.ndarray | None
    origins: Origins | None = None
    """Of a forecast. `inputs` and `weights` have a row for each, and the rest for each step."""

    def by_input(self, values: np.ndarray) -> np.ndarray:
        """Numbers like `truth`, with a row for each of the inputs. NaN for a step not scored."""
        if not self.origins:
            return values
        wide = np.full((is_there := is_scored(self.origins.rows)).shape, np.nan)
        wide[is_there] = values[:, 0]
        return wide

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

    def as_scored(self, part: str, decoded: np.ndarray) -> np.ndarray:
        """The head's answers for a part's inputs, as rows that match its truth."""
        head, origins = self.preprocessor.head, self.rows_of(part).origins
        return (
            head.by_step(origins.rows, decoded)
            if origins and isinstance(head, ForecastHead)
            else decoded
        )

    def rows_of(self, part: str) -> Part:
        return self.parts.get(part, self.parts["train"])
