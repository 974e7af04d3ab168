"""Turns pydantic's errors into sentences about the user's own keys."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from nnrun.config.yaml_text import Key, dotted
from nnrun.errors import suggest

_FORMS = {
    "dataset": "dataset: {path: data.csv, target: price}",
    "dataset.path": "path: data.csv",
    "dataset.target": "target: price",
    "dataset.columns": "columns: {zip: category}",
    "dataset.size": "size: [64, 64]",
    "split": "split: {test: 0.2, validation: 0.2}",
    "preprocess": "preprocess: {scale: minmax}",
    "preprocess.columns": "columns: {income: robust}",
    "preprocess.feature_range": "feature_range: [-1, 1]",
    "model": "model: {layers: [{type: Dense, units: 1}]}",
    "model.layers": "layers: [{type: Dense, units: 1}]",
    "fit": "fit: {epochs: 10, batch_size: 32}",
    "fit.class_weight": "class_weight: balanced, or class_weight: {yes: 3}",
}
_EXPECTED = {
    "int": "a whole number",
    "float": "a number",
    "finite": "a finite number",
    "bool": "true or false",
    "string": "text",
    "path": "a path",
    "list": "a list",
    "tuple": "a list",
    "dict": "a mapping",
    "model": "a mapping",
}


def explain(error: ValidationError, root: type[BaseModel], data: Any) -> Iterator[tuple[Key, str]]:
    """One message for each key that is wrong."""
    found: dict[Key, str] = {}
    for detail in error.errors():
        key = _written_key(detail, data)
        # Each branch of a union objects; the last is the widest, and the deepest the most exact.
        if key not in found or detail["type"].startswith("float"):
            found[key] = _message(detail, key, root, data)
    for key, message in found.items():
        if not any(other != key and other[: len(key)] == key for other in found):
            yield key, message


def _written_key(detail: Mapping[str, Any], data: Any) -> Key:
    """The error's location without the names of union branches."""
    key: Key = ()
    for position, part in enumerate(detail["loc"], 1):
        in_list = isinstance(data, list) and isinstance(part, int) and part < len(data)
        is_branch = isinstance(data, dict) and data.get("type") == part and position == 2
        if in_list or (isinstance(data, dict) and part in data and not is_branch):
            key, data = (*key, part), data[part]
        elif detail["type"] == "missing" and position == len(detail["loc"]):
            key = (*key, part)
    return (*key, "type") if detail["type"] == "union_tag_invalid" else key


def sections_in(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [section for inner in get_args(annotation) for section in sections_in(inner)]


def _section_at(key: Key, section: type[BaseModel], data: Any) -> type[BaseModel]:
    for part in key:
        data = data[part]
        if isinstance(part, str) and part in section.model_fields:
            choices = sections_in(section.model_fields[part].annotation)
            tagged = (
                choice
                for choice in choices
                if "type" in choice.model_fields
                and data.get("type") in get_args(choice.model_fields["type"].annotation)
            )
            section = next(tagged, choices[0] if choices else section)
    return section


def _unknown_key(key: Key, root: type[BaseModel], data: Any) -> str:
    name = str(key[-1])
    owner = f"`{dotted(key[:-1])}`" if key[:-1] else "A config"
    homes = [
        f"`{parent}`"
        for parent, field in root.model_fields.items()
        if (parent,) != key[:-1]
        and any(name in section.model_fields for section in sections_in(field.annotation))
    ]
    if name in root.model_fields:
        advice = "It belongs at the top level, with no indentation."
    elif homes:
        advice = f"It belongs under {' or '.join(homes)}."
    else:
        known = [
            *_section_at(key[:-1], root, data).model_fields,
            *([] if key[:-1] else ["extends", "sweep"]),
        ]
        advice = suggest(name, known)
    return f'{owner} has no setting "{name}". {advice}'


def _message(detail: Mapping[str, Any], key: Key, root: type[BaseModel], data: Any) -> str:
    kind, given, context = detail["type"], detail["input"], detail.get("ctx", {})
    form = f" Write it like `{_FORMS[dotted(key)]}`." if dotted(key) in _FORMS else ""
    if kind == "extra_forbidden":
        return _unknown_key(key, root, data)
    if kind == "missing":
        return f"This setting is required.{form}"
    if kind == "value_error":
        return str(context["error"])
    if kind in ("literal_error", "union_tag_invalid"):
        choices = re.findall(r"'([^']*)'", context.get("expected") or context["expected_tags"])
        given = context.get("tag", given)
        return f"This cannot be {_shown(given)}. {form.strip() or suggest(str(given), choices)}"
    expected = _EXPECTED.get(kind.partition("_")[0])
    if expected and kind.endswith(("_type", "_parsing", "_from_float", "_number")):
        quote = (
            ' To mean the word, quote it: "null".'
            if given is None and kind == "string_type"
            else ""
        )
        return f"Expected {expected}, but got {_shown(given)}.{form or quote}"
    rule = re.sub(r"^\w+ should", "This should", detail["msg"]).removesuffix(".")
    rule = rule.replace(" after validation", "")
    return f"{rule}.{form}" if isinstance(given, list) else f"{rule}, but is {_shown(given)}.{form}"


def _shown(value: Any) -> str:
    if value is None:
        return "empty"
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "a mapping"
    return f'"{str(value)[:80]}"'
