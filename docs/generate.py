"""Writes the pages that are derived from the code. Run it with `make generated`."""

import contextlib
import io
import json
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from nnrun.cli.main import app, run
from nnrun.cli.session import Session
from nnrun.config.explain import sections_in
from nnrun.config.json_schema import ConfigFile, config_schema

DOCS = Path(__file__).parent
NOTICE = "<!-- Written by `make generated`. -->"


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return [*get_args(annotation)]
    return [choice for inner in get_args(annotation) for choice in _choices(inner)]


def _section(title: str, section: type[BaseModel], prefix: str) -> list[str]:
    lines = [f"## {title}", "", " ".join((section.__doc__ or "").split()), ""]
    lines += ["| Key | Default | Meaning |", "|---|---|---|"]
    below: list[str] = []
    for name, field in section.model_fields.items():
        for inner in sections_in(field.annotation):
            kind = prefix + name == "dataset" and get_args(inner.model_fields["type"].annotation)
            heading = f"`{prefix}{name}`" + (f" with `type: {kind[0]}`" if kind else "")
            below += _section(heading, inner, f"{prefix}{name}.")
        if not field.description:
            continue
        has_default = not field.is_required() and field.default not in (None, [], {})
        default = f"`{json.dumps(field.default).replace(chr(34), '')}`" if has_default else ""
        default = "required" if field.is_required() and prefix else default
        choices = [f"`{choice}`" for choice in _choices(field.annotation)]
        options = f" One of {', '.join(choices)}." if choices[1:] else ""
        lines.append(f"| `{name}` | {default} | {' '.join(field.description.split())}{options} |")
    return [*lines, "", *below]


def config_reference() -> str:
    intro = "Every key of a config. [Configs](configs.md) explains how they work together."
    return "\n".join(
        [NOTICE, "# Config reference", "", intro, "", *_section("Top level", ConfigFile, "")]
    )


def _help(*arguments: str) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as text:
        run([*arguments, "--help"], Session(text, text))
    return text.getvalue()


def command_reference() -> str:
    lines = [
        NOTICE,
        "# Commands",
        "",
        "Results go to standard output, and progress and messages to standard error. The exit",
        "status is 0 for done, 1 for a run that failed, 2 for bad input, 130 for interrupted, and",
        "141, without a message, when the reader of the results has gone, as after `| head`.",
        "",
    ]
    for command in app.registered_commands:
        lines += [f"## nnrun {command.name}", "", f"```\n{_help(str(command.name))}```", ""]
    return "\n".join(lines)


def pages() -> dict[Path, str]:
    return {
        DOCS / "config-reference.md": config_reference(),
        DOCS / "commands.md": command_reference(),
        DOCS / "config.schema.json": json.dumps(config_schema(), separators=(",", ":")) + "\n",
    }


if __name__ == "__main__":
    for path, content in pages().items():
        path.write_text(content, encoding="utf-8")
