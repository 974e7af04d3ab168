"""A config before validation: files merged through `extends`, then overrides applied."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nnrun import limits
from nnrun.config.yaml_text import NULLS, Key, dotted, parse_yaml
from nnrun.errors import Problems, refusal


@dataclass(frozen=True)
class Origin:
    """Where a value was written, and the folder that a path in it is relative to."""

    label: str
    folder: Path


class Origins(dict[Key, Origin]):
    def of(self, key: Key) -> Origin:
        """The origin of a key, or of its nearest written parent."""
        known = (key[:length] for length in range(len(key), -1, -1) if key[:length] in self)
        return self.get(next(known, ()), Origin("config", Path()))

    def place(self, key: Key) -> str:
        return f"{self.of(key).label}  {dotted(key)}".rstrip()

    def forget(self, key: Key) -> None:
        for below in [known for known in self if known[: len(key)] == key]:
            del self[below]


@dataclass(frozen=True)
class Draft:
    data: dict[str, Any]
    origins: Origins
    allows_code: bool = False
    """No `Config` that names a Python file is ever made without this."""

    def with_overrides(
        self, overrides: Mapping[str, Any], label: str = "--set", folder: Path = Path()
    ) -> Draft:
        """A copy in which each dotted key, such as `model.layers.0.units`, has a new value."""
        data, origins, problems = copy.deepcopy(self.data), Origins(self.origins), Problems()
        for name, value in overrides.items():
            with problems.gathering():
                plain = value.tolist() if hasattr(value, "tolist") else value  # NumPy's numbers
                key = _assign(data, name, copy.deepcopy(plain), f"{label}  {name}")
                origins.forget(key)
                origins[key] = Origin(label, folder)
        problems.raise_any()
        return replace(self, data=data, origins=origins)


def read_draft(source: Path | Mapping[str, Any], allow_code: bool = False) -> Draft:
    """Read a config file, or take a config that is already a mapping."""
    if isinstance(source, Mapping):
        origins = Origins({(): Origin("config", Path())})
        draft = _extend(Draft({"name": "run", **copy.deepcopy(dict(source))}, origins), ())
    else:
        draft = _read_file(source, ())
    return replace(draft, allows_code=allow_code)


def parse_value(text: str, place: str) -> Any:
    """A value from the command line: plain text, unless it opens like a YAML list or mapping."""
    text = text.strip()
    if text.startswith(("[", "{", '"', "'")):
        return parse_yaml(text, place)[0]
    return None if text in NULLS else text


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE` words as overrides, in the order in which they apply."""
    overrides: dict[str, Any] = {}
    problems = Problems()
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            problems.add(f"--set {assignment}", "Write KEY=VALUE, such as fit.epochs=20.")
        with problems.gathering():
            overrides.pop(name.strip(), None)
            overrides[name.strip()] = parse_value(text, f"--set {name}")
    problems.raise_any()
    return overrides


def _read_file(path: Path, children: tuple[Path, ...]) -> Draft:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(limits.CONFIG_BYTES + 1)
    except OSError as error:
        remedy = "Check the path, or write a config with `nnrun init`."
        raise refusal(path, f"Cannot read this config: {error.strerror}. {remedy}") from error
    except UnicodeDecodeError as error:
        raise refusal(path, "This config is not UTF-8 text. Save it as UTF-8.") from error
    if len(text) > limits.CONFIG_BYTES:
        raise refusal(
            path,
            f"A config may hold {limits.CONFIG_BYTES // 1000} kB at most. If this is your data, "
            "write a config for it with `nnrun init DATA --target COLUMN`.",
        )
    data, lines = parse_yaml(text, str(path))
    if not isinstance(data, dict):
        raise refusal(
            path,
            "A config is a YAML mapping, such as `dataset: {path: data.csv, target: price}`. "
            "`nnrun init DATA --target COLUMN` writes one.",
        )
    origins = Origins({key: Origin(f"{path}:{line}", path.parent) for key, line in lines.items()})
    origins[()] = Origin(str(path), path.parent)
    # Set before merging, so that a variant never files its runs under its parent's name.
    data.setdefault("name", path.stem)
    return _extend(Draft(data, origins), (*children, path))


def _extend(draft: Draft, chain: tuple[Path, ...]) -> Draft:
    if (parent_name := draft.data.pop("extends", None)) is None:
        return draft
    place = draft.origins.place(("extends",))
    if not isinstance(parent_name, str | Path):
        raise refusal(place, "`extends` takes one file, such as `extends: base.yaml`.")
    path = draft.origins.of(("extends",)).folder / parent_name
    if path.resolve() in [child.resolve() for child in chain]:
        circle = " -> ".join(file.name for file in (*chain, path))
        raise refusal(place, f"These configs extend each other in a circle: {circle}. Break it.")
    if len(chain) > limits.EXTENDS_DEPTH:
        raise refusal(
            place, f"A chain of `extends` may be {limits.EXTENDS_DEPTH} files long. Shorten it."
        )
    if not path.is_file():
        raise refusal(place, f"There is no file {path}. The path is relative to this config.")
    parent = _read_file(path, chain)
    _merge(parent.data, draft.data, parent.origins, ())
    parent.origins.update(draft.origins)
    return parent


def _merge(base: dict[str, Any], changes: dict[str, Any], origins: Origins, key: Key) -> None:
    for name, value in changes.items():
        if isinstance(value, dict) and isinstance(base.get(name), dict):
            _merge(base[name], value, origins, (*key, name))
        else:
            base[name] = value
            origins.forget((*key, name))


def _assign(data: dict[str, Any], name: str, value: Any, place: str) -> Key:
    parts = name.split(".")
    if not all(parts) or len(parts) > limits.CONFIG_DEPTH:
        raise refusal(place, "A key is a few names joined by dots, such as fit.epochs.")
    key: Key = ()
    node: Any = data
    for position, part in enumerate(parts, 1):
        step: str | int = part
        if isinstance(node, list):
            if not (part.removeprefix("-").isdecimal() and -len(node) <= int(part) < len(node)):
                raise refusal(
                    place,
                    f'`{dotted(key)}` is a list of {len(node)}, so it has no item "{part}". '
                    "Items count from 0.",
                )
            step = int(part) % len(node)
        key = (*key, step)
        if position == len(parts):
            node[step] = value
            break
        child = node.get(step) if isinstance(node, dict) else node[step]
        if child is None and parts[position].isdecimal() and step in ("layers", "callbacks"):
            raise refusal(place, f"The config has no `{dotted(key)}` list to change. Add one.")
        if not isinstance(child, dict | list):
            # `optimizer: sgd` is short for `optimizer: {type: sgd}`.
            node[step] = {} if child is None else {"type": child}
        node = node[step]
    return key
