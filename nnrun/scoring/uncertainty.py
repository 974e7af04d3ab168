"""How far a score can be trusted, and whether two models differ by more than luck.

Each score is written as the mean of one value per row: exactly for accuracy and squared error,
and to first order for the others. Intervals and paired tests then take one pass over the rows,
and rows that belong together are simply added up first.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nnrun.scaling import to_log
from nnrun.scoring.labels import LABEL_SCORES
from nnrun.scoring.metrics import ROW_SCORES, SCORERS, likeliest
from nnrun.seeds import Stream, generator

SIGNIFICANCE = 0.05
ROOTS = ("rmse", "rmsle")  # of the mean of their row values

_Z = 1.959964
# Few and long, so that one block hardly resembles the next.
BLOCKS = 8
_FLIPS, _MOST_UNITS_FLIPPED, _MOST_UNITS_ENUMERATED = 4_000, 200, 12


def _auc_values(truth: np.ndarray, given: np.ndarray) -> np.ndarray:
    """DeLong's placements, for two classes."""
    is_positive, scores = truth == 1, given[:, 1]
    area, values = SCORERS["auc"](truth, given), np.empty(len(truth))
    for rows, sign in ((is_positive, 1), (~is_positive, -1)):
        own, others = sign * scores[rows], np.sort(sign * scores[~rows])
        beaten = np.searchsorted(others, own) + np.searchsorted(others, own, "right")
        values[rows] = area + (beaten / (2 * len(others)) - area) / rows.mean()
    return values


def _macro_f1_values(truth: np.ndarray, given: np.ndarray) -> np.ndarray:
    chosen, classes = likeliest(given), given.shape[1]
    is_hit, is_known = chosen == truth, truth >= 0
    mentions = np.bincount(np.concatenate([chosen, truth[is_known]]), minlength=classes)
    weight = len(truth) / np.maximum(mentions, 1) / np.count_nonzero(mentions)
    each = 2 * np.bincount(chosen[is_hit], minlength=classes) / np.maximum(mentions, 1)
    gain = (2 * is_hit - each[chosen]) * weight[chosen] - is_known * (each * weight)[truth]
    return each[mentions > 0].mean() + gain


def _unexplained_values(truth: np.ndarray, given: np.ndarray) -> np.ndarray:
    """1 - r2. The variance that it divides by is estimated from the same rows."""
    errors, spreads = np.square(truth - given), np.square(truth - truth.mean(axis=0))
    variance = spreads.mean(axis=0)
    share = errors.mean(axis=0) / variance
    return (share + (errors - share * spreads) / variance).mean(axis=1)


_ROW_VALUES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    **ROW_SCORES,
    **LABEL_SCORES,
    "auc": _auc_values,
    "f1": _macro_f1_values,
    "rmse": ROW_SCORES["mse"],
    "rmsle": lambda *both: ROW_SCORES["mse"](*map(to_log, both)),
    "r2": _unexplained_values,
}


def row_values(
    metric: str, truth: np.ndarray, predicted: np.ndarray, units: np.ndarray | None = None
) -> np.ndarray:
    values = _ROW_VALUES[metric](truth, predicted)
    if units is None or metric not in ("auc", "f1"):
        return values
    # A unit with much of a class pulls the score towards itself, and so hides how far off it is.
    pairs = np.unique(units * (truth.max() + 3) + truth + 2, return_inverse=True)[1]
    share = np.bincount(pairs)[pairs] / np.bincount(truth + 2)[truth + 2]
    deviations = (values - values.mean()) / np.maximum(1 - share, 0.5)
    return values.mean() + deviations - deviations.mean()


def student_quantile(freedom: float) -> float:
    """For a two-sided 95% interval."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.975))


def _by_unit(values: np.ndarray, units: np.ndarray | None) -> np.ndarray:
    return values if units is None else np.bincount(units, values)


def interval(
    metric: str, values: np.ndarray, units: np.ndarray | None, rarest: int
) -> tuple[float, float] | None:
    """At 95%. `rarest` is the number of rows of the smallest class."""
    mean = float(values.mean())
    deviations = _by_unit(values - mean, units)
    if (count := len(deviations)) < 2:
        return None
    variance = float(np.square(deviations / len(values)).sum())
    is_binomial = metric == "accuracy" and units is None
    if not is_binomial:
        variance *= count / (count - 1)
    if metric in ("rmse", "rmsle", "r2", "mae", "mase"):
        # Squared errors are skewed, and their logarithm much less so.
        error = math.sqrt(variance) / mean if mean else 0
        factor = math.exp(min(student_quantile(_freedom(deviations)) * error, 50))
        low, high = mean / factor, mean * factor
        if metric == "r2":
            return 1 - high, 1 - low
        return (math.sqrt(low), math.sqrt(high)) if metric in ROOTS else (low, high)
    # The spread of auc comes mostly from the rarer class, and is only as well known as that.
    freedom = min(_freedom(deviations), max(1, rarest - 1) if metric == "auc" else count)
    quantile = _Z if is_binomial else student_quantile(freedom)
    mean = min(max(mean, 0), 1)
    if variance > 1e-20 and 0 < mean < 1:
        return _wilson(mean, min(mean * (1 - mean) / variance, len(values)), quantile)
    # A perfect score shows no spread, which does not make it certain.
    return _wilson(mean, count if metric == "accuracy" else min(count, rarest), quantile)


def _freedom(deviations: np.ndarray) -> float:
    """Satterthwaite's degrees: a variance that rests on a few large units is poorly known."""
    squares = np.square(deviations / (np.abs(deviations).max() or 1))
    if not (scatter := squares.var()):
        return len(squares) - 1
    return min(len(squares) - 1, 2 * len(squares) * squares.mean() ** 2 / scatter)


def _wilson(share: float, trials: float, quantile: float) -> tuple[float, float]:
    pull = quantile**2 / trials
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = ((share + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
    return max(0.0, min(low, share)), min(1.0, max(high, share))


def blocks(moments: np.ndarray, count: int = BLOCKS) -> np.ndarray:
    """Numbers consecutive stretches of about equal size from 0, without parting a moment."""
    earlier = np.searchsorted(np.sort(moments), moments)
    return np.unique(earlier * count // len(moments), return_inverse=True)[1]


class Paired(NamedTuple):
    p_value: float
    noise: float
    """A gap between the two means is significant if it is larger than this."""


def paired_test(first: np.ndarray, second: np.ndarray, units: np.ndarray | None) -> Paired:
    """The chance of so large a gap if swapping the two models' values in a unit changed nothing.

    For accuracy this is McNemar's test. Fewer than six differing units can never reach 0.05.
    """
    count = len(gaps := _by_unit(first - second, units))
    gaps = gaps[np.abs(gaps) > 1e-12 * np.abs(first).max()]
    if not len(gaps):
        return Paired(1.0, 0.0)
    gaps, scale = gaps / np.abs(gaps).max(), float(np.abs(gaps).max()) / len(first)
    total, squares = abs(float(gaps.sum())), float(np.square(gaps).sum())
    if len(gaps) > _MOST_UNITS_FLIPPED:
        p_value, critical = math.erfc(total / math.sqrt(2 * squares)), _Z * math.sqrt(squares)
    else:
        totals = np.sort(np.abs(np.einsum("ij,j", 1.0 - 2 * _flips(len(gaps)), gaps))) + 1e-9
        p_value = float(np.mean(totals >= total))
        critical = float(totals[-math.ceil(SIGNIFICANCE * len(totals))])
    # A real gap widens the flipped totals too. Taking it out leaves the decision as it is.
    scatter, at_the_limit = (squares - each**2 / count for each in (total, critical))
    shrinkage = math.sqrt(max(scatter, 0) / at_the_limit) if at_the_limit > 1e-6 else 1
    return Paired(p_value, critical * shrinkage * scale)


def _flips(units: int) -> np.ndarray:
    if units <= _MOST_UNITS_ENUMERATED:
        return np.arange(2**units)[:, None] >> np.arange(units) & 1
    flips = generator(0, Stream.REPORT).integers(0, 2, (_FLIPS, units), np.int8)
    flips[0] = 0  # what was observed counts as one of the draws
    return flips
