"""What every source of data yields."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from nnrun import scratch
from nnrun.data.photos import Photos
from nnrun.data.shelf import Shelf
from nnrun.inputs import Inputs
from nnrun.tables.raw import RawTable
from nnrun.tables.storage import Store

if TYPE_CHECKING:
    from nnrun.data.parity import Encoding

IMAGES = "x"  # the name of the input, where images are all there is

# Told a file's name, the bytes that have arrived, and their total if it is known.
DownloadProgress = Callable[[str, int, int | None], None]


@dataclass(frozen=True, eq=False)
class Examples:
    table: RawTable
    """Targets, ids and weights, and the features unless they are `arrays`."""
    arrays: Inputs = field(default_factory=Inputs)
    is_deep: Inputs = field(default_factory=Inputs)
    """For the arrays of images of which some have 16 bits, which those are."""
    photos: Photos = field(default_factory=Photos)

    @classmethod
    def of_images(
        cls, table: RawTable, pixels: np.ndarray, is_deep: np.ndarray | None, name: str = IMAGES
    ) -> Examples:
        return cls(
            table, Inputs({name: pixels}), Inputs({} if is_deep is None else {name: is_deep})
        )

    def __len__(self) -> int:
        return len(self.table)

    def take(self, positions: np.ndarray) -> Examples:
        arrays, is_deep = self.arrays.take(positions), self.is_deep.take(positions)
        return Examples(self.table.take(positions), arrays, is_deep, self.photos)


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
    derivation: Encoding | None = None
    """Makes the features out of the table's columns."""
    notes: list[str] = field(default_factory=list)
    photo_columns: tuple[str, ...] = ()
    without_photos: str | None = None
    """The fingerprint of the table alone, which is all that a run of format 1 knows."""
    shelf: Shelf | None = None

    @property
    def other_columns(self) -> list[str]:
        return [name for name in self.pool.table.names if name not in self.targets]

    def packed(self) -> Dataset:
        """For a machine that does not have the files."""

        def pack(part: Examples) -> Examples:
            columns = filter(part.table.find, self.photo_columns)
            return replace(part, photos=part.photos.packed(part.table, columns))

        return replace(self, pool=pack(self.pool), test=self.test and pack(self.test), shelf=None)


def table_of(source: object, columns: Mapping[str, Any], count: int) -> RawTable:
    """A table of columns that were not read from text."""
    return RawTable(str(source), Store(pa.table(dict(columns))), np.arange(1, count + 1))


def photo_contents(parts: Iterable[Examples], columns: Iterable[str]) -> list[np.ndarray]:
    """For a fingerprint."""
    named = ((part, name) for name in columns for part in parts if part.table.find(name))
    return [np.array(part.photos.digests(part.table, name)) for part, name in named]


def fingerprint(*parts: Path | np.ndarray | str | None) -> str:
    """Identifies data by its content, wherever it is kept."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            with part.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        elif isinstance(part, np.ndarray):
            digest.update(f"{part.dtype}{part.shape}".encode())
            for piece in scratch.pieces_of(part):
                digest.update(np.ascontiguousarray(part[piece]).data)
        elif part is not None:
            digest.update(part.encode())
    return digest.hexdigest()[:32]
