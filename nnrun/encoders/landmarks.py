"""How near a vector is to some of the training rows, which lets a ridge regression bend."""

import base64
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from nnrun.seeds import sample_positions

_MOST, _MOST_VALUES = 2_048, 50_000_000
_SHARPNESS = 0.6  # for vectors of length 1
_JITTER = 1e-3


@dataclass(frozen=True)
class Landmarks:
    count: int
    step: float
    levels: str
    """Their values in steps, row by row, as signed bytes in Base64."""

    FORMULA = (
        f"exp(-{_SHARPNESS} * squared distance) to each of scores.landmarks, whose `levels` are "
        "signed bytes in Base64, row by row, in units of `step`"
    )

    @classmethod
    def among(cls, vectors: np.ndarray) -> Self:
        most = min(_MOST, _MOST_VALUES // len(vectors)) if vectors.size else 0
        chosen = vectors[sample_positions(len(vectors), most)]
        step = float(np.abs(chosen).max(initial=0)) / 127 or 1
        return cls(
            len(chosen), step, base64.b64encode((chosen / step).round().astype("b")).decode()
        )

    def nearness(self, vectors: np.ndarray) -> np.ndarray:
        if not self.count:
            return vectors[:, :0]
        points = self._points.astype(vectors.dtype, copy=False)
        distances = np.square(vectors).sum(axis=1, keepdims=True) - 2 * vectors @ points.T
        return np.exp(-_SHARPNESS * (distances + np.square(points).sum(axis=1)))

    def whitening(self) -> np.ndarray:
        """After this matrix, a ridge regression on the nearness is one with a Gaussian kernel."""
        from scipy.linalg import solve_triangular

        if not self.count:
            return np.zeros((0, 0), np.float32)
        lower = np.linalg.cholesky(self.nearness(self._points) + _JITTER * np.eye(self.count))
        return solve_triangular(lower.astype("f"), np.eye(self.count, dtype="f"), lower=True).T

    @cached_property
    def _points(self) -> np.ndarray:
        return np.frombuffer(base64.b64decode(self.levels), "b").reshape(self.count, -1) * self.step
