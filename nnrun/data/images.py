"""Folders of images, with a subfolder for each class."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nnrun.data.examples import Dataset, Examples, fingerprint, photo_contents, table_of
from nnrun.data.photos import Photos
from nnrun.data.pixels import Source, read_headers, read_images, suffixes
from nnrun.errors import refusal
from nnrun.files import HIDDEN
from nnrun.limits import require_memory
from nnrun.tables.names import name_words
from nnrun.wording import counted, listed

if TYPE_CHECKING:
    from nnrun.config.datasets import Images
    from nnrun.config.schema import Config

_LONGEST_DEFAULT_SIDE = 64
_BYTES_FOR_A_PIXEL = 32 * 16  # in a batch of 32, before any layer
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
            if not name.startswith(HIDDEN):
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
    parts = [*map(_listed_examples, folders.values(), found, strict=True)]
    contents: list[np.ndarray | str] = []
    if is_embedded := bool(config.preprocess.image_encoder):
        contents += photo_contents(parts, ["file"])
    else:
        parts = _with_pixels(parts, found, source, config.place("dataset.size"))
    for part in parts:
        contents += [*part.arrays.values(), "\n".join(part.table.text("file").to_pylist())]
    return Dataset(
        parts[0],
        ["label"],
        fingerprint(*contents),
        test=parts[1] if source.test_path else None,
        task="classification",
        exact_labels=True,
        ids=("file",),
        photo_columns=("file",) * is_embedded,
        notes=[note for listing in found for note in listing.notes()],
    )


def _listed_examples(folder: Path, listing: Listing) -> Examples:
    names = [path.relative_to(folder) for path in listing.images]
    labels = [file_text(name.parts[0]) for name in names]
    files, photos = Photos.of([*map(file_text, names)], listing.images)
    return Examples(table_of(folder, {"file": files, "label": labels}, len(names)), photos=photos)


def _with_pixels(
    parts: list[Examples], listings: list[Listing], source: Images, place: str
) -> list[Examples]:
    shape = usual_shape(listings[0].images, source)
    what, needed = f"A batch of images of {shape[0]}x{shape[1]}", np.prod(shape, dtype=float)
    require_memory(_BYTES_FOR_A_PIXEL * needed, place, what, "Choose a smaller `size`.")
    read = (read_images(listing.images, shape, keeps_depth=True) for listing in listings)
    return [
        replace(Examples.of_images(part.table, *pixels), photos=part.photos)
        for part, pixels in zip(parts, read, strict=True)
    ]


def usual_shape(images: Sequence[Source], source: Images | None = None) -> tuple[int, int, int]:
    headers = read_headers(images)
    size, mode = (source.size, source.color_mode) if source else (None, None)
    usual = np.median(headers[:, :2], axis=0)
    usual *= min(1, _LONGEST_DEFAULT_SIDE / usual.max())
    height, width = size or (max(1, round(side)) for side in usual)
    return height, width, 3 if (mode == "rgb" if mode else headers[:, 2].any()) else 1


def parts_of(folder: Path) -> tuple[Path, Path | None]:
    """The training and the test images, where a folder holds a split and not classes."""
    inner = sorted(p for p in folder.iterdir() if p.is_dir() and not p.name.startswith(HIDDEN))

    def named(pattern: str) -> list[Path]:
        return [
            p for p in inner if re.fullmatch(_PART.format(pattern), " ".join(name_words(p.name)))
        ]

    if len(inner) == 1 and not named("train|training"):  # as an archive unpacks
        return parts_of(inner[0]) if any(p.is_dir() for p in inner[0].iterdir()) else (folder, None)
    if not (training := named("train|training")) or not any(
        p.is_dir() for p in training[0].iterdir()
    ):
        return folder, None
    train = parts_of(training[0])[0]
    classes = {path.name.casefold() for path in train.iterdir() if path.is_dir()}
    others = named("tests?|testing") + named("val|valid|validation|dev|eval|evaluation")
    unpacked = (each for path in others for each in (path, parts_of(path)[0]))
    labelled = (p for p in unpacked if classes & {c.name.casefold() for c in p.iterdir()})
    return train, next(labelled, None)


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
