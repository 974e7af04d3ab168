"""What every encoder is: fitted on the training rows, frozen, and the same again from its JSON."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from nnrun.pretrained.encoder import Pretrained
from nnrun.runs.record import ColumnSummary
from nnrun.tables.parsing import ColumnType

if TYPE_CHECKING:
    from nnrun.config.schema import Config
    from nnrun.data.examples import Examples
    from nnrun.data.parity import Encoding
    from nnrun.pretrained.layout import Medium

# The rows that deserve a second look, under a flag such as `filled:Age`. Only flags that some have.
Flags = dict[str, np.ndarray]


class Encoded(NamedTuple):
    values: np.ndarray
    """float32, unless the encoder has a `rescaling`."""
    flags: Flags


@dataclass(frozen=True, eq=False)
class Lesson:
    """The target of the training rows, for inputs that are learnt from it."""

    signals: np.ndarray
    folds: np.ndarray
    is_ordered: bool
    """A fold may then learn from the lower ones alone, and otherwise from all the others."""
    by_output: Callable[[], np.ndarray] | None = None
    """A signal for each output, where `signals` stand for many with a few."""

    def in_full(self) -> Lesson:
        return replace(self, signals=self.by_output()) if self.by_output else self


@dataclass(frozen=True, eq=False)
class Material:
    """All that encoders are fitted on. It holds the training rows and no others."""

    config: Config
    examples: Examples
    types: dict[str, ColumnType]
    """The columns that are features."""
    rows_in_all: int
    """With those held out, for estimates of memory."""
    marks_filled: bool = False
    """Whether the model wants to know which cells were missing."""
    derivation: Encoding | None = None
    raw: Collection[str] = ()
    """The inputs that the network wants unscaled."""
    images: Collection[str] = ()
    """Those that it takes for images."""
    lesson: Callable[[], Lesson] | None = None
    """Given if the model wants such inputs."""

    def columns_of(self, kind: str) -> list[str]:
        return [name for name, each in self.types.items() if each.kind == kind]

    def pretrained(self, medium: Medium) -> Pretrained | None:
        name = getattr(self.config.preprocess, key := f"{medium}_encoder")
        return (
            Pretrained.named(name, medium, self.config.place(f"preprocess.{key}")) if name else None
        )

    def scale_of(self, name: str) -> str:
        return "none" if name in self.raw else self.config.preprocess.scale


@dataclass(frozen=True, eq=False)
class Column:
    """Part of an input as the user knows it, for a report."""

    name: str
    input: str
    span: slice
    """Where it lies in that input."""
    values: np.ndarray
    """Numbers, seconds since 1970, or positions in `labels`. NaN where missing."""
    kind: str = "number"
    labels: list[str] = field(default_factory=list)
    number: int = 0
    """Its place in the page's table of columns."""


class Encoder(ABC):
    """Each kind is a frozen dataclass with a `name`, a `shape`, and a `form` that names it."""

    if TYPE_CHECKING:

        @property
        def name(self) -> str: ...

        @property
        def shape(self) -> tuple[int, ...]: ...

    @classmethod
    @abstractmethod
    def fit(cls, material: Material) -> Iterator[tuple[Self, Encoded]]:
        """One for each input that is of this kind, with the training rows as it encodes them."""

    @abstractmethod
    def encode(self, examples: Examples) -> Encoded:
        """A row gives the same values alone as in any batch."""

    @property
    def knows_the_target(self) -> bool:
        """If so, it has `encode_training` of its own."""
        return False

    def encode_training(self, examples: Examples, lesson: Callable[[], Lesson]) -> Encoded:
        """As `fit` encoded its own rows."""
        return self.encode(examples)

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """How to make the input from raw values, for an export."""

    @property
    def required(self) -> dict[str, ColumnType]:
        """The columns that a raw row must have."""
        return {}

    @property
    def choices(self) -> dict[str, list[str]]:
        """The known values of the columns that arrive one-hot."""
        return {}

    @property
    def measurements(self) -> list[int]:
        """The places in a flat input that hold amounts, as opposed to 0 or 1."""
        return []

    @property
    def rescaling(self) -> tuple[float, float] | None:
        """A factor and an offset that are applied in float32, a batch at a time."""
        return None

    def summaries(self, flags: Sequence[Flags]) -> list[ColumnSummary]:
        """Its lines in the table of columns, given the flags of each part."""
        return []

    def notes(self, training: Examples) -> list[str]:
        """Where the rows could have been taken in another way."""
        return []

    def columns(self, examples: Examples) -> list[Column]:
        """What a report may plot, and shuffle to see what matters."""
        return []

    def encode_points(self, points: np.ndarray) -> np.ndarray:
        """Made-up rows, with a value for each of `columns`. Only asked if those are numbers."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class ColumnEncoder(Encoder):
    """Of one column that is an input of its own."""

    name: str
    column: str
    pretrained: Pretrained | None = None

    KIND: ClassVar[Medium]

    @property
    def required(self) -> dict[str, ColumnType]:
        return {self.column: ColumnType(self.KIND)}

    def summaries(self, flags: Sequence[Flags]) -> list[ColumnSummary]:
        filled = sum(int(np.sum(each.get(f"filled:{self.column}", 0))) for each in flags)
        facts = {"inputs": int(np.prod(self.shape)), "filled": filled, "detail": self._detail}
        return [ColumnSummary.model_validate(facts | {"name": self.column, "kind": self.KIND})]

    @property
    @abstractmethod
    def _detail(self) -> str: ...

    def _flagged(self, by_kind: Flags) -> Flags:
        return {f"{kind}:{self.column}": has for kind, has in by_kind.items() if has.any()}


def far_outside(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Further from the training range than half its width."""
    margin = high / 2 - low / 2
    return (values < low - margin) | (values > high + margin)
