from dataclasses import replace
from typing import Annotated

import typer

from nnrun.cli.options import (
    AllowCodeOption,
    JsonOption,
    MlflowOption,
    NoReportOption,
    OutOption,
    RunArgument,
)
from nnrun.cli.session import Session
from nnrun.runs import OUTPUTS


def resume(
    ctx: typer.Context,
    run: RunArgument,
    epochs: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Continue a complete run to N epochs in all, in a new folder."
        ),
    ] = None,
    out: OutOption = OUTPUTS,
    no_report: NoReportOption = False,
    mlflow: MlflowOption = None,
    allow_code: AllowCodeOption = False,
    as_json: JsonOption = False,
) -> None:
    """Finish an interrupted run, exactly as if it had never stopped."""
    from nnrun.cli.training_display import TrainingDisplay, training_options
    from nnrun.runs.finding import find_run
    from nnrun.training import resume as workflow

    session: Session = ctx.obj
    session.track(mlflow)
    found = find_run(run, out, unfinished=epochs is None)
    if out == OUTPUTS and found.path.parent.name == found.record.name:
        out = found.path.parent.parent  # the longer run goes beside the shorter
    options = replace(training_options(session, out, no_report), allow_code=allow_code)
    with TrainingDisplay(session, as_json) as display:
        if epochs is None:
            workflow.resume(found, session.engine, options, display)
        else:
            workflow.extend(found, epochs, session.engine, options, display)
