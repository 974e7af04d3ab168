"""Which folders beside a table hold the photos that one of its columns names."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from nnrun.files import HIDDEN
from nnrun.tables.media import is_photo_name
from nnrun.tables.names import name_words

_DEPTH = 2  # as in images/cats/
_USUAL_NAMES = {"image", "images", "img", "imgs", "photo", "photos", "picture", "pictures"}


@dataclass(frozen=True, eq=False)
class PhotoFolders:
    top: Path
    table_name: str = ""
    _barred: dict[str, set[Path]] = field(default_factory=dict)
    """By column. Unless `top` is among them, no folder below it is looked at."""

    def locate(self, column: str, cells: Collection[str]) -> dict[str, list[Path]]:
        """The first cells that are asked for settle a column's folders.

        So a photo that is absent is never made up for by its namesake elsewhere.
        """
        if cells and column not in self._barred:
            self._barred[column] = self._rivals(column, cells)
        if self.top not in (barred := self._barred.get(column, set())):
            return {cell: self._in_top(cell) for cell in cells}
        return {
            cell: [path for folder, path in self._below(cell) if folder not in barred]
            for cell in cells
        }

    def _rivals(self, column: str, cells: Collection[str]) -> set[Path]:
        in_top = sum(bool(self._in_top(cell)) for cell in cells)
        found = [self._below(cell) for cell in cells] if in_top <= len(cells) / 2 else []
        if in_top >= sum(map(bool, found)):
            return set()
        kept = folders = {folder for each in found for folder, _ in each}
        if any(each[1:] for each in found):
            words = {each: name_words(str(each.relative_to(self.top))) for each in folders}
            for hint in ({*name_words(self.table_name)}, {*name_words(column)}, _USUAL_NAMES):
                kept = {each for each in kept if hint.intersection(words[each])} or kept
        return {self.top, *(folders - kept)}

    def _in_top(self, cell: str) -> list[Path]:
        name = cell.replace("\\", "/")
        # A script in the folder above writes data/images/1.jpg into data/labels.csv.
        for each in dict.fromkeys([cell, name, name.removeprefix(f"{self.top.name}/")]):
            if os.path.isfile(path := self.top / each):  # noqa: PTH113 - any text may be asked
                return [path]
        return [] if is_photo_name(cell) else self._stems_in_top.get(cell, [])

    def _below(self, cell: str) -> list[tuple[Path, Path]]:
        first, _, rest = cell.replace("\\", "/").partition("/")
        found = ((entry.parent, entry / rest) for entry in self._entries_below.get(first, ()))
        return [(folder, path) for folder, path in found if os.path.isfile(path)]  # noqa: PTH113

    @cached_property
    def _stems_in_top(self) -> dict[str, list[Path]]:
        return _by_name(_entries(self.top, 0))

    @cached_property
    def _entries_below(self) -> dict[str, list[Path]]:
        return _by_name(each for each in _entries(self.top, _DEPTH) if each.parent != self.top)


def _entries(folder: Path, depth: int) -> Iterator[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda each: each.name):
            if not entry.name.startswith(HIDDEN):
                yield folder / entry.name
                if depth and entry.is_dir():
                    yield from _entries(folder / entry.name, depth - 1)


def _by_name(paths: Iterator[Path]) -> dict[str, list[Path]]:
    """A photo also goes by its name without the suffix."""
    named = defaultdict(list)
    for path in paths:
        named[path.name].append(path)
        if is_photo_name(path.name):
            named[path.stem].append(path)
    return named
