import typer

from nnrun.cli.options import AllowCodeOption, ConfigArgument, JsonOption, OutOption, SetOption
from nnrun.cli.session import Session
from nnrun.runs import OUTPUTS
from nnrun.wording import counted


def check(
    ctx: typer.Context,
    config: ConfigArgument,
    assignments: SetOption = None,
    out: OutOption = OUTPUTS,
    allow_code: AllowCodeOption = False,
    as_json: JsonOption = False,
) -> None:
    """Check a config and its data, and show what training would see."""
    from nnrun.config.draft import parse_assignments, read_draft

    session: Session = ctx.obj
    draft = read_draft(config, allow_code).with_overrides(parse_assignments(assignments or []))
    session.engine.start()

    from nnrun.cli import views
    from nnrun.cli.training_display import TrainingDisplay
    from nnrun.training import check as workflow

    with TrainingDisplay(session, as_json) as display:
        record = workflow.check(draft, session.engine, out, display)
    if as_json:
        shown = {"name", "data", "layers", "parameters", "settings"}
        session.json(
            record.model_dump(mode="json", include=shown) | {"warnings": record.all_warnings()}
        )
        return
    data = record.data
    session.result("\n".join(views.data_lines(data)))
    session.show(views.data_view(data))
    session.show(views.model_view(record))
    if "model" not in record.settings and "forecast" not in record.settings:
        session.result("Training may add up to 16 inputs to it, for sharp thresholds.")
    task = data.subject if data.classes else counted(len(data.targets), "target")
    units = counted(record.layers[-1].shape[-1], "unit")
    session.result(f"The output layer, of {units}, suits {task}.")
    noted = " Mind what is said of the data above." if data.warnings else ""
    session.result(f"No problems found.{noted}")
