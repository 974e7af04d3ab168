"""What the encoders of arrays share."""

import math
from dataclasses import dataclass

import numpy as np

from nnrun import scratch
from nnrun.data.arrays import check_inputs
from nnrun.data.examples import Examples
from nnrun.encoders.base import Encoder, Flags, far_outside
from nnrun.errors import refusal
from nnrun.outliers import is_wild


@dataclass(frozen=True)
class ArrayEncoder(Encoder):
    name: str
    shape: tuple[int, ...]
    low: float
    high: float
    """The range of a row's mean over the training rows."""

    @property
    def takes_images(self) -> bool:
        return False

    @property
    def keeps_depth(self) -> bool:
        """Whether images of 16 bits are wanted as they are."""
        return False

    def as_rows(self, arrays: np.ndarray, source: object) -> np.ndarray:
        """Takes one example or many, flat or not, with or without axes of length 1."""
        wanted = tuple(length for length in self.shape if length != 1)
        for each in (arrays.shape[1:], arrays.shape):
            if tuple(length for length in each if length != 1) in (wanted, (math.prod(wanted),)):
                return arrays.reshape(-1, *self.shape)
        raise refusal(
            source,
            f"The array has shape {arrays.shape}, but the model takes rows of shape {self.shape}. "
            "Reshape it, with the rows along the first axis.",
        )

    def _own_rows(self, examples: Examples) -> np.ndarray:
        check_inputs(arrays := examples.arrays[self.name], examples.table.source)
        return self.as_rows(arrays, examples.table.source)

    def _flags(self, arrays: np.ndarray) -> Flags:
        is_far = far_outside(_row_means(arrays), self.low, self.high)
        return {"range:mean": is_far} if is_far.any() else {}


def range_of_means(arrays: np.ndarray) -> tuple[float, float]:
    means = _row_means(arrays)
    means = means[~is_wild(means)]
    return float(means.min()), float(means.max())


def are_pixels(examples: Examples, name: str) -> bool:
    arrays = examples.arrays[name]
    is_uint8 = arrays.dtype == np.uint8 and arrays.ndim > 2
    is_uint8 = is_uint8 and any(arrays[piece].max() > 1 for piece in scratch.pieces_of(arrays))
    return is_uint8 or name in examples.is_deep


def _row_means(arrays: np.ndarray) -> np.ndarray:
    return scratch.by_row(lambda rows: rows.reshape(len(rows), -1).mean(1, np.float64), arrays)
