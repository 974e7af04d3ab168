"""What a network is given: arrays by name, with the rows along the first axis of each."""

import hashlib
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnrun.limits import rows_per_batch

LARGEST_IN_A_WINDOW = 20  # in standard deviations


@dataclass(frozen=True, eq=False)
class Windows:
    """Stands for an array of (rows, length, channels) that is cut from the series when needed."""

    values: np.ndarray
    bounds: np.ndarray
    """For each row, the first place of its series in `values`, and the last of its window."""
    scaling: np.ndarray
    """For each row, the centre and the spread of its first two channels."""
    length: int

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), self.length, self.values.shape[1]

    def __len__(self) -> int:
        return len(self.bounds)

    def __getitem__(self, rows: np.ndarray | slice) -> Windows:
        return replace(self, bounds=self.bounds[rows], scaling=self.scaling[rows])

    def __array__(self, dtype: object = None, copy: object = None) -> np.ndarray:
        return cut_windows(np, self.values, self.bounds, self.scaling, self.length)

    def targets(self) -> np.ndarray:
        """The first channel."""
        return np.asarray(replace(self, values=self.values[:, :1]))[:, :, 0]


def cut_windows(ops: Any, values: Any, bounds: Any, scaling: Any, length: int) -> Any:
    """`ops` is NumPy, or in the engine's loop Keras's functions of the same names."""
    places = ops.maximum(bounds[:, 1:] + np.arange(1 - length, 1), bounds[:, :1])
    windows = ops.take(values, places, axis=0)
    scores = (windows[:, :, :2] - scaling[:, None, :1]) / scaling[:, None, 1:]
    scores = ops.clip(scores, -LARGEST_IN_A_WINDOW, LARGEST_IN_A_WINDOW)
    return ops.concatenate([scores, windows[:, :, 2:]], axis=2)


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

    def hashes(self) -> np.ndarray:
        """64 bits for each row, the same on every machine."""
        total = np.zeros(self.rows, np.uint64)
        for name, array in self.items():
            cells = np.ascontiguousarray(array).reshape(len(array), -1).view(np.uint8)
            cells = cells if cells.shape[1] % 4 else cells.view(np.uint32)
            digest = hashlib.shake_128(name.encode()).digest(8 * cells.shape[1])
            step = rows_per_batch(32 * cells.shape[1])
            for start in range(0, len(cells), step):
                total[start : start + step] += cells[start : start + step] @ np.frombuffer(
                    digest, "<u8"
                )
        return total

    def joined(self) -> np.ndarray:
        """Several inputs side by side, each flat. A single one keeps its shape."""
        arrays = [*self.values()]
        return np.hstack([a.reshape(len(a), -1) for a in arrays]) if arrays[1:] else arrays[0]
