"""From a file and overrides to a validated config."""

import copy
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from nnrun.config.code import CodeFiles
from nnrun.config.datasets import Reading, Table
from nnrun.config.draft import Draft, read_draft
from nnrun.config.explain import explain
from nnrun.config.fields import is_hub_name
from nnrun.config.graph import wiring_problems
from nnrun.config.keras_specs import SpecChecker
from nnrun.config.schema import ENCODER_KEYS, PATHS, Config
from nnrun.config.yaml_text import Key
from nnrun.errors import Problems, refusal, suggest

_SECTIONS = ("split", "preprocess", "fit")


def load_config(
    source: Path | Mapping[str, Any],
    overrides: Mapping[str, Any] | None = None,
    allow_code: bool = False,
) -> Config:
    return validate(read_draft(source, allow_code).with_overrides(overrides or {}))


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
    return _attempt(replace(draft, data={"name": "run"} | data))[0], problems


def _attempt(draft: Draft) -> tuple[Config | None, Problems, list[Key]]:
    data = copy.deepcopy(draft.data)
    data.pop("sweep", None)  # about many runs, and so no part of any one
    for section in _SECTIONS:
        if data.get(section) is None:  # a heading whose lines are all commented out
            data.pop(section, None)
    if isinstance(dataset := data.get("dataset"), dict):
        dataset.setdefault("type", "table")
    for section, key in PATHS:
        if isinstance(data.get(section), dict) and isinstance(data[section].get(key), str | Path):
            folder = draft.origins.of((section, key)).folder
            data[section][key] = _tidy(folder / Path(data[section][key]).expanduser())
    for key in ENCODER_KEYS if isinstance(data.get("preprocess"), dict) else ():
        if isinstance(name := data["preprocess"].get(key), str | Path):
            data["preprocess"][key] = _encoder(
                str(name), draft.origins.of(("preprocess", key)).folder
            )
    checker = SpecChecker(draft.origins, CodeFiles(draft.allows_code))
    checker.check_config(data)
    problems, bad_keys = checker.problems, checker.bad_keys
    try:
        config = Config.model_validate(data)
    except ValidationError as error:
        for bad_key, message in explain(error, Config, data):
            problems.add(draft.origins.place(bad_key), message)
            bad_keys.append(bad_key)
        return None, problems, bad_keys
    config._origins, config._files = draft.origins, checker.code.found
    config._allows_code = draft.allows_code
    if config.layers and not any(key[0] == "model" for key in bad_keys):
        for bad_key, message in wiring_problems(config.layers, _possible_inputs(config)):
            problems.add(draft.origins.place(bad_key), message)
            bad_keys.append(bad_key)
    for bad_key, message in _forecast_problems(config) if config.forecast else ():
        problems.add(draft.origins.place(bad_key), message)
        bad_keys.append(bad_key)
    return (None if problems else config), problems, bad_keys


def _forecast_problems(config: Config) -> Iterator[tuple[Key, str]]:
    source, split = config.dataset, config.split
    assert config.forecast
    if not isinstance(source, Table) or source.target[1:]:
        yield ("forecast",), "A forecast needs a table with one target. Keep one, or remove this."
        return
    unsuited = {
        ("dataset", "test_path"): source.test_path and "Append those rows to the table instead.",
        ("dataset", "task"): source.task not in (None, "regression") and "It predicts a number.",
        ("split", "group"): split.group and "Name that column in `forecast.series`.",
        ("split", "time"): split.time not in (None, False, config.forecast.time[0])
        and "It is split by its own `time`.",
        ("split", "hold_out"): split.hold_out == "first" and "It is tested on its latest steps.",
        ("preprocess", "transform_target"): config.preprocess.transform_target
        and "Each window is scaled by its own level.",
        ("fit", "sample_weight"): config.fit.sample_weight and "Each series counts alike.",
    }
    for key, why in unsuited.items():
        if why:
            yield key, f"A forecast does not take this. {why}"


def _encoder(name: str, folder: Path) -> str | None:
    """A hub name as it is, and a folder as an absolute path."""
    if name.lower() in ("", "none", "false"):
        return None
    path = folder / Path(name).expanduser()
    return name if is_hub_name(name) and not path.is_dir() else str(path.resolve())


def _possible_inputs(config: Config) -> list[str]:
    """Only its data can tell whether a name that is no likely typo is a column of a table."""
    layers = config.layers
    names = [layer.get("name") or "" for layer in layers]
    columns = [
        name
        for at, layer in enumerate(layers)
        for name in layer.get("inputs", ())
        if name not in names[at + 1 :]
        and not get_close_matches(name, ["table", *names[:at]], cutoff=0.8)
    ]
    return config.input_names + (
        columns if config.dataset.type == "table" and not config.forecast else []
    )


def _tidy(path: Path) -> Path:
    """`configs/../data/a.csv` as `data/a.csv`, unless a symbolic link makes them differ."""
    short = Path(os.path.normpath(path))
    return short if short.resolve() == path.resolve() else path


def load_reading(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The `dataset` settings with which a file is read for prediction."""
    known = [f"dataset.{name}" for name in Reading.model_fields]
    for key in overrides:
        if key not in known:
            message = f"Here only the reading of the input can be set. {suggest(key, known)}"
            raise refusal(f"--set  {key}", message)
    dataset = load_config({"dataset": {"path": "-", "target": "-"}}, overrides).dataset
    return {name: value for name, value in dataset if f"dataset.{name}" in overrides}
