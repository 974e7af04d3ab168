import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from nnrun.cli.options import (
    AllowCodeOption,
    JsonOption,
    MlflowOption,
    NoReportOption,
    OutOption,
    SetOption,
)
from nnrun.cli.session import Session
from nnrun.errors import Problems, RunError
from nnrun.runs import OUTPUTS


def train(
    ctx: typer.Context,
    configs: Annotated[
        list[Path], typer.Argument(metavar="CONFIG", help="One or more YAML configs.")
    ],
    assignments: SetOption = None,
    out: OutOption = OUTPUTS,
    no_report: NoReportOption = False,
    mlflow: MlflowOption = None,
    allow_code: AllowCodeOption = False,
    as_json: JsonOption = False,
) -> None:
    """Train a model, score it on held-out rows, and save the run."""
    from nnrun.config.draft import parse_assignments, read_draft
    from nnrun.config.dumping import settings_at
    from nnrun.config.loading import validate
    from nnrun.config.sweep import load_sweep

    session: Session = ctx.obj
    session.track(mlflow)
    overrides, problems, checked = parse_assignments(assignments or []), Problems(), []
    for path in configs:
        with problems.gathering():
            draft = read_draft(path, allow_code).with_overrides(overrides)
            with problems.gathering():
                checked.append(validate(draft))
            if "sweep" in draft.data:
                load_sweep(draft)
    problems.raise_any()
    session.engine.start()  # TensorFlow loads on one core while the rest loads on another

    from nnrun.cli.training_display import TrainingDisplay, training_options
    from nnrun.training import train as workflow

    started, has_failed = session.started, False
    for config in checked:
        recorded = settings_at(config, overrides)
        options = replace(
            training_options(session, out, no_report), overrides=recorded, started=started
        )
        try:
            with TrainingDisplay(session, as_json) as display:
                workflow.train(config, session.engine, options, display)
        except RunError as error:
            if len(checked) == 1:
                raise
            session.say(error)
            has_failed = True
        started = time.perf_counter()
    raise typer.Exit(int(has_failed))
