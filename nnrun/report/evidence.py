"""The rows that a report draws on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from nnrun.seeds import Stream, generator

# Encoded inputs to class probabilities, or to targets in their own units.
Predict = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Scored:
    """One part of the split with the network's answers."""

    part: str
    truth: np.ndarray
    predicted: np.ndarray


@dataclass(frozen=True, eq=False)
class Units:
    """Rows that belong together, and so count as one piece of evidence."""

    codes: np.ndarray
    noun: str


@dataclass(frozen=True, eq=False)
class Column:
    """An input as the user knows it."""

    name: str
    number: int
    """Its place in the page's table of columns."""
    span: slice
    """Where it lies in the encoded inputs."""
    values: np.ndarray
    """Numbers, seconds since 1970, or positions in `labels`. NaN where missing."""
    kind: str = "number"
    labels: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Sample:
    """A bounded number of rows of one part."""

    part: str
    inputs: np.ndarray
    truth: np.ndarray
    columns: list[Column]


def sample_positions(rows: int, most: int, seed: int = 0) -> np.ndarray:
    """Up to `most` positions in random order, so that any leading stretch is a sample too."""
    return generator(seed, Stream.REPORT).choice(rows, min(rows, most), replace=False)
