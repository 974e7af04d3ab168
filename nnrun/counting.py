"""Counts and ranks of the values in an array."""

import numpy as np


def count_distinct(values: np.ndarray) -> int:
    """Without NaN. Sorting is several times as quick as `np.unique` on short columns."""
    ordered = np.sort(values[~np.isnan(values)])
    return int(np.count_nonzero(ordered[1:] != ordered[:-1])) + bool(len(ordered))


def count_dissent(codes: np.ndarray, answers: np.ndarray) -> int:
    """The rows whose answer is not the commonest of their code. Both count from 0."""
    width = answers.max(initial=0) + 1
    pairs, counts = np.unique(codes.astype(np.int64) * width + answers, return_counts=True)
    commonest = np.zeros(codes.max(initial=0) + 1, np.int64)
    np.maximum.at(commonest, pairs // width, counts)
    return int(len(answers) - commonest.sum())


def mid_ranks(values: np.ndarray) -> np.ndarray:
    """From 0 to their number. Equal values share the middle of their places."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[codes]


def is_whole(values: np.ndarray) -> bool:
    return bool(np.all(np.isfinite(values) & (values == np.trunc(values))))
