from typing import Annotated, Literal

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
from nnrun.cli.study_options import FailFastOption, JobsOption, SchedulerOption
from nnrun.errors import refusal
from nnrun.runs import OUTPUTS


def crossval(
    ctx: typer.Context,
    config: ConfigArgument,
    folds: Annotated[
        str, typer.Option(metavar="K|loo", help="The number of folds, or loo to leave one out.")
    ] = "5",
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    fail_fast: FailFastOption = False,
    assignments: SetOption = None,
    out: OutOption = OUTPUTS,
    mlflow: MlflowOption = None,
    allow_code: AllowCodeOption = False,
    as_json: JsonOption = False,
) -> None:
    """Cross-validate a config, then train a final model on all rows."""
    from nnrun.studies.executor import open_executor

    session: Session = ctx.obj
    session.track(mlflow)
    count = _parse_folds(folds)
    with open_executor(session.engine, session.say, jobs, scheduler, session.cores) as executor:
        from nnrun.config.draft import parse_assignments
        from nnrun.config.dumping import settings_at
        from nnrun.config.loading import load_config

        overrides = parse_assignments(assignments or [])
        checked = load_config(config, overrides, allow_code)

        from nnrun.cli.study_display import StudyDisplay
        from nnrun.studies import crossval as workflow

        recorded = settings_at(checked, overrides)
        with StudyDisplay(session, as_json) as display:
            study = workflow.crossval(
                checked, count, executor, session.engine, display, out, recorded, fail_fast
            )
    raise typer.Exit(display.conclude(study))


def _parse_folds(text: str) -> int | Literal["loo"]:
    if text.lower() == "loo":
        return "loo"
    if not (text.isdecimal() and len(text) < 10 and int(text) > 1):
        raise refusal(f"--folds {text}", "Give a whole number from 2 up, or `loo`.")
    return int(text)
