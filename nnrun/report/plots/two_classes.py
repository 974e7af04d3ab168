"""How well probabilities rank two classes, whether they can be believed, and where to cut."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nnrun.report import classes, figures, lettering
from nnrun.report.analysis import Plot, Threshold
from nnrun.report.evidence import Scored
from nnrun.report.plots import finished

_MOST_POINTS, _BINS = 1_000, 10


def _unit_square(title: str, x: str, y: str) -> tuple[Figure, Axes]:
    figure, (axes,) = figures.new_figure()
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    figures.describe(axes, title, x, y)
    return figure, axes


def _reference(axes: Axes, heights: tuple[float, float], name: str) -> None:
    axes.plot((0, 1), heights, "--", color=figures.GREY, linewidth=1, label=name)


def ranking_plots(scored: Scored, names: list[str]) -> list[Plot]:
    given, is_sought = scored.predicted[:, 1], scored.truth == 1
    order = np.argsort(-given, kind="stable")
    ends = np.flatnonzero(np.diff(given[order], append=-1))  # tied rows are passed together
    ends = ends[np.unique(np.linspace(0, len(ends) - 1, _MOST_POINTS).astype(int))]
    hits = np.cumsum(is_sought[order])[ends]
    recall, false_alarms = hits / is_sought.sum(), (ends + 1 - hits) / (~is_sought).sum()
    name, short = names[1], lettering.labels(names, kind="class")[1]

    roc, axes = _unit_square("ROC curve", "false positive rate", "true positive rate")
    axes.plot([0, *false_alarms], [0, *recall], color=figures.BLUE, label="network")
    _reference(axes, (0, 1), "chance")
    figures.legend(axes, loc="lower right")

    trade, axes = _unit_square("Precision and recall", "recall", "precision")
    precision = hits / (ends + 1)
    axes.step([0, *recall], [precision[0], *precision], color=figures.BLUE, label="network")
    _reference(axes, (float(is_sought.mean()),) * 2, "chance")
    figures.legend(axes, loc="lower left")

    honesty, axes = _unit_square("Calibration", f"predicted chance of {short}", "observed share")
    bins = np.minimum((given * _BINS).astype(int), _BINS - 1)
    _, bins, sizes = np.unique(bins, return_inverse=True, return_counts=True)
    points = np.bincount(bins, given) / sizes, np.bincount(bins, is_sought) / sizes
    axes.plot(*points, color=figures.BLUE, linewidth=1, label="network")
    axes.scatter(*points, 8 + 90 * sizes / sizes.max(), color=figures.BLUE, clip_on=False)
    _reference(axes, (0, 1), "ideal")
    figures.legend(axes, loc="upper left")
    captioned = (
        (roc, "roc", f'Finding "{name}" at every threshold. Nearer the top left is better.'),
        (trade, "precision_recall", f'What finding more of "{name}" costs in wrong answers.'),
        (honesty, "calibration", "Can the probabilities be believed? Larger dots hold more rows."),
    )
    return [finished(figure, file, "predictions", caption) for figure, file, caption in captioned]


def threshold_plot(validation: Scored, threshold: Threshold, names: list[str]) -> Plot:
    second = lettering.labels(names, kind="class")[1]
    figure, axes = _unit_square("Threshold", f"predict {second} from this chance up", "")
    scores = classes.scores_by_threshold(validation)
    scores["precision"][scores["recall"] == 0] = np.nan
    for name, colour in zip(("precision", "recall", "f1"), figures.PALETTE, strict=False):
        axes.plot(classes.THRESHOLDS, scores[name], color=colour, label=name)
    best = f"best f1: {threshold.value:g}"
    axes.axvline(threshold.value, color=figures.GREY, linestyle=":", label=best)
    figures.legend(axes, loc="best")
    caption = f'The scores of "{threshold.sought}" on the validation rows.'
    return finished(figure, "threshold", "predictions", caption)
