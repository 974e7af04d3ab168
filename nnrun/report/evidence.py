"""The rows that a report draws on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nnrun.encoders.base import Column
from nnrun.inputs import Inputs

# Encoded inputs to class probabilities, or to targets in their own units.
Predict = Callable[[Inputs], np.ndarray]


@dataclass(frozen=True, eq=False)
class Scored:
    """One part of the split with the network's answers."""

    part: str
    truth: np.ndarray
    predicted: np.ndarray


@dataclass(frozen=True, eq=False)
class Sample:
    """A bounded number of rows of one part."""

    part: str
    inputs: Inputs
    truth: np.ndarray
    columns: list[Column]
