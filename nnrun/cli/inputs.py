"""The INPUT, --row and --set arguments of `predict` and `evaluate`."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from nnrun.cli.progress import Bar
from nnrun.cli.session import Session
from nnrun.data.examples import Examples
from nnrun.errors import refusal
from nnrun.inference.sources import diagnosing_input, stream_examples
from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.tables.raw import ReadOptions


def reading_options(preprocessor: Preprocessor, assignments: list[str] | None) -> ReadOptions:
    if not assignments:
        return preprocessor.reading
    from nnrun.config.draft import parse_assignments
    from nnrun.config.loading import load_reading
    from nnrun.data.table import read_options

    changes = load_reading(parse_assignments(assignments))
    return read_options(vars(preprocessor.reading) | changes)


def opened(paths: Sequence[Path]) -> list[Path | BinaryIO]:
    return [sys.stdin.buffer if str(path) == "-" else path for path in paths]


@contextmanager
def streaming(
    session: Session, preprocessor: Preprocessor, paths: Sequence[Path], reading: ReadOptions
) -> Iterator[Iterator[Examples]]:
    sources = opened(paths)
    with diagnosing_input(preprocessor, sources, reading), Bar(session, delay=0.5) as bar:

        def batches() -> Iterator[Examples]:
            progress = partial(bar.update, "Predicting", total=1)
            yield from stream_examples(preprocessor, sources, reading, progress, bar.say)
            bar.close()  # before any result is shown

        yield batches()


def parse_row(text: str, names: Sequence[str] | None = None) -> dict[str, str]:
    """`a=1,b=x, y` as values by name. A comma parts two pairs only where a name follows it.

    Free text may look like pairs too, so then only the known `names` count.
    """
    named = rf"\s*(?:{'|'.join(map(re.escape, names))})\s*" if names else "[^,=]*"
    row: dict[str, str] = {}
    for pair in re.split(f"(?i),(?={named}=)", text):
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not (name and equals) or name in row:
            message = "Write NAME=VALUE once for each column, such as --row TV=230.1,radio=37.8."
            raise refusal(f"--row {text}", message)
        row[name] = value
    return row
