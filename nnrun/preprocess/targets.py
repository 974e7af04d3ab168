"""The target: from cells to what is scored, and from the network's output back to answers."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from nnrun.preprocess.scaling import Scaling
from nnrun.scores import class_probabilities
from nnrun.tables.cells import as_number
from nnrun.tables.columns import (
    Categories,
    ColumnType,
    category_key,
    parse_categories,
    parse_numbers,
)
from nnrun.tables.gaps import is_gap, is_mark
from nnrun.tables.parsing import BOOLEANS
from nnrun.tables.raw import RawTable

UNKNOWN_CLASS, NO_CLASS = -1, -2


def _is_no_label(key: str) -> bool:
    return is_gap(key.casefold()) or key.casefold().lstrip("+-") in ("inf", "infinity")


def _label_key(exact: bool) -> Callable[[str], str]:
    return str.strip if exact else category_key


def _is_answer(keys: Iterable[str]) -> bool:
    return {key.casefold() for key in keys} in ({"true", "false"}, {"yes", "no"})


def parse_labels(table: RawTable, name: str, exact: bool) -> Categories:
    """Among numbers, or yes and no, `NA` is a missing label. Among other words it is a class."""
    labels = parse_categories(table, name, _label_key(exact))
    real = [key for key in labels.keys if not _is_no_label(key)]
    are_answers = _is_answer(real)
    if not are_answers and any(as_number(key) is None for key in real):
        return labels
    if len(real) < 2 and any(map(is_mark, labels.keys)):  # beside a lone 1, a dash is a class
        return labels
    # Beside yes and no, "None" is a third answer.
    gaps = [_is_no_label(k) and not (are_answers and k.casefold() == "none") for k in labels.keys]
    return replace(labels, codes=np.where(np.array([*gaps, True])[labels.codes], -1, labels.codes))


@dataclass(frozen=True)
class ClassTarget:
    name: str
    classes: list[str]
    """As the user wrote them. Of two, the second is the positive one."""
    exact: bool = False
    """Labels that differ in letter case are different classes."""
    task: Literal["classification"] = "classification"

    @property
    def names(self) -> list[str]:
        return [self.name]

    def code_of(self, label: str) -> int | None:
        return self._codes.get(_label_key(self.exact)(label))

    @cached_property
    def _codes(self) -> dict[str, int]:
        codes = {_label_key(self.exact)(label): code for code, label in enumerate(self.classes)}
        meanings = [BOOLEANS.get(key.casefold()) for key in codes]
        if len(codes) == 2 and set(meanings) == {0, 1}:  # another file may write True as 1
            codes |= {word: meanings.index(meaning) for word, meaning in BOOLEANS.items()}
        return codes

    def truth(self, table: RawTable) -> np.ndarray:
        """Positions in `classes`, `UNKNOWN_CLASS`, or `NO_CLASS` where the cell is missing."""
        labels = parse_categories(table, self.name, _label_key(self.exact))
        lookup = [
            self._codes.get(key, NO_CLASS if _is_no_label(key) else UNKNOWN_CLASS)
            for key in labels.keys
        ]
        return np.array([*lookup, NO_CLASS], np.int32)[labels.codes]

    def is_known(self, truth: np.ndarray) -> np.ndarray:
        return truth != NO_CLASS

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """A probability for each class."""
        return class_probabilities(outputs)


@dataclass(frozen=True)
class NumberTarget:
    names: list[str]
    types: list[ColumnType]
    scalings: list[Scaling]
    task: Literal["regression"] = "regression"

    @property
    def centers_and_spreads(self) -> tuple[np.ndarray, np.ndarray]:
        centers, spreads = zip(*((s.center, s.spread) for s in self.scalings), strict=True)
        return np.array(centers), np.array(spreads)

    def truth(self, table: RawTable) -> np.ndarray:
        """A column for each target, NaN where it is missing or infinite."""
        pairs = zip(self.names, self.types, strict=True)
        values = np.column_stack([parse_numbers(table, name, kind) for name, kind in pairs])
        return np.where(np.isfinite(values), values, np.nan)

    def is_known(self, truth: np.ndarray) -> np.ndarray:
        return np.isfinite(truth).all(axis=1)

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """The targets in their own units, without the digits that float32 only makes up."""
        centers, spreads = self.centers_and_spreads
        values = outputs * spreads + centers
        for column, spread in enumerate(spreads):
            if spread != 1:
                values[:, column] = values[:, column].round(7 - math.floor(math.log10(spread)))
        return values
