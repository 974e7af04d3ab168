"""What every source of data yields."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nnrun.tables.raw import RawTable

# Told a file's name, the bytes that have arrived, and their total if it is known.
DownloadProgress = Callable[[str, int, int | None], None]


@dataclass(frozen=True, eq=False)
class Examples:
    table: RawTable
    """Targets, ids and weights, and the features unless they are `arrays`."""
    arrays: np.ndarray | None = None
    is_deep: np.ndarray | None = None
    """Of images: which have 16 bits, and so still need a range. None if none has."""

    def __len__(self) -> int:
        return len(self.table)

    def take(self, positions: np.ndarray) -> Examples:
        others = (None if each is None else each[positions] for each in (self.arrays, self.is_deep))
        return Examples(self.table.take(positions), *others)


@dataclass(frozen=True, eq=False)
class Dataset:
    pool: Examples
    """The rows to split."""
    targets: list[str]
    fingerprint: str
    test: Examples | None = None
    """The data set's own test part."""
    task: str | None = None
    """None leaves it to be inferred."""
    target_kinds: dict[str, str] = field(default_factory=dict)
    """The types that the config gives to targets."""
    class_order: tuple[str, ...] = ()
    exact_labels: bool = False
    ids: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)


def table_of(source: object, columns: Mapping[str, Any], count: int) -> RawTable:
    """A table of columns that were not read from text."""
    return RawTable(str(source), pa.table(dict(columns)), np.arange(1, count + 1))


def fingerprint(*parts: Path | np.ndarray | str | None) -> str:
    """Identifies data by its content, wherever it is kept."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            with part.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        elif isinstance(part, np.ndarray):
            digest.update(f"{part.dtype}{part.shape}".encode())
            digest.update(np.ascontiguousarray(part).data)
        elif part is not None:
            digest.update(part.encode())
    return digest.hexdigest()[:32]
