"""Single columns: how they relate to the target, and how much the network leans on them."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from nnrun.encoders.base import Column
from nnrun.report import figures, lettering
from nnrun.report.analysis import Importance, Plot
from nnrun.report.evidence import Sample
from nnrun.report.importance import most_related
from nnrun.report.plots import finished
from nnrun.report.plots.regression import draw_points, target_label
from nnrun.seeds import Stream, generator
from nnrun.tables.parsing import MEDIA

_LEADING, _MOST_CATEGORIES, _MOST_BARS = 3, 8, 15


def column_label(column: Column, limit: int = 30) -> str:
    return lettering.label(column.name, limit, f"column #{column.number}")


def feature_plots(sample: Sample, targets: list[str]) -> list[Plot]:
    plots, truth = [], sample.truth[:, 0]
    columns = [column for column in sample.columns if column.kind not in (*MEDIA, "tags")]
    for rank, column in enumerate(most_related(columns, truth, _LEADING), start=1):
        figure, (axes,) = figures.new_figure()
        caption = f"{targets[0]} against {column.name} in the training rows."
        if column.kind == "category":
            _draw_categories(axes, column, truth)
            figures.describe(axes, column_label(column), x=target_label(targets, 0))
            caption += " Bars mark the means of the commonest values."
        else:
            draw_points(axes, column.values, truth)
            figures.describe(axes, column_label(column), y=target_label(targets, 0))
        if column.kind == "date":
            mark_days(axes)
        plots.append(finished(figure, f"feature_{rank}", "inputs", caption))
    return plots


def mark_days(axes: Axes) -> None:
    """Well inside the ends, since dates are wide."""
    seconds = np.interp([0.15, 0.5, 0.85], [0, 1], axes.get_xlim()).astype(np.int64)
    axes.set_xticks(seconds, np.datetime_as_string(seconds.astype("datetime64[s]"), unit="D"))


def _draw_categories(axes: Axes, column: Column, truth: np.ndarray) -> None:
    codes, sizes = np.unique(column.values[np.isfinite(column.values)], return_counts=True)
    commonest = codes[np.argsort(-sizes, kind="stable")[:_MOST_CATEGORIES]]
    means = {code: truth[column.values == code].mean() for code in commonest}
    shown = sorted(means, key=means.__getitem__)
    heights = np.full(len(truth), np.nan)
    for height, code in enumerate(shown):
        heights[column.values == code] = height
    draw_points(axes, truth, heights + generator(0, Stream.REPORT).uniform(-0.2, 0.2, len(truth)))
    axes.plot([means[code] for code in shown], range(len(shown)), "|", c=figures.INK, ms=18, mew=2)
    names = [column.labels[int(code)] for code in shown]
    axes.set_yticks(range(len(shown)), lettering.labels(names, 14, "value"))


def importance_plot(importance: Importance, columns: list[Column]) -> Plot:
    by_name = {column.name: column for column in columns}
    names, harms = zip(*list(importance.by_column.items())[:_MOST_BARS], strict=True)
    width, height = figures.SIZE
    figure, (axes,) = figures.new_figure(size=(width, min(height, 1.1 + 0.5 * len(names))))
    axes.barh(range(len(names)), harms, 0.65, color=figures.BLUE)
    axes.set_yticks(range(len(names)), [column_label(by_name[name], 18) for name in names])
    axes.invert_yaxis()
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.grid(False, axis="y")
    direction = "fall" if importance.metric == "r2" else "rise"
    figures.describe(axes, "Importance", x=f"{direction} in {importance.metric} when shuffled")
    caption = (
        f"Each column is shuffled in turn, in {importance.rows:,} {importance.part} rows. Columns "
        "that say the same thing cover for each other."
    )
    if len(columns) > len(names):
        caption += f" The first {len(names)} of {len(columns):,}."
    return finished(figure, "importance", "inputs", caption)
