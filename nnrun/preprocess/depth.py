"""16-bit images as 8-bit ones. Few cameras use all 16 bits, so the range is fitted."""

from __future__ import annotations

import numpy as np

from nnrun.datasets.examples import Examples

_SAMPLE_PIXELS = 2_000_000
_STRAY_SHARE = 0.001  # hot and dead pixels


def fit_deep_range(examples: Examples) -> tuple[int, int] | None:
    """The bits that are in use; or, as for a thermal camera, a narrow band far above zero."""
    if examples.arrays is None or examples.is_deep is None or not examples.is_deep.any():
        return None
    pixels = examples.arrays[examples.is_deep].reshape(examples.is_deep.sum(), -1)
    picks = np.random.default_rng(0).permutation(pixels.shape[1])[
        : _SAMPLE_PIXELS // len(pixels) + 1
    ]
    low, high = map(int, np.quantile(pixels[:, picks], [_STRAY_SHARE, 1 - _STRAY_SHARE]))
    white = 2 ** max(8, high.bit_length()) - 1
    if white == 255 or high - low > white / 4:
        return 0, white
    middle, reach = (low + high) // 2, max(high - low, 128)  # with room for later images
    return middle - reach, middle + reach - 1


def narrowed(examples: Examples, deep_range: tuple[int, int] | None) -> np.ndarray:
    """The examples' arrays, with images in 8 bits."""
    assert examples.arrays is not None
    if examples.is_deep is None:
        return examples.arrays
    low, high = deep_range or (0, 2**16 - 1)
    levels = ((np.arange(2**16) - low) * 256 // (high - low + 1)).clip(0, 255).astype(np.uint8)
    pixels = examples.arrays.astype(np.uint8)
    pixels[examples.is_deep] = levels[examples.arrays[examples.is_deep]]
    return pixels
