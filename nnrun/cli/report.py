from pathlib import Path
from typing import TYPE_CHECKING

import typer

from nnrun.cli.options import AllowCodeOption, JsonOption, OutOption, RunArgument
from nnrun.cli.session import Session
from nnrun.errors import InputError
from nnrun.runs import OUTPUTS

if TYPE_CHECKING:
    from nnrun.runs.folder import RunFolder
    from nnrun.runs.studies import StudyFolder


def report(
    ctx: typer.Context,
    run: RunArgument,
    out: OutOption = OUTPUTS,
    allow_code: AllowCodeOption = False,
    as_json: JsonOption = False,
) -> None:
    """Rebuild the report of a run, sweep or cross-validation."""
    from nnrun.cli.training_display import TrainingDisplay
    from nnrun.runs.folder import REPORT
    from nnrun.runs.studies import StudyFolder
    from nnrun.training.report_again import report_again
    from nnrun.training.reporter import report_study

    session: Session = ctx.obj
    found = _find(run, out)
    if isinstance(found, StudyFolder):
        report_study(found.path)
        verdict = found.record.verdict
    else:
        with TrainingDisplay(session, as_json) as display:
            verdict = report_again(found, session.engine, display, allow_code)
    page = found.path / REPORT
    if as_json:
        session.json({"run": str(found.path), "report": str(page), "verdict": verdict})
    else:
        session.result("\n".join([*verdict, f"Report: {page}"]))


def _find(reference: str, out: Path) -> RunFolder | StudyFolder:
    """A name stands for its newest run or study, whichever came last."""
    from nnrun.runs.finding import find_run
    from nnrun.runs.studies import find_study, is_study

    study = find_study(reference, out)
    if study is None:
        return find_run(reference, out)
    if is_study(Path(reference)):
        return study
    try:
        run = find_run(reference, out)
    except InputError:
        return study
    return run if run.record.created > study.record.created else study
