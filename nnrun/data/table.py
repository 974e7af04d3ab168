"""The user's own table."""

import re
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from nnrun.config.datasets import Table
from nnrun.config.fields import ColumnKind
from nnrun.config.schema import Config
from nnrun.data.download import download
from nnrun.data.examples import Dataset, DownloadProgress, Examples, fingerprint, photo_contents
from nnrun.data.photos import Photos
from nnrun.errors import InputError, Problems, refusal, suggest
from nnrun.tables.categories import cased_keys, common_spellings, parse_categories
from nnrun.tables.diagnosis import diagnosing
from nnrun.tables.gaps import MISSING_WORDS
from nnrun.tables.inference import infer_type
from nnrun.tables.parsing import AMOUNTS, NUMERIC, parse_numbers
from nnrun.tables.raw import RawTable, ReadOptions
from nnrun.tables.reading import read_table
from nnrun.tables.selection import candidate_type
from nnrun.tables.task import infer_task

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
        download(
            source.url,
            source.path,
            config.place("dataset.url"),
            progress,
            partial(_fault_in, source),
        )
    with diagnosing_tables(config):
        pool, test = _read_both(config, source, read_options(vars(source)))
    if test and len(test) == len(pool) and test.cells.equals(pool.cells):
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
    kinds = {name: kind for name, kind in given_kinds(source, pool).items() if name in targets}
    task = source.task
    if kind := kinds.get(targets[0]):
        are_labels = kind == "tags" or (kind == "boolean" and targets[1:])
        task = task or (
            "regression" if kind in AMOUNTS else "multilabel" if are_labels else "classification"
        )
    files = zip((pool, test), (source.path, source.test_path), strict=True)
    parts = [Examples(table, photos=Photos.beside(path)) for table, path in files if table and path]
    given, of_tables = given_kinds(source, pool), fingerprint(source.path, source.test_path)
    columns = [
        name
        for name in pool.names
        if (given[name] == "image" if name in given else parts[0].photos.are_named_in(pool, name))
    ]
    return Dataset(
        parts[0],
        targets,
        fingerprint(of_tables, *photo_contents(parts, columns)) if columns else of_tables,
        test=parts[1] if test else None,
        photo_columns=tuple(columns),
        without_photos=of_tables,
        task=task,
        target_kinds={name: kind for name, kind in kinds.items() if kind in AMOUNTS},
        exact_labels=source.match_case or _differ_in_case_alone(pool, targets[0]),
        notes=[*pool.notes, *(test.notes if test else ())],
    )


def given_kinds(source: Table, pool: RawTable) -> dict[str, ColumnKind]:
    """`dataset.columns`, under the table's own spelling of each name."""
    return dict(zip(pool.require(source.columns), source.columns.values(), strict=True))


def _fault_in(source: Table, download: Path) -> str | None:
    """A download is the table if it reads as one, with the target among its columns."""
    try:
        read_table(download, read_options(vars(source)), source.target).require(source.target)
    except InputError as error:
        with download.open("rb") as file:
            if re.search(rb"<(?:!doctype|\?xml|html|body|div|a href)", file.read(4096), re.I):
                return "the server sent a web page instead of the file"
        cause = str(error).replace(str(download), source.path.name).removesuffix(".")
        return f"what arrived is not the table.\n{cause}"
    return None


def diagnosing_tables(config: Config) -> AbstractContextManager[None]:
    """Turns a first problem with a config's tables into all of them."""
    source = config.dataset
    if not (isinstance(source, Table) and source.path.is_file()):
        return nullcontext()
    return diagnosing(partial(_examine, config, source), read_options(vars(source)))


def _examine(config: Config, source: Table, options: ReadOptions) -> None:
    """Types every column that might be used, on all rows. It only ever looks for problems."""
    pool, test = _read_both(config, source, options)
    _check_names(config, source, pool)
    targets = pool.require(source.target)
    kinds = given_kinds(source, pool)
    unused = {
        *targets,
        *map(pool.find, [*source.ignore, *(source.id or []), config.split.group or ""]),
    }
    problems = Problems()
    for name in [
        *targets,
        *(n for n in pool.require(source.features or pool.names) if n not in unused),
    ]:
        with problems.gathering():
            if name in targets and not kinds.get(name) and _is_classes(source, pool, name):
                continue
            is_chosen = name in kinds or name in targets or source.features
            found = (
                infer_type(pool, name, kinds.get(name)) if is_chosen else candidate_type(pool, name)
            )
            for table in filter(None, (pool, test)):
                if found.kind in NUMERIC and table.find(name):
                    parse_numbers(table, name, found)
    problems.raise_any()


def _is_classes(source: Table, table: RawTable, name: str) -> bool:
    return (source.task or infer_task(table, name)) != "regression"


def _differ_in_case_alone(table: RawTable, name: str) -> bool:
    """Whether a target is like AA, Aa and aa. Two spellings beside other labels are one class."""
    head = table.select([name]).sample(1_000)
    if not (cased := cased_keys(head, name)):
        return False
    is_all = {*parse_categories(head, name).keys} - MISSING_WORDS == {cased[0]}
    return is_all or any(len(each) > 2 for each in common_spellings(head, name).values())


def _read_both(
    config: Config, source: Table, options: ReadOptions
) -> tuple[RawTable, RawTable | None]:
    pool = _read(config, source, "path", options)
    later = pool.options.for_later_files()
    return pool, _read(config, source, "test_path", later) if source.test_path else None


def _read(config: Config, source: Table, key: str, options: ReadOptions) -> RawTable:
    path: Path = getattr(source, key)
    place = config.place(f"dataset.{key}")
    if not path.exists():
        raise refusal(
            place,
            f"There is no file {path}. A path in a config is relative to that config, and one on "
            "the command line to the working directory.",
        )
    return read_table(path, options, source.target)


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
