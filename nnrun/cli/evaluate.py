from pathlib import Path
from typing import Annotated

import typer

from nnrun.cli.options import AllowCodeOption, JsonOption, OutOption, ReadingOption, RunArgument
from nnrun.cli.session import Session
from nnrun.runs import OUTPUTS
from nnrun.wording import counted, listed


def evaluate(
    ctx: typer.Context,
    run: RunArgument,
    data: Annotated[
        Path | None,
        typer.Argument(metavar="INPUT", help="Labelled rows. Default: the run's held-out rows."),
    ] = None,
    assignments: ReadingOption = None,
    out: OutOption = OUTPUTS,
    allow_code: AllowCodeOption = False,
    as_json: JsonOption = False,
) -> None:
    """Score a trained run on labelled rows, or show its held-out scores."""
    from nnrun.runs.finding import find_run

    session: Session = ctx.obj
    found = find_run(run, out)
    found.require_complete()
    result, metrics = found.summary(), found.metrics
    if data:
        from nnrun.cli.inputs import reading_options, streaming
        from nnrun.data.examples import fingerprint
        from nnrun.inference import predict as workflow
        from nnrun.inference.networks import open_predictor

        predictor = open_predictor(found, session.engine, allow_code=allow_code)
        reading = reading_options(predictor.preprocessor, assignments)
        with streaming(session, predictor.preprocessor, [data], reading) as batches:
            scored = workflow.evaluate(predictor, batches)
        metrics = {"test": scored.scores}
        result = {
            "run": str(found.path),
            "input": str(data),
            "rows": scored.rows,
            "metrics": metrics,
        }
        session.say(f"Scored {counted(scored.rows, 'row')} of {data}.")
        if scored.without_target:
            session.say(f"Left out {counted(scored.without_target, 'row')} without a target.")
        if scored.of_unknown_class:
            rows = counted(scored.of_unknown_class, "row")
            session.say(f"Counted as wrong: {rows} of a class that the model does not know.")
        if scored.unscored:
            session.say(f"Not scored, as the model does not know them: {listed(scored.unscored)}.")
        is_same = data.is_file() and fingerprint(data) == found.record.fingerprint
        if is_same and not predictor.preprocessor.window:  # which scores later steps alone
            session.say("This is the file that the model was trained on, so the scores flatter it.")
    if as_json:
        session.json(result)
    else:
        from nnrun.cli.views import scores_view

        session.show(scores_view(metrics))
