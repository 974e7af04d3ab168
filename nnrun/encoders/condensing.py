"""Thousands of inputs as a few scores, by a ridge regression on the target.

A training row's scores come from other folds, so a model learns how far to trust them.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nnrun.encoders.base import Lesson

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_PENALTY = 0.05  # for rows of length 1. Stopping early does the rest
_MOST_STEPS, _PATIENCE, _LEAST_GAIN = 60, 3, 3e-4


class Wide(NamedTuple):
    """Inputs in two blocks, either of which may have no columns."""

    sparse: csr_array | None
    dense: np.ndarray

    @property
    def width(self) -> int:
        return self.dense.shape[1] + (0 if self.sparse is None else self.sparse.shape[1])

    def times(self, weights: np.ndarray) -> np.ndarray:
        cut = len(weights) - self.dense.shape[1]
        product = self.dense @ weights[cut:]
        return product if self.sparse is None else product + self.sparse @ weights[:cut]

    def against(self, values: np.ndarray) -> np.ndarray:
        blocks = (each for each in self if each is not None)
        return np.vstack([block.T @ values for block in blocks])


class Condensed(NamedTuple):
    weights: np.ndarray
    offsets: np.ndarray
    scores: np.ndarray
    """Of the training rows. Like those that `weights` and `offsets` give, they are standardised."""
    explained: float
    """The share of the target's variance, out of fold."""


def condense(inputs: Wide, lesson: Lesson) -> Condensed:
    """Conjugate gradients for all folds at once, until the held-out rows stop gaining."""
    signals, folds = (
        lesson.signals.astype(np.float32),
        np.unique(lesson.folds, return_inverse=True)[1],
    )
    (rows, count), fits = signals.shape, np.arange(folds.max() + 2)  # the last has all rows
    is_known = folds[:, None] < fits if lesson.is_ordered else folds[:, None] != fits
    known = np.repeat(is_known, count, axis=1).astype(np.float32)
    sizes = np.maximum(known.sum(axis=0), 1)

    def centred(values: np.ndarray) -> np.ndarray:
        """By the rows of each fit, which stands for an intercept."""
        return values - (values * known).sum(axis=0) / sizes

    def own(values: np.ndarray) -> np.ndarray:
        return values.reshape(rows, -1, count)[np.arange(rows), folds]

    targets = centred(np.tile(signals, len(fits)))
    weights, fitted = np.zeros((inputs.width, known.shape[1]), np.float32), np.zeros_like(targets)
    direction = gradient = inputs.against(targets * known)
    total = lowest = float(np.square(own(targets)).mean())
    best, waited = (weights, fitted), 0
    for _ in range(_MOST_STEPS):
        change, size = centred(inputs.times(direction)), _squares(gradient)
        step = size / (_squares(change * known) + _PENALTY * _squares(direction) + 1e-30)
        weights, fitted = weights + step * direction, fitted + step * change
        error = float(np.square(own(targets - fitted)).mean())
        waited = 0 if error < lowest * (1 - _LEAST_GAIN) else waited + 1
        if error < lowest:
            lowest, best = error, (weights, fitted)
        if waited == _PATIENCE:
            break
        gradient = inputs.against((targets - fitted) * known) - _PENALTY * weights
        direction = gradient + _squares(gradient) / (size + 1e-30) * direction

    weights, scores = best[0][:, -count:], own(best[1])
    spread = np.where(scores.std(axis=0) > 1e-9, scores.std(axis=0), np.inf)
    offsets = -inputs.times(weights).mean(axis=0)
    return Condensed(weights / spread, offsets / spread, scores / spread, 1 - lowest / (total or 1))


def _squares(values: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", values, values)
