"""Tells whether cells look like those that their columns usually hold."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from nnrun.tables.conventions import DECIMAL
from nnrun.tables.dates import read_date
from nnrun.tables.durations import read_duration
from nnrun.tables.gaps import is_gap
from nnrun.tables.header import Row
from nnrun.tables.names import fold

_VALUE = "0"  # the shape of every number, date and duration


class Likeness(NamedTuple):
    familiar: list[str]
    misplaced: list[str]
    """Words where values belong."""
    new: list[str]
    """Words that a column of a few words has not had."""


class Resemblance:
    """Only columns of values, or of a few words, have a say. Names and free text have none."""

    def __init__(self, rows: Sequence[Row], markers: Collection[str] = ()) -> None:
        self._markers = markers
        self._usual: dict[int, Counter[str]] = {}
        for position, column in enumerate(zip_longest(*rows, fillvalue="")):
            shape_of = {cell: self._shape(cell) for cell in set(column)}
            shapes = [*filter(None, map(shape_of.get, column))]
            if 0 < len(set(shapes)) <= len(shapes) / 3:
                self._usual[position] = Counter(shapes)

    def judge(self, cells: Iterable[tuple[int, str]]) -> Likeness:
        """`cells` are given with their columns."""
        found = Likeness([], [], [])
        for position, cell in cells:
            if (usual := self._usual.get(position)) and (shape := self._shape(cell)):
                strange = found.misplaced if usual[_VALUE] > 0.8 * usual.total() else found.new
                (found.familiar if shape in usual else strange).append(cell)
        return found

    def _shape(self, cell: str) -> str:
        if is_gap(key := fold(cell)) or key in self._markers:
            return ""
        is_short = len(cell) < 40
        is_value = is_short and (DECIMAL.read(cell) or read_date(cell) or read_duration(cell))
        return _VALUE if is_value else key
