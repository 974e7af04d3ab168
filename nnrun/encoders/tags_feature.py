"""A column with any number of tags in each cell, as inputs of the network."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from nnrun.encoders.base import Flags, Material
from nnrun.tables.categories import Categories, category_key
from nnrun.tables.media import tags_in
from nnrun.tables.parsing import ColumnType

_TAGS_FOR_A_CATEGORY = 4


@dataclass(frozen=True)
class TagsFeature:
    """An input for each common tag, and a last one for any other."""

    name: str
    tags: list[str]
    distinct: int
    type: ColumnType = field(default=ColumnType("tags"))
    form: Literal["tags"] = "tags"

    amounts = 0

    @classmethod
    def fit(
        cls, name: str, column_type: ColumnType, values: Categories, material: Material
    ) -> Self:
        uses: Counter[str] = Counter()
        counts = np.bincount(values.codes + 1, minlength=len(values.labels) + 1)[1:].tolist()
        for cell, count in zip(values.labels, counts, strict=True):
            uses.update(dict.fromkeys(map(category_key, tags_in(cell)), count))
        most = _TAGS_FOR_A_CATEGORY * material.config.preprocess.max_categories
        return cls(name, sorted(uses, key=lambda tag: (-uses[tag], tag))[:most], len(uses))

    @property
    def detail(self) -> str:
        rare = self.distinct - len(self.tags)
        return f"{self.distinct:,} tags" + (f", {rare:,} share a slot" if rare else "")

    def describe(self) -> list[dict[str, Any]]:
        return [*({"one_if_has_tag": tag} for tag in self.tags), {"one_if": "any other tag"}]

    @property
    def width(self) -> int:
        return len(self.tags) + 1

    @cached_property
    def _slots(self) -> dict[str, int]:
        return {tag: slot for slot, tag in enumerate(self.tags)}

    def encode(self, values: Categories, inputs: np.ndarray) -> Flags:
        by_cell = np.zeros((len(values.labels) + 1, self.width), bool)  # code -1 picks the last
        for row, cell in zip(by_cell, values.labels, strict=False):
            row[[self._slots.get(category_key(tag), -1) for tag in tags_in(cell)]] = True
        inputs[:] = by_cell[values.codes]
        return {"rare" if self.distinct > len(self.tags) else "unseen": inputs[:, -1] > 0}
