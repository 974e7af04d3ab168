"""What the encoders of text and photos share: a long vector for each cell, whole or condensed."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from nnrun.data.examples import Examples
from nnrun.encoders.base import Column, ColumnEncoder, Encoded, Flags, Lesson, Material
from nnrun.encoders.condensing import Wide, condense
from nnrun.encoders.landmarks import Landmarks
from nnrun.limits import require_memory

# A whole vector gets this length, at which usual learning rates suit it.
_LENGTH = 6
_STRAIGHT = 0.2  # the weight of an embedding itself, beside its nearness to the landmarks
_BYTES_PER_INPUT = 8  # as float16: here, on the way to the engine and back, and resident there


class Raw(NamedTuple):
    inputs: Wide
    is_empty: np.ndarray
    flags: Flags
    """By kind alone."""


@dataclass(frozen=True)
class Scores:
    weights: list[list[float]]
    """For each score: one for each input, and then for each landmark."""
    offsets: list[float]
    landmarks: Landmarks

    @classmethod
    def fit(cls, inputs: Wide, lesson: Lesson) -> tuple[Self, np.ndarray]:
        """And those of the training rows."""
        landmarks = Landmarks.among(inputs.dense)
        whitening, cut = landmarks.whitening(), inputs.width
        bent = np.hstack([_STRAIGHT * inputs.dense, landmarks.nearness(inputs.dense) @ whitening])
        found = condense(Wide(inputs.sparse, bent), lesson.in_full())
        weights = np.vstack([found.weights[:cut], whitening @ found.weights[cut:]])
        weights[cut - inputs.dense.shape[1] : cut] *= _STRAIGHT
        return cls([*map(_rounded, weights.T)], _rounded(found.offsets), landmarks), found.scores

    def of(self, inputs: Wide) -> np.ndarray:
        """In float64, so that the order of the sums, which follows the batch, does not show."""
        dense = np.hstack([inputs.dense, self.landmarks.nearness(inputs.dense.astype(np.float64))])
        return Wide(inputs.sparse, dense).times(self._matrix) + self.offsets

    @cached_property
    def _matrix(self) -> np.ndarray:
        return np.ascontiguousarray(np.array(self.weights).T)


@dataclass(frozen=True, kw_only=True)
class VectorEncoder(ColumnEncoder):
    center: list[float] = field(default_factory=list)
    spread: float = 1
    """These standardise the dense part as a whole."""
    scores: Scores | None = None

    @abstractmethod
    def _raw(self, examples: Examples) -> Raw: ...

    @property
    def _sparse_width(self) -> int:
        return 0

    def fitted(self, material: Material) -> tuple[Self, Encoded]:
        raw = self._raw(material.examples)
        dense = raw.inputs.dense[~raw.is_empty] if not raw.is_empty.all() else raw.inputs.dense
        center, spread = dense.mean(axis=0), float(np.sqrt(dense.var(axis=0).sum()))
        encoder = replace(self, center=_rounded(center), spread=spread or 1)
        if not material.lesson:
            require_memory(
                _BYTES_PER_INPUT * material.rows_in_all * encoder.shape[0],
                material.config.place("dataset.path"),
                f'{material.rows_in_all:,} rows of "{self.column}"',
                "Train on a sample of them.",
            )
            return encoder, encoder._encoded(raw)
        scores, own = Scores.fit(encoder._standardised(raw), material.lesson())
        encoder = replace(encoder, scores=scores)
        return encoder, encoder._encoded(raw, own)

    def encode(self, examples: Examples) -> Encoded:
        return self._encoded(self._raw(examples))

    @property
    def knows_the_target(self) -> bool:
        return self.scores is not None

    def encode_training(self, examples: Examples, lesson: Callable[[], Lesson]) -> Encoded:
        raw = self._raw(examples)
        scores = Scores.fit(self._standardised(raw), lesson())[1] if self.scores else None
        return self._encoded(raw, scores)

    @property
    def shape(self) -> tuple[int, ...]:
        width = len(self.scores.offsets) if self.scores else self._sparse_width + len(self.center)
        return (width + 1,)

    @property
    def measurements(self) -> list[int]:
        return [*range(self.shape[0] - 1)] if self.scores else []

    @property
    def rescaling(self) -> tuple[float, float] | None:
        return None if self.scores else (_LENGTH, 0)

    def describe(self) -> dict[str, Any]:
        vector = "the terms, if any; then (embedding - center) / spread; all 0 for an empty cell"
        inputs = f"{_LENGTH} * vector; then 1 if the cell is empty"
        if self.scores:
            vector += f"; then, of that embedding, {Landmarks.FORMULA}"
            inputs = "scores.weights @ vector + scores.offsets; then 1 if the cell is empty"
        embedding = {"embedding": self.pretrained.describe()} if self.pretrained else {}
        described = {"column": self.column, "inputs": inputs, "vector": vector}
        return described | {"numbers": "Under this input's name in preprocess.json."} | embedding

    def columns(self, examples: Examples) -> list[Column]:
        blank = np.full(len(examples), np.nan)
        return [Column(self.column, self.name, slice(0, self.shape[0]), blank, self.KIND)]

    def _standardised(self, raw: Raw) -> Wide:
        dense = (raw.inputs.dense - np.array(self.center, np.float32)) / np.float32(self.spread)
        dense[raw.is_empty] = 0
        return Wide(raw.inputs.sparse, dense)

    def _encoded(self, raw: Raw, scores: np.ndarray | None = None) -> Encoded:
        inputs = self._standardised(raw)
        values = np.zeros(
            (len(raw.is_empty), *self.shape), np.float32 if self.scores else np.float16
        )
        if self.scores:
            values[:, :-1] = self.scores.of(inputs) if scores is None else scores
        else:
            values[:, self._sparse_width : -1] = inputs.dense
            if inputs.sparse is not None:
                cells = inputs.sparse.tocoo()
                values[cells.row, cells.col] = cells.data
        values[:, -1] = raw.is_empty / (1 if self.scores else _LENGTH)
        return Encoded(values, self._flagged({"filled": raw.is_empty} | raw.flags))


def _rounded(values: np.ndarray) -> list[float]:
    return values.astype(np.float64).round(6).tolist()
