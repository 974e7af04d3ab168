"""A run's raw inputs, from files and streams, as examples in batches of a bounded size."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
import pyarrow as pa

from nnrun import scratch
from nnrun.data import arrays
from nnrun.data.examples import Examples, table_of
from nnrun.data.photos import Photos
from nnrun.errors import Problems, refusal
from nnrun.heads.base import Head
from nnrun.inference.given_rows import photo_examples
from nnrun.inputs import Inputs
from nnrun.limits import rows_per_batch
from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.tables.diagnosis import diagnosing
from nnrun.tables.parsing import parse_column
from nnrun.tables.raw import ReadOptions
from nnrun.tables.reading import read_table, stream_table
from nnrun.wording import counted

if TYPE_CHECKING:
    pass

_LARGEST_DIAGNOSED = 100_000_000  # bytes; it is read whole, which prediction never does
_PHOTOS_AT_ONCE = 256

# Told the share of the input that is done.
Progress = Callable[[float], None]
# Told of what the input holds besides examples.
Remark = Callable[[str], None]


def stream_examples(
    preprocessor: Preprocessor,
    sources: Sequence[Path | BinaryIO],
    reading: ReadOptions | None = None,
    progress: Progress = lambda _: None,
    note: Remark = lambda _: None,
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
            values, head = arrays.array_named(content, y + part, path), preprocessor.head
            as_classes = bool(head.labels) and not head.names[1:]
            columns = arrays.target_columns(y, values, inputs.rows, path, as_classes)
            if len(columns) != len(head.names):
                raise refusal(
                    path,
                    f'"{y + part}" has {counted(len(columns), "column")}, but the model predicts '
                    f"{len(head.names):,}. Save it as for training, or leave it out.",
                )
            truth = dict(zip(head.names, columns.values(), strict=True))
    arrays.check_inputs(inputs[x][:1], path)
    for piece in scratch.pieces(inputs.rows, inputs.width):
        batch = Inputs({name: np.array(each[piece]) for name, each in inputs.items()})
        table = table_of(path, {name: each[piece] for name, each in truth.items()}, batch.rows)
        yield Examples(replace(table, rows=table.rows + piece.start), batch)
        progress(piece.stop / inputs.rows)


def _image_examples(
    preprocessor: Preprocessor, sources: list[Path], progress: Progress, note: Remark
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
