"""Rows that are handed over in memory, by Python, a request or `--row`, as examples."""

import difflib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nnrun.data import arrays
from nnrun.data.examples import Examples, table_of
from nnrun.data.photos import Photos
from nnrun.errors import Problem, Problems, refusal
from nnrun.inputs import Inputs
from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.tables.names import fold
from nnrun.tables.raw import ReadOptions, from_records
from nnrun.wording import listed

if TYPE_CHECKING:
    from nnrun.data.pixels import Upload


def record_examples(
    preprocessor: Preprocessor,
    records: Sequence[Any],
    source: str,
    photos: Photos,
    reading: ReadOptions | None = None,
    keeps_all: bool = False,
) -> Examples:
    """Rows of values by name. A name that a row lacks is taken as a slip, not as a missing cell."""
    if preprocessor.arrays:
        raise refusal(source, "This model takes images or arrays, not rows of named values.")
    required = {fold(name): name for name in preprocessor.required}
    if window := preprocessor.window:  # a coming row has no target, and no past input
        required = {fold(name): name for name in (*window.clock.types, *window.series)}
    used = {
        *map(fold, preprocessor.required),
        *map(fold, preprocessor.ids + preprocessor.head.names),
    }
    folded = cache(fold)
    kept = []
    for number, record in enumerate(records, 1):
        place = f"{source}  row {number}"
        if isinstance(record, str | Path) and len(required) == 1 and preprocessor.media:
            record = dict.fromkeys(preprocessor.media, str(record))
        if not isinstance(record, Mapping):
            raise refusal(place, "A row maps each column's name to its value.")
        names = {folded(str(name)) for name in record}
        problems = Problems()
        for name in (required[key] for key in required if key not in names):
            near = difflib.get_close_matches(
                name, [str(n) for n in record if fold(str(n)) not in used], 1
            )
            advice = f'Is "{near[0]}" meant?' if near else "Add it, with no value if it is missing."
            problems.append(Problem(place, f'There is no "{name}". {advice}', column=name))
        problems.raise_any()
        kept.append({str(k): v for k, v in record.items() if keeps_all or folded(str(k)) in used})
    return Examples(from_records(kept, source, reading or preprocessor.reading), photos=photos)


def photo_examples(
    preprocessor: Preprocessor, names: Sequence[str], sources: Sequence[Any]
) -> Examples:
    """For a model whose row is one image."""
    from nnrun.data.pixels import read_images

    if encoder := preprocessor.image:
        pixels = read_images(sources, encoder.shape, encoder.keeps_depth)
        return Examples.of_images(
            table_of("images", {"file": names}, len(names)), *pixels, encoder.name
        )
    assert preprocessor.photo_column
    cells, photos = Photos.of(names, sources)
    return Examples(
        table_of("images", {preprocessor.photo_column: cells}, len(cells)), photos=photos
    )


def as_uploads(rows: Any) -> list[Upload]:
    """Pictures as arrays of 8-bit pixels, Pillow images or files' bytes. Empty for other rows."""
    from PIL import Image

    from nnrun.data.pixels import Upload

    kinds = np.ndarray, Image.Image, bytes
    if isinstance(rows, Mapping) or not all(isinstance(row, kinds) for row in rows):
        return []
    uploads = [Upload(f"image {n}", b"") for n in range(1, len(rows) + 1)]
    for row, upload in zip(rows, uploads, strict=True):
        if isinstance(row, bytes):
            upload.write(row)
        elif isinstance(row, Image.Image):
            row.save(upload, "TIFF", exif=row.getexif())
        elif (
            row.dtype == np.uint8
            and row.ndim > 1
            and row.shape[2:] in ((), (3,), (4,))
            and row.shape[1] > 4
        ):
            Image.fromarray(row).save(upload, "TIFF")
        else:
            message = "Give a list of pictures, each as uint8 of height x width, or that x 3."
            raise refusal(upload, f"This is {row.dtype} of shape {row.shape}. {message}")
    return uploads


def given_examples(
    preprocessor: Preprocessor, rows: Any, source: str, photos: Photos, keeps_all: bool = False
) -> Examples:
    """Rows as Python or JSON has them: values by name, or arrays, which may have names too."""
    if not preprocessor.arrays:
        return record_examples(preprocessor, rows, source, photos, keeps_all=keeps_all)
    names = [*preprocessor.shapes]
    if not isinstance(rows, Mapping):
        by_row = isinstance(rows, Sequence) and all(isinstance(row, Mapping) for row in rows)
        if names[1:] and not by_row:
            raise refusal(source, f"This model takes several arrays. Name each: {listed(names)}.")
        if by_row:
            rows = {n: [row[n] for row in rows] for n in names if all(n in row for row in rows)}
        else:
            rows = {names[0]: rows}
    inputs = Inputs()
    for encoder in preprocessor.arrays:
        try:
            inputs[encoder.name] = encoder.as_rows(np.asarray(rows[encoder.name]), source)
        except (KeyError, ValueError) as error:
            what = f'have "{encoder.name}", as' if names[1:] else "be"
            message = f"Each row must {what} numbers of shape {encoder.shape}."
            raise refusal(source, message) from error
    arrays.require_equal_rows(inputs, source)
    return Examples(table_of(source, {}, inputs.rows), inputs)
