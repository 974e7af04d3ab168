"""What every kind of model is. Its methods stand in the order in which training asks them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnrun.config.schema import Config
from nnrun.data.examples import Dataset
from nnrun.data.splits import DEFAULT_SHARE
from nnrun.encoders.base import ColumnEncoder
from nnrun.engine.jobs import Design, Sketch, TrainJob, Traits
from nnrun.heads.base import Head, Output
from nnrun.preprocess.prepared import Prepared
from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.runs.decisions import Decisions
from nnrun.tables.parsing import MEDIA

# Output units. Whole vectors are more exact, but beside a table they would drown it.
_MOST_CONDENSED, _MOST_BESIDE_A_TABLE = 12, 48


def is_condensed(kinds: set[str], head: Head) -> bool:
    """Whether a default model gets text and photos as a score for each output."""
    most = _MOST_BESIDE_A_TABLE if kinds - {*MEDIA} else _MOST_CONDENSED
    return bool(head.output_layer["units"] <= most)


@dataclass(frozen=True, eq=False)
class Blueprint:
    design: Design
    """What the engine builds."""
    stored: Any = None
    """The design as JSON, where it depends on the rows and so is not in the config."""
    folds: np.ndarray | None = None
    """Of the training rows, for a model that validates itself."""


@dataclass(frozen=True)
class Needs:
    """What text and photos ask of a default model, which shows once the columns are chosen."""

    has_vectors: bool = False
    has_pixels: bool = False

    @classmethod
    def of_columns(cls, config: Config, kinds: set[str], head: Head) -> Needs:
        """For a few outputs they are condensed, and are then like any other numbers."""
        is_wide = not is_condensed(kinds, head)
        is_plain = "image" in kinds and not config.preprocess.image_encoder
        return cls(is_wide and bool(kinds & {*MEDIA}), is_plain and (is_wide or len(kinds) == 1))

    @classmethod
    def of(cls, preprocessor: Preprocessor) -> Needs:
        media = [each for each in preprocessor.encoders if isinstance(each, ColumnEncoder)]
        return cls(
            any(not each.knows_the_target for each in media), any(e.shape[1:] for e in media)
        )


class Model(ABC):
    validates_itself = False
    """Given no validation rows, it is validated out of fold."""
    marks_filled = False
    """It wants an input that says where a cell was missing."""
    studies_the_target = False
    """It wants the effects of a column's many values as inputs, and keeps to the target's sign."""
    always_stops_early = False
    """Its callbacks stay when `fit.epochs` is given."""

    @abstractmethod
    def suits(self, config: Config, dataset: Dataset, needs: Needs) -> bool: ...

    def validation_share(self, rows: int, outputs: int, must_hold_out: bool) -> float:
        """As `split.validation`. With `must_hold_out`, folds will not do."""
        return DEFAULT_SHARE

    def output(self, config: Config, traits: Traits) -> Output:
        return Output(config.place("model"))

    def sketch(self, prepared: Prepared) -> Sketch | None:
        """The network, if its `Traits` can only be known by trying it."""
        return None

    def complete(self, prepared: Prepared) -> Config:
        """The config with the layers that suit the data, where it is to list any."""
        return prepared.config

    @abstractmethod
    def defaults(self, prepared: Prepared) -> dict[str, Any]:
        """Its `fit` settings."""

    @abstractmethod
    def blueprint(self, config: Config, prepared: Prepared, earlier: Decisions) -> Blueprint: ...

    def rough_blueprint(self, config: Config, prepared: Prepared, earlier: Decisions) -> Blueprint:
        """One that will do to check the settings, without what only helps it to learn."""
        return self.blueprint(config, prepared, earlier)

    def arrange(self, job: TrainJob, blueprint: Blueprint) -> TrainJob:
        """The job with its rows as this model trains on and scores them."""
        return job
