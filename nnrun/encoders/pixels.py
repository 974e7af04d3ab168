"""Images, which stay in their 8 bits until a batch of them is needed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from nnrun import scratch
from nnrun.data.examples import Examples
from nnrun.encoders.arrays import ArrayEncoder, are_pixels, range_of_means
from nnrun.encoders.base import Encoded, Material
from nnrun.errors import refusal
from nnrun.limits import BATCH_VALUES
from nnrun.scaling import Scaling, fit_scaling


@dataclass(frozen=True)
class PixelEncoder(ArrayEncoder):
    scaling: Scaling
    white: int | None = None
    """The level of a 16-bit image that counts as 255. None if no training image had 16 bits."""
    form: Literal["pixels"] = "pixels"

    @classmethod
    def fit(cls, material: Material) -> Iterator[tuple[Self, Encoded]]:
        examples = material.examples
        return (cls.of(material, name) for name in examples.arrays if are_pixels(examples, name))

    @classmethod
    def of(cls, material: Material, name: str) -> tuple[Self, Encoded]:
        arrays, is_deep = material.examples.arrays[name], material.examples.is_deep.get(name)
        white = None if is_deep is None else _fit_white(arrays, is_deep)
        pixels = _on_8_bit_scale(arrays, is_deep, white)
        if white:
            levels, counts = pixels[:: 1 + pixels.size // BATCH_VALUES].ravel(), None
        else:
            levels, counts = _histogram(pixels)
        ends = material.config.preprocess.feature_range
        scaling = fit_scaling(levels, material.scale_of(name), ends, counts)
        encoder = cls(name, pixels.shape[1:], *range_of_means(pixels), scaling, white)
        return encoder, Encoded(pixels, {})

    def encode(self, examples: Examples) -> Encoded:
        arrays, is_deep = self._own_rows(examples), examples.is_deep.get(self.name)
        if is_deep is None and not self.white:
            _require_raw_pixels(arrays, examples.table.source)
        pixels = _on_8_bit_scale(arrays, is_deep, self.white)
        return Encoded(pixels, self._flags(pixels))

    def describe(self) -> dict[str, Any]:
        deep = {"value_of_a_16_bit_level": f"min(255, level * 255 / {self.white})"}
        return {"pixels": [vars(self.scaling)]} | (deep if self.white else {})

    @property
    def rescaling(self) -> tuple[float, float]:
        scaling = self.scaling
        return 1 / scaling.spread, scaling.shift - scaling.center / scaling.spread

    @property
    def takes_images(self) -> bool:
        return True

    @property
    def keeps_depth(self) -> bool:
        return bool(self.white)


def _histogram(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pieces = scratch.pieces(len(pixels), 8 * pixels[0].size)  # counting makes an int64 copy
    batches = (pixels[piece].ravel() for piece in pieces)
    counts = np.sum([np.bincount(batch, minlength=256) for batch in batches], axis=0)
    return (levels := np.flatnonzero(counts)), counts[levels]


def _fit_white(arrays: np.ndarray, is_deep: np.ndarray) -> int | None:
    """Few cameras use all 16 bits. This is the top of those in use, in all but the odd image."""
    if not is_deep.any():
        return None
    peaks = scratch.by_row(lambda rows: rows.reshape(len(rows), -1).max(axis=1), arrays)[is_deep]
    return 2 ** max(8, int(np.quantile(peaks, 0.97, method="higher")).bit_length()) - 1


def _on_8_bit_scale(
    arrays: np.ndarray, is_deep: np.ndarray | None, white: int | None
) -> np.ndarray:
    """With a `white`, as floats, which keep the faint differences of a thermal image."""
    if is_deep is None:  # an array, whose type is all that there is to go by
        if not white:
            return arrays.astype(np.uint8, copy=False)
        is_deep = np.full(len(arrays), arrays.dtype != np.uint8)

    def scaled(images: np.ndarray, is_deep: np.ndarray) -> np.ndarray:
        pixels = images.astype(np.float32)
        pixels[is_deep] *= np.float32(255 / (white or 2**16 - 1))
        return pixels.clip(0, 255, out=pixels) if white else pixels.astype(np.uint8)

    return scratch.by_row(scaled, arrays, is_deep)


def _require_raw_pixels(arrays: np.ndarray, source: str) -> None:
    if arrays.dtype == np.uint8:
        return
    # Floats that are all 0 or 1 may be black and white on a scale of 0 to 1.
    is_unit_scale = arrays.dtype.kind in "bf" and arrays.max() == 1
    if is_unit_scale or (arrays != arrays.clip(0, 255).round()).any():
        raise refusal(
            source,
            f"The values run from {arrays.min():g} to {arrays.max():g}, but the model takes "
            "raw pixels, whole numbers from 0 to 255, and scales them itself. Give those.",
        )
