"""Drafts a first config from a table or from images."""

import json
import re
import shlex
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import yaml

from nnrun.config.draft import read_draft
from nnrun.config.dumping import dump_config, relative_path
from nnrun.config.fields import ColumnKind
from nnrun.config.loading import validate
from nnrun.config.schema import ENCODER_KEYS, Config, Split
from nnrun.config.yaml_text import NULLS
from nnrun.data.images import file_text, parts_of
from nnrun.data.loading import load_dataset
from nnrun.errors import refusal
from nnrun.files import write_text
from nnrun.preprocess.prepared import Prepared
from nnrun.runs.record import DataSummary
from nnrun.training.describe import describe_data
from nnrun.training.examples import require_new
from nnrun.training.forecast_roles import find_roles
from nnrun.training.prepare import prepare
from nnrun.training.suggested_encoders import suggestions
from nnrun.wording import counted, listed

_REASONS_SHOWN, _MOST_MINUTES = 12, 20


def write_draft(data: Path, targets: list[str], output: Path, overrides: Mapping[str, Any]) -> str:
    """Write the choices that a config with only `path` and `target` would make, with reasons."""
    require_new(output)
    given: dict[str, Any] = {"dataset.path": data, "dataset.target": targets}
    is_folder = not targets
    if are_images := is_folder and not any(data.glob("*.npy")):
        train, test = parts_of(data)
        _require_no_label_table(data, train)
        given = {"dataset.type": "images", "dataset.path": train, "dataset.test_path": test}
    elif is_folder:
        given = {"dataset.type": "arrays", "dataset.path": data}
    draft = read_draft({}).with_overrides(given, "nnrun init").with_overrides(overrides)
    if isinstance(forecast := draft.data.get("forecast"), dict):
        rest = replace(
            draft, data={k: v for k, v in draft.data.items() if k not in ("forecast", "model")}
        )
        found = find_roles(plain := validate(rest), load_dataset(plain), forecast)
        draft = draft.with_overrides({f"forecast.{k}": v for k, v in found.items()}, "nnrun init")
    config = validate(draft)
    # Nothing is downloaded or embedded yet.
    plain = config.changed("preprocess", **dict.fromkeys(ENCODER_KEYS))
    prepared = prepare(plain, load_dataset(plain))
    summary = describe_data(prepared)

    rows = counted(sum(summary.rows.values()), "image" if are_images else "row")
    kind = f"  {_comment(f'{summary.subject}: {listed([*summary.classes])}')}" * bool(
        summary.classes
    )
    target = summary.targets if len(summary.targets) > 1 else summary.targets[0]
    path = f"  path: {_yaml(relative_path(given['dataset.path'], output.parent))}"
    lines = [
        _comment(
            f"Drafted from {data.resolve().name} ({rows}). Train it: nnrun train {output.name}"
        ),
        *map(_comment, prepared.dataset.notes),
        *(map(_comment, _unused_folders(data, [train, test])) if are_images else ()),
        "dataset:",
    ]
    if is_folder:
        lines += [f"  type: {config.dataset.type}", path + kind]
    else:
        lines += [
            path,
            f"  target: {_yaml(target)}",
            *[f"  task: {summary.task}{kind}"] * (not forecast),
        ]
    extra = {key: value for key, value in draft.data.items() if key != "dataset"}
    if "name" not in overrides:
        del extra["name"]
    written = ("type", "path") if is_folder else ("type", "path", "target", "task")
    settings = {
        k: v for k, v in draft.data["dataset"].items() if k not in written and v is not None
    }
    ids, ignored = settings.pop("id", None), settings.pop("ignore", [])
    if "test_path" in settings:
        settings["test_path"] = relative_path(Path(settings["test_path"]), output.parent)
    lines += [f"  {key}: {_yaml(value)}" for key, value in settings.items()]

    if not is_folder:
        lines += _column_lines(summary, bool(ids), getattr(config.dataset, "ignore", ignored))
    lines += _preprocess_lines(prepared, extra.pop("preprocess", {}), config, output.parent)
    if extra.pop("forecast", None):
        lines += _forecast_lines(prepared)
    lines += [f"{key}: {_yaml(value)}" for key, value in extra.items()]
    if "split" not in extra and not (is_folder or forecast):
        lines.append(_split_line(prepared.config.split, bool(prepared.dataset.test)))
    lines.append("# Without `model`, nnrun chooses one that suits the data.")
    write_text(output, text := "\n".join(lines) + "\n")
    return text


def _require_no_label_table(data: Path, train: Path) -> None:
    """Folders such as images/, or train/ and test/, are no classes where a table has the labels."""
    inner = [path.name.lower() for path in train.glob("[!._]*/")]
    are_classes = len(inner) > 1 and not any("train" in name for name in inner)
    if not are_classes and (
        tables := sorted(data.glob("*.csv"), key=lambda p: ("train" not in p.name, p))
    ):
        raise refusal(
            data,
            "This has no folder for each class. If a table has the labels, give that: "
            f"nnrun init {shlex.quote(str(tables[0]))} --target COLUMN",
        )


def _unused_folders(data: Path, used: list[Path | None]) -> Iterator[str]:
    parts = [path for path in used if path]
    for above in {each for path in parts for each in path.parents if each.is_relative_to(data)}:
        for path in sorted(above.glob("[!._]*/")):
            if not any(part.is_relative_to(path) for part in parts):
                yield f"Not used: {file_text(path.relative_to(data))}/"


def _column_lines(summary: DataSummary, has_ids: bool, ignored: list[str]) -> list[str]:
    reasons, lines = dict(summary.left_out), []
    if has_ids or summary.ids:
        lines.append("  id:  # no features, but copied into predictions")
        lines += _items({name: reasons.pop(name, "") for name in summary.ids})
    if reasons := dict.fromkeys(ignored, "") | reasons:
        lines.append("  ignore:  # to use one after all, move it to `columns` with its type")
        lines += _items(reasons)
    lines.append("  # The other columns are the features. Correct a type: columns: {zip: category}")
    for column_kind in get_args(ColumnKind):
        if names := [column.name for column in summary.columns if column.kind == column_kind]:
            lines.append("  " + _comment(f"  {len(names)} {column_kind}: {listed(names)}"))
    return lines


def _forecast_lines(prepared: Prepared) -> list[str]:
    settings, window = prepared.config.forecast, prepared.preprocessor.window
    origins = prepared.parts["train"].origins
    assert settings and window and origins
    time = settings.time if settings.time[1:] else settings.time[0]
    remarks = {
        "time": f"in steps of {window.step}",
        "lookback": "the steps that the model sees",
        "series": f"{len(origins.history.panel.firsts):,} found"
        if settings.series
        else "none: it is one series",
        "known": "columns whose coming values you will give; the others are past inputs",
    }
    lines = (
        f"  {key}: {_yaml(value)}  {_comment(remarks[key]) if key in remarks else ''}"
        for key, value in (dict(settings) | {"time": time}).items()
    )
    return ["forecast:", *map(str.rstrip, lines)]


def _preprocess_lines(
    prepared: Prepared, given: dict[str, Any], config: Config, folder: Path
) -> list[str]:
    resolved = yaml.safe_load(dump_config(config, folder))["preprocess"]
    given |= {key: resolved.get(key) for key in ENCODER_KEYS if key in given}
    lines = [f"  {key}: {_yaml(value)}" for key, value in given.items()]
    for key, name, about, minutes in suggestions(prepared):
        if key not in given:
            is_slow = minutes > _MOST_MINUTES
            cost = (
                f"Better, but the first run takes about {minutes:,.0f} minutes"
                if is_slow
                else "Downloaded once"
            )
            lines += [f"  # {cost} ({about}).", f"  {'# ' * is_slow}{key}: {name}"]
    return ["preprocess:", *lines] if lines else []


def _split_line(split: Split, has_test: bool) -> str:
    if split.group:
        found, why = {"group": split.group}, "its rows share a target; `false` to learn from it"
    elif split.time:
        found, why = {"time": split.time}, "the rows are a series; `false` to shuffle them"
    else:
        found, why = {}, "for related rows add `group: COLUMN` or `time: COLUMN`"
    return f"split: {_yaml(found if has_test else {'test': 0.2} | found)}  # {why}"


def _items(reasons: dict[str, str]) -> list[str]:
    """A line for each column; or, where they are many, a few lines for each reason."""
    if len(reasons) <= _REASONS_SHOWN:
        return [
            f"    - {_yaml(n)}  {_comment(why) if why else ''}".rstrip()
            for n, why in reasons.items()
        ]
    lines = []
    for reason in dict.fromkeys(reasons.values()):
        names = ", ".join(
            _yaml(name).replace(" ", "\0") for name in reasons if reasons[name] == reason
        )
        wrapped = textwrap.wrap(f"{names},", 90, break_long_words=False, break_on_hyphens=False)
        lines += [
            f"      {_comment(reason)}",
            *(f"      {line}".replace("\0", " ") for line in wrapped),
        ]
    return ["    [", *lines, "    ]"]


def _yaml(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_yaml(key)}: {_yaml(item)}' for key, item in value.items())}}}"
    if (
        isinstance(value, str)
        and re.fullmatch(r"[\w./]([\w ./-]*\w)?", value)
        and value not in NULLS
    ):
        return value
    return json.dumps(value, ensure_ascii=not str(value).isprintable())


def _comment(text: str) -> str:
    """A line break in a column's name must not end the comment."""
    return "# " + "".join(letter if letter.isprintable() else " " for letter in text)
