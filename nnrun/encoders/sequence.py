"""Arrays of numbers, scaled for each entry of their last axis: steps in time, or plain rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from nnrun import scratch
from nnrun.data.arrays import check_inputs
from nnrun.data.examples import Examples
from nnrun.encoders.arrays import ArrayEncoder, are_pixels, range_of_means
from nnrun.encoders.base import Column, Encoded, Material
from nnrun.scaling import Scaling, fit_scaling
from nnrun.seeds import sorted_sample

_WIDEST_ARRAY_OF_COLUMNS = 64
_MOST_VALUES_FITTED = 16_000_000


@dataclass(frozen=True)
class SequenceEncoder(ArrayEncoder):
    scalings: list[Scaling]
    form: Literal["sequence"] = "sequence"

    @classmethod
    def fit(cls, material: Material) -> Iterator[tuple[Self, Encoded]]:
        examples, settings = material.examples, material.config.preprocess
        for name in (name for name in examples.arrays if not are_pixels(examples, name)):
            check_inputs(arrays := examples.arrays[name], examples.table.source)
            fit = partial(
                fit_scaling, method=material.scale_of(name), feature_range=settings.feature_range
            )
            # Each entry takes a pass over the rows, so a large array is judged by a sample.
            most = max(1, _MOST_VALUES_FITTED // arrays[0].size)
            known = arrays
            if len(arrays) > most:
                known = scratch.take(arrays, sorted_sample(len(arrays), most))
            has_channels = arrays.ndim != 3 and arrays.shape[-1] <= 4
            if name in material.images and not has_channels:
                scalings = [fit(known.ravel())] * arrays.shape[-1]
            else:
                scalings = [fit(known[..., index].ravel()) for index in range(arrays.shape[-1])]
            encoder = cls(name, arrays.shape[1:], *range_of_means(arrays), scalings)
            yield encoder, Encoded(encoder.encode_points(arrays), {})

    def encode(self, examples: Examples) -> Encoded:
        arrays = self._own_rows(examples)
        return Encoded(self.encode_points(arrays), self._flags(arrays))

    def encode_points(self, points: np.ndarray) -> np.ndarray:
        entries = zip(*(vars(each).values() for each in self.scalings), strict=True)
        scaling = Scaling(*map(np.array, entries))  # type: ignore[arg-type]
        return scratch.by_row(lambda rows: scaling.apply(rows).astype(np.float32), points)

    def describe(self) -> dict[str, Any]:
        return {"along_last_axis": [vars(scaling) for scaling in self.scalings]}

    @property
    def measurements(self) -> list[int]:
        return [*range(self.shape[-1])]

    def columns(self, examples: Examples) -> list[Column]:
        if len(self.shape) > 1 or self.shape[0] > _WIDEST_ARRAY_OF_COLUMNS:
            return []
        return [
            Column(f"{self.name}[{index}]", self.name, slice(index, index + 1), each.astype(float))
            for index, each in enumerate(examples.arrays[self.name].T)
        ]
