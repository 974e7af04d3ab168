"""Predicted against true values, and what is left over."""

import numpy as np
from matplotlib.axes import Axes

from nnrun.report import figures, lettering
from nnrun.report.analysis import Plot
from nnrun.report.evidence import Scored
from nnrun.report.plots import finished
from nnrun.seeds import sample_positions

_MOST_POINTS, _MOST_TARGETS = 2_000, 4


def draw_points(axes: Axes, x: np.ndarray, y: np.ndarray) -> None:
    size, alpha = (4.5, 0.7) if len(x) < 300 else (3, 0.35)
    axes.plot(x, y, "o", ms=size, mew=0, alpha=alpha, color=figures.BLUE)


def target_label(names: list[str], index: int) -> str:
    return lettering.labels(names, 28, "target")[index]


def regression_plots(scored: Scored, names: list[str]) -> list[Plot]:
    rows = sample_positions(len(scored.truth), _MOST_POINTS)
    source = f"{len(rows):,} {scored.part} rows."
    if len(names) > _MOST_TARGETS:
        source += f" The first {_MOST_TARGETS} of {len(names):,} targets are drawn."
    plots = []
    for index in range(min(len(names), _MOST_TARGETS)):
        truth, predicted = scored.truth[rows, index], scored.predicted[rows, index]
        name, suffix = target_label(names, index), f"_{index + 1}" if len(names) > 1 else ""

        figure, (axes,) = figures.new_figure()
        draw_points(axes, truth, predicted)
        ends = truth.min(), truth.max()
        axes.plot(ends, ends, "--", color=figures.GREY, linewidth=1)
        figures.describe(axes, "Predicted against true", f"true {name}", "predicted")
        caption = f"{source} Perfect predictions lie on the dashed line."
        plots.append(finished(figure, f"predicted{suffix}", "predictions", caption))

        figure, (axes,) = figures.new_figure()
        draw_points(axes, predicted, truth - predicted)
        axes.axhline(0, linestyle="--", color=figures.GREY, linewidth=1)
        figures.describe(axes, "Residuals", f"predicted {name}", "true less predicted")
        caption = "A bend is a pattern that the network misses; a funnel, errors of unequal size."
        plots.append(finished(figure, f"residuals{suffix}", "predictions", caption))
    return plots
