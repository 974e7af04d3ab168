"""The photos that a table's cells name."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Self

from nnrun.errors import InputError, Problem, Problems
from nnrun.tables.media import filled_text, names_photos
from nnrun.tables.raw import RawTable
from nnrun.wording import listed

if TYPE_CHECKING:
    from nnrun.data.pixels import Source

_FAULTS_SHOWN = 10


@dataclass(frozen=True, eq=False)
class Photos:
    folder: Path | None = None
    """What cells are relative to. Without one, no file is ever read."""
    held: Mapping[str, Source] = field(default_factory=dict)
    """By cell, those that need no looking for."""
    table_name: str = ""

    @classmethod
    def beside(cls, table: Path) -> Self:
        return cls(table.absolute().parent, table_name=table.name.partition(".")[0])

    @classmethod
    def of(cls, names: Sequence[str], sources: Sequence[Source]) -> tuple[list[str], Self]:
        """With a cell for each, which is its name unless an earlier one has that."""
        held: dict[str, Source] = {}
        for name, source in zip(names, sources, strict=True):
            cell = name.strip()
            held[f"{cell} ({len(held) + 1})" if cell in held or not cell else cell] = source
        return [*held], cls(held=held)

    def find(self, cell: str) -> list[Source]:
        """A name that is not in the folder itself may be in a subfolder, or in several."""
        if cell in self.held or not self.folder:
            return [self.held[cell]] if cell in self.held else []
        for name in dict.fromkeys([cell, cell.replace("\\", "/")]):
            with suppress(OSError, ValueError):
                if (path := self.folder / name).is_file():
                    return [path]
                found = {each: each / name for each in self._subfolders if (each / name).is_file()}
                own = [path for each, path in found.items() if each.name == self.table_name]
                if found:
                    return [*(own or found.values())]
        return []

    def are_named_in(self, table: RawTable, column: str) -> bool:
        if not names_photos(table, column):
            return False
        cells = filled_text(table.select([column]).sample(200), column).drop_null().to_pylist()
        return any(map(self.find, cells))

    def sources(self, table: RawTable, column: str) -> list[Source | None]:
        """None for an empty cell."""
        cells, problems = filled_text(table, column).to_pylist(), Problems()
        found = {cell: self.find(cell) for cell in {*cells} - {None}}
        faulty = [row for row, cell in enumerate(cells) if cell and len(found[cell]) != 1]
        for row in faulty[:_FAULTS_SHOWN]:
            problems.add(table.place(row, column), self._why_not(cells[row], found[cells[row]]))
        if more := len(faulty[_FAULTS_SHOWN:]):
            problems.add(table.source, f'{more:,} more photos of "{column}" are not found.')
        problems.raise_any()
        return [found[cell][0] if cell else None for cell in cells]

    def digests(self, table: RawTable, column: str) -> list[bytes]:
        """Of each photo's content. Empty where there is none to read."""
        cells = filled_text(table, column).to_pylist()
        found = {cell: b"".join(map(digest, self.find(cell))) for cell in {*cells} - {None}}
        return [found.get(cell, b"") for cell in cells]

    def packed(self, table: RawTable, columns: Iterable[str]) -> Self:
        """For a machine that does not have the files."""
        from nnrun.data.pixels import Upload

        cells = {cell for name in columns for cell in filled_text(table, name).to_pylist() if cell}
        found = ((cell, self.find(cell)) for cell in cells)
        held = {cell: Upload(cell, _content(each[0])) for cell, each in found if len(each) == 1}
        return replace(self, folder=None, held=held)

    @cached_property
    def _subfolders(self) -> list[Path]:
        assert self.folder
        return sorted(p for p in self.folder.iterdir() if p.is_dir() and p.name[0] != ".")

    def _why_not(self, cell: str, found: Sequence[Source]) -> str:
        if found:
            return (
                f'"{cell}" could be {listed([*map(str, found)])}. Write its folder into the cell.'
            )
        if not self.folder:
            return f'"{cell}" was not sent. Attach the photo as a file of that name.'
        return f'There is no photo "{cell}" in {self.folder}. Correct the path, or empty the cell.'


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
            Problem(table.place(rows[p.place], column), f"{p.place}: {p.message}")
            if p.place in rows
            else p
            for p in error.problems
        )
        raise InputError(*placed) from error
