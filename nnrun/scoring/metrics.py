"""The scores of predictions. The history, the final table and `evaluate` all come from here.

Written in NumPy, and tested against scikit-learn, whose import takes longer than a small fit.
"""

import math
from collections.abc import Callable
from functools import partial
from operator import itemgetter

import numpy as np

from nnrun import scratch
from nnrun.scaling import to_log
from nnrun.scoring.labels import LABEL_SCORES

Scores = dict[str, float]

NOT_KEPT = -1.0  # stands for a probability that a run has not stored
_PROBABILITY_FLOOR = 1e-7  # float32 cannot tell less than this from certainty


def class_probabilities(outputs: np.ndarray) -> np.ndarray:
    """A column for each class, also where one sigmoid unit stands for two."""
    return np.hstack([1 - outputs, outputs]) if outputs.shape[1] == 1 else outputs


def likeliest(probabilities: np.ndarray) -> np.ndarray:
    """Each row's class. Like the scores, it goes through many rows or classes in pieces."""
    return scratch.by_row(lambda rows: rows.argmax(axis=1).astype(np.int32), probabilities)


def of_class(probabilities: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """A code below 0 is a class that the model does not know, and so gave no chance."""

    def picked(rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
        return np.where(codes < 0, 0, rows[np.arange(len(codes)), np.maximum(codes, 0)])

    return scratch.by_row(picked, probabilities, codes)


def row_log_loss(truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    losses = np.log(
        np.maximum(of_class(probabilities, truth), _PROBABILITY_FLOOR), dtype=np.float64
    )
    return np.negative(losses, out=losses)


def f1(truth: np.ndarray, predicted: np.ndarray, classes: int) -> float:
    """Of the second class where there are two, else the mean over the classes that occur."""
    hits, mentions = np.zeros((2, classes), np.int64)
    for piece in scratch.pieces(len(truth), 8):
        true, chosen = truth[piece], predicted[piece]
        hits += np.bincount(chosen[chosen == true], minlength=classes)
        mentions += np.bincount(np.concatenate([chosen, true[true >= 0]]), minlength=classes)
    counted = mentions > 0
    counted[0] &= classes > 2
    return float(np.mean(2 * hits[counted] / mentions[counted])) if counted.any() else 0.0


def _area_under_roc(is_positive: np.ndarray, score: np.ndarray) -> float:
    positives, negatives = np.sort(score[is_positive]), np.sort(score[~is_positive])
    if not (len(positives) and len(negatives)):
        return math.nan
    below = sum(np.searchsorted(negatives, positives, side).sum() for side in ("left", "right"))
    return float(below) / (2 * len(positives) * len(negatives))


def _auc(truth: np.ndarray, probabilities: np.ndarray) -> float:
    if (probabilities[:1] == NOT_KEPT).any():
        return math.nan
    present = np.array([1]) if probabilities.shape[1] == 2 else np.unique(truth[truth >= 0])
    areas: list[float] = []
    for codes in (present[piece] for piece in scratch.pieces(len(present), len(truth))):
        columns = scratch.by_row(itemgetter((..., codes)), probabilities).T
        areas += map(_area_under_roc, (truth == code for code in codes), columns, strict=True)
    return float(np.mean(areas)) if areas else math.nan


def _r2(truth: np.ndarray, predicted: np.ndarray) -> float:
    variance = truth.var(axis=0)
    if not variance.all():
        return math.nan
    return float(np.mean(1 - np.square(truth - predicted).mean(axis=0) / variance))


def _errors(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """A forecast's truth has one more column: the scale of `mase`."""
    return truth[:, : predicted.shape[1]] - predicted


def _scaled_errors(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return np.abs(_errors(truth, predicted))[:, 0] / truth[:, 1]


def _mean(by_row: Callable[..., np.ndarray], truth: np.ndarray, predicted: np.ndarray) -> float:
    return float(by_row(truth, predicted).mean())


Scorer = Callable[[np.ndarray, np.ndarray], float]

SCORERS: dict[str, Scorer] = {
    # These take class codes and a probability for each class.
    "accuracy": lambda truth, given: float(np.mean(likeliest(given) == truth)),
    "f1": lambda truth, given: f1(truth, likeliest(given), given.shape[1]),
    "auc": _auc,
    "log_loss": lambda truth, given: float(row_log_loss(truth, given).mean()),
    # These take a column for each target, in the target's own units.
    "mse": lambda truth, given: float(np.square(_errors(truth, given)).mean()),
    "rmse": lambda truth, given: math.sqrt(np.square(_errors(truth, given)).mean()),
    "mae": lambda truth, given: float(np.abs(_errors(truth, given)).mean()),
    "mase": lambda truth, given: float(_scaled_errors(truth, given).mean()),
    "r2": _r2,
    "rmsle": lambda truth, given: SCORERS["rmse"](to_log(truth), to_log(given)),
    **{name: partial(_mean, by_row) for name, by_row in LABEL_SCORES.items()},
}
HIGHER_IS_BETTER = ("accuracy", "f1", "auc", "r2", "micro_f1", "macro_f1", "exact_match")
# For the scores that are means over rows, each row's own.
ROW_SCORES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "accuracy": lambda truth, given: (likeliest(given) == truth).astype(np.float64),
    "log_loss": row_log_loss,
    "mse": lambda truth, given: np.square(_errors(truth, given)).mean(axis=1),
    "mae": lambda truth, given: np.abs(_errors(truth, given)).mean(axis=1),
    "mase": _scaled_errors,
    **{name: LABEL_SCORES[name] for name in ("label_loss", "exact_match")},
}
