"""A column of text: its terms, and beside them what a pretrained encoder makes of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnrun import limits
from nnrun.data.examples import Examples
from nnrun.encoders.base import Encoded, Material
from nnrun.encoders.condensing import Wide
from nnrun.encoders.terms import Terms
from nnrun.encoders.vectors import Raw, VectorEncoder
from nnrun.tables.media import filled_text
from nnrun.tables.raw import RawTable

_MOST_TERMS, _FEWEST_TERMS, _MOST_VALUES = 8_192, 1_024, 200_000_000
_MOST_CONDENSED_TERMS, _MOST_WEIGHTS = 60_000, 240_000


@dataclass(frozen=True, kw_only=True)
class TextEncoder(VectorEncoder):
    vocabulary: Terms
    form: Literal["text"] = "text"

    KIND = "text"

    @classmethod
    def fit(cls, material: Material) -> Iterator[tuple[Self, Encoded]]:
        for column in material.columns_of(cls.KIND):
            most = min(_MOST_TERMS, max(_FEWEST_TERMS, _MOST_VALUES // material.rows_in_all))
            if material.lesson:
                count = material.lesson().in_full().signals.shape[1]
                most = min(_MOST_CONDENSED_TERMS, _MOST_WEIGHTS // count)
            vocabulary = Terms.fit(texts_of(material.examples.table, column)[0], most)
            model = material.pretrained("text")
            blank = cls(name=column, column=column, vocabulary=vocabulary, pretrained=model)
            yield blank.fitted(material)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"terms": self.vocabulary.describe()}

    @property
    def _detail(self) -> str:
        beside = f" and {self.pretrained.label}" if self.pretrained else ""
        return f"{self._sparse_width:,} terms{beside}"

    @property
    def _sparse_width(self) -> int:
        return len(self.vocabulary.terms)

    def _raw(self, examples: Examples) -> Raw:
        texts, is_cut = texts_of(examples.table, self.column)
        terms, is_empty = self.vocabulary.encode(texts), pc.utf8_length(texts).to_numpy() == 0
        if not self.pretrained:
            flags = {"cut": is_cut, "unseen": (np.diff(terms.indptr) == 0) & ~is_empty}
            return Raw(Wide(terms, np.zeros((len(texts), 0), np.float32)), is_empty, flags)
        vectors, is_long = self.pretrained.of_texts(texts.to_pylist())
        return Raw(Wide(terms, vectors), is_empty, {"cut": is_cut | is_long})


def texts_of(table: RawTable, column: str) -> tuple[pa.Array, np.ndarray]:
    """And which were longer than is read."""
    texts, most = filled_text(table, column).fill_null(""), limits.TEXT_CHARACTERS
    return pc.utf8_slice_codeunits(texts, 0, most), pc.utf8_length(texts).to_numpy() > most
