"""Folders of images, with a subfolder for each class."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nnrun.data.examples import Dataset, Examples, fingerprint, table_of
from nnrun.data.pixels import read_headers, read_images, suffixes
from nnrun.errors import refusal
from nnrun.limits import require_memory
from nnrun.tables.names import name_words
from nnrun.wording import counted, listed

if TYPE_CHECKING:
    from nnrun.config.schema import Config, Images

_LONGEST_DEFAULT_SIDE = 64
_FILLER = r"(?:set|data|dataset|images|imgs?|photos|seg|public|private|final|to|stg\d|\d+|[a-z])"
_PART = rf"(?:{_FILLER} )*(?:{{}})(?:\d+|set|data)?(?: {_FILLER})*"
_ASIDE = "tests?|testing|val|validation|eval|evaluation|hold ?out|unlabell?ed|unsorted|pred|predict"
_HELD_OUT = re.compile(_PART.format(_ASIDE))
_ANY_PART = re.compile(_PART.format(f"{_ASIDE}|train|training|valid|dev"))


@dataclass
class Listing:
    """The files below a folder, in a fixed order, without hidden ones."""

    images: list[Path] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)
    repeats: list[Path] = field(default_factory=list)
    """Links to what is listed under another name."""

    def notes(self) -> list[str]:
        skipped = {
            ("file", "beside the images"): self.others,
            ("link", "to what is read under another name"): self.repeats,
        }
        # The commonest kind of file is the one that may be missed, as with photos in HEIC.
        kinds = Counter(path.suffix.lower() for path in self.others)
        return [
            f"Skipped {counted(len(paths), noun)} {why}, such as "
            f"{file_text(max(paths, key=lambda path: kinds[path.suffix.lower()]))}."
            for (noun, why), paths in skipped.items()
            if paths
        ]


def list_files(folder: Path, without: Path | None = None) -> Listing:
    """Links are followed last, so that a file goes by its own name if it has one here."""
    listing, links = Listing(), [folder]
    seen = {without.resolve()} if without else set()

    def visit(path: Path, real: Path) -> None:
        if real in seen:
            listing.repeats += [path] if path.is_symlink() else []
            return
        seen.add(real)
        if not path.is_dir():
            (listing.images if path.suffix.lower() in suffixes() else listing.others).append(path)
            return
        for name in sorted(os.listdir(path)):  # noqa: PTH208 - names sort faster than paths
            if not name.startswith((".", "__MACOSX", "@eaDir")):
                if (below := path / name).is_symlink():
                    links.append(below)
                else:
                    visit(below, real / name)

    if folder.is_dir():
        above = folder.resolve().parents
        for link in links:
            real = Path(os.path.realpath(link))
            # A link up the tree would bring in all that lies beside its own folder.
            if link != folder and real in [*link.parent.resolve().parents, *above]:
                listing.repeats.append(link)
            else:
                visit(link, real)
    listing.images.sort()
    return listing


def file_text(path: Path | str) -> str:
    """A path as text that can be written anywhere, even if its bytes are not UTF-8."""
    return os.fsencode(Path(path).as_posix()).decode(errors="replace")


def load_images(config: Config, source: Images) -> Dataset:
    folders = {key: folder for key in ("path", "test_path") if (folder := getattr(source, key))}
    inner_test = source.test_path if source.test_path != source.path else None
    found = [
        _labelled(path, config.place(f"dataset.{key}"), inner_test if key == "path" else None)
        for key, path in folders.items()
    ]
    shape = _shape(found[0].images, source)
    count = sum(len(listing.images) for listing in found)
    require_memory(
        4 * count * np.prod(shape, dtype=float),
        config.place("dataset.size"),
        f"{count:,} images of {shape[0]}x{shape[1]}",
        "Choose a smaller `size`.",
    )
    parts: list[Examples] = []
    contents: list[np.ndarray | str] = []
    for folder, listing in zip(folders.values(), found, strict=True):
        names = [path.relative_to(folder) for path in listing.images]
        columns = {
            "file": list(map(file_text, names)),
            "label": [file_text(n.parts[0]) for n in names],
        }
        pixels = read_images(listing.images, shape, keeps_depth=True)
        parts.append(Examples.of_images(table_of(folder, columns, len(names)), *pixels))
        contents += [pixels[0], "\n".join(columns["file"])]
    return Dataset(
        parts[0],
        ["label"],
        fingerprint(*contents),
        test=parts[1] if source.test_path else None,
        task="classification",
        exact_labels=True,
        ids=("file",),
        notes=[note for listing in found for note in listing.notes()],
    )


def _shape(paths: Sequence[Path], source: Images) -> tuple[int, int, int]:
    headers = read_headers(paths)
    usual = np.median(headers[:, :2], axis=0)
    usual *= min(1, _LONGEST_DEFAULT_SIDE / usual.max())
    height, width = source.size or (max(1, round(side)) for side in usual)
    has_colour = source.color_mode == "rgb" if source.color_mode else headers[:, 2].any()
    return height, width, 3 if has_colour else 1


def _labelled(folder: Path, place: str, test_folder: Path | None) -> Listing:
    listing = list_files(folder, test_folder)
    listing.others += [path for path in listing.images if path.parent == folder]
    listing.images = [path for path in listing.images if path.parent != folder]
    if not listing.images:
        cause = "has no images in subfolders" if folder.is_dir() else "is not a folder"
        raise refusal(place, f"{folder} {cause}. Give a folder that holds a folder for each class.")
    _require_classes(
        folder, {path.parent.relative_to(folder).parts for path in listing.images}, place
    )
    return listing


def _require_classes(folder: Path, subfolders: set[tuple[str, ...]], place: str) -> None:
    words = {parts[0]: " ".join(name_words(parts[0])) for parts in sorted(subfolders)}
    if all(map(_ANY_PART.fullmatch, words.values())):
        raise refusal(
            place,
            f"The folders in {folder} ({listed([*words])}) are parts of a split, not classes. "
            "Point `path` at the train folder, and `test_path` at the test folder.",
        )
    # A folder that holds most other classes again is none of them, unless all folders are so.
    inner = Counter(outer for outer, name in {p[:2] for p in subfolders if p[1:]} if name in words)
    nesting = [name for name, count in inner.items() if count > (len(words) - 1) / 2]
    strays = nesting if len(inner) < len(words) / 2 else []
    if len(words) > 2:  # beside a single other, as with "control", "test" can only be a class
        has_invalid = any(re.fullmatch(r"(?:in|non|not) ?valid", each) for each in words.values())
        strays += [
            name
            for name, each in words.items()
            if _HELD_OUT.fullmatch(each) or (each == "valid" and not has_invalid)
        ]
    if strays := sorted({*strays}):
        named = listed([f"{file_text(folder / name)}/" for name in strays])
        raise refusal(
            place,
            f"{named} would be learnt as a class, but looks like images that are set aside. Move "
            "it out, or give it as `test_path` if it has a folder for each class. If it is a "
            "class, rename it.",
        )
