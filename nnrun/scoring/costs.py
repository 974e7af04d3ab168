"""The threshold between two classes at which mistakes cost least."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nnrun.errors import refusal

# Short enough to type, and finer at the ends, where a rare class needs it.
THRESHOLDS = np.concatenate([np.arange(1, 10), np.arange(10, 991, 10), np.arange(991, 1000)]) / 1000


def reaching(probabilities: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """How many are at or above each threshold."""
    cuts = thresholds.astype(probabilities.dtype)
    return len(probabilities) - np.searchsorted(np.sort(probabilities), cuts)


@dataclass(frozen=True)
class Costs:
    miss: float
    false_alarm: float

    @classmethod
    def of(cls, given: str | Mapping[str, float]) -> Self:
        try:
            pairs: Any = (
                [p.split("=") for p in given.split(",")]
                if isinstance(given, str)
                else given.items()
            )
            costs = cls(**{name.strip(): float(value) for name, value in pairs})
            if len(pairs) == 2 and all(0 < each < math.inf for each in vars(costs).values()):
                return costs
        except TypeError, ValueError, AttributeError:
            pass
        raise refusal("cost", "Give two amounts above 0, like miss=500,false_alarm=100.")

    def totals(self, truth: np.ndarray, given: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        """`given` is the probability of the positive class."""
        missed = np.sum(truth == 1) - reaching(given[truth == 1], thresholds)
        return self.miss * missed + self.false_alarm * reaching(given[truth != 1], thresholds)

    def cheapest(self, truth: np.ndarray, given: np.ndarray) -> float:
        """Among equals, the nearest to where exact probabilities would put it."""
        totals = self.totals(truth, given, thresholds := np.r_[0, THRESHOLDS, 1])
        best, ideal = thresholds[totals == totals.min()], 1 / (1 + self.miss / self.false_alarm)
        return float(best[np.abs(best - ideal).argmin()])

    def beside_all_and_none(
        self, truth: np.ndarray, given: np.ndarray, threshold: float
    ) -> dict[str, float]:
        totals = self.totals(truth, given, np.array([threshold, 0, 2])).tolist()
        return dict(zip(("cost", "cost_of_all", "cost_of_none"), totals, strict=True))
