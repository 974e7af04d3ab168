from __future__ import annotations

import typer

from nnrun.cli.options import JsonOption, OutOption, RunArgument
from nnrun.cli.session import Session
from nnrun.runs import OUTPUTS


def report(
    ctx: typer.Context, run: RunArgument, out: OutOption = OUTPUTS, as_json: JsonOption = False
) -> None:
    """Build the verdict, plots and page of a run, a sweep or a cross-validation again."""
    from nnrun.runs.finding import find_run

    session: Session = ctx.obj
    session.result(find_run(run, out).path)
