"""Bounds far above real use. Past one, nnrun refuses at once instead of hanging or crashing."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path, PurePosixPath

from nnrun.errors import refusal

CODE_BYTES = 1_000_000
CONFIG_BYTES = 256_000
CONFIG_DEPTH = 32
CONFIG_VALUES = 100_000  # after YAML aliases are expanded
EXTENDS_DEPTH = 16
LAYERS = 1_000
CLASSES = 10_000
STEPS = 4_000  # of a forecast's horizon, and of its lookback
TRIALS = 10_000
THREADS = 1_024
REQUEST_BYTES = 16_000_000
REQUEST_ROWS = 100_000
CACHE_BYTES = 2_000_000_000  # of embeddings
TEXT_CHARACTERS = 20_000  # that are read of one cell

# The working size of a batch of predictions, in numbers: 32 MB as float32.
BATCH_VALUES = 8_000_000
# From this size on, an array or the cells of a table lie in a mapped file.
LARGE_BYTES = 1 << 27

_CGROUP, _OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def _cgroup(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in the control files of this process's group, and of each group above it."""
    try:
        entries = [line.split(":", 2) for line in _OWN_GROUPS.read_text().splitlines()]
    except OSError:
        entries = []
    # Version 2 has one tree for all controllers, whose name is empty.
    own = PurePosixPath(next((e[2] for e in entries if controller in e[1].split(",")), "/"))
    for group in (own, *own.parents):
        folder = _CGROUP / controller / group.relative_to("/")
        with suppress(OSError, ValueError):  # no such version, or its word for no limit
            yield [int(word) for name in files for word in (folder / name).read_text().split()]


def available_cores() -> int:
    """The cores that this process may use, under a CPU mask or a container's quota."""
    cores = os.process_cpu_count() or 1
    quotas = [*_cgroup("", "cpu.max"), *_cgroup("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([cores, *(math.ceil(quota / period) for quota, period in quotas if quota > 0)])


def memory_bytes() -> int:
    """The memory that this process may use: the machine's, or a container's or ulimit's cap."""
    import psutil

    caps = [psutil.virtual_memory().total]
    caps += chain(*_cgroup("", "memory.max"), *_cgroup("memory", "memory.limit_in_bytes"))
    if sys.platform != "win32":
        import resource

        caps.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    return min(cap for cap in caps if cap > 0)


def require_memory(needed: float, place: object, what: str, remedy: str) -> None:
    if needed > (available := memory_bytes()):
        raise refusal(
            place,
            f"{what} would need about {needed / 1e9:,.1f} GB of memory, and there is "
            f"{available / 1e9:,.1f} GB. {remedy}",
        )


def rows_per_batch(values_per_row: int) -> int:
    return max(1, BATCH_VALUES // values_per_row)
