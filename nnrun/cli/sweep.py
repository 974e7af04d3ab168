from typing import Annotated

import typer

from nnrun.cli.options import (
    AllowCodeOption,
    ConfigArgument,
    JsonOption,
    MlflowOption,
    OutOption,
    SetOption,
)
from nnrun.cli.session import Session
from nnrun.cli.study_options import FailFastOption, JobsOption, MetricOption, SchedulerOption
from nnrun.runs import OUTPUTS


def sweep(
    ctx: typer.Context,
    config: ConfigArgument,
    grid: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=A,B,C",
            help="Try these values of a setting. Repeat for more, and every combination is tried.",
        ),
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Train each combination with N seeds.")
    ] = None,
    metric: MetricOption = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    fail_fast: FailFastOption = False,
    assignments: SetOption = None,
    out: OutOption = OUTPUTS,
    mlflow: MlflowOption = None,
    allow_code: AllowCodeOption = False,
    as_json: JsonOption = False,
) -> None:
    """Train variants of a config, and rank them. Run it again to finish an interrupted sweep."""
    from nnrun.studies.executor import open_executor

    session: Session = ctx.obj
    session.track(mlflow)
    # First of all, so that TensorFlow loads while the rest does.
    with open_executor(session.engine, session.say, jobs, scheduler, session.cores) as executor:
        from nnrun.config.draft import parse_assignments, read_draft
        from nnrun.config.sweep import parse_grid
        from nnrun.studies.variants import design_sweep

        fixed, axes = parse_assignments(assignments or []), parse_grid(grid or [])
        design = design_sweep(read_draft(config, allow_code), fixed, axes, seeds, metric)

        from nnrun.cli.study_display import StudyDisplay
        from nnrun.studies import sweep as workflow

        with StudyDisplay(session, as_json) as display:
            study = workflow.sweep(design, executor, session.engine, display, out, fail_fast)
    raise typer.Exit(display.conclude(study))
