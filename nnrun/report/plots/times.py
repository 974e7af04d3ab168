"""Rows that were split by time: the truth and the predictions along it."""

import numpy as np

from nnrun.data.times import times_of
from nnrun.preprocess.prepared import Prepared
from nnrun.report import figures, lettering
from nnrun.report.analysis import Plot
from nnrun.report.evidence import Scored
from nnrun.report.plots import finished
from nnrun.report.plots.columns import mark_days
from nnrun.scoring.metrics import ROW_SCORES
from nnrun.scoring.uncertainty import blocks
from nnrun.tables.inference import infer_type

_MOST_POINTS, _ROWS_FOR_A_SHARE = 150, 20


def time_plots(prepared: Prepared, scored: Scored) -> list[Plot]:
    head, table = prepared.preprocessor.head, prepared.rows_of(scored.part).examples.table
    if not (name := table.find(prepared.config.split.time or "")):
        return []
    rows = np.flatnonzero(np.isfinite(times := times_of(table, name)))
    truth, predicted, count = scored.truth[rows], scored.predicted[rows], _MOST_POINTS
    if not head.IS_DISCRETE:
        lines, subject = {"truth": truth[:, 0], "predicted": predicted[:, 0]}, head.names[0]
    elif len(head.labels) == 2:
        lines = {"truth": truth == 1, "predicted": predicted[:, 1]}
        subject, count = f"share of {head.labels[1]}", len(rows) // _ROWS_FOR_A_SHARE
    else:
        subject, count = head.segment_score, len(rows) // _ROWS_FOR_A_SHARE
        lines = {subject: ROW_SCORES[subject](truth, predicted)}
    if not len(rows):
        return []
    points = blocks(times[rows], min(max(count, 4), _MOST_POINTS))
    sizes = np.bincount(points)
    figure, (axes,) = figures.new_figure()
    for (label, values), colour in zip(lines.items(), (figures.INK, figures.ORANGE), strict=False):
        x, y = (np.bincount(points, each) / sizes for each in (times[rows], values))
        axes.plot(x, y, color=colour, lw=1.1, label=label)
    if infer_type(table, name).kind == "date":
        mark_days(axes)
    figures.describe(axes, "Over time", lettering.label(name), lettering.label(subject, 28))
    figures.legend_above(axes)
    means = f", as means of about {sizes.mean():,.0f}" * bool(sizes.mean() >= 1.5)
    return [finished(figure, "over_time", "predictions", f"The {scored.part} rows{means}.")]
