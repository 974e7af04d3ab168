"""Fills the templates. A page is one file, with no script and nothing to fetch."""

import base64
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from nnrun.files import write_text
from nnrun.wording import counted, number


def _embedded(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("nnrun.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": lambda value: "-" if value is None else number(value),
        "whole": "{:,}".format,
        "counted": counted,
        "embedded": _embedded,
    }
    return environment


def template(name: str) -> Template:
    return _environment().get_template(name)


def write_page(path: Path, name: str, **content: Any) -> Path:
    write_text(path, template(name).render(content))
    return path
