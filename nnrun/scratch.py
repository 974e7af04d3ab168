"""Arrays too large to keep in memory. Each lies in a mapped file, and is used like any other.

The files have no name, so the system removes them with their last user, even after `kill -9`.
"""

import ctypes
import errno
import math
import mmap
import os
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike

from nnrun import limits
from nnrun.errors import RunError
from nnrun.files import cache_folder

# Without room on disk, an array stays in memory if this many of it would fit there.
_COPIES_IN_MEMORY = 8
_SMALLER_PARTS = 4
# A shorter gap between rows is read along with them. Linux cuts a longer request short.
_GAP_READ, _LARGEST_REQUEST = 1 << 15, 1 << 17
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_PORTION = 1 << 25


class _Map(mmap.mmap):
    descriptor: int


_maps: weakref.WeakSet[_Map] = weakref.WeakSet()


def is_large(size: float) -> bool:
    return size >= limits.LARGE_BYTES


def zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if is_large(size * (_SMALLER_PARTS if _maps else 1)):  # which add up, beside large data
        return on_disk(size).view(dtype).reshape(shape)
    return np.zeros(shape, dtype)


def put_away(array: np.ndarray) -> np.ndarray:
    """For an array that is kept for long, and seldom read."""
    if is_mapped(array) or not is_large(array.nbytes * _SMALLER_PARTS):
        return array
    copy = on_disk(array.nbytes).view(array.dtype).reshape(array.shape)
    for piece in pieces_of(array):
        copy[piece] = array[piece]
    return copy


def on_disk(size: int) -> np.ndarray:
    """So many bytes of zeros."""
    if sys.platform != "linux":  # where another process cannot open a file that has no name
        limits.require_memory(size + _in_memory_instead.size, "dataset", "This data", "Use less.")
        return _in_memory_instead.zeros(size)
    folder = cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            # Claimed now, since a mapped page that finds the disk full kills the process.
            os.posix_fallocate(file.fileno(), 0, size)
            return _mapped(file, mmap.ACCESS_WRITE)
    except OSError as error:
        if _COPIES_IN_MEMORY * (size + _in_memory_instead.size) < limits.memory_bytes():
            return _in_memory_instead.zeros(size)
        remedy = "Free some space there, or set" if error.errno in _NO_ROOM else "Set"
        raise RunError(
            f"This data is too large for memory, and {folder} cannot take another "
            f"{size / 1e9:,.2g} GB of it: {error.strerror}. {remedy} NNRUN_CACHE to a writable "
            "folder on a disk with room."
        ) from error


class _Tally:
    size = 0

    def zeros(self, size: int) -> np.ndarray:
        self.size += size
        weakref.finalize(array := np.zeros(size, np.uint8), self._forget, size)
        return array

    def _forget(self, size: int) -> None:
        self.size -= size


_in_memory_instead = _Tally()


def of_file(path: Path | str) -> np.ndarray:
    """Its bytes, to be read only."""
    with Path(path).open("rb") as file:
        return _mapped(file, mmap.ACCESS_READ)


def _mapped(file: IO[bytes], access: int) -> np.ndarray:
    found = _Map(file.fileno(), 0, access=access, trackfd=False)
    found.descriptor = os.dup(file.fileno())
    weakref.finalize(found, os.close, found.descriptor)
    _maps.add(found)
    return np.frombuffer(found, np.uint8)


def release() -> None:
    """Hand back the pages that were touched. The system keeps them for as long as it has room."""
    for each in _maps if hasattr(mmap, "MADV_DONTNEED") else ():
        each.madvise(mmap.MADV_DONTNEED)


def trim() -> None:
    """Hand back freed memory, which glibc keeps where something in use lies beyond it."""
    if sys.platform == "linux" and hasattr(_libc(), "malloc_trim"):
        _libc().malloc_trim(0)


def pieces(rows: int, values_per_row: int) -> Iterator[slice]:
    """Stretches of rows that are small enough to work on, with a release after each."""
    step = limits.rows_per_batch(max(1, values_per_row))
    for start in range(0, rows, step):
        yield slice(start, min(start + step, rows))
        release()


def pieces_of(array: np.ndarray) -> Iterator[slice]:
    return pieces(len(array), math.prod(array.shape[1:]))


def by_row(work: Callable[..., np.ndarray], array: np.ndarray, *beside: np.ndarray) -> np.ndarray:
    """`work(array, *beside)` a piece at a time, for work that takes each row on its own."""
    result = None
    for piece in pieces_of(array):
        done = work(*(each[piece] for each in (array, *beside)))
        if len(done) == len(array):
            return done
        result = zeros((len(array), *done.shape[1:]), done.dtype) if result is None else result
        result[piece] = done
    return work(array, *beside) if result is None else result


def take(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`array[rows]`, for positions."""
    if not is_large(len(rows) * array[:1].nbytes):
        return read(array, rows)
    taken = zeros((len(rows), *array.shape[1:]), array.dtype)
    for piece in pieces_of(taken):
        taken[piece] = read(array, rows[piece])
    return taken


def read(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """These rows in memory. The disk is asked for many at once, and for nothing else."""
    if not (place := _place(array)) or not len(rows):
        return array[rows]
    width, order = array[:1].nbytes, np.argsort(rows)
    starts = array.ctypes.data + rows[order].astype(np.int64) * width
    is_apart = np.diff(starts, prepend=0) > width + _GAP_READ
    # In portions, or the first pages might be dropped again before the last have come.
    sizes = np.cumsum(np.where(is_apart, width + _GAP_READ, np.diff(starts, prepend=0)))
    cuts = [0, *(np.flatnonzero(np.diff(sizes // _PORTION)) + 1).tolist(), len(rows)]
    taken = np.empty((len(rows), *array.shape[1:]), array.dtype)
    for first, last in pairwise(cuts):
        runs = np.r_[first, first + 1 + np.flatnonzero(is_apart[first + 1 : last]), last]
        for start, end in zip(
            starts[runs[:-1]].tolist(), starts[runs[1:] - 1].tolist(), strict=True
        ):
            expect(start, end + width - start)
        taken[order[first:last]] = array.take(rows[order[first:last]], axis=0)
        place[0].madvise(mmap.MADV_DONTNEED)
    return taken


def expect(address: int, size: int) -> None:
    """Have just these bytes read. Left to itself, Linux may read megabytes around each page."""
    if not (_maps and sys.platform == "linux"):
        return
    end = address + size
    for at in range(address - address % mmap.PAGESIZE, end, _LARGEST_REQUEST):
        length = ctypes.c_size_t(min(_LARGEST_REQUEST, end - at))
        _libc().madvise(ctypes.c_void_p(at), length, mmap.MADV_WILLNEED)


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def _place(array: np.ndarray) -> tuple[_Map, int] | None:
    """Its map, and where it starts there."""
    base: Any = array
    while isinstance(base.base, np.ndarray):
        base = base.base
    found = getattr(base.base, "obj", None)
    if sys.platform != "linux" or not (isinstance(found, _Map) and array.flags.c_contiguous):
        return None
    return found, array.ctypes.data - base.ctypes.data


def is_mapped(array: object) -> bool:
    return isinstance(array, np.ndarray) and _place(array) is not None


def reference(array: object) -> Any:
    """For `pickle`: a process on this machine maps the same file, while the array lives here."""
    if not (isinstance(array, np.ndarray) and (place := _place(array))):
        return NotImplemented
    path = f"/proc/{os.getpid()}/fd/{place[0].descriptor}"
    return array_in, (path, place[1], array.shape, array.dtype)


def array_in(path: Path | str, offset: int, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    return np.ndarray(shape, dtype, of_file(path), offset)
