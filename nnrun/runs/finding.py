"""Finds runs by folder or by a config's name."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from nnrun.errors import refusal, suggest
from nnrun.runs import OUTPUTS
from nnrun.runs.folder import CONFIG, MODEL, RECORD, RunFolder

_DEEPEST = 4


def runs_below(folder: Path, depth: int = _DEEPEST) -> Iterator[RunFolder]:
    """The run folders at or below a folder, in the order of their paths."""
    if (folder / RECORD).is_file():
        yield RunFolder(folder)
    elif depth and folder.is_dir():
        for name in sorted(os.listdir(folder)):  # noqa: PTH208 - names sort faster than paths
            if not name.startswith("."):
                yield from runs_below(folder / name, depth - 1)


def find_run(reference: str | Path, out: Path = OUTPUTS, unfinished: bool = False) -> RunFolder:
    """A run folder, or a config's newest complete run. `unfinished` prefers one that is not."""
    path = Path(reference)
    if any((path / name).is_file() for name in (RECORD, MODEL, CONFIG)):
        return RunFolder(path)
    name = path.stem if path.suffix in (".yaml", ".yml") else str(path)
    runs = list(runs_below(out / name, 1)) or list(runs_below(path, 1))
    if not runs:
        names = sorted(folder.name for folder in out.glob("[!.]*/"))
        advice = suggest(name, names) or "Train one with `nnrun train CONFIG`."
        raise refusal(reference, f"This is no run folder, and {out}/ has no such runs. {advice}")
    # A damaged newest run is reported, not passed over for an older model.
    second = max(run.path.name.rpartition("-")[0] for run in runs)
    runs.sort(key=lambda run: _age_key(run, second), reverse=True)
    wanted = ("running", "interrupted", "failed") if unfinished else ("complete",)
    fitting = (run for run in runs if run.record.status in wanted)
    return next(fitting, runs[0])


def _age_key(run: RunFolder, newest_second: str) -> tuple[str, str]:
    """Folder names tell the time to a second. Only ties among the newest need their records."""
    second = run.path.name.rpartition("-")[0]
    return second, run.record.created if second == newest_second else ""
