"""What a run keeps of its rows, for intervals, reasons and costs without its data."""

import io
import shlex
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nnrun.errors import refusal
from nnrun.files import replacing
from nnrun.heads.numbers import NumberHead
from nnrun.inputs import Inputs, Windows
from nnrun.runs import folder
from nnrun.runs.folder import RunFolder
from nnrun.scoring.conformal import Difficulty
from nnrun.seeds import even_positions, sample_positions

if TYPE_CHECKING:
    from nnrun.preprocess.prepared import Prepared

_VALIDATION_ROWS, _VALIDATION_VALUES = 20_000, 100_000
_ROWS_RANKED = 100_000
_BACKGROUND_ROWS, _FEWEST_BACKGROUND_ROWS, _BACKGROUND_VALUES = 1_000, 16, 150_000


@dataclass(frozen=True, eq=False)
class Guides:
    """A part that does not suit the run is absent from its arrays."""

    arrays: dict[str, np.ndarray]

    @classmethod
    def of(cls, prepared: Prepared, validated: np.ndarray | None) -> Self:
        """`validated` has the answers for the validation rows."""
        return cls(
            _background(prepared) | ({} if validated is None else _errors(prepared, validated))
        )

    @classmethod
    def stored(cls, run: RunFolder, option: str) -> Self:
        if folder.GUIDES not in run.record.checksums:
            raise refusal(
                option,
                "This run is older than that option. With its data in place, add what it lacks: "
                f"nnrun report {shlex.quote(str(run.path))}",
            )
        with np.load(io.BytesIO(run.verified(folder.GUIDES)), allow_pickle=False) as file:
            return cls(dict(file))

    def save(self, run: RunFolder) -> None:
        arrays: dict[str, Any] = self.arrays
        with replacing(run.path / folder.GUIDES) as partial:
            np.savez(partial, **arrays)

    def require_validation(self, option: str) -> None:
        if not self.arrays.keys() & {"errors", "truth"}:
            message = "This run has no validation rows to go by. Train with `split.validation`."
            raise refusal(option, message)

    def sizes(self, inputs: Inputs, predicted: np.ndarray) -> np.ndarray:
        """The units of `errors`, for each row."""
        if "knots" not in self.arrays:
            return _spreads(inputs)
        difficulty = Difficulty(*(self.arrays[name] for name in ("knots", "scaling", "weights")))
        return difficulty.of(_flat(inputs), predicted)

    def background(self, names: list[str]) -> Inputs:
        return Inputs((name, self.arrays[f"background {at}"]) for at, name in enumerate(names))


def _flat(inputs: Inputs) -> np.ndarray:
    flat = [each for each in inputs.values() if each.ndim == 2 and each.dtype == np.float32]
    return np.hstack([np.zeros((inputs.rows, 0), np.float32), *flat])


def _spreads(inputs: Inputs) -> np.ndarray:
    (windows,) = inputs.values()
    assert isinstance(windows, Windows)
    return windows.scaling[:, 1:]


def _errors(prepared: Prepared, predicted: np.ndarray) -> dict[str, np.ndarray]:
    head, part = prepared.preprocessor.head, prepared.rows_of("validation")
    if len(head.labels) == 2:
        rows = sample_positions(len(predicted), _VALIDATION_ROWS)
        return {"truth": part.truth[rows].astype(np.int8), "given": predicted[rows, 1]}
    if not isinstance(head, NumberHead):
        return {}
    truth, predicted = (head.learnt(part.by_input(each)) for each in (part.truth, predicted))
    most = min(_VALIDATION_ROWS, max(1_000, _VALIDATION_VALUES // truth.shape[1]))
    rows = sample_positions(len(truth), most)
    inputs, errors = part.inputs.take(rows), (truth - predicted)[rows]
    if part.origins:
        is_varied = ~part.origins.history.is_constant(part.origins.ends[rows])
        return {"errors": (errors / _spreads(inputs))[is_varied].astype(np.float32)}
    difficulty, sizes = Difficulty.fit(_flat(inputs), predicted[rows], errors)
    return vars(difficulty) | {"errors": (errors / sizes).astype(np.float32)}


def _background(prepared: Prepared) -> dict[str, np.ndarray]:
    """Training rows, evenly from the lowest target to the highest, and where each column lies."""
    train, encoders = prepared.parts["train"], prepared.preprocessor.encoders
    first = train.examples.take(np.arange(1))
    found = [[(c.name, c.span.start, c.span.stop) for c in e.columns(first)] for e in encoders]
    if train.origins or not any(found):
        return {}
    spans = [
        (name, at, start, stop)
        for at, (encoder, own) in enumerate(zip(encoders, found, strict=True))
        for name, start, stop in own or [(encoder.name, 0, encoder.shape[0])]
    ]
    count = max(_FEWEST_BACKGROUND_ROWS, _BACKGROUND_VALUES // train.inputs.width)
    count = min(count, _BACKGROUND_ROWS, len(train.truth))
    order = sample_positions(len(train.truth), _ROWS_RANKED)
    order = order[np.argsort(train.truth[order].reshape(len(order), -1)[:, 0], kind="stable")]
    rows = train.inputs.take(order[even_positions(len(order), count)])
    return {
        "columns": np.array([name for name, *_ in spans]),
        "spans": np.array([span for _, *span in spans]),
    } | {f"background {at}": each for at, each in enumerate(rows.values())}
