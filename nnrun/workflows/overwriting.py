"""Keeps what a command writes from replacing data that nnrun was given."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO

from nnrun.errors import InputError, refusal
from nnrun.runs import folder, studies
from nnrun.runs.finding import runs_below
from nnrun.runs.folder import RunFolder
from nnrun.tables.names import fold
from nnrun.tables.raw import ReadOptions
from nnrun.tables.reading import stream_table

_KEPT_TABLES = {
    folder.RECORD: (folder.PREDICTIONS, folder.HISTORY),
    studies.STUDY: (studies.OUT_OF_FOLD, studies.TRIALS, studies.LEADERBOARD),
}


def protect_inputs(output: Path, sources: Iterable[Path | BinaryIO]) -> None:
    for source in sources:
        if _holds(source, output):
            raise _loss(output, "the input")


def protect_runs(output: Path, runs: Iterable[RunFolder]) -> None:
    """Refuses the runs' data, and the tables that any run or study keeps."""
    if not output.exists():
        return
    home, name = output.resolve().parent, output.resolve().name
    if any((home / mark).is_file() and name in kept for mark, kept in _KEPT_TABLES.items()):
        raise _loss(output, "part of a run")
    for run in runs:
        if any(_holds(path, output) for path in _data_paths(run)):
            raise _loss(output, f"data of the run {run.path}")


def protect_tables(output: Path, columns: list[str], reading: ReadOptions, out: Path) -> None:
    """Data that came through a pipe, or with a run that has moved, is known by its columns."""
    if not output.is_file():
        return
    names = _header(output, columns, ReadOptions())
    if names[:1] == ["row"] and names[-1:] == ["flags"]:
        return  # earlier predictions
    if columns and {*map(fold, columns)} <= {*names, *_header(output, columns, reading)}:
        raise _loss(output, "a table of the model's inputs")
    protect_runs(output, runs_below(out))


def _holds(source: Path | BinaryIO, output: Path) -> bool:
    """Compares files, not names, which links and letter case can vary."""
    with suppress(OSError, ValueError):
        found = source.stat() if isinstance(source, Path) else os.fstat(source.fileno())
        # A folder holds images, and may well be given a table of predictions beside them.
        folders = output.resolve().parents if output.suffix.lower() == ".png" else ()
        return any(os.path.samestat(found, path.stat()) for path in (output, *folders))
    return False


def _data_paths(run: RunFolder) -> Iterator[Path]:
    from nnrun.config.draft import read_draft

    with suppress(InputError, LookupError, TypeError, AttributeError):  # a damaged config
        dataset = read_draft(run.path / folder.CONFIG).data["dataset"]
        yield from (run.path / dataset[key] for key in ("path", "test_path") if dataset.get(key))


def _header(path: Path, columns: list[str], reading: ReadOptions) -> list[str]:
    with suppress(InputError), closing(stream_table(path, reading, columns)) as batches:
        return [fold(name) for name in next(batches).names]
    return []


def _loss(output: Path, what: str) -> InputError:
    return refusal(output, f"This is {what}, which would be lost. Choose another output.")
