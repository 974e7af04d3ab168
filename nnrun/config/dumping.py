"""A validated config as plain data, and as YAML again."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from nnrun.config.schema import ENCODER_KEYS, PATHS, START, Config
from nnrun.settings import at_key


def settings_of(config: Config) -> dict[str, Any]:
    """The config as plain data, without the settings that are unset."""
    return config.model_dump(mode="json", exclude_none=True)


def settings_at(config: Config, keys: Iterable[str]) -> dict[str, Any]:
    """The validated values of dotted keys, so that `--set fit.epochs=3` reports the number 3."""
    settings, found = config.model_dump(mode="json"), {}
    for key in keys:
        try:
            value = at_key(settings, key.replace("optimizer.learning_rate", "learning_rate"))
        except LookupError:  # a later override replaced its parent
            continue
        is_bare_name = isinstance(value, dict) and list(value) == ["type"]
        found[key] = value["type"] if is_bare_name else value
    return found


def relative_path(path: Path, folder: Path) -> str:
    """`path` as a config in `folder` should write it."""
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    except ValueError:  # another drive
        return str(path.resolve())


def dump_config(config: Config, folder: Path) -> str:
    """YAML that gives the same config when it is saved in `folder`, beside `config.files`."""
    settings = settings_of(config)
    for section, key in PATHS:
        if key in settings.get(section, ()):
            settings[section][key] = relative_path(Path(settings[section][key]), folder)
    for key in ENCODER_KEYS:
        if (path := Path(settings["preprocess"].get(key, ""))).is_absolute():
            settings["preprocess"][key] = f"./{relative_path(path, folder)}".replace(".//", "/")
    if START in config.files:
        settings["model"]["weights"] = START
    dataset = {key: value for key, value in settings["dataset"].items() if value not in ([], {})}
    if settings["dataset"].get("id") == []:
        dataset["id"] = []
    settings["dataset"] = {"type": dataset["type"]} | dataset
    return dump_yaml(settings)


def dump_yaml(data: Any) -> str:
    return yaml.safe_dump(
        data, sort_keys=False, allow_unicode=True, default_flow_style=None, width=96
    )
