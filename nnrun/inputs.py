"""What a network is given: arrays by name, with the rows along the first axis of each."""

import hashlib
import math

import numpy as np

from nnrun.limits import rows_per_batch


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
