"""The scores of predictions. The history, the final table and `evaluate` all come from here.

Written in NumPy, and tested against scikit-learn, whose import takes longer than a small fit.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from nnrun.scoring.labels import LABEL_SCORES

Scores = dict[str, float]

_PROBABILITY_FLOOR = 1e-7  # float32 cannot tell less than this from certainty


def class_probabilities(outputs: np.ndarray) -> np.ndarray:
    """A column for each class, also where one sigmoid unit stands for two."""
    return np.hstack([1 - outputs, outputs]) if outputs.shape[1] == 1 else outputs


def row_log_loss(truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """A code below 0 is a class that the model does not know, and so gave no chance."""
    given = np.where(truth < 0, 0, probabilities[np.arange(len(truth)), np.maximum(truth, 0)])
    return -np.log(np.maximum(given, _PROBABILITY_FLOOR), dtype=np.float64)


def f1(truth: np.ndarray, predicted: np.ndarray, classes: int) -> float:
    """Of the second class where there are two, else the mean over the classes that occur."""
    hits = np.bincount(predicted[predicted == truth], minlength=classes)
    mentions = np.bincount(np.concatenate([predicted, truth[truth >= 0]]), minlength=classes)
    counted = mentions > 0
    counted[0] &= classes > 2
    return float(np.mean(2 * hits[counted] / mentions[counted])) if counted.any() else 0.0


def _area_under_roc(is_positive: np.ndarray, score: np.ndarray) -> float:
    positives, negatives = np.sort(score[is_positive]), np.sort(score[~is_positive])
    if not (len(positives) and len(negatives)):
        return math.nan
    below = np.searchsorted(negatives, positives) + np.searchsorted(negatives, positives, "right")
    return float(below.sum()) / (2 * len(positives) * len(negatives))


def _auc(truth: np.ndarray, probabilities: np.ndarray) -> float:
    present = [1] if probabilities.shape[1] == 2 else np.unique(truth[truth >= 0]).tolist()
    areas = [_area_under_roc(truth == code, probabilities[:, code]) for code in present]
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
    "accuracy": lambda truth, given: float(np.mean(given.argmax(axis=1) == truth)),
    "f1": lambda truth, given: f1(truth, given.argmax(axis=1), given.shape[1]),
    "auc": _auc,
    "log_loss": lambda truth, given: float(row_log_loss(truth, given).mean()),
    # These take a column for each target, in the target's own units.
    "mse": lambda truth, given: float(np.square(_errors(truth, given)).mean()),
    "rmse": lambda truth, given: math.sqrt(np.square(_errors(truth, given)).mean()),
    "mae": lambda truth, given: float(np.abs(_errors(truth, given)).mean()),
    "mase": lambda truth, given: float(_scaled_errors(truth, given).mean()),
    "r2": _r2,
    "rmsle": lambda truth, given: SCORERS["rmse"](np.log1p(truth.clip(0)), np.log1p(given.clip(0))),
    **{name: partial(_mean, by_row) for name, by_row in LABEL_SCORES.items()},
}
HIGHER_IS_BETTER = ("accuracy", "f1", "auc", "r2", "micro_f1", "macro_f1", "exact_match")
# For the scores that are means over rows, each row's own.
ROW_SCORES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "accuracy": lambda truth, given: (given.argmax(axis=1) == truth).astype(np.float64),
    "log_loss": row_log_loss,
    "mse": lambda truth, given: np.square(_errors(truth, given)).mean(axis=1),
    "mae": lambda truth, given: np.abs(_errors(truth, given)).mean(axis=1),
    "mase": _scaled_errors,
    **{name: LABEL_SCORES[name] for name in ("label_loss", "exact_match")},
}
