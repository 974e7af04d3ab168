"""The report of a finished run: from its data, or else from what its folder holds."""

from __future__ import annotations

from contextlib import suppress

import numpy as np
import pyarrow as pa
from pyarrow import csv

from nnrun.engine.client import Engine
from nnrun.errors import InputError, RunError
from nnrun.preprocess.targets import UNKNOWN_CLASS
from nnrun.report.analysis import Analysis
from nnrun.report.baselines import commonest_class
from nnrun.report.evidence import Scored
from nnrun.report.findings import analyse
from nnrun.report.page import publish
from nnrun.report.plots.history import history_plot
from nnrun.report.verdict import judge, terminal_lines
from nnrun.runs import folder
from nnrun.runs.folder import RunFolder, damaged
from nnrun.scores import score
from nnrun.tables.formulas import defuse
from nnrun.workflows.networks import open_predictor
from nnrun.workflows.observer import SILENT, Observer
from nnrun.workflows.prepare import Prepared, prepare
from nnrun.workflows.report import Reporter
from nnrun.workflows.resume import reload_experiment, require_same_rows


def report_again(run: RunFolder, engine: Engine, observer: Observer = SILENT) -> list[str]:
    """Write the plots and the page, and return the verdict's lines."""
    run.require_complete()
    try:
        prepared = _reloaded(run, observer)
    except (InputError, RunError) as error:
        observer.note(str(error))
        return _from_the_folder(run, observer)
    reporter, predictor = Reporter(prepared), open_predictor(run, engine)
    predicted = {
        name: predictor.predict_encoded(part.encoded.inputs)
        for name, part in prepared.parts.items()
        if name != "train" or len(prepared.parts) == 1
    }
    if "validation" in run.metrics and "validation" not in predicted:
        try:
            predicted["validation"] = np.load(run.path / folder.OUT_OF_FOLD, allow_pickle=False)
        except (OSError, ValueError, EOFError) as error:
            raise damaged(run.path, f"{folder.OUT_OF_FOLD} cannot be read") from error
    return reporter.write(run, predicted, predictor.forward)


def _reloaded(run: RunFolder, observer: Observer) -> Prepared:
    prepared = prepare(*reload_experiment(run, observer), earlier=run.record)
    require_same_rows(run, prepared)
    return prepared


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
    data, split = run.record.data, run.record.settings["split"]
    scored, baselines = _stored_predictions(run), []
    # Without knowing which rows belong together, an interval would be too narrow.
    if scored is None or split.get("group") or split.get("time") or not split["shuffle"]:
        return analyse(run, None, scored, None)
    if data.classes:
        counts = np.array([rows["train"] for rows in data.classes.values()])
        baselines = [commonest_class(counts, len(scored.truth))]
    scores = {each.name: score(scored.truth, each.predicted) for each in baselines}
    return analyse(run, judge(scored, data, baselines, scores, None), scored, None)


def _stored_predictions(run: RunFolder) -> Scored | None:
    data = run.record.data
    options = csv.ConvertOptions(column_types={"truth": pa.string()} if data.classes else {})
    try:
        table = csv.read_csv(
            run.path / folder.PREDICTIONS,
            parse_options=csv.ParseOptions(newlines_in_values=True),
            convert_options=options,
        )

        def numbers(names: list[str]) -> np.ndarray:
            return np.column_stack([table[name].to_numpy() for name in names]).astype(float)

        if data.classes:
            codes = {defuse(label): code for code, label in enumerate(data.classes)}
            truth = np.array([codes.get(c, UNKNOWN_CLASS) for c in table["truth"].to_pylist()])
            predicted = numbers([f"p_{label}" for label in data.classes])
        else:
            ends = [f"_{name}" for name in data.targets] if len(data.targets) > 1 else [""]
            truth, predicted = (numbers([s + e for e in ends]) for s in ("truth", "prediction"))
    except (OSError, ValueError, KeyError, pa.ArrowException):
        return None
    part = "test" if "test" in data.rows else "validation"
    return Scored(part, truth, predicted) if len(truth) else None
