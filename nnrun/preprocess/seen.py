"""The rows that a model has learnt from, as hashes, so that a later run tests on none of them."""

import io
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnrun.inputs import Inputs

# A row's role. From 0 up, it is the fold of the members that left the row out.
TRAINED, VALIDATED, UNSEEN = -1, -2, -3


def row_hashes(inputs: Inputs) -> np.ndarray:
    return (inputs.hashes() >> np.uint64(32)).astype(np.uint32)


@dataclass(frozen=True, eq=False)
class Seen:
    hashes: np.ndarray
    roles: np.ndarray

    @classmethod
    def of(cls, inputs: Inputs, roles: np.ndarray | int) -> Seen:
        return cls(row_hashes(inputs), np.broadcast_to(roles, inputs.rows).astype(np.int8))

    @classmethod
    def joined(cls, parts: list[Seen]) -> Seen:
        return cls(*(np.concatenate([vars(each)[name] for each in parts]) for name in _FIELDS))

    @classmethod
    def read(cls, content: bytes) -> Seen:
        with np.load(io.BytesIO(content), allow_pickle=False) as file:
            return cls(*(file[name] for name in _FIELDS))

    def content(self) -> bytes:
        np.savez(content := io.BytesIO(), hashes=self.hashes, roles=self.roles)
        return content.getvalue()

    def roles_of(self, inputs: Inputs) -> np.ndarray:
        hashes, roles = self._distinct
        if not len(hashes):
            return np.full(inputs.rows, UNSEEN)
        asked = row_hashes(inputs)
        at = np.searchsorted(hashes, asked).clip(max=len(hashes) - 1)
        return np.where(hashes[at] == asked, roles[at], UNSEEN)

    @cached_property
    def _distinct(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self.roles == VALIDATED, kind="stable")  # being trained on counts first
        hashes, first = np.unique(self.hashes[order], return_index=True)
        return hashes, self.roles[order][first]

    def if_telling(self) -> Seen:
        """Where inputs take few values, rows are equal by chance, and a match means nothing."""
        distinct = 1 + np.count_nonzero(np.diff(np.sort(self.hashes)))
        return self if 2 * distinct > len(self.hashes) else Seen(self.hashes[:0], self.roles[:0])


_FIELDS = ("hashes", "roles")
