"""The report of a finished run: from its data, or else from what its folder holds."""

from contextlib import suppress

from nnrun.engine.client import Engine
from nnrun.errors import InputError, RunError
from nnrun.inference.guides import Guides
from nnrun.inference.held_out import out_of_fold_answers, stored_answers
from nnrun.inference.networks import load_preprocessor, open_predictor
from nnrun.report.analysis import Analysis
from nnrun.report.evidence import Scored
from nnrun.report.findings import analyse
from nnrun.report.page import publish
from nnrun.report.plots.history import history_plot
from nnrun.report.verdict import judge, terminal_lines
from nnrun.runs import folder
from nnrun.runs.folder import RunFolder
from nnrun.training.observer import SILENT, Observer
from nnrun.training.reload import prepare_again, reload_experiment
from nnrun.training.reporter import Reporter


def report_again(
    run: RunFolder, engine: Engine, observer: Observer = SILENT, allow_code: bool = False
) -> list[str]:
    """Write the plots and the page, and return the verdict's lines."""
    run.require_complete()
    try:
        prepared, _ = prepare_again(run, *reload_experiment(run, observer, allow_code=True))
    except (InputError, RunError) as error:
        observer.note(str(error))
        return _from_the_folder(run, observer)
    reporter, predictor = Reporter(prepared), open_predictor(run, engine, allow_code=allow_code)
    predicted = {
        name: prepared.as_scored(name, predictor.predict_encoded(part.inputs))
        for name, part in prepared.parts.items()
        if name != "train" or len(prepared.parts) == 1
    }
    if prepared.is_out_of_fold:
        predicted["validation"] = out_of_fold_answers(run)
    guides = Guides.of(prepared, predicted.get("validation"))
    if folder.GUIDES not in run.record.checksums:
        guides.save(run)
        run.update(checksums=run.record.checksums | {folder.GUIDES: run.checksum(folder.GUIDES)})
    return reporter.write(run, predicted, guides, predictor.forward)


def _from_the_folder(run: RunFolder, observer: Observer) -> list[str]:
    if analysis := Analysis.load(run.path):
        note = "The run's rows could not be loaded, so this page repeats the stored analysis."
        if lost := _load_plots(run, analysis):
            note += f" Missing plots: {', '.join(lost)}."
    else:
        analysis = _from_predictions(run)
        note = (
            "The run's rows could not be loaded, so this page has only what follows from the "
            "stored predictions: no linear model, threshold or plots of the inputs."
        )
        note += "" if analysis.verdict else " Nor can they give a verdict."
    observer.note(note)
    publish(run, analysis, [note])
    return terminal_lines(analysis)


def _load_plots(run: RunFolder, analysis: Analysis) -> list[str]:
    """Returns the names of those that are gone."""
    analysis.plots[:1] = [history_plot(run.read_history(), run.record.kept_epoch)]
    for plot in analysis.plots[1:]:
        with suppress(OSError):
            plot.png = (run.path / folder.PLOTS / f"{plot.name}.png").read_bytes()
    lost = [plot.name for plot in analysis.plots if not plot.png]
    analysis.plots = [plot for plot in analysis.plots if plot.png]
    return lost


def _from_predictions(run: RunFolder) -> Analysis:
    data = run.record.data
    head, scored = load_preprocessor(run).head, None
    with suppress(InputError):
        truth, predicted = stored_answers(run, head)
        part = "test" if "test" in data.rows else "validation"
        scored = Scored(part, truth, predicted) if len(truth) else None
    # Without knowing which rows belong together, an interval would be too narrow.
    if scored is None or run.record.rows_belong_together:
        return analyse(run, head, None, scored, None)
    baselines = head.baselines_without_rows(data, len(scored.truth))
    scores = {each.name: head.score(scored.truth, each.predicted) for each in baselines}
    return analyse(run, head, judge(scored, head, data, baselines, scores, None), scored, None)
