"""16-bit images on the scale of 8-bit ones. Few cameras use all 16 bits, so white is fitted."""

from __future__ import annotations

import numpy as np

from nnrun.datasets.examples import Examples

FULL_WHITE = 2**16 - 1


def fit_white(examples: Examples) -> int | None:
    """The largest level of the bits that are in use, in all but the odd image."""
    if examples.arrays is None or examples.is_deep is None or not examples.is_deep.any():
        return None
    peaks = examples.arrays.reshape(len(examples), -1).max(axis=1)[examples.is_deep]
    return 2 ** max(8, int(np.quantile(peaks, 0.97, method="higher")).bit_length()) - 1


def on_8_bit_scale(arrays: np.ndarray, is_deep: np.ndarray | None, white: int) -> np.ndarray:
    """As floats, which keep the faint differences of a thermal image or an X-ray."""
    pixels = arrays.astype(np.float32)
    if is_deep is None:  # an array, whose type is all that there is to go by
        is_deep = np.full(len(arrays), arrays.dtype != np.uint8)
    pixels[is_deep] *= np.float32(255 / white)
    return pixels.clip(0, 255, out=pixels)
