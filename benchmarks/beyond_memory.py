"""Training on data twice the size of a memory cap, beside the same run without the cap.

The cap is a control group below this process's own, so it bounds the page cache too.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from benchmarks.cases import Settings, dense, table_case
from benchmarks.measure import NNRUN, Bench, against, heading, row

CAP = 1_500_000_000
_LAYERS = [dense(256), dense(128)]


def _table(bench: Bench) -> Settings:
    return table_case(bench, 2_050_000, 200, _LAYERS, epochs=2, batch_size=256)


def _arrays(bench: Bench) -> Settings:
    (folder := bench.folder / "arrays").mkdir()
    random, shape = np.random.default_rng(0), (2 * CAP // 4_000, 1_000)
    x = np.lib.format.open_memmap(folder / "x.npy", "w+", np.float32, shape)
    for rows in np.array_split(x, 50):
        random.standard_normal(dtype=np.float32, out=rows)
    np.save(folder / "y.npy", x[:, 0] * x[:, 1] + x[:, 2] > 0)
    x.flush()
    settings = table_case(bench, 10, 3, _LAYERS, epochs=2, batch_size=256)
    return settings | {"dataset": {"type": "arrays", "path": folder}}


@contextmanager
def _capped() -> Iterator[Callable[[], object]]:
    """Yields what puts a new process under the cap."""
    entries = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    own = {controller: path.lstrip("/") for _, controller, path in entries}
    tree, limit = ("memory", "memory.limit_in_bytes") if "memory" in own else ("", "memory.max")
    (group := Path("/sys/fs/cgroup", tree, own[tree], f"nnrun-{os.getpid()}")).mkdir()
    try:
        (group / limit).write_text(str(CAP))
        yield lambda: (group / "cgroup.procs").write_text(str(os.getpid()))
    finally:
        with suppress(OSError):
            group.rmdir()


def _forget(files: list[Path]) -> None:
    """Or their cached pages would not count against the cap."""
    for path in files:
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def run(bench: Bench) -> None:
    heading(
        f"Under a cap of {CAP / 1e9:g} GB",
        *("Data", "GB", "Fit, s", "Without the cap", "Speed", "Whole, s", "Without", "Same scores"),
    )
    for name, make in {"table": _table, "arrays": _arrays}.items():
        if not bench.wants(name):
            continue
        path = (settings := make(bench))["dataset"]["path"]
        files = [*path.iterdir()] if path.is_dir() else [path]
        train = [*NNRUN, "train", bench.write(f"{name}.json", settings), "--json"]
        _forget(files)
        try:
            with _capped() as enter:
                capped = bench.time(*train, preexec_fn=enter)
        except OSError as error:
            print(f"Skipping {name}: no control group can be made ({error}).", file=sys.stderr)
            continue
        free = bench.time(*train)
        fit, free_fit = (each.result["seconds"]["fit"] for each in (capped, free))
        row(
            *(name, f"{sum(each.stat().st_size for each in files) / 1e9:.1f}"),
            *(f"{fit:.1f}", f"{free_fit:.1f}", against(100 * free_fit / fit, 70, "%")),
            *(f"{capped.seconds:.0f}", f"{free.seconds:.0f}"),
            capped.result["metrics"] == free.result["metrics"],
        )
