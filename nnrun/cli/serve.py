from importlib.util import find_spec
from typing import Annotated

import typer

from nnrun.cli.options import (
    AllowCodeOption,
    CostOption,
    ExplainOption,
    IntervalOption,
    KeepOption,
    OutOption,
    RunArgument,
    ThresholdOption,
)
from nnrun.cli.session import Session
from nnrun.errors import missing_extra
from nnrun.runs import OUTPUTS


def serve(
    ctx: typer.Context,
    run: RunArgument,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Listen on this address.")
    ] = "127.0.0.1",
    port: Annotated[
        int,
        typer.Option(
            metavar="N", min=0, max=65535, help="Listen on this port, or on any free one with 0."
        ),
    ] = 8000,
    threshold: ThresholdOption = None,
    cost: CostOption = None,
    interval: IntervalOption = None,
    explain: ExplainOption = None,
    keep: KeepOption = None,
    allow_code: AllowCodeOption = False,
    out: OutOption = OUTPUTS,
) -> None:
    """Serve a trained run over HTTP, at POST /predict and POST /evaluate."""
    if not all(map(find_spec, ("fastapi", "uvicorn", "python_multipart"))):
        raise missing_extra("nnrun serve", "serve", "fastapi uvicorn python-multipart")
    from nnrun.inference.networks import open_predictor
    from nnrun.inference.options import Adviser, Options
    from nnrun.runs.finding import find_run
    from nnrun.server.app import create_app
    from nnrun.server.listening import listen, run_server

    session: Session = ctx.obj
    found = find_run(run, out)
    adviser = Adviser(found, open_predictor(found, session.engine, allow_code))
    app = create_app(adviser, Options(threshold, cost, interval, explain, keep), found.record.name)
    with listen(host, port) as socket:
        address = f"[{host}]" if ":" in host else host
        session.say(f"Serving {found.path} at http://{address}:{socket.getsockname()[1]}")
        run_server(app, socket)
