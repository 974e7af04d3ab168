"""Tells whether cells look like those that their columns usually hold."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from nnrun.tables.gaps import is_gap
from nnrun.tables.header import Row, looks_like_value
from nnrun.tables.names import fold

VALUE = "0"  # the shape of every number and date


class Resemblance:
    """Only columns of values, or of a few words, have a say. Names and free text have none."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.usual: dict[int, set[str]] = {}
        for position, column in enumerate(zip_longest(*rows, fillvalue="")):
            shapes = [*filter(None, map(_shape, column))]
            if 0 < len(set(shapes)) <= len(shapes) / 3:
                self.usual[position] = set(shapes)

    def judge(self, cells: Iterable[tuple[int, str]]) -> tuple[list[int], list[int]]:
        """The columns of the cells that are familiar, and of those that are strange."""
        familiar: list[int] = []
        strange: list[int] = []
        for position, cell in cells:
            if position in self.usual and (shape := _shape(cell)):
                (familiar if shape in self.usual[position] else strange).append(position)
        return familiar, strange


def _shape(cell: str) -> str:
    key = fold(cell)
    return "" if is_gap(key) else VALUE if looks_like_value(cell) else key
