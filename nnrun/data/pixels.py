"""Image files as arrays: upright, and in one size and colour mode."""

import io
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile

from nnrun import scratch
from nnrun.errors import Problems
from nnrun.limits import available_cores

_FORMATS = ("AVIF", "BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")  # not EPS, a program
_FAULTS_SHOWN = 10
_SIZE_OF_A_TASK = 2_000  # about what a waiting thread's task takes, in bytes
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class Upload(io.BytesIO):
    """An image that is no file."""

    def __init__(self, name: str, content: bytes) -> None:
        super().__init__(content)
        self.name = name

    def __str__(self) -> str:
        return self.name


Source = Path | Upload


@cache
def suffixes() -> list[str]:
    known = Image.registered_extensions()
    return sorted({".pjp", ".pjpeg", ".jif"} | {each for each in known if known[each] in _FORMATS})


def read_images(
    sources: Sequence[Source], shape: tuple[int, ...], keeps_depth: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    """The pixels, and which images have kept 16 bits, if any has."""
    pixels, is_deep = scratch.zeros((len(sources), *shape), np.uint8), np.zeros(len(sources), bool)
    images = _each(sources, lambda source: _pixels(source, shape, keeps_depth), math.prod(shape))
    for at, image in enumerate(images):
        is_deep[at] = image.dtype == np.uint16
        if is_deep[at] and pixels.dtype == np.uint8:
            pixels = scratch.by_row(lambda rows: rows.astype(np.uint16), pixels)
        pixels[at] = image
    return pixels, is_deep if is_deep.any() else None


def read_as_seen(sources: Sequence[Source], shape: tuple[int, ...]) -> np.ndarray:
    """In 8 bits. A 16-bit file may use only 10, 12 or 14, and would be nearly black."""

    def read(source: Source) -> np.ndarray:
        pixels = _pixels(source, shape, keeps_depth=True)
        spare = max(0, int(pixels.max()).bit_length() - 8)
        return (pixels >> spare + spare % 2).astype(np.uint8)

    return np.stack([*_each(sources, read)])


def read_headers(sources: Sequence[Source]) -> np.ndarray:
    """For each image its upright height and width, and whether it has colour."""
    return np.array([*_each(sources, _header)])


def thumbnail(source: Source, side: int) -> bytes:
    """As a JPEG in its own proportions, whose longer side is `side`."""
    height, width, _ = read_headers([source])[0]
    shape = [max(1, round(each * side / max(height, width))) for each in (height, width)]
    pixels = read_as_seen([source], (*shape, 3))[0]
    Image.fromarray(pixels).save(content := io.BytesIO(), "JPEG", quality=80)
    return content.getvalue()


def _header(source: Source) -> tuple[int, int, bool]:
    with _open(source) as image:
        height, width = image.size if _orientation(image) > 4 else image.size[::-1]
        return height, width, Image.getmodebase(image.mode) != "L"


def _pixels(source: Source, shape: tuple[int, ...], keeps_depth: bool) -> np.ndarray:
    with _open(source) as file:
        if file.mode == "F" or (file.mode == "I" and file.format != "PPM"):
            raise ValueError("its 32-bit pixels have no fixed range, unlike those of 8 or 16 bits")
        file.draft(None, (2 * max(shape[:2]),) * 2)  # a JPEG decodes far faster at a fraction
        if keeps_depth and (file.mode.startswith("I") or _has_deep_colour(file)):
            return _deep_pixels(file, source, shape)
        image = _upright(file)
    if image.mode.startswith("I"):  # converting would clip 16 bits instead of scaling them
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        page = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(page, image.convert("RGBA"))
    return _resized(image.convert("RGB" if shape[2:] == (3,) else "L"), shape).reshape(shape)


def _deep_pixels(file: ImageFile.ImageFile, source: Source, shape: tuple[int, ...]) -> np.ndarray:
    levels = np.atleast_3d(np.asarray(_upright(file), np.float32))
    if levels.shape[2] > 1:
        levels = (256 * levels + _low_bytes(source))[..., :3]
        levels = levels if shape[2:] == (3,) else (levels @ _LUMA)[..., None]
    channels = [_resized(Image.fromarray(each), shape) for each in levels.transpose(2, 0, 1)]
    pixels = np.dstack(channels * (3 // len(channels) if shape[2:] == (3,) else 1))
    return pixels.round().astype(np.uint16).reshape(shape)


def _has_deep_colour(file: ImageFile.ImageFile) -> bool:
    return (
        any(mode in repr(file.tile[:1]) for mode in ("'RGB;16", "'RGBA;16"))
        and file.format != "BMP"
    )


def _low_bytes(source: Source) -> np.ndarray:
    """Of 16-bit colour Pillow keeps the high bytes. Told the other byte order, it keeps the low."""

    def swapped(mode: str) -> str:
        is_big = mode.endswith("B") or (mode.endswith("N") and not np.little_endian)
        return mode[:-1] + ("L" if is_big else "B")

    with _open(source) as file:
        file.tile = [
            tile._replace(
                args=swapped(args) if isinstance(args, str) else (swapped(args[0]), *args[1:])
            )
            for tile in file.tile
            if (args := tile.args)
        ]
        return np.asarray(_upright(file))


def _open(source: Source) -> ImageFile.ImageFile:
    content = io.BytesIO(source.getvalue()) if isinstance(source, Upload) else source
    return Image.open(content, formats=_FORMATS)


def _orientation(image: Image.Image) -> int:
    """Cameras write all kinds of EXIF, and none of it should cost the photo."""
    with suppress(Exception):
        if image.format != "TIFF":  # which Pillow turns by itself
            tag = image.getexif()[ExifTags.Base.Orientation]
            return int(tag[0] if isinstance(tag, tuple | bytes) else tag)
    return 1


def _upright(file: ImageFile.ImageFile) -> Image.Image:
    file.load()
    turn = _TURNS.get(_orientation(file))
    return file.copy() if turn is None else file.transpose(turn)


def _resized(image: Image.Image, shape: tuple[int, ...]) -> np.ndarray:
    return np.asarray(image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR))


def _each[Result](
    sources: Sequence[Source], read: Callable[[Source], Result], size: int = 0
) -> Iterator[Result]:
    """Yields those that can be read, each of `size` numbers, and then refuses all the others."""
    faults: dict[Source, str] = {}

    def attempt(source: Source) -> Result | None:
        try:
            return read(source)
        except Image.UnidentifiedImageError:
            faults[source] = "it is damaged, or not an image"
        except MemoryError:
            raise
        except Exception as error:  # Pillow's decoders raise whatever the damage leads to
            faults[source] = getattr(error, "strerror", None) or str(error).rstrip(".")
        return None

    with ThreadPoolExecutor(available_cores()) as pool:
        for piece in scratch.pieces(len(sources), max(size, _SIZE_OF_A_TASK)):
            yield from (each for each in pool.map(attempt, sources[piece]) if each is not None)
    problems = Problems()
    for source in sorted(faults, key=str)[:_FAULTS_SHOWN]:
        problems.add(source, f"Cannot read this image: {faults[source]}. Replace or remove it.")
    if len(faults) > _FAULTS_SHOWN:
        problems.add("images", f"{len(faults) - _FAULTS_SHOWN} more cannot be read.")
    problems.raise_any()
