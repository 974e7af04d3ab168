"""Conformal intervals: the errors on unseen rows, each in units of how hard its row looked."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

_KNOTS, _ROWS_FOR_A_FEATURE, _MOST_INPUTS, _LARGEST_INPUT = 8, 5, 300, 4
_ROUNDS, _LARGEST_RATIO = 4, 5
_PENALTIES = np.geomspace(1, 1e6, 13)
_FEWEST_ROWS = 60  # with fewer, every row gets the same width


@dataclass(frozen=True, eq=False)
class Difficulty:
    """The usual size of each target's error: a gamma regression with a ridge penalty."""

    knots: np.ndarray
    """For each target, the predictions at which the size may bend."""
    scaling: np.ndarray
    """The centre and the spread of each input."""
    weights: np.ndarray

    @classmethod
    def fit(
        cls, inputs: np.ndarray, predicted: np.ndarray, errors: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """And each row's size as the other rows would have it."""
        if inputs.shape[1] > min(_MOST_INPUTS, len(inputs) / _ROWS_FOR_A_FEATURE):
            inputs = inputs[:, :0]
        scaling = np.array([inputs.mean(axis=0), np.maximum(inputs.std(axis=0), 1e-6)])
        knots = np.quantile(predicted, np.linspace(0, 1, _KNOTS + 1), axis=0).T
        blank, sizes = cls(knots, scaling, np.zeros(0)), np.abs(errors)
        sizes += 0.02 * sizes.mean(axis=0) + 1e-30
        fits = [_fit(blank._features(inputs, predicted, at), e) for at, e in enumerate(sizes.T)]
        weights, left_out = (np.array(each) for each in zip(*fits, strict=True))
        return cls(knots, scaling, weights), np.exp(left_out.T)

    def of(self, inputs: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        logs = [
            self._features(inputs, predicted, at) @ each[:-1] + each[-1]
            for at, each in enumerate(self.weights)
        ]
        return np.exp(np.column_stack(logs))

    def _features(self, inputs: np.ndarray, predicted: np.ndarray, target: int) -> np.ndarray:
        center, spread = self.scaling
        scores = ((inputs[:, : len(center)] - center) / spread).clip(
            -_LARGEST_INPUT, _LARGEST_INPUT
        )
        knots = self.knots[target]
        ramps = (predicted[:, [target]] - knots[:-1]) / np.maximum(np.diff(knots), 1e-30)
        return np.hstack([4 * ramps.clip(0, 1), scores, np.abs(scores)], dtype=np.float64)


def _fit(x: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights and then the intercept, with the answer for each row when it is left out."""
    logs = np.log(sizes)
    if len(x) < _FEWEST_ROWS:
        return np.r_[np.zeros(x.shape[1]), logs.mean()], np.full(len(x), logs.mean())
    center = x.mean(axis=0)
    strengths, axes = np.linalg.eigh((x := x - center).T @ x)
    turned, shrinkage = x @ axes, 1 / (strengths[:, None] + _PENALTIES)
    leverages, y = np.square(turned) @ shrinkage + 1 / len(x), logs
    for _ in range(_ROUNDS):
        weights = (turned.T @ (rest := y - y.mean()))[:, None] * shrinkage
        misses = (rest[:, None] - turned @ weights) / (1 - leverages)
        best = np.square(misses).sum(axis=0).argmin()
        slopes, level, left_out = axes @ weights[:, best], y.mean(), y - misses[:, best]
        fitted = x @ slopes + level
        y = fitted + np.minimum(np.exp(logs - fitted), _LARGEST_RATIO) - 1
    return np.r_[slopes, level - center @ slopes], left_out


def rows_needed(level: float) -> int:
    return math.ceil(round(2 / (1 - level), 4)) - 1


def reach(errors: np.ndarray, level: float) -> np.ndarray | None:
    """For each column, the errors that as many fall below as above. None if too few are known."""
    counts = np.isfinite(errors).sum(axis=0)
    if counts.min() < rows_needed(level):
        return None
    beyond = np.floor((counts + 1) * (1 - level) / 2 + 1e-6).astype(int).clip(1)
    ranks = np.array([beyond - 1, counts - beyond])
    return np.take_along_axis(np.sort(errors, axis=0), ranks, axis=0)
