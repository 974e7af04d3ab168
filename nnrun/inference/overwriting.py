"""Keeps what a command writes from replacing data that nnrun was given."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from nnrun.errors import InputError, refusal
from nnrun.runs import folder, studies
from nnrun.runs.finding import runs_below
from nnrun.runs.folder import RunFolder
from nnrun.tables.names import fold
from nnrun.tables.raw import ReadOptions
from nnrun.tables.reading import column_names_in

_KEPT_TABLES = {
    folder.RECORD: (folder.PREDICTIONS, folder.HISTORY),
    studies.STUDY: (studies.OUT_OF_FOLD, studies.TRIALS, studies.LEADERBOARD),
}


def protect(
    output: Path,
    runs: Sequence[RunFolder],
    out: Path,
    sources: Iterable[Path | BinaryIO] = (),
    columns: Sequence[str] = (),
    reading: ReadOptions | None = None,
) -> None:
    """`columns` are a model's inputs, which show data that came by a pipe or with a moved run."""
    if not output.is_file():
        return
    home, name = output.resolve().parent, output.resolve().name
    if any((home / mark).is_file() and name in kept for mark, kept in _KEPT_TABLES.items()):
        raise _loss(output, "part of a run")
    names = [*map(fold, column_names_in(output, ReadOptions(), columns))]
    is_dump = names[:1] == ["row"] and any(each.startswith("prediction") for each in names)
    if any(_holds(source, output, is_dump) for source in sources):
        raise _loss(output, "the input")
    if not is_dump:  # or else the runs need not be listed, which takes a while
        homes = {out.resolve(), *(run.path.resolve().parent.parent for run in runs)}
        runs = [*runs, *(run for each in homes for run in runs_below(each, 2))]
    owners = {path: run for run in runs for path in _data_paths(run)}
    for path, owner in owners.items():
        if _holds(path, output, is_dump):
            raise _loss(output, f"data of the run {owner.path}")
    if columns and not is_dump:
        names += map(fold, column_names_in(output, reading or ReadOptions(), columns))
        if {*map(fold, columns)} <= {*names}:
            raise _loss(output, "a table of the model's inputs")


def _holds(source: Path | BinaryIO, output: Path, is_dump: bool) -> bool:
    """Compares files, not names, which links and letter case can vary."""
    with suppress(OSError, ValueError):
        if not isinstance(source, Path):
            return os.path.samestat(os.fstat(source.fileno()), output.stat())
        if source.is_dir() and not is_dump:  # predictions may well be kept beside their images
            from nnrun.data.images import list_files

            listing = list_files(source)
            return any(_holds(file, output, True) for file in listing.images + listing.others)
        return source.samefile(output)
    return False


def _data_paths(run: RunFolder) -> Iterator[Path]:
    from nnrun.config.draft import read_draft

    with suppress(InputError, LookupError, TypeError, AttributeError):  # a damaged config
        dataset = read_draft(run.path / folder.CONFIG).data["dataset"]
        for key in filter(dataset.get, ("path", "test_path")):
            yield (run.path / dataset[key]).resolve()


def _loss(output: Path, what: str) -> InputError:
    return refusal(output, f"This is {what}, which would be lost. Choose another output.")
