"""Everything that follows from a run's predictions and history, without its inputs."""

from nnrun.heads.base import Head
from nnrun.report import classes
from nnrun.report.analysis import Analysis, Verdict
from nnrun.report.curves import read_curves
from nnrun.report.evidence import Scored
from nnrun.report.plots.classification import class_scores_plot, confusion_plot
from nnrun.report.plots.history import history_plot
from nnrun.report.plots.regression import regression_plots
from nnrun.report.plots.two_classes import ranking_plots, threshold_plot
from nnrun.runs.folder import RunFolder


def analyse(
    run: RunFolder,
    head: Head,
    verdict: Verdict | None,
    scored: Scored | None,
    validation: Scored | None,
) -> Analysis:
    record, history = run.record, run.read_history()
    is_held_out = verdict and verdict.part != "train"
    analysis = Analysis(
        verdict=verdict,
        reading=read_curves(history, record, verdict.headline if verdict and is_held_out else None),
        plots=[history_plot(history, record.kept_epoch)],
    )
    if scored and "errors" in head.PLOTS:
        analysis.plots += regression_plots(scored, head.names)
    if scored and "classes" in head.PLOTS:
        _study_classes(analysis, head.labels, scored, validation)
    if scored and "labels" in head.PLOTS:
        analysis.classes = classes.label_scores(scored, [*record.data.classes])
        analysis.plots.append(class_scores_plot(analysis.classes))
    return analysis


def _study_classes(
    analysis: Analysis, labels: list[str], scored: Scored, validation: Scored | None
) -> None:
    analysis.classes = classes.class_scores(scored, labels)
    analysis.plots += [confusion_plot(scored, labels), class_scores_plot(analysis.classes)]
    if classes.has_both_classes(scored):
        analysis.plots += ranking_plots(scored, labels)
    if validation and classes.has_both_classes(validation):
        analysis.threshold = classes.choose_threshold(validation, scored, labels)
        analysis.plots.append(threshold_plot(validation, analysis.threshold, labels))
