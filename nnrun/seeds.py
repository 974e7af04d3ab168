"""Separate random streams from one seed, so that changing one use leaves the others alone."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    SPLIT = 1
    WEIGHTS = 2
    ORDER = 3
    MEMBERS = 4
    REPORT = 5


def generator(seed: int, stream: Stream, *position: int) -> np.random.Generator:
    return np.random.default_rng([seed, stream, *position])


def sample_positions(rows: int, most: int, seed: int = 0) -> np.ndarray:
    """Up to `most` positions in random order, so that any leading stretch is a sample too."""
    return generator(seed, Stream.REPORT).choice(rows, min(rows, most), replace=False)


def even_positions(rows: int, count: int) -> np.ndarray:
    """The middles of `count` equal stretches."""
    return ((np.arange(count) + 0.5) * rows / count).astype(int)


def sorted_sample(count: int, size: int) -> np.ndarray:
    """Sorted positions of a fixed random sample. Even steps could fall in with a cycle."""
    return np.sort(np.random.default_rng(0).choice(count, min(size, count), replace=False))
