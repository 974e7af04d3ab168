"""The photos that a table's cells name."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Self

from nnrun.data.photo_folders import PhotoFolders
from nnrun.errors import InputError, Problem, Problems
from nnrun.tables.media import filled_text, names_photos
from nnrun.tables.raw import RawTable
from nnrun.wording import listed

if TYPE_CHECKING:
    from nnrun.data.pixels import Source

_FAULTS_SHOWN = 10


@dataclass(frozen=True, eq=False)
class Photos:
    folders: PhotoFolders | None = None
    """Without them, no file is ever read."""
    held: Mapping[str, Source] = field(default_factory=dict)
    """By cell, those that need no looking for."""

    @classmethod
    def beside(cls, table: Path) -> Self:
        return cls(PhotoFolders(table.absolute().parent, table.name.partition(".")[0]))

    @classmethod
    def in_working_directory(cls) -> Self:
        return cls(PhotoFolders(Path()))

    @classmethod
    def of(cls, names: Sequence[str], sources: Sequence[Source]) -> tuple[list[str], Self]:
        """With a cell for each, which is its name unless an earlier one has that."""
        held: dict[str, Source] = {}
        for name, source in zip(names, sources, strict=True):
            cell = name.strip()
            held[f"{cell} ({len(held) + 1})" if cell in held or not cell else cell] = source
        return [*held], cls(held=held)

    def find(self, column: str, cells: Iterable[str | None]) -> Mapping[str, Sequence[Source]]:
        """For each cell, the photos that it may mean."""
        names = {cell for cell in cells if cell}
        if self.folders:
            return self.folders.locate(column, names)
        # A browser sends a file without its folder.
        bases = {cell: PureWindowsPath(cell).name for cell in names}
        uses = Counter(bases.values())
        keys = {c: c if c in self.held or uses[bases[c]] > 1 else bases[c] for c in names}
        return {cell: [self.held[key]] if key in self.held else [] for cell, key in keys.items()}

    def are_named_in(self, table: RawTable, column: str) -> bool:
        return names_photos(table, column) and any(
            self.find(column, filled_text(table, column).to_pylist()).values()
        )

    def sources(self, table: RawTable, column: str) -> list[Source | None]:
        """None for an empty cell."""
        cells, problems = filled_text(table, column).to_pylist(), Problems()
        found = self.find(column, cells)
        faulty = [row for row, cell in enumerate(cells) if cell and len(found[cell]) != 1]
        for row in faulty[:_FAULTS_SHOWN]:
            message = self._why_not(cells[row], found[cells[row]])
            problems.append(Problem(table.place(row, column), message, column))
        if more := len(faulty[_FAULTS_SHOWN:]):
            problems.add(table.source, f'And {more:,} more rows of "{column}".')
        problems.raise_any()
        return [found[cell][0] if cell else None for cell in cells]

    def digests(self, table: RawTable, column: str) -> list[bytes]:
        """Of each photo's content. Empty where there is none to read."""
        cells = filled_text(table, column).to_pylist()
        found = {c: b"".join(map(digest, each)) for c, each in self.find(column, cells).items()}
        return [found.get(cell, b"") for cell in cells]

    def packed(self, table: RawTable, columns: Iterable[str]) -> Self:
        """For a machine that does not have the files."""
        from nnrun.data.pixels import Upload

        held = {
            cell: Upload(cell, _content(found[0]))
            for name in columns
            for cell, found in self.find(name, filled_text(table, name).to_pylist()).items()
            if len(found) == 1
        }
        return type(self)(held=held)

    def _why_not(self, cell: str, found: Sequence[Source]) -> str:
        if found:
            return (
                f'"{cell}" could be {listed([*map(str, found)])}. Write its folder into the cell.'
            )
        if not self.folders:
            return f'"{cell}" was not sent. Attach the photo as a file of that name.'
        folder = self.folders.top.absolute()
        return f'There is no photo "{cell}" in {folder}. Correct the path, or empty the cell.'


def digest(source: Source) -> bytes:
    if not isinstance(source, Path):
        return hashlib.sha256(source.getvalue()).digest()
    try:
        facts = source.stat()
        return _file_digest(source.absolute(), facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)
    except OSError:  # told when it is decoded
        return b"?"


@lru_cache(200_000)
def _file_digest(path: Path, *_: int) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def _content(source: Source) -> bytes:
    return source.read_bytes() if isinstance(source, Path) else source.getvalue()


def with_rows[Result](
    read: Callable[[], Result], sources: Sequence[Source | None], table: RawTable, column: str
) -> Result:
    """A photo that cannot be decoded is named by its row."""
    try:
        return read()
    except InputError as error:
        rows = {str(source): row for row, source in reversed([*enumerate(sources)])}
        placed = (
            Problem(table.place(rows[p.place], column), f"{p.place}: {p.message}", column)
            if p.place in rows
            else p
            for p in error.problems
        )
        raise InputError(*placed) from error
