import io
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, TextIO

import typer

from nnrun.cli.options import AllowCodeOption, JsonOption, MlflowOption
from nnrun.cli.session import Session
from nnrun.cli.study_options import FailFastOption
from nnrun.errors import refusal


def batch(
    ctx: typer.Context,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A file of commands, or - for standard input.")
    ] = Path("-"),
    jobs: Annotated[int, typer.Option(metavar="N", min=1, help="Run N commands at once.")] = 1,
    fail_fast: FailFastOption = False,
    mlflow: MlflowOption = None,
    allow_code: AllowCodeOption = False,
    as_json: JsonOption = False,
) -> None:
    """Run many nnrun commands, one per line, without reloading TensorFlow."""
    from nnrun.studies.pool import Pool

    session: Session = ctx.obj
    session.track(mlflow)
    with _lines_of(file) as lines, Pool(jobs, session.engine) as pool:
        from nnrun.cli.batch_lines import Batch

        source = "standard input" if str(file) == "-" else str(file)
        status = Batch(ctx, pool, source, as_json, fail_fast, allow_code).run(lines)
    raise typer.Exit(status)


@contextmanager
def _lines_of(file: Path) -> Iterator[TextIO]:
    """Meanwhile standard input is empty, so that no command can eat the lines after its own."""
    given = sys.stdin
    with ExitStack() as stack:
        try:
            source = given.fileno() if str(file) == "-" else file
            # A byte that is not UTF-8 spoils one line, and may well be right in a file's name.
            lines = stack.enter_context(
                open(source, encoding="utf-8-sig", errors="surrogateescape", closefd=source is file)
            )
        except OSError as error:
            raise refusal(
                file, f"Cannot read this file: {error.strerror}. Check the path."
            ) from error
        sys.stdin = io.TextIOWrapper(io.BytesIO())
        stack.callback(setattr, sys, "stdin", given)
        yield lines
