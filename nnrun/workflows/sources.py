"""A run's raw inputs, from wherever they come, as examples in batches of a bounded size."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from nnrun.datasets import arrays
from nnrun.datasets.examples import Examples, table_of
from nnrun.errors import Problem, Problems, refusal
from nnrun.preprocess.inputs import ArrayInputs, TableInputs, rows_per_batch
from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.preprocess.targets import ClassTarget
from nnrun.tables.diagnosis import diagnosing
from nnrun.tables.names import fold
from nnrun.tables.raw import RawTable, ReadOptions, from_records
from nnrun.tables.reading import read_table, stream_table

_LARGEST_DIAGNOSED = 100_000_000  # bytes; it is read whole, which prediction never does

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
    inputs, first = preprocessor.inputs, sources[0]
    is_numpy = isinstance(first, Path) and first.suffix.lower() in arrays.SUFFIXES
    if len(sources) > 1 and (isinstance(inputs, TableInputs) or is_numpy):
        raise refusal(sources[1], "Give one table or array at a time.")
    if isinstance(inputs, TableInputs):
        options = reading or preprocessor.reading
        return map(Examples, stream_table(first, options, [*inputs.required], progress, note))
    paths = [source for source in sources if isinstance(source, Path)]
    if is_numpy:
        return _numpy_examples(preprocessor, inputs, paths[0], progress)
    if not inputs.are_pixels or len(paths) < len(sources):
        kinds = "image files, a folder of them, or " if inputs.are_pixels else ""
        raise refusal(
            getattr(first, "name", first), f"This model takes {kinds}an .npy or .npz file."
        )
    return _image_examples(preprocessor, inputs, paths, progress, note)


def diagnosing_input(
    preprocessor: Preprocessor, sources: Sequence[object], reading: ReadOptions
) -> AbstractContextManager[None]:
    """Turns a first problem with a table into all of them, if the file can be read again."""
    inputs, path = preprocessor.inputs, next(iter(sources), None)
    if not (isinstance(inputs, TableInputs) and isinstance(path, Path) and path.is_file()):
        return nullcontext()

    def examine(options: ReadOptions) -> None:
        inputs.parse(read_table(path, options, [*inputs.required]))

    if path.stat().st_size > _LARGEST_DIAGNOSED:
        return nullcontext()
    return diagnosing(examine, reading)


def record_examples(
    preprocessor: Preprocessor,
    records: Sequence[Any],
    source: str,
    reading: ReadOptions | None = None,
) -> Examples:
    """Rows of values by name. A name that a row lacks is taken as a slip, not as a missing cell."""
    if not isinstance(preprocessor.inputs, TableInputs):
        raise refusal(source, "This model takes images or arrays, not rows of named values.")
    required = {fold(name): name for name in preprocessor.inputs.required}
    used = {*required, *map(fold, preprocessor.ids + preprocessor.target.names)}
    folded = cache(fold)
    kept = []
    for number, record in enumerate(records, 1):
        place = f"{source}  row {number}"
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
        kept.append(
            {str(name): value for name, value in record.items() if folded(str(name)) in used}
        )
    return Examples(from_records(kept, source, reading or preprocessor.reading))


def uploaded_examples(preprocessor: Preprocessor, files: Sequence[tuple[str, bytes]]) -> Examples:
    """Images that arrive as names and bytes."""
    from nnrun.datasets.pixels import Upload

    inputs = preprocessor.inputs
    if not (isinstance(inputs, ArrayInputs) and inputs.are_pixels):
        raise refusal("body", "This model takes a JSON list of rows, not files.")
    if not files:
        raise refusal("body", "Attach at least one image file.")
    table = table_of("images", {"file": [name for name, _ in files]}, len(files))
    return _with_pixels(table, [Upload(*file) for file in files], inputs)


def _with_pixels(table: RawTable, sources: Sequence[Any], inputs: ArrayInputs) -> Examples:
    from nnrun.datasets.pixels import read_images

    return Examples(table, *read_images(sources, inputs.shape, bool(inputs.white)))


def array_examples(inputs: ArrayInputs, values: Any, source: object) -> Examples:
    try:
        rows = inputs.as_rows(np.asarray(values), source)
    except ValueError as error:
        raise refusal(source, f"Each row must be numbers of shape {inputs.shape}.") from error
    return Examples(table_of(source, {}, len(rows)), rows)


def _numpy_examples(
    preprocessor: Preprocessor, inputs: ArrayInputs, path: Path, progress: Progress
) -> Iterator[Examples]:
    x, y = preprocessor.array_names
    with arrays.opened(path, x) as content:
        names = {name.lower() for name in content}
        part = "_test" if x.lower() not in names and f"{x}_test".lower() in names else ""
        rows = inputs.as_rows(arrays.array_named(content, x + part, path), path)
        truth = {}
        if (y + part).lower() in names:
            values = arrays.array_named(content, y + part, path)
            columns = arrays.target_columns(y, values, len(rows), path)
            truth = dict(zip(preprocessor.target.names, columns.values(), strict=False))
    arrays.check_inputs(rows[:1], path)
    step = rows_per_batch(rows[0].size)
    for start in range(0, len(rows), step):
        batch = np.array(rows[start : start + step])
        table = table_of(path, {k: v[start : start + step] for k, v in truth.items()}, len(batch))
        yield Examples(replace(table, rows=table.rows + start), batch)
        progress((start + len(batch)) / len(rows))


def _image_examples(
    preprocessor: Preprocessor,
    inputs: ArrayInputs,
    sources: list[Path],
    progress: Progress,
    note: Note,
) -> Iterator[Examples]:
    from nnrun.datasets import images
    from nnrun.datasets.pixels import suffixes

    paths: list[Path] = []
    for source in sources:
        listing = images.list_files(source) if source.is_dir() else images.Listing([source])
        if not listing.images:
            raise refusal(source, f"This folder has no images ({', '.join(suffixes())}).")
        paths += listing.images
        for text in listing.notes():
            note(text)
    labels = _folder_labels(preprocessor, sources, paths)
    step = rows_per_batch(int(np.prod(inputs.shape)))
    for start in range(0, len(paths), step):
        batch = paths[start : start + step]
        columns: dict[str, Any] = {"file": [*map(images.file_text, batch)]}
        if labels:
            columns[preprocessor.target.names[0]] = pa.array(labels[start : start + step], "string")
        table = table_of("images", columns, len(batch))
        yield _with_pixels(replace(table, rows=table.rows + start), batch, inputs)
        progress((start + len(batch)) / len(paths))


def _folder_labels(
    preprocessor: Preprocessor, sources: list[Path], paths: list[Path]
) -> list[str | None]:
    """The truth, where a folder is laid out as for training. Otherwise an empty list."""
    target = preprocessor.target
    if not isinstance(target, ClassTarget) or len(sources) > 1 or not sources[0].is_dir():
        return []
    names = [path.relative_to(sources[0]) for path in paths]
    labels = [name.parts[0] if len(name.parts) > 1 else None for name in names]
    # The folders T-shirt/top spell one class.
    labels = [
        label if target.code_of(name.parent.as_posix()) is None else name.parent.as_posix()
        for name, label in zip(names, labels, strict=True)
    ]
    return labels if any(target.code_of(label or "") is not None for label in labels) else []
