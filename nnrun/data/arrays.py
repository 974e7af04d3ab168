"""NumPy files: sequences, images or plain rows of numbers."""

import io
import math
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nnrun import scratch
from nnrun.data.examples import Dataset, Examples, fingerprint, table_of
from nnrun.errors import refusal, suggest
from nnrun.inputs import Inputs

if TYPE_CHECKING:
    from nnrun.config.datasets import Arrays
    from nnrun.config.schema import Config

SUFFIXES = (".npy", ".npz")

_HEADER_BYTES = 1 << 14


class _Lazy(Mapping[str, np.ndarray]):
    """Arrays by name, each read when it is first asked for."""

    def __init__(self, names: Iterable[str], read: Callable[[str], np.ndarray]) -> None:
        self._names, self._read = [*names], cache(read)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._names:
            raise KeyError(name)
        return self._read(name)


def _unpacked(content: np.lib.npyio.NpzFile, name: str) -> np.ndarray:
    assert content.zip
    member = content.zip.NameToInfo.get(f"{name}.npy")
    if not (member and scratch.is_large(member.file_size)):
        return content[name]
    with content.zip.open(member) as file:
        room = scratch.on_disk(member.file_size)
        for piece in scratch.pieces_of(room):
            room[piece] = np.frombuffer(file.read(piece.stop - piece.start), np.uint8)
    return _as_array(room)


def _as_array(content: np.ndarray) -> np.ndarray:
    """From the bytes of an `.npy` file, without a copy."""
    start = io.BytesIO(content[:_HEADER_BYTES].tobytes())
    is_first = np.lib.format.read_magic(start) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0
    shape, is_by_column, kind = read(start)
    values = content[start.tell() :][: math.prod(shape) * kind.itemsize]
    if kind.hasobject:
        raise ValueError(kind)
    return values.view(kind).reshape(shape, order="F" if is_by_column else "C")


def _files_in(path: Path) -> list[Path]:
    return sorted(path.glob("*.npy")) if path.is_dir() else [path]


@contextmanager
def opened(path: Path, inputs: str) -> Iterator[Mapping[str, np.ndarray]]:
    """The arrays of an `.npz` file or a folder by name. A lone `.npy` file holds the inputs."""
    try:
        if path.is_dir():
            yield _Lazy(
                (each.stem for each in _files_in(path)),
                lambda name: _as_array(scratch.of_file(path / f"{name}.npy")),
            )
        elif zipfile.is_zipfile(path):
            with np.load(path, allow_pickle=False) as content:
                yield _Lazy(content, partial(_unpacked, content))
        else:
            yield {inputs: _as_array(scratch.of_file(path))}
    except FileNotFoundError as error:
        raise refusal(path, "There is no such file. Check the path.") from error
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise refusal(
            path,
            "This file is damaged, or holds Python objects, which are not safe to load. Save "
            "plain arrays of equal-length rows with `numpy.savez`.",
        ) from error


def array_named(arrays: Mapping[str, np.ndarray], name: str, path: Path) -> np.ndarray:
    spelling = next((key for key in arrays if key.lower() == name.lower()), None)
    if spelling is None:
        raise refusal(
            path,
            f'There is no array "{name}". {suggest(name, arrays)} `dataset.inputs` and '
            "`dataset.target` name the arrays.",
        )
    return arrays[name if name in arrays else spelling]


def check_inputs(inputs: np.ndarray, source: object) -> None:
    if inputs.dtype.kind not in "biuf" or not inputs.ndim or not inputs.size:
        raise refusal(source, "The inputs must be an array of numbers with at least one row.")
    for piece in scratch.pieces_of(inputs) if inputs.dtype.kind == "f" else ():
        if not (is_finite := np.isfinite(inputs[piece])).all():
            row = piece.start + is_finite.reshape(len(is_finite), -1).all(axis=1).argmin() + 1
            message = "The inputs hold NaN or infinity. Fill those values, or drop their rows."
            raise refusal(f"{source}  row {row}", message)


def _is_one_hot(values: np.ndarray) -> bool:
    is_matrix = values.ndim == 2 and values.shape[1] > 1 and values.dtype.kind in "biuf"
    return is_matrix and bool(np.isin(values, (0, 1)).all() and (values.sum(axis=1) == 1).all())


def target_columns(
    name: str, values: np.ndarray, count: int, path: Path, as_classes: bool
) -> dict[str, np.ndarray]:
    """An array as columns of a table. With `as_classes`, a one-hot row becomes its class."""
    if not 1 <= values.ndim <= 2 or len(values) != count or values.dtype.kind not in "biufUS":
        raise refusal(
            path,
            f'"{name}" has shape {values.shape}. It needs a value, or a list of numbers, for each '
            f"of the {count:,} rows of the inputs.",
        )
    values = values.astype(str) if values.dtype.kind == "S" else values
    values = values.reshape(count, -1)
    if values.shape[1] == 1:
        return {name: values[:, 0]}
    if as_classes and _is_one_hot(values):
        return {name: values.argmax(axis=1)}
    return {f"{name}_{index}": values[:, index] for index in range(values.shape[1])}


def require_equal_rows(inputs: Inputs, source: object) -> None:
    if len({*map(len, inputs.values())}) > 1:
        counts = ", ".join(f'"{name}" {len(array):,}' for name, array in inputs.items())
        message = f"The input arrays differ in their rows: {counts}. Make them equally long."
        raise refusal(source, message)


def _files_of(path: Path | None, arrays: list[str]) -> list[Path]:
    if not (path and path.is_dir()):
        return [path] if path else []
    return [file for file in _files_in(path) if file.stem.lower() in map(str.lower, arrays)]


def load_arrays(config: Config, source: Arrays) -> Dataset:
    beside = [config.split.group or None, config.split.time or None, config.fit.sample_weight]
    first, as_classes = source.names[0], source.task in (None, "classification")

    def read(path: Path, suffix: str, others: list[str | None]) -> tuple[Examples, list[str]]:
        with opened(path, first) as arrays:
            inputs = Inputs((n, array_named(arrays, n + suffix, path)) for n in source.names)
            for name, array in inputs.items():
                if array.size and not array.flags.c_contiguous:  # as pandas gives them
                    array = scratch.by_row(np.ascontiguousarray, array)
                check_inputs(array, path)
                inputs[name] = array[:, None] if array.ndim == 1 else array
            require_equal_rows(inputs, path)
            columns = [
                target_columns(
                    name, array_named(arrays, name + suffix, path), inputs.rows, path, as_classes
                )
                for name in filter(None, [source.target, *others])
            ]
        cells = {name: values for each in columns for name, values in each.items()}
        return Examples(table_of(path, cells, inputs.rows), inputs), list(columns[0])

    with opened(source.path, first) as arrays:
        if source.path.suffix == ".npy":
            raise refusal(
                config.place("dataset.path"),
                f"An .npy file holds one array, so the target is missing. Give a folder that has "
                f"{first}.npy and {source.target}.npy, or an .npz file.",
            )
        names = {name.lower(): name for name in arrays}
        part = "_train" if f"{first}_train".lower() in names else ""
        is_one_hot = _is_one_hot(array_named(arrays, source.target + part, source.path))
    pool, targets = read(source.path, part, beside)
    used = [name + part for name in filter(None, [*source.names, source.target, *beside])]
    own = [*source.names, source.target]
    own_test = [f"{name}_test".lower() for name in own]
    test = None
    if source.test_path:
        test, _ = read(source.test_path, "", [])
    elif all(name in names for name in own_test):
        (test, _), used = read(source.path, "_test", []), used + own_test
    unused = [name for key, name in names.items() if key not in map(str.lower, used)]
    return Dataset(
        pool,
        targets,
        fingerprint(*_files_of(source.path, used), *_files_of(source.test_path, own)),
        test,
        source.task or ("classification" if is_one_hot else None),
        exact_labels=True,
        notes=[f"These arrays are not used: {', '.join(unused)}."] if unused else [],
    )
