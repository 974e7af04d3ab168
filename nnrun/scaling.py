"""Shifting and stretching numbers, in float64."""

import math
from dataclasses import dataclass

import numpy as np

# Far beyond any real value, yet its square is finite in float32.
_LARGEST_INPUT = 1e15


@dataclass(frozen=True)
class Scaling:
    center: float = 0.0
    spread: float = 1.0
    shift: float = 0.0

    def apply(self, values: np.ndarray) -> np.ndarray:
        scaled = np.subtract(values, self.center, dtype=np.float64)
        with np.errstate(over="ignore"):
            scaled /= self.spread
        scaled += self.shift
        return scaled.clip(-_LARGEST_INPUT, _LARGEST_INPUT, out=scaled)


def median_in_place(values: np.ndarray) -> float:
    """Of values without NaN, which it reorders. On short columns `np.median` is mostly overhead."""
    middle = (len(values) - 1) // 2, len(values) // 2
    values.partition(middle)
    return float(values[middle[0]]) / 2 + float(values[middle[1]]) / 2


def to_log(values: np.ndarray) -> np.ndarray:
    return np.log1p(values.clip(0))


def from_log(values: np.ndarray) -> np.ndarray:
    return np.expm1(values.clip(0, 80), dtype=np.float64)


def fit_scaling(
    values: np.ndarray,
    method: str,
    feature_range: tuple[float, float] = (0, 1),
    counts: np.ndarray | None = None,
) -> Scaling:
    """`counts` says how often each value occurs, so that pixels can come as a histogram."""
    if method == "none":
        return Scaling()
    low, high = float(values.min()), float(values.max())
    if method == "minmax":
        bottom, top = feature_range
        return Scaling(low, (high - low) / (top - bottom) or 1.0, bottom)
    if low == high:
        return Scaling(low)
    # In units of the largest value, so that squares neither overflow nor vanish.
    unit = max(high, -low)
    relative = np.divide(values, unit, dtype=np.float64)
    mean = _mean(relative, counts)
    relative -= mean
    deviation = math.sqrt(_mean(np.square(relative, out=relative), counts)) * unit
    if method == "standard":
        return Scaling(mean * unit, deviation or 1.0)
    shares = [0.25, 0.5, 0.75]
    first, median, third = (
        np.quantile(values.astype(np.float64), shares)
        if counts is None
        else np.quantile(values, shares, weights=counts, method="inverted_cdf")
    )
    # A column that is mostly one value has no interquartile range.
    return Scaling(float(median), float(third - first) or deviation or 1.0)


def _mean(values: np.ndarray, counts: np.ndarray | None) -> float:
    return float(values.sum() / values.size if counts is None else np.average(values, None, counts))
