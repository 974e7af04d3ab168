"""The user's own table."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from nnrun.datasets.download import download
from nnrun.datasets.examples import Dataset, DownloadProgress, Examples, fingerprint
from nnrun.errors import Problems, refusal, suggest
from nnrun.limits import require_memory
from nnrun.tables.raw import RawTable, ReadOptions
from nnrun.tables.reading import read_table

if TYPE_CHECKING:
    from nnrun.config.schema import Config, Table

# The text, its copy in the parts of the split, and the numbers made from it.
_MEMORY_PER_FILE_BYTE = 5
# So that a config cannot plant a script or a settings file.
_DOWNLOAD_SUFFIXES = (".csv", ".tsv", ".data", ".xls", ".xlsx", ".parquet", ".jsonl")


def read_options(settings: dict[str, Any]) -> ReadOptions:
    """The reading settings among those of a `dataset` section."""
    given: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in settings.items()
        if value and name in ReadOptions.__dataclass_fields__
    }
    return ReadOptions(**given)


def load_table(config: Config, source: Table, progress: DownloadProgress) -> Dataset:
    if source.url and not source.path.exists():
        if not source.path.name.lower().removesuffix(".gz").endswith(_DOWNLOAD_SUFFIXES):
            message = f"A download is saved only as a table: {', '.join(_DOWNLOAD_SUFFIXES)}."
            raise refusal(config.place("dataset.path"), f"{message} Change the name's ending.")
        download(source.url, source.path, config.place("dataset.url"), progress)
    pool = _read(config, source, "path")
    test = _read(config, source, "test_path") if source.test_path else None
    if test and test.cells.equals(pool.cells):
        message = "This is the training table again. Give other rows, or remove `test_path`."
        raise refusal(config.place("dataset.test_path"), message)
    _check_names(config, source, pool)
    targets = pool.require(source.target)
    if test and (absent := [name for name in targets if not test.find(name)]):
        raise refusal(
            config.place("dataset.test_path"),
            f'{test.source} has no column "{absent[0]}", so it cannot be scored. Remove '
            "`test_path`, and give that file to `nnrun predict` after training.",
        )
    kinds = [kind for name, kind in source.columns.items() if pool.find(name) == targets[0]]
    task_by_kind = kinds and ("regression" if kinds[0] == "number" else "classification")
    return Dataset(
        Examples(pool),
        targets,
        fingerprint(source.path, source.test_path),
        test=Examples(test) if test else None,
        task=source.task or task_by_kind or None,
        exact_labels=source.match_case,
    )


def _read(config: Config, source: Table, key: str) -> RawTable:
    path: Path = getattr(source, key)
    place = config.place(f"dataset.{key}")
    if not path.exists():
        raise refusal(
            place,
            f"There is no file {path}. A path in a config is relative to that config, and one on "
            "the command line to the working directory.",
        )
    require_memory(
        _MEMORY_PER_FILE_BYTE * path.stat().st_size, place, f"{path}", "Train on a sample of it."
    )
    return read_table(path, read_options(vars(source)), source.target)


def _check_names(config: Config, source: Table, table: RawTable) -> None:
    """Every column that the config names must exist, and the target may play no other part."""
    named = {
        "dataset.target": source.target,
        "dataset.features": source.features or [],
        "dataset.ignore": source.ignore,
        "dataset.id": source.id or [],
        "dataset.columns": list(source.columns),
    }
    problems = Problems()
    targets = set(map(table.find, source.target))
    for key, names in named.items():
        found = [table.find(name) for name in names]
        for position, (name, spelling) in enumerate(zip(names, found, strict=True)):
            if spelling is None:
                advice = suggest(name, table.names)
                problems.add(config.place(key), f'{table.source} has no column "{name}". {advice}')
            elif spelling in found[:position]:
                problems.add(config.place(key), f'"{name}" is listed twice. Keep one.')
            elif spelling in targets and key == "dataset.features":
                problems.add(
                    config.place(key),
                    f'"{name}" is the target, so as a feature it would give the answer away. '
                    "Remove it from `features`.",
                )
    problems.raise_any()
