"""A column of categories as inputs of the network."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from nnrun.encoders.base import Flags, Material
from nnrun.tables.categories import Categories, common_spellings, is_common
from nnrun.tables.cells import as_number, cell_text
from nnrun.tables.gaps import FRAME_GAPS
from nnrun.tables.parsing import ColumnType
from nnrun.tables.raw import RawTable
from nnrun.wording import listed


@dataclass(frozen=True)
class CategoryFeature:
    """One-hot, with a last slot for every value that has none of its own."""

    name: str
    labels: list[str]
    """Most frequent first. An empty label is the slot for missing cells."""
    distinct: int
    """How many values the training rows had, which may be more than have a slot."""
    type: ColumnType = field(default=ColumnType("category"))
    form: Literal["category"] = "category"

    amounts = 0

    @classmethod
    def fit(
        cls, name: str, column_type: ColumnType, values: Categories, material: Material
    ) -> Self:
        """With a slot for every value."""
        labels, keys = ["", *values.labels], ["", *values.keys]
        counts = np.bincount(values.codes + 1, minlength=len(labels))
        gaps = [code for code, label in enumerate(labels) if label in FRAME_GAPS]
        if column_type.joins_gaps:
            usual, total = max(gaps, key=counts.__getitem__), int(counts[gaps].sum())
            strays = [code for code in gaps if code != usual and not is_common(counts[code], total)]
            counts[usual] += counts[strays].sum()
            counts[strays] = 0
        ranked = sorted(
            np.flatnonzero(counts).tolist(), key=lambda code: (-counts[code], keys[code])
        )
        return cls(name, [labels[code] for code in ranked], len(ranked), column_type)

    def commonest(self, count: int) -> Self:
        return replace(self, labels=self.labels[:count])

    @property
    def detail(self) -> str:
        rare = self.distinct - len(self.labels)
        shared = f", {rare:,} share a slot" if rare else ""
        return "constant" if self.distinct == 1 else f"{self.distinct:,} values{shared}"

    def describe(self) -> list[dict[str, Any]]:
        slots = [{"one_if_equal_to": label} for label in self.labels]
        return [*slots, {"one_if": "any other value"}]

    def notes(self, table: RawTable) -> list[str]:
        groups = listed([" / ".join(each) for each in common_spellings(table, self.name).values()])
        if self.type.cased:
            return [f'Letter case tells values of "{self.name}" apart: {groups}.']
        advice = "If they differ, set `dataset.match_case: true`."
        return [f'Taken as one value of "{self.name}": {groups}. {advice}'] if groups else []

    @property
    def width(self) -> int:
        return len(self.labels) + 1

    @cached_property
    def _slots(self) -> dict[str, int]:
        return {self.type.key(label): slot for slot, label in enumerate(self.labels)}

    @cached_property
    def _frame_slots(self) -> dict[str, int]:
        """pandas reads 007 as 7, and 1.50 as 1.5."""
        slots = reversed([*enumerate(self.labels)])  # so that the commonest wins
        numbers = {cell_text(as_number(label)): slot for slot, label in slots}
        return {key: slot for key, slot in numbers.items() if key} | self._slots

    @cached_property
    def _gap_slots(self) -> list[int]:
        gaps = FRAME_GAPS if self.type.joins_gaps else {""}
        return [slot for slot, label in enumerate(self.labels) if label in gaps]

    @property
    def knows_gaps(self) -> bool:
        return bool(self._gap_slots)

    def encode(self, values: Categories, inputs: np.ndarray) -> Flags:
        slots, filled = self.slots(values)
        inputs[np.arange(len(slots)), slots] = 1
        stranger = "rare" if self.distinct > len(self.labels) else "unseen"
        return {"filled": filled, stranger: slots == len(self.labels)}

    def slots(self, values: Categories) -> tuple[np.ndarray, np.ndarray]:
        """And which cells were missing."""
        unknown, gap = len(self.labels), [*self._gap_slots, 0][0]  # or else the commonest value's
        known = self._frame_slots if values.is_from_frame else self._slots
        lookup, is_gap = [], []
        for key, label in zip(values.keys, values.labels, strict=True):
            is_gap.append(key not in known and self.type.joins_gaps and label in FRAME_GAPS)
            lookup.append(gap if is_gap[-1] else known.get(key, unknown))
        # Code -1 picks the last entry.
        lookup.append(gap if values.is_from_frame else known.get("", gap))
        # Where the file had only NA, a frame's NaN is that very category.
        is_word = values.is_from_frame and len(self._gap_slots) == 1 and bool(self.labels[gap])
        return np.array(lookup)[values.codes], np.array([*is_gap, not is_word])[values.codes]
