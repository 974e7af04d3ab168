"""What is sent to the engine's process, and what comes back. Imports no TensorFlow."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np

from nnrun.inputs import Inputs
from nnrun.scaling import from_log, to_log
from nnrun.scoring import forecasts
from nnrun.scoring.labels import decided
from nnrun.scoring.metrics import class_probabilities
from nnrun.seeds import Stream, generator

Spec = dict[str, Any]
Link = Literal["sigmoid", "softmax"]
Logs = dict[str, float]

# The stock layers that want an input as it is, if it reaches them before any layer has learnt.
TAKE_CODES = ("CategoryEncoding", "Embedding", "Hashing", "IntegerLookup")
TAKE_RAW_VALUES = (*TAKE_CODES, "Discretization", "Masking", "Normalization", "Rescaling")


@dataclass(frozen=True)
class Rows:
    inputs: Inputs
    """float32, or what `TrainJob.rescalings` turns into that batch by batch."""
    truth: np.ndarray
    weights: np.ndarray | None = None
    members: np.ndarray | None = None
    """For an ensemble, which members each row counts for: a mask of (rows, members)."""

    def __len__(self) -> int:
        return len(self.truth)

    def take(self, rows: np.ndarray | slice) -> Rows:
        weights, members = (None if a is None else a[rows] for a in (self.weights, self.members))
        return Rows(self.inputs.take(rows), self.truth[rows], weights, members)

    def head(self, count: int) -> Rows:
        return self.take(slice(count))


@dataclass(frozen=True)
class Objective:
    """What a head asks of the network's output."""

    layer: Spec
    """An output layer that would do."""
    widths: tuple[int, ...]
    """The numbers of units that would do."""
    subject: str
    """What they stand for, such as "3 classes"."""
    link: Link | None = None
    """Turns the output into probabilities, where the network ends in logits."""
    classes: int = 0
    """If the truth is a code for each row, of how many classes. Else it has a column a unit."""
    scaling: tuple[np.ndarray, np.ndarray] | None = None
    """The centre and spread by which the truth is standardised."""
    is_raw: bool = False
    """The network must give the truth in its own units, whatever their size."""
    floors: np.ndarray | float = -np.inf
    """A prediction below these is raised to them."""
    is_log: bool = False
    """It learns log(1 + truth), which `scaling` is then of."""
    are_labels: bool = False
    are_origins: bool = False
    """The rows are those of `scoring/forecasts.py`."""

    def targets(self, truth: np.ndarray) -> np.ndarray:
        if self.classes:
            return np.maximum(truth, 0).astype(np.int32)
        if self.are_origins:
            return forecasts.standardised(truth)
        center, spread = self.scaling or (0, 1)
        learnt = to_log(truth) if self.is_log else truth
        return ((learnt - center) / spread).astype(np.float32)

    def unscaled(self, outputs: Any) -> Any:
        return outputs * self.scaling[1] + self.scaling[0] if self.scaling else outputs

    def in_own_units(self, outputs: np.ndarray) -> np.ndarray:
        return from_log(self.unscaled(outputs)) if self.is_log else self.unscaled(outputs)

    def predicted(self, outputs: np.ndarray) -> np.ndarray:
        """As the scores take them."""
        if self.classes:
            return class_probabilities(outputs)
        if self.are_labels:
            return decided(outputs)
        return np.maximum(self.in_own_units(outputs), self.floors)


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
    time_limit: float | None = None
    max_steps: int | None = None


@dataclass(frozen=True)
class StackDesign:
    layers: list[Spec]


@dataclass(frozen=True)
class PythonDesign:
    function: str
    arguments: dict[str, Any]
    units: int


@dataclass(frozen=True)
class EnsembleDesign:
    members: int
    numbers: list[int]
    """The inputs that are measurements. `embedded` and `steps` index into these."""
    center: list[float]
    spread: list[float]
    importance: list[float]
    """Of every input."""
    embedded: list[int]
    embedding: int
    ramps: list[list[list[float]]]
    """For each embedded number, the slope, offset and mean of each bin."""
    has_waves: bool
    steps: list[tuple[int, float]]
    linear: list[list[list[float]]] | None = None
    """A fixed regression for each member, or one for all: by input, and then the intercept."""
    linear_bounds: list[list[float]] | None = None
    """The lowest and the highest value of each input that `linear` follows."""
    clamp: tuple[int, float, float] | None = None
    """An input that the members see only within this range. `linear` carries it beyond."""
    hidden: tuple[int, ...] = (128, 128, 128)
    """The units of a member's layers."""
    scale_speed: float = 15
    """Input scales are stored this much smaller, so that Adam moves them this much faster."""


@dataclass(frozen=True)
class ForecasterDesign:
    linear: list[list[float]]
    """For each step of the window, its weight in each step ahead."""
    own: int
    past: int
    known: int
    """The window's channels, in their order. The rest lie a horizon ahead."""


Design = StackDesign | PythonDesign | EnsembleDesign | ForecasterDesign


@dataclass(frozen=True)
class Sketch:
    """A network to try out, before the preprocessing and the loss are settled."""

    design: Design
    shapes: dict[str, tuple[int, ...]]
    code: dict[str, bytes]
    is_ending_known: bool
    batch_size: int
    threads: int | None
    """With the batch size and the cores, these let the process start with the threads to train."""
    cores: int = 1


@dataclass(frozen=True)
class Reader:
    """A layer that an input reaches before any weight has changed it."""

    layer: str
    takes: Literal["codes", "values", "images", "pixels"]
    """`pixels` are images that it clips to 0..255."""
    tokens: int | None = None


@dataclass(frozen=True)
class Traits:
    readers: dict[str, list[Reader]] = field(default_factory=dict)
    """By input."""
    activation: str = "linear"
    """`linear`, `sigmoid` or `softmax`, if the output behaves so. Otherwise `other`."""
    units: int | None = None
    bounds: tuple[float, float] | None = None
    """Of another output."""


@dataclass(frozen=True)
class Start:
    """The model of an earlier run, to take weights from."""

    model: bytes
    code: dict[str, bytes]
    has_same_head: bool


@dataclass(frozen=True)
class TrainJob:
    seed: int
    design: Design
    objective: Objective
    fit: FitPlan
    training: Rows
    """The training rows as they are trained on, as opposed to scored."""
    parts: dict[str, Rows]
    """The rows to score: `train`, and `validation` and `test` where there are such."""
    rescalings: dict[str, tuple[float, float]] = field(default_factory=dict)
    """A factor and an offset for the inputs that are held in fewer bits."""
    cores: int = 1
    first_threads: int = 1
    """For each operation, in case a layer starts TensorFlow before the right number is known."""
    code: dict[str, bytes] = field(default_factory=dict)
    start: Start | None = None
    is_begun: bool = False
    """An earlier process accepted this job, so nothing is refused that it did not refuse."""

    @property
    def weights_seed(self) -> int:
        return int(generator(self.seed, Stream.WEIGHTS).integers(2**31))

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: array.shape[1:] for name, array in self.training.inputs.items()}


@dataclass(frozen=True)
class LayerFacts:
    name: str
    type: str
    shape: tuple[int, ...]
    parameters: int
    inputs: list[str] = field(default_factory=list)
    """As the config names them, if it does."""
    key: str | None = None
    """The setting that makes it this large."""
    is_own_and_flat: bool = False
    """It is the user's code, and has no weight of more than two axes."""
    steps: int = 1
    """Those that a recurrent layer takes for each row."""
    is_by_row: bool = False
    """It is known to take each row of a batch on its own, and to keep no state."""


@dataclass(frozen=True)
class NetworkFacts:
    layers: list[LayerFacts]
    parameters: int
    values_per_row: int
    """The numbers that one row turns into on its way through the layers."""
    largest_operation: int
    """Its multiplications, in one step."""
    threads: int
    is_halved: bool = False
    """Each of two threads takes half of a batch through the network."""
    history_columns: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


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
    steps_in_time: int | None = None
    """How many were taken, if the time limit ended training."""


class Service(Protocol):
    """What an engine does. `set_up` and `fit`, or `load`, leave the model that the rest use."""

    def probe(self, sketch: Sketch) -> Traits:
        """A problem's place is a bare config key, as in `set_up`."""

    def set_up(self, job: TrainJob) -> NetworkFacts:
        """Build and trace the job's network. A problem's place is a bare config key."""

    def fit(self, checkpoint: Path, report: Callable[[Event], None]) -> Fitted:
        """Train, going on from `checkpoint` if it exists. An error from `report` cancels it."""

    def save(self, path: Path) -> None: ...

    def load(self, path: Path, threads: int, code: dict[str, bytes]) -> None:
        """Raises `CodeNeeded` for a model that is not all Keras's own, unless it gets `code`."""

    def forward(self, inputs: Inputs) -> np.ndarray: ...

    def to_onnx(self) -> bytes: ...

    def export(self, format: str, path: Path, inputs: Inputs) -> np.ndarray:
        """Write the model in a format of TensorFlow's, and run the inputs through that file."""


class OtherThreadsNeeded(Exception):
    """The job needs a new process, with the `first_threads` that this error holds."""


class CodeNeeded(Exception):
    """The model holds more than Keras's own parts. The message is for a run that has no code."""


class Cancelled(Exception):
    """The caller no longer wants the task's result."""
