"""From a file and overrides to a validated config, and back to YAML."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from nnrun.config.draft import Draft, read_draft
from nnrun.config.explain import explain
from nnrun.config.keras_specs import SpecChecker
from nnrun.config.schema import Config, Reading
from nnrun.config.yaml_text import Key
from nnrun.errors import Problems, refusal, suggest

_PATH_KEYS = ("path", "test_path")
_SECTIONS = ("split", "preprocess", "fit")


def load_config(
    source: Path | Mapping[str, Any], overrides: Mapping[str, Any] | None = None
) -> Config:
    return validate(read_draft(source).with_overrides(overrides or {}))


def validate(draft: Draft) -> Config:
    """The config, or an `InputError` with all of its problems."""
    config, problems, _ = _attempt(draft)
    problems.raise_any()
    assert config is not None
    return config


def salvage(draft: Draft) -> tuple[Config | None, Problems]:
    """A draft's problems, and the config without its bad settings, so checking can go on."""
    config, problems, bad_keys = _attempt(draft)
    if not problems:
        return config, problems
    data = copy.deepcopy(draft.data)
    for section, *setting in filter(None, bad_keys):
        if setting and section != "model" and isinstance(data.get(str(section)), dict):
            data[str(section)].pop(setting[0], None)
        else:
            data.pop(str(section), None)
    return _attempt(Draft({"name": "run"} | data, draft.origins))[0], problems


def _attempt(draft: Draft) -> tuple[Config | None, Problems, list[Key]]:
    data = copy.deepcopy(draft.data)
    data.pop("sweep", None)  # about many runs, and so no part of any one
    for section in _SECTIONS:
        if data.get(section) is None:  # a heading whose lines are all commented out
            data.pop(section, None)
    if isinstance(dataset := data.get("dataset"), dict):
        dataset.setdefault("type", "table")
        for key in _PATH_KEYS:
            if isinstance(dataset.get(key), str | Path):
                folder = draft.origins.of(("dataset", key)).folder
                dataset[key] = _tidy(folder / Path(dataset[key]).expanduser())
    checker = SpecChecker(draft.origins)
    checker.check_config(data)
    problems, bad_keys = checker.problems, checker.bad_keys
    try:
        config = Config.model_validate(data)
    except ValidationError as error:
        for bad_key, message in explain(error, Config, data):
            problems.add(draft.origins.place(bad_key), message)
            bad_keys.append(bad_key)
        return None, problems, bad_keys
    config._origins = draft.origins
    return (None if problems else config), problems, bad_keys


def _tidy(path: Path) -> Path:
    """`configs/../data/a.csv` as `data/a.csv`, unless a symbolic link makes them differ."""
    short = Path(os.path.normpath(path))
    return short if short.resolve() == path.resolve() else path


def settings_of(config: Config) -> dict[str, Any]:
    """The config as plain data, without the settings that are unset."""
    return config.model_dump(mode="json", exclude_none=True)


def settings_at(config: Config, keys: Iterable[str]) -> dict[str, Any]:
    """The validated values of dotted keys, so that `--set fit.epochs=3` reports the number 3."""
    settings, found = config.model_dump(mode="json"), {}
    for key in keys:
        value: Any = settings
        try:
            for part in key.replace("optimizer.learning_rate", "learning_rate").split("."):
                value = value[int(part) if isinstance(value, list) else part]
        except (LookupError, TypeError, ValueError):  # a later override replaced its parent
            continue
        is_bare_name = isinstance(value, dict) and list(value) == ["type"]
        found[key] = value["type"] if is_bare_name else value
    return found


def load_reading(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The `dataset` settings with which a file is read for prediction."""
    known = [f"dataset.{name}" for name in Reading.model_fields]
    for key in overrides:
        if key not in known:
            message = f"Here only the reading of the input can be set. {suggest(key, known)}"
            raise refusal(f"--set  {key}", message)
    dataset = load_config({"dataset": {"path": "-", "target": "-"}}, overrides).dataset
    return {name: value for name, value in dataset if f"dataset.{name}" in overrides}


def relative_path(path: Path, folder: Path) -> str:
    """`path` as a config in `folder` should write it."""
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    except ValueError:  # another drive
        return str(path.resolve())


def dump_config(config: Config, folder: Path) -> str:
    """YAML that gives the same config when it is saved in `folder`."""
    settings = settings_of(config)
    for key in _PATH_KEYS:
        if key in settings["dataset"]:
            settings["dataset"][key] = relative_path(Path(settings["dataset"][key]), folder)
    dataset = {key: value for key, value in settings["dataset"].items() if value not in ([], {})}
    if settings["dataset"].get("id") == []:
        dataset["id"] = []
    settings["dataset"] = {"type": dataset["type"]} | dataset
    return dump_yaml(settings)


def dump_yaml(data: Any) -> str:
    return yaml.safe_dump(
        data, sort_keys=False, allow_unicode=True, default_flow_style=None, width=96
    )
