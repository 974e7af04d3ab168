"""Learning curves."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from nnrun.report import figures
from nnrun.report.analysis import Plot
from nnrun.report.lettering import label
from nnrun.report.plots import finished

_MOST_PANELS, _MOST_MARKED = 4, 30
_LOG_SPAN = 50


def history_plot(history: dict[str, list[float]], kept_epoch: int) -> Plot:
    names = [name for name in history if name != "epoch" and not name.startswith("val_")]
    names = names[:_MOST_PANELS]
    height = {1: 3.2, 2: 2.1}.get(len(names), 1.7)
    figure, panels = figures.new_figure(len(names), size=(figures.SIZE[0], height))
    for name, axes in zip(names, panels, strict=True):
        _draw_curves(axes, history, name)
        kept = f"kept: {kept_epoch:,}"
        axes.axvline(kept_epoch, color=figures.GREY, linestyle=":", linewidth=1.2, label=kept)
        figures.describe(axes, label(name), x="epoch" if axes is panels[-1] else "")
    figures.legend_above(panels[0])
    caption = (
        "Training figures are averages over an epoch; validation figures are taken at its end."
    )
    return finished(figure, "history", "training", caption)


def _draw_curves(axes: Axes, history: dict[str, list[float]], name: str) -> None:
    epochs = np.array(history["epoch"])
    drawn: list[float] = []
    lines = ((name, "training", figures.BLUE), (f"val_{name}", "validation", figures.ORANGE))
    for column, part, colour in lines:
        values = np.array(history.get(column, []))
        if len(known := np.flatnonzero(np.isfinite(values))):
            marker = "o" if len(known) <= _MOST_MARKED else ""
            axes.plot(epochs[known], values[known], marker=marker, ms=3, color=colour, label=part)
            drawn.extend(values[known])
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    # On an even scale, the first epochs would flatten all the others.
    if drawn and max(drawn) > _LOG_SPAN * min(drawn) > 0:
        figures.use_log_scale(axes)
