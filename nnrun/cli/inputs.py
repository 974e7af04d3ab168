"""The INPUT, --row and --set arguments of `predict` and `evaluate`."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from nnrun.cli.progress import Bar
from nnrun.cli.session import Session
from nnrun.datasets.examples import Examples
from nnrun.errors import refusal
from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.tables.raw import ReadOptions
from nnrun.workflows.predict import stream_examples


def reading_options(preprocessor: Preprocessor, assignments: list[str] | None) -> ReadOptions:
    if not assignments:
        return preprocessor.reading
    from nnrun.config.draft import parse_assignments
    from nnrun.config.loading import load_reading
    from nnrun.datasets.table import read_options

    changes = load_reading(parse_assignments(assignments))
    return read_options(vars(preprocessor.reading) | changes)


def stream(
    session: Session, preprocessor: Preprocessor, paths: Sequence[Path], reading: ReadOptions
) -> Iterator[Examples]:
    sources: list[Path | BinaryIO] = [sys.stdin.buffer if str(p) == "-" else p for p in paths]
    with Bar(session, delay=0.5) as bar:
        yield from stream_examples(
            preprocessor, sources, reading, lambda share: bar.update("Predicting", share, 1)
        )


def parse_row(text: str) -> dict[str, str]:
    """`a=1,b=x, y` as values by name. A comma parts two pairs only where a name follows it."""
    row: dict[str, str] = {}
    for pair in re.split(r",(?=[^,=]*=)", text):
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not (name and equals) or name in row:
            message = "Write each name once, like --row TV=230.1,radio=37.8."
            raise refusal(f"--row {text}", message)
        row[name] = value
    return row
