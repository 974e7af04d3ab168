"""YAML text to plain data, remembering where each key was written.

Every scalar stays text, so `no`, `on` and `010` survive as names, and the schema decides what
is a number. Tags are refused, so a config can never build an object.
"""

import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from nnrun import limits
from nnrun.errors import InputError, Problems, refusal

Key = tuple[str | int, ...]

NULLS = ("", "~", "null", "Null", "NULL")
_INTEGER = re.compile(r"[-+]?(0|[1-9](_?\d)*)")
_FLOAT = re.compile(r"[-+]?(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][-+]?\d+)?")
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def dotted(key: Key) -> str:
    return ".".join(map(str, key))


def typed(value: Any) -> Any:
    """A scalar as YAML 1.2 would read it, for settings that have no declared type."""
    if not isinstance(value, str):
        return value
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    if _INTEGER.fullmatch(value) and len(value) < 100:
        return int(value)
    return float(value) if _FLOAT.fullmatch(value) else value


def parse_yaml(text: str, source: str) -> tuple[Any, dict[Key, int]]:
    """The data of a YAML document, and the line of each of its keys."""
    try:
        _check_events(text, source)
        root = yaml.compose(text, _LOADER)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        nearby = "".join(text.splitlines()[max(0, mark.line - 1) : mark.line + 1]) if mark else ""
        hint = "Check the indentation and brackets, and quote text that holds `:` or `#`."
        if "\t" in nearby or "\xa0" in nearby:
            hint = "Use plain spaces, not tabs or non-breaking spaces."
        cause = " ".join(filter(None, [error.context, error.problem]))
        place = f"{source}:{mark.line + 1}" if mark else source
        raise refusal(place, f"This is not valid YAML: {cause}. {hint}") from error
    except yaml.YAMLError as error:
        raise refusal(source, "This is not YAML text. Save the config as UTF-8.") from error
    reader = _NodeReader(source)
    data = None if root is None else reader.read(root, ())
    reader.problems.raise_any()
    return data, reader.lines


def _too_deep(place: str) -> InputError:
    return refusal(
        place,
        f"The config is nested more than {limits.CONFIG_DEPTH} levels deep. Flatten it, and "
        "check that no alias refers to itself.",
    )


def _check_events(text: str, source: str) -> None:
    """Runs before composing, which recurses and would overflow on deep nesting."""
    depth = 0
    for event in yaml.parse(text, _LOADER):
        place = f"{source}:{event.start_mark.line + 1}" if event.start_mark else source
        if tag := getattr(event, "tag", None):
            raise refusal(place, f"YAML tags ({tag}) are not allowed. Write a plain value.")
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > limits.CONFIG_DEPTH:
            raise _too_deep(place)


@dataclass
class _NodeReader:
    source: str
    lines: dict[Key, int] = field(default_factory=dict)
    problems: Problems = field(default_factory=Problems)
    values: int = 0

    def place(self, node: yaml.Node) -> str:
        return f"{self.source}:{node.start_mark.line + 1}"

    def read(self, node: yaml.Node, key: Key, depth: int = 0) -> Any:
        self.lines.setdefault(key, node.start_mark.line + 1)
        self.values += 1
        if depth > limits.CONFIG_DEPTH:
            raise _too_deep(self.place(node))
        if self.values > limits.CONFIG_VALUES:
            raise refusal(
                self.place(node),
                f"Its aliases expand the config to more than {limits.CONFIG_VALUES:,} values. "
                "Use fewer aliases inside aliases.",
            )
        if isinstance(node, yaml.MappingNode):
            return self.read_mapping(node, key, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self.read(item, (*key, i), depth + 1) for i, item in enumerate(node.value)]
        is_plain = isinstance(node, yaml.ScalarNode) and not node.style
        return None if is_plain and node.value in NULLS else node.value

    def read_mapping(self, node: yaml.MappingNode, key: Key, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for name_node, value_node in node.value:
            name = name_node.value
            if not isinstance(name, str):
                self.problems.add(self.place(name_node), "A key must be a name, not a list or {}.")
            elif name == "<<":
                many = isinstance(value_node, yaml.SequenceNode)
                for base in reversed(value_node.value) if many else [value_node]:
                    if isinstance(values := self.read(base, key, depth), dict):
                        merged |= values
                    else:
                        self.problems.add(self.place(name_node), "`<<` takes a mapping's alias.")
            elif name in own:
                self.problems.add(
                    f"{self.place(name_node)}  {dotted((*key, name))}",
                    f'"{name}" is already set on line {self.lines[*key, name]}. Keep one of them.',
                )
            else:
                self.lines[*key, name] = name_node.start_mark.line + 1
                own[name] = self.read(value_node, (*key, name), depth)
        return merged | own
