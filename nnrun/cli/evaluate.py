from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nnrun.cli.options import (
    AllowCodeOption,
    CostOption,
    JsonOption,
    OutOption,
    ReadingOption,
    RunArgument,
    ThresholdOption,
)
from nnrun.cli.session import Session
from nnrun.errors import refusal
from nnrun.runs import OUTPUTS
from nnrun.wording import counted

if TYPE_CHECKING:
    from nnrun.inference.evaluation import Answers
    from nnrun.inference.predictor import Predictor
    from nnrun.runs.folder import RunFolder


def evaluate(
    ctx: typer.Context,
    run: RunArgument,
    data: Annotated[
        Path | None,
        typer.Argument(
            metavar="INPUT", help="Data with the true answers. Default: the run's held-out rows."
        ),
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN", help="Also score each value or range of this column. Repeat for more."
        ),
    ] = None,
    threshold: ThresholdOption = None,
    cost: CostOption = None,
    assignments: ReadingOption = None,
    out: OutOption = OUTPUTS,
    allow_code: AllowCodeOption = False,
    as_json: JsonOption = False,
) -> None:
    """Score a trained run on new data, or show its held-out scores."""
    from nnrun.runs.finding import cross_validated_scores, find_run

    session: Session = ctx.obj
    if assignments and not data:
        raise refusal("--set", "This says how INPUT is read, and there is none. Give one.")
    found = find_run(run, out)
    found.require_complete()
    result: dict[str, Any] = found.summary()
    metrics, evaluation = found.metrics, None
    if data or by or cost is not None or threshold is not None:
        from nnrun.inference import evaluation as workflow
        from nnrun.inference.networks import open_predictor
        from nnrun.inference.options import Adviser, Options
        from nnrun.training.own_answers import own_answers

        adviser = Adviser(found, open_predictor(found, session.engine, allow_code))
        predictor, part = adviser.predictor(options := Options(threshold, cost)), "test"
        if data:
            answers = _answers_for(session, found, predictor, data, assignments, by or [])
        else:
            part, answers = own_answers(found, predictor.preprocessor, with_cells=bool(by))
        evaluation = workflow.evaluate(predictor.preprocessor, answers, by or [], options.costs)
        for remark in adviser.remarks(options):
            session.say(remark)
        if part != "test":
            session.say("There are no test rows. Validation rows flatter what was chosen on them.")
        metrics, given = {part: evaluation.scores}, {"input": str(data)} if data else {}
        result = {"run": str(found.path), **given, "rows": len(answers.truth), "metrics": metrics}
        result |= {"segments": evaluation.segment_rows()} if by else {}
    elif pooled := cross_validated_scores(found):
        result["cross_validated"], metrics = pooled, metrics | {"cross-validated": pooled}
    if as_json:
        return session.json(result)
    from nnrun.cli.views import scores_view, segments_view

    session.say(f"Run: {found.path}")
    session.show(scores_view({"input": metrics["test"]} if data else metrics))
    if evaluation and by:
        session.result()
        session.show(segments_view(evaluation.segments))


def _answers_for(
    session: Session,
    run: RunFolder,
    predictor: Predictor,
    data: Path,
    assignments: list[str] | None,
    by: list[str],
) -> Answers:
    from nnrun.cli.inputs import reading_options, streaming
    from nnrun.inference.evaluation import answer

    preprocessor = predictor.preprocessor
    reading = reading_options(preprocessor, assignments)
    with streaming(session, preprocessor, [data], reading) as batches:
        answers = answer(predictor, batches, by)
    session.say(f"Scored {counted(len(answers.truth), 'row')} of {data}.")
    for note in answers.notes(preprocessor.head):
        session.say(note)
    if not preprocessor.window and _has_training_rows(run, data):  # a forecast skips those
        session.say("This is the data that the model was trained on, so the scores flatter it.")
    return answers


def _has_training_rows(run: RunFolder, data: Path) -> bool:
    from nnrun.config.draft import read_draft
    from nnrun.data.examples import fingerprint
    from nnrun.runs.folder import CONFIG

    source, record = read_draft(run.path / CONFIG).data["dataset"], run.record
    is_tested_on_own = "test" in record.data.rows and not record.settings["split"]["test"]
    if is_tested_on_own and source.get("type") == "arrays" and "test_path" not in source:
        return False  # only its test arrays are scored
    is_same_place = data.resolve() == (run.path / source.get("path", "")).resolve()
    return is_same_place or (data.is_file() and fingerprint(data) == record.fingerprint)
