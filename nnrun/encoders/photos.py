"""A column that names photos: as a pretrained encoder sees them, in outline, or as pixels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from nnrun.data.examples import IMAGES, Examples
from nnrun.data.photos import digest, with_rows
from nnrun.encoders.base import ColumnEncoder, Encoded, Material
from nnrun.encoders.condensing import Wide
from nnrun.encoders.pixels import PixelEncoder
from nnrun.encoders.vectors import Raw, VectorEncoder
from nnrun.errors import InputError, refusal
from nnrun.limits import require_memory

_OUTLINE_SIDE, _CELLS, _LEVELS = 32, 4, 4


@dataclass(frozen=True, kw_only=True)
class PhotoEncoder(VectorEncoder):
    form: Literal["photo"] = "photo"

    KIND = "image"

    @classmethod
    def fit(cls, material: Material) -> Iterator[tuple[Self, Encoded]]:
        for column in material.columns_of(cls.KIND) if not _wants_pixels(material) else ():
            name = IMAGES if material.config.dataset.type == "images" else column
            blank = cls(name=name, column=column, pretrained=material.pretrained("image"))
            yield blank.fitted(material)

    def describe(self) -> dict[str, Any]:
        outline = (
            f"In RGB at {_OUTLINE_SIDE}x{_OUTLINE_SIDE}: the means of {_CELLS}x{_CELLS} cells over "
            f"{255 * _CELLS}; then the square root of the share of each of {_LEVELS**3} colours."
        )
        return {"embedding": outline} | super().describe()

    @property
    def _detail(self) -> str:
        return self.pretrained.label if self.pretrained else "colours and outline"

    def _raw(self, examples: Examples) -> Raw:
        sources = examples.photos.sources(examples.table, self.column)
        present = [each for each in sources if each]

        def pixels(rows: list[int], side: int) -> np.ndarray:
            from nnrun.data.pixels import read_as_seen, read_headers

            try:
                return read_as_seen([present[row] for row in rows], (side, side, 3))
            except InputError:
                read_headers(present)  # names the other damaged files too
                raise

        def embed() -> np.ndarray:
            if self.pretrained:
                return self.pretrained.of_photos([*map(digest, present)], pixels)
            return _outlines(pixels([*range(len(present))], _OUTLINE_SIDE))

        is_empty = np.array([each is None for each in sources])
        vectors = with_rows(embed, sources, examples.table, self.column) if present else None
        dense = np.zeros(
            (len(sources), len(self.center) if vectors is None else vectors.shape[1]), "f"
        )
        dense[~is_empty] = 0 if vectors is None else vectors
        return Raw(Wide(None, dense), is_empty, {})


@dataclass(frozen=True, kw_only=True)
class PhotoPixelEncoder(ColumnEncoder):
    """An empty cell is a grey picture."""

    pixels: PixelEncoder
    form: Literal["photo pixels"] = "photo pixels"

    KIND = "image"

    @classmethod
    def fit(cls, material: Material) -> Iterator[tuple[Self, Encoded]]:
        from nnrun.data.images import usual_shape

        examples, place = material.examples, material.config.place("dataset.path")
        for column in material.columns_of(cls.KIND) if _wants_pixels(material) else ():
            sources = examples.photos.sources(examples.table, column)
            if not (present := [each for each in sources if each]):
                remedy = "Fill in the file names, or add it to `dataset.ignore`."
                raise refusal(place, f'"{column}" names no photo in the training rows. {remedy}')
            shape = with_rows(partial(usual_shape, present), sources, examples.table, column)
            needed, what = 4 * material.rows_in_all * math.prod(shape), f'The photos of "{column}"'
            require_memory(needed, place, what, "Set `preprocess.image_encoder`.")
            pictures, is_empty = _pictures(examples, column, shape, keeps_depth=True)
            pixels, encoded = PixelEncoder.of(replace(material, examples=pictures), column)
            encoder = cls(name=column, column=column, pixels=pixels)
            yield encoder, Encoded(encoded.values, encoder._flagged({"filled": is_empty}))

    def encode(self, examples: Examples) -> Encoded:
        pictures, is_empty = _pictures(examples, self.column, self.shape, self.pixels.keeps_depth)
        return Encoded(self.pixels.encode(pictures).values, self._flagged({"filled": is_empty}))

    def describe(self) -> dict[str, Any]:
        return {"column": self.column} | self.pixels.describe()

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape

    @property
    def rescaling(self) -> tuple[float, float]:
        return self.pixels.rescaling

    @property
    def _detail(self) -> str:
        return f"pixels, {'x'.join(map(str, self.shape))}"


def _wants_pixels(material: Material) -> bool:
    return not (material.config.preprocess.image_encoder or material.lesson)


def _pictures(
    examples: Examples, column: str, shape: tuple[int, ...], keeps_depth: bool
) -> tuple[Examples, np.ndarray]:
    from nnrun.data.pixels import read_images

    sources = examples.photos.sources(examples.table, column)
    is_empty, is_deep = np.array([each is None for each in sources]), None
    pixels = np.full((len(sources), *shape), 128, np.uint8)
    if present := [each for each in sources if each]:
        read = partial(read_images, present, shape, keeps_depth)
        found, deep = with_rows(read, sources, examples.table, column)
        (pixels := pixels.astype(found.dtype, copy=False))[~is_empty] = found
        if deep is not None:
            (is_deep := np.zeros(len(sources), bool))[~is_empty] = deep
    return Examples.of_images(examples.table, pixels, is_deep, column), is_empty


def _outlines(pixels: np.ndarray) -> np.ndarray:
    count, step = len(pixels), _OUTLINE_SIDE // _CELLS
    cells = pixels.reshape(count, _CELLS, step, _CELLS, step, 3).mean(axis=(2, 4), dtype="f")
    colours = (pixels // (256 // _LEVELS)).reshape(count, -1, 3) @ _LEVELS ** np.arange(3)
    shares = np.array([np.bincount(each, minlength=_LEVELS**3) for each in colours])
    return np.hstack([cells.reshape(count, -1) / (255 * _CELLS), np.sqrt(shares) / _OUTLINE_SIDE])
