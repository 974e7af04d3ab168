"""Which rows each fold of a cross-validation trains, validates and is scored on."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from nnrun import limits
from nnrun.data.splits import Split, Splitter
from nnrun.errors import refusal
from nnrun.wording import counted

Folds = int | Literal["loo"]


@dataclass(frozen=True, eq=False)
class FoldPlan:
    splitter: Splitter
    rows: np.ndarray
    numbers: np.ndarray
    """The fold that scores each row, from 1. The earliest rows of ordered data have 0."""
    method: str

    @property
    def count(self) -> int:
        return int(self.numbers.max())

    @property
    def is_single_rows(self) -> bool:
        return self.count == np.count_nonzero(self.numbers)


@dataclass(frozen=True, eq=False)
class Fold:
    """Makes its split when asked, since all those of leave-one-out would fill memory."""

    plan: FoldPlan
    number: int

    @property
    def scored_rows(self) -> np.ndarray:
        return self.plan.rows[self.plan.numbers == self.number]

    def split(self) -> Split:
        """Validation rows come from the other folds, so early stopping never sees this one."""
        splitter, numbers = self.plan.splitter, self.plan.numbers
        split = splitter.config.split
        others = self.plan.rows[
            numbers < self.number if split.is_ordered else numbers != self.number
        ]
        return Split(
            *splitter.hold_out(others, split.validation or 0, "validation"), self.scored_rows
        )


def plan_folds(splitter: Splitter, rows: np.ndarray, folds: Folds) -> FoldPlan:
    """`rows` are ascending. The method follows the config's `split`."""
    split = splitter.config.split
    together = splitter.together
    units = np.unique(rows if together is None else together[rows], return_inverse=True)[1]
    available = int(units.max()) + 1
    noun = "moment" if split.time else "group" if split.group else "row"
    if split.is_ordered and folds == "loo":
        raise refusal("--folds", "Leave-one-out would train on later rows. Give a number of folds.")
    count = available if folds == "loo" else folds
    if count < 2 or count + split.is_ordered > available:
        message = f"{counted(available, noun)} cannot fill {max(count, 2):,} folds. Give fewer."
        raise refusal("--folds", message)
    if count > limits.TRIALS:
        message = f"This makes {count:,} folds, and the limit is {limits.TRIALS:,}. Give fewer."
        raise refusal("--folds", message)

    if split.is_ordered:
        order = f"time ({split.time})" if split.time else "file order"
        method = f"{count} folds by {order}, each trained on the rows before it"
        return FoldPlan(splitter, rows, _blocks(splitter, rows, units, count + 1), method)
    if folds == "loo":
        return FoldPlan(splitter, rows, units + 1, f"{count:,} folds of one {noun} each")
    if split.group:
        method = f"{count} folds by group ({split.group})"
    else:
        method = f"{count} {'shuffled' if splitter.classes is None else 'stratified'} folds"
    return FoldPlan(splitter, rows, splitter.folds(rows, count) + 1, method)


def _blocks(splitter: Splitter, rows: np.ndarray, units: np.ndarray, count: int) -> np.ndarray:
    """Blocks from earliest to latest, as even as they can be without parting a unit."""
    order = np.searchsorted(rows, splitter.ranked(rows)[::-1])
    cuts = np.flatnonzero(np.diff(units[order])) + 1
    numbers, first = np.zeros(len(rows), np.int64), 0
    for block in range(1, count):
        free = cuts[first : len(cuts) - (count - 1 - block)]  # each later block needs a cut too
        first += int(np.abs(free - block * len(rows) / count).argmin()) + 1
        numbers[order[cuts[first - 1] :]] = block
    return numbers
