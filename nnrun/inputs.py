"""What a network is given: arrays by name, with the rows along the first axis of each."""

from __future__ import annotations

import math

import numpy as np


class Inputs(dict[str, np.ndarray]):
    @property
    def rows(self) -> int:
        return len(next(iter(self.values())))

    @property
    def width(self) -> int:
        """The numbers in one row."""
        return sum(math.prod(array.shape[1:]) for array in self.values())

    def take(self, rows: np.ndarray | slice) -> Inputs:
        return Inputs({name: array[rows] for name, array in self.items()})

    def joined(self) -> np.ndarray:
        """Several inputs side by side, each flat. A single one keeps its shape."""
        arrays = [*self.values()]
        return np.hstack([a.reshape(len(a), -1) for a in arrays]) if arrays[1:] else arrays[0]
