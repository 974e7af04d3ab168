"""Scores and thresholds where a row has any number of labels.

The truth has a 0 or 1 for each label. `predicted` has their probabilities, and then the decisions.
"""

import numpy as np

_CUTS = np.r_[np.arange(1, 10) / 500, np.arange(1, 50) / 50]
# A label's own best threshold counts half once it has so many rows.
_ROWS_FOR_OWN_THRESHOLD = 50


def decided(probabilities: np.ndarray, thresholds: np.ndarray | float = 0.5) -> np.ndarray:
    return np.hstack([probabilities, probabilities >= thresholds]).astype(np.float32)


def halves(predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count = predicted.shape[1] // 2
    return predicted[:, :count], predicted[:, count:] > 0


def _hits_and_mentions(truth: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    chosen = halves(predicted)[1]
    return 2.0 * (chosen & (truth > 0)), chosen + truth.astype(np.float64)


def _ratio_by_row(hits: np.ndarray, mentions: np.ndarray) -> np.ndarray:
    """The mean F1 of the columns that occur, with each row's pull on it."""
    hits, mentions = (each[:, mentions.any(axis=0)] for each in (hits, mentions))
    if not hits.size:
        return np.zeros(len(hits))
    f1 = hits.sum(axis=0) / mentions.sum(axis=0)
    return (f1 + (hits - f1 * mentions) / mentions.mean(axis=0)).mean(axis=1)


def micro_f1_by_row(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    pooled = (each.sum(axis=1, keepdims=True) for each in _hits_and_mentions(truth, predicted))
    return _ratio_by_row(*pooled)


def macro_f1_by_row(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return _ratio_by_row(*_hits_and_mentions(truth, predicted))


def exact_match_by_row(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return (halves(predicted)[1] == truth).all(axis=1).astype(np.float64)


def label_loss_by_row(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    given = halves(predicted)[0]
    return -np.log(np.where(truth > 0, given, 1 - given).clip(1e-7), dtype=np.float64).mean(axis=1)


LABEL_SCORES = {
    "micro_f1": micro_f1_by_row,
    "macro_f1": macro_f1_by_row,
    "exact_match": exact_match_by_row,
    "label_loss": label_loss_by_row,
}


def best_thresholds(truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """For F1. That of a label with few rows is drawn towards the best one for all labels."""
    is_so, rows = truth > 0, truth.sum(axis=0)
    hits = np.array([((probabilities >= cut) & is_so).sum(axis=0) for cut in _CUTS])
    mentions = np.array([(probabilities >= cut).sum(axis=0) for cut in _CUTS]) + rows

    def best(f1: np.ndarray) -> np.ndarray:
        """The middle of those that do about as well as any."""
        is_good = f1 >= 0.995 * f1.max(axis=0)
        return _CUTS @ is_good / is_good.sum(axis=0)

    shared = best(hits.sum(axis=1) / np.maximum(mentions.sum(axis=1), 1))
    trust = rows / (rows + _ROWS_FOR_OWN_THRESHOLD) * hits.any(axis=0)
    return (trust * best(hits / np.maximum(mentions, 1)) + (1 - trust) * shared).round(3)
