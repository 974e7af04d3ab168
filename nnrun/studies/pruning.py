"""The median rule. It travels with a trial, so a remote worker prunes without asking anyone."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

_FEWEST_CURVES = 4
_WARM_UP_SHARE = 0.2

History = Mapping[str, Sequence[float]]


@dataclass(frozen=True, eq=False)
class MedianRule:
    """Prunes a trial whose best score so far is worse than the median of the finished trials'."""

    column: str
    sign: int
    """Makes the column a cost: lower is better."""
    medians: np.ndarray
    """By epoch."""

    @classmethod
    def of(cls, curves: Sequence[np.ndarray], column: str, sign: int) -> MedianRule | None:
        """From the `best_so_far` of finished trials, if there are enough."""
        if len(curves) < _FEWEST_CURVES:
            return None
        lengths = [len(curve) for curve in curves]
        padded = [np.pad(curve, (0, max(lengths) - len(curve)), "edge") for curve in curves]
        medians = np.median(padded, axis=0)
        medians[: math.ceil(_WARM_UP_SHARE * np.median(lengths))] = np.inf
        return cls(column, sign, medians)

    def judge(self) -> Callable[[int, Mapping[str, float]], bool]:
        """Is given a trial's epochs in turn, and says when it has fallen behind."""
        best = math.inf

        def is_behind(epoch: int, logs: Mapping[str, float]) -> bool:
            nonlocal best
            if math.isnan(score := logs.get(self.column, math.nan)):
                return False
            best = min(best, self.sign * score)
            # From the others' last epoch on, nothing says that a longer trial will not catch up.
            return epoch < len(self.medians) and best > self.medians[epoch - 1]

        return is_behind

    def prunes(self, history: History) -> bool:
        is_behind, scores = self.judge(), history.get(self.column, ())
        return any(is_behind(epoch, {self.column: each}) for epoch, each in enumerate(scores, 1))


def best_so_far(history: History, column: str, sign: int) -> np.ndarray:
    costs = sign * np.array(history[column])
    return np.minimum.accumulate(np.where(np.isnan(costs), np.inf, costs))
