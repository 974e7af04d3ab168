"""A run's raw inputs, from wherever they come, as examples in batches of a bounded size."""

import difflib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import pyarrow as pa

from nnrun import scratch
from nnrun.data import arrays
from nnrun.data.examples import Examples, table_of
from nnrun.data.photos import Photos
from nnrun.errors import Problem, Problems, refusal
from nnrun.heads.base import Head
from nnrun.inputs import Inputs
from nnrun.limits import rows_per_batch
from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.tables.columns import parse_column
from nnrun.tables.diagnosis import diagnosing
from nnrun.tables.names import fold
from nnrun.tables.raw import ReadOptions, from_records
from nnrun.tables.reading import read_table, stream_table
from nnrun.wording import listed

if TYPE_CHECKING:
    from nnrun.data.pixels import Upload

_LARGEST_DIAGNOSED = 100_000_000  # bytes; it is read whole, which prediction never does
_PHOTOS_AT_ONCE = 256

# Told the share of the input that is done.
Progress = Callable[[float], None]
# Told of what the input holds besides examples.
Note = Callable[[str], None]


def stream_examples(
    preprocessor: Preprocessor,
    sources: Sequence[Path | BinaryIO],
    reading: ReadOptions | None = None,
    progress: Progress = lambda _: None,
    note: Note = lambda _: None,
) -> Iterator[Examples]:
    """One table, one NumPy file, or image files and folders."""
    first = sources[0]
    is_numpy = isinstance(first, Path) and _is_numpy(preprocessor, first)
    is_table = _is_table(preprocessor, first)
    if len(sources) > 1 and (is_numpy or is_table):
        raise refusal(sources[1], "Give one table or array at a time.")
    if is_table:
        options, wanted = reading or preprocessor.reading, [*preprocessor.required]
        if preprocessor.window:  # rows may come in any order
            return iter([Examples(read_table(first, options, wanted))])
        photos = Photos.beside(first) if isinstance(first, Path) else Photos.in_working_directory()
        tables = stream_table(first, options, wanted, progress, note)
        return (Examples(table, photos=photos) for table in tables)
    paths = [source for source in sources if isinstance(source, Path)]
    if is_numpy:
        return _numpy_examples(preprocessor, paths[0], progress)
    if not (preprocessor.image or preprocessor.photo_column) or len(paths) < len(sources):
        kinds = "image files, a folder of them, or " if preprocessor.image else ""
        raise refusal(
            getattr(first, "name", first), f"This model takes {kinds}an .npy or .npz file."
        )
    return _image_examples(preprocessor, paths, progress, note)


def _is_numpy(preprocessor: Preprocessor, path: Path) -> bool:
    names = [each.name + part for each in preprocessor.arrays[:1] for part in ("", "_test")]
    is_folder = any((path / f"{name}.npy").is_file() for name in names)
    return is_folder or path.suffix.lower() in arrays.SUFFIXES


def _is_table(preprocessor: Preprocessor, source: object) -> bool:
    if preprocessor.photo_column and isinstance(source, Path):
        from nnrun.data.pixels import suffixes

        return not (source.is_dir() or source.suffix.lower() in suffixes())
    return not preprocessor.arrays


def diagnosing_input(
    preprocessor: Preprocessor, sources: Sequence[object], reading: ReadOptions
) -> AbstractContextManager[None]:
    """Turns a first problem with a table into all of them, if the file can be read again."""
    path = next(iter(sources), None)
    if not (isinstance(path, Path) and _is_table(preprocessor, path)):
        return nullcontext()
    if not path.is_file() or path.stat().st_size > _LARGEST_DIAGNOSED:
        return nullcontext()

    def examine(options: ReadOptions) -> None:
        table, problems = read_table(path, options, [*preprocessor.required]), Problems()
        table.require(preprocessor.required)
        for name, column_type in preprocessor.required.items():
            with problems.gathering():
                parse_column(table, name, column_type)
        problems.raise_any()

    return diagnosing(examine, reading)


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


def _numpy_examples(
    preprocessor: Preprocessor, path: Path, progress: Progress
) -> Iterator[Examples]:
    x, y = preprocessor.arrays[0].name, preprocessor.target_array
    with arrays.opened(path, x) as content:
        names = {name.lower() for name in content}
        part = "_test" if x.lower() not in names and f"{x}_test".lower() in names else ""
        inputs = Inputs(
            (each.name, each.as_rows(arrays.array_named(content, each.name + part, path), path))
            for each in preprocessor.arrays
        )
        arrays.require_equal_rows(inputs, path)
        truth = {}
        if (y + part).lower() in names:
            values = arrays.array_named(content, y + part, path)
            columns = arrays.target_columns(
                y, values, inputs.rows, path, len(preprocessor.head.names) == 1
            )
            truth = dict(zip(preprocessor.head.names, columns.values(), strict=False))
    arrays.check_inputs(inputs[x][:1], path)
    step = rows_per_batch(inputs.width)
    for start in range(0, inputs.rows, step):
        batch = Inputs(
            {name: np.array(each[start : start + step]) for name, each in inputs.items()}
        )
        table = table_of(path, {k: v[start : start + step] for k, v in truth.items()}, batch.rows)
        yield Examples(replace(table, rows=table.rows + start), batch)
        scratch.release()
        progress((start + batch.rows) / inputs.rows)


def _image_examples(
    preprocessor: Preprocessor, sources: list[Path], progress: Progress, note: Note
) -> Iterator[Examples]:
    from nnrun.data import images
    from nnrun.data.pixels import suffixes

    paths: list[Path] = []
    for source in sources:
        listing = images.list_files(source) if source.is_dir() else images.Listing([source])
        if not listing.images:
            raise refusal(source, f"This folder has no images ({', '.join(suffixes())}).")
        paths += listing.images
        for text in listing.notes():
            note(text)
    labels = _folder_labels(preprocessor.head, sources, paths)
    step = rows_per_batch(preprocessor.width) if preprocessor.image else _PHOTOS_AT_ONCE
    for start in range(0, len(paths), step):
        batch = paths[start : start + step]
        examples = photo_examples(preprocessor, [*map(images.file_text, batch)], batch)
        cells = examples.table.cells
        if labels:
            truth = pa.array(labels[start : start + step], "string")
            cells = cells.append_column(preprocessor.head.names[0], truth)
        yield replace(examples, table=examples.table.with_cells(cells, examples.table.rows + start))
        progress((start + len(batch)) / len(paths))


def _folder_labels(head: Head, sources: list[Path], paths: list[Path]) -> list[str | None]:
    """The truth, where a folder is laid out as for training. Otherwise an empty list."""
    if not head.labels or len(sources) > 1 or not sources[0].is_dir():
        return []

    def are_classes(labels: Sequence[str | None]) -> np.ndarray:
        truth = head.truth(
            table_of("folders", {head.names[0]: pa.array(labels, "string")}, len(labels))
        )
        return head.is_known(truth) & ~head.is_foreign(truth)

    folders = [path.relative_to(sources[0]).parent for path in paths]
    whole = [folder.as_posix() for folder in folders]  # T-shirt/top spells one class
    labels = [
        path if is_class else next(iter(folder.parts), None)
        for folder, path, is_class in zip(folders, whole, are_classes(whole), strict=True)
    ]
    return labels if are_classes(labels).any() else []
