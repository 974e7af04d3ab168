import shlex
from pathlib import Path
from typing import Annotated

import typer

from nnrun.cli.options import SetOption
from nnrun.cli.session import Session
from nnrun.errors import refusal


def init(
    ctx: typer.Context,
    data: Annotated[
        Path | None,
        typer.Argument(
            metavar="DATA",
            help="A table, a folder of .npy files, or one of images in a subfolder by class.",
        ),
    ] = None,
    target: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="The column to predict. Repeat for more."),
    ] = None,
    horizon: Annotated[
        int | None, typer.Option(metavar="N", help="Forecast the target N time steps ahead.")
    ] = None,
    example: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Copy an example config, such as parity, penguins or sales."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Write to this file. Default: the name of the data or example, with .yaml.",
        ),
    ] = None,
    assignments: SetOption = None,
) -> None:
    """Write a config for your data, or copy an example."""
    from nnrun.config.draft import parse_assignments
    from nnrun.training.examples import example_names, write_example
    from nnrun.training.init import write_draft

    session: Session = ctx.obj
    if example and not (data or target or assignments or horizon):
        output = output or Path(f"{example}.yaml")
        written = write_example(example, output)
    elif data and bool(target) != data.is_dir() and not example:
        written = [
            output := output
            or Path(f"{(data.name or data.resolve().name).partition('.')[0] or 'config'}.yaml")
        ]
        overrides = {} if horizon is None else {"forecast.horizon": horizon}
        session.say(
            write_draft(
                data, target or [], output, overrides | parse_assignments(assignments or [])
            )
        )
    else:
        raise refusal(
            "nnrun init",
            "Give either TABLE --target COLUMN, a FOLDER of images or arrays, or --example NAME.\n"
            f"The examples are: {', '.join(example_names())}.",
        )
    session.result(f"Wrote {', '.join(map(str, written))}.")
    session.result(f"Next: nnrun train {shlex.quote(str(output))}")
