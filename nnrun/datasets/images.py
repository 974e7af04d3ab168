"""Image files, and folders of them with a subfolder for each class."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from PIL import ExifTags, Image, ImageOps

from nnrun.datasets.examples import Dataset, Examples, fingerprint, table_of
from nnrun.errors import Problems, refusal
from nnrun.limits import require_memory
from nnrun.wording import counted

if TYPE_CHECKING:
    from nnrun.config.schema import Config, Images

SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")

_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")  # not EPS, which is a program
_LONGEST_DEFAULT_SIDE = 64
_FAULTS_SHOWN = 10
_Result = TypeVar("_Result")


class Upload(io.BytesIO):
    """An image that is no file."""

    def __init__(self, name: str, content: bytes) -> None:
        super().__init__(content)
        self.name = name

    def __str__(self) -> str:
        return self.name


def find_files(folder: Path) -> list[Path]:
    """The files below a folder, in a fixed order, without hidden ones."""
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(found)


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def read_images(paths: Sequence[Path | Upload], shape: tuple[int, ...]) -> np.ndarray:
    """The files upright, in one size and colour mode, as uint8."""
    return np.stack(_for_each(paths, lambda image: _pixels(image, shape)))


def _pixels(image: Image.Image, shape: tuple[int, ...]) -> np.ndarray:
    if image.mode == "F" or (image.mode == "I" and image.format != "PPM"):
        raise ValueError("its 32-bit pixels have no fixed range, unlike those of 8 or 16 bits")
    image.draft(None, (2 * max(shape[:2]),) * 2)  # a JPEG decodes far faster at a fraction
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # converting would clip 16 bits instead of scaling them
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        page = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(page, image.convert("RGBA"))
    image = image.convert("RGB" if shape[2:] == (3,) else "L")
    return np.asarray(image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR)).reshape(shape)


def _for_each(
    paths: Sequence[Path | Upload], read: Callable[[Image.Image], _Result]
) -> list[_Result]:
    faults: dict[Path | Upload, str] = {}

    def attempt(path: Path | Upload) -> _Result | None:
        try:
            with Image.open(path, formats=_FORMATS) as image:
                return read(image)
        except Image.UnidentifiedImageError:
            faults[path] = "it is damaged, or not an image"
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            faults[path] = getattr(error, "strerror", None) or str(error).rstrip(".")
        return None

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = [result for result in pool.map(attempt, paths) if result is not None]
    problems = Problems()
    for path in sorted(faults, key=str)[:_FAULTS_SHOWN]:
        problems.add(path, f"Cannot read this image: {faults[path]}. Replace or remove it.")
    if len(faults) > _FAULTS_SHOWN:
        problems.add("images", f"{len(faults) - _FAULTS_SHOWN} more cannot be read.")
    problems.raise_any()
    return results


def _header(image: Image.Image) -> tuple[int, int, bool]:
    """Upright height and width, and whether there is colour."""
    is_turned = image.getexif().get(ExifTags.Base.Orientation, 1) > 4
    height, width = image.size if is_turned else image.size[::-1]
    return height, width, Image.getmodebase(image.mode) != "L"


def _shape(paths: Sequence[Path], source: Images) -> tuple[int, int, int]:
    headers = np.array(_for_each(paths, _header))
    usual = np.median(headers[:, :2], axis=0)
    usual *= min(1, _LONGEST_DEFAULT_SIDE / usual.max())
    height, width = source.size or (max(1, round(side)) for side in usual)
    has_colour = source.color_mode == "rgb" if source.color_mode else headers[:, 2].any()
    return height, width, 3 if has_colour else 1


def load_images(config: Config, source: Images) -> Dataset:
    notes: list[str] = []
    folders = {key: folder for key in ("path", "test_path") if (folder := getattr(source, key))}
    found = [
        _labelled(path, config.place(f"dataset.{key}"), notes) for key, path in folders.items()
    ]
    shape = _shape(found[0], source)
    count = sum(map(len, found))
    require_memory(
        4 * count * np.prod(shape, dtype=float),
        config.place("dataset.size"),
        f"{count:,} images of {shape[0]}x{shape[1]}",
        "Choose a smaller `size`.",
    )
    parts, contents = [], []
    for folder, paths in zip(folders.values(), found, strict=True):
        names = [path.relative_to(folder) for path in paths]
        columns = {
            "file": list(map(file_text, names)),
            "label": [file_text(n.parts[0]) for n in names],
        }
        parts.append(Examples(table_of(folder, columns, len(paths)), read_images(paths, shape)))
        contents += [parts[-1].arrays, "\n".join(columns["file"])]
    return Dataset(
        parts[0],
        ["label"],
        fingerprint(*contents),
        test=parts[1] if source.test_path else None,
        task="classification",
        exact_labels=True,
        ids=("file",),
        notes=notes,
    )


def file_text(path: Path | str) -> str:
    """A path as text that can be written anywhere, even if its bytes are not UTF-8."""
    return os.fsencode(Path(path).as_posix()).decode(errors="replace")


def _labelled(folder: Path, place: str, notes: list[str]) -> list[Path]:
    files = find_files(folder)
    images = [path for path in files if is_image(path) and path.parent != folder]
    classes = {path.relative_to(folder).parts[0].lower() for path in images}
    if not images:
        cause = "has no images in subfolders" if folder.is_dir() else "is not a folder"
        raise refusal(place, f"{folder} {cause}. Give a folder that holds a folder for each class.")
    if "train" in classes and classes <= {"train", "test", "val", "valid", "validation"}:
        raise refusal(
            place,
            f"The folders in {folder} are parts of a split, not classes. Point `path` at the "
            "train folder, and `test_path` at the test folder.",
        )
    if strays := sorted(set(files) - set(images)):
        notes.append(
            f"Skipped {counted(len(strays), 'file')} beside the classes' images, such as "
            f"{file_text(strays[0])}."
        )
    return images
