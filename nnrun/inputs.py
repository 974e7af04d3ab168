"""What a network is given: arrays by name, with the rows along the first axis of each."""

import hashlib
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnrun import scratch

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

    @property
    def row_bytes(self) -> int:
        """What a row takes where it is held. Windows take nothing of their own."""
        return sum(array[:1].nbytes for array in self.values() if isinstance(array, np.ndarray))

    def take(self, rows: np.ndarray | slice) -> Inputs:
        def taken(array: np.ndarray) -> np.ndarray:
            if isinstance(rows, slice) or not scratch.is_mapped(array):
                return array[rows]
            return scratch.take(array, np.flatnonzero(rows) if rows.dtype == bool else rows)

        return Inputs({name: taken(array) for name, array in self.items()})

    def hashes(self) -> np.ndarray:
        """64 bits for each row, the same on every machine."""
        total = np.zeros(self.rows, np.uint64)
        for name, array in self.items():
            size = math.prod(array.shape[1:]) * array.itemsize
            word = np.dtype(np.uint8 if size % 4 else np.uint32)
            digest = hashlib.shake_128(name.encode()).digest(8 * size // word.itemsize)
            for piece in scratch.pieces(len(array), 4 * len(digest)):
                cells = np.ascontiguousarray(array[piece]).reshape(len(array[piece]), -1)
                total[piece] += cells.view(np.uint8).view(word) @ np.frombuffer(digest, "<u8")
        return total

    def joined(self) -> np.ndarray:
        """Several inputs side by side, each flat. A single one keeps its shape."""
        arrays = [*self.values()]
        if not arrays[1:]:
            return arrays[0]
        joined = scratch.zeros((self.rows, self.width), np.result_type(*arrays))
        for piece in scratch.pieces_of(joined):
            joined[piece] = np.hstack([a[piece].reshape(len(a[piece]), -1) for a in arrays])
        return joined
