"""What is sent to the engine's process, and what comes back. Imports no TensorFlow."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

Spec = dict[str, Any]
Link = Literal["sigmoid", "softmax"]
Logs = dict[str, float]


@dataclass(frozen=True)
class Rows:
    inputs: np.ndarray
    """float32, or uint8 pixels that are scaled batch by batch."""
    truth: np.ndarray
    """Class codes, or a column for each regression target in its own units."""
    weights: np.ndarray | None = None
    members: np.ndarray | None = None
    """For an ensemble, which members each row counts for: (rows, members) of 0 and 1."""

    def __len__(self) -> int:
        return len(self.truth)

    def head(self, count: int) -> Rows:
        weights, members = (None if a is None else a[:count] for a in (self.weights, self.members))
        return Rows(self.inputs[:count], self.truth[:count], weights, members)


@dataclass(frozen=True)
class FitPlan:
    """The `fit` section with every default filled in."""

    optimizer: Spec
    learning_rate: float | Spec
    loss: Spec
    metrics: list[Spec]
    callbacks: list[Spec]
    epochs: int
    batch_size: int
    shuffle: bool = True
    steps_per_epoch: int | None = None
    validation_steps: int | None = None
    validation_freq: int = 1
    threads: int | None = None


@dataclass(frozen=True)
class EnsembleDesign:
    members: int
    numbers: list[int]
    """The inputs that are measurements. `embedded` and `steps` index into these."""
    center: np.ndarray
    spread: np.ndarray
    importance: np.ndarray
    """Of every input."""
    embedded: list[int]
    embedding: int
    ramps: np.ndarray
    """For each embedded number, the slope, offset and mean of each bin."""
    has_waves: bool
    steps: list[tuple[int, float]]


@dataclass(frozen=True)
class TrainJob:
    seed: int
    layers: list[Spec] | None
    """None where there is an `ensemble`."""
    fit: FitPlan
    parts: dict[str, Rows]
    """`train`, and `validation` and `test` where there are such rows."""
    classes: int = 0
    """0 for regression."""
    link: Link | None = None
    """Turns the stack's output into probabilities, where it ends in logits."""
    class_weights: np.ndarray | None = None
    pixel_scaling: tuple[float, float] | None = None
    """Factor and offset."""
    target_scaling: tuple[np.ndarray, np.ndarray] | None = None
    """Centre and spread."""
    is_target_raw: bool = False
    """A regression's `target_scaling` changes nothing."""
    ensemble: EnsembleDesign | None = None
    folds: np.ndarray | None = None
    """Without validation rows, the fold of each training row that ensemble members leave out."""
    training_members: np.ndarray | None = None
    """As `Rows.members`, for training on the rows as opposed to scoring them."""
    cores: int = 1


@dataclass(frozen=True)
class LayerFacts:
    name: str
    type: str
    shape: tuple[int, ...]
    parameters: int


@dataclass(frozen=True)
class NetworkFacts:
    layers: list[LayerFacts]
    parameters: int
    values_per_row: int
    """The numbers that one row turns into on its way through the layers."""
    largest_operation: int
    """Its multiplications, in one step."""
    threads: int
    history_columns: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class StepsDone:
    epoch: int
    step: int
    steps: int
    loss: float


@dataclass(frozen=True)
class EpochDone:
    epoch: int
    """From 1."""
    logs: Logs
    is_replayed: bool = False
    """The epoch was trained before a resume."""


Event = StepsDone | EpochDone


@dataclass(frozen=True)
class Fitted:
    history: list[Logs]
    kept_epoch: int
    stopped_early: bool
    seconds: float
    outputs: dict[str, np.ndarray]
    """What the kept weights give for each part. Without validation rows, out of fold."""
    losses: dict[str, float]


class OtherThreadsNeeded(Exception):
    """The job needs a new process, with the number of threads that this error holds."""


class Cancelled(Exception):
    """The caller no longer wants the task's result."""
