from pathlib import Path
from typing import Annotated, Literal

import typer

from nnrun.cli.options import AllowCodeOption, JsonOption, OutOption, RunArgument
from nnrun.cli.session import Session
from nnrun.runs import OUTPUTS


def export(
    ctx: typer.Context,
    run: RunArgument,
    format: Annotated[
        Literal["onnx", "savedmodel", "tflite"], typer.Option(help="The format to write.")
    ],
    output: Annotated[Path, typer.Option(metavar="DIR", help="Write to this new or empty folder.")],
    out: OutOption = OUTPUTS,
    allow_code: AllowCodeOption = False,
    as_json: JsonOption = False,
) -> None:
    """Export a run's model and its preprocessing for another runtime."""
    from nnrun.runs.finding import find_run

    session: Session = ctx.obj
    found = find_run(run, out)
    session.engine.start()

    from nnrun.inference import export as workflow

    result = workflow.export(found, format, output, session.engine, allow_code)
    if as_json:
        session.json({"run": str(found.path), "format": format} | result)
    else:
        session.result(
            f"Wrote {result['model']}. On {result['rows_compared']} real rows it differs from "
            f"Keras by {result['difference']:.1g} at most.\n"
            f"{output / 'inputs.json'} says how to make its inputs and read its outputs."
        )
