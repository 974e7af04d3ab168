"""Plots of many runs: score against each setting, scores by fold, and overlaid learning curves."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from nnrun.report import figures, lettering
from nnrun.report.figures import BLUE, GREY, ORANGE, PALETTE
from nnrun.runs.studies import StudyRecord
from nnrun.settings import setting_text

_PANELS_IN_A_ROW = 3
MOST_PANELS = 12
_MOST_TICKS = 7
_MOST_CATEGORIES, _LINE = 12, 44
# Positive values that span this factor go on a logarithmic axis.
_LOG_SPAN = 30

History = Mapping[str, Sequence[float]]


def plot_settings(record: StudyRecord, path: Path) -> None:
    """A panel for each swept key, with a dot for each trial. Without keys, one for the seeds."""
    figures.save(settings_figure(record, record.keys[:MOST_PANELS] or ["seed"]), path)


def settings_figure(record: StudyRecord, keys: Sequence[str]) -> Figure:
    metric = record.metric
    trials = [trial for trial in record.trials if metric in trial.metrics.get("validation", {})]
    scores = [trial.metrics["validation"][metric] for trial in trials]
    means = [standing.validation[metric].mean for standing in record.standings]
    columns = 2 if len(keys) == 4 else min(len(keys), _PANELS_IN_A_ROW)
    figure, panels = figures.new_figure(math.ceil(len(keys) / columns), columns)
    for key, axes in zip(keys, panels, strict=False):
        values = [({"seed": trial.seed} | trial.settings).get(key) for trial in trials]
        ranked = [standing.settings.get(key) for standing in record.standings if record.keys]
        figures.describe(
            axes, x=lettering.label(key, 36), y=lettering.label(f"validation {metric}")
        )
        _against_setting(axes, values, scores, ranked, means)
    for axes in panels[len(keys) :]:
        axes.remove()
    figures.legend_above(panels[0])
    return figure


def _against_setting(
    axes: Axes, values: list[Any], scores: list[float], ranked: list[Any], means: list[float]
) -> None:
    """`ranked` and `means` are of the standings, best first."""
    is_numeric = all(type(value) in (int, float) for value in values)
    if is_numeric:
        positions, ranked_at = values, ranked
        if len(tried := sorted({*values})) <= _MOST_TICKS:  # a grid: a tick for each value
            positions, ranked_at = ([*map(tried.index, each)] for each in (values, ranked))
            _name_ticks(axes, [f"{each:.3g}" if each % 1 else f"{each:.0f}" for each in tried])
        elif _spans_magnitudes(values):
            figures.use_log_scale(axes, "x")
        elif all(isinstance(value, int) for value in values):
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    else:
        names = list(dict.fromkeys(map(_category, values)))
        positions, ranked_at = ([names.index(_category(v)) for v in vs] for vs in (values, ranked))
        _name_ticks(axes, names)
    if _spans_magnitudes(scores):
        figures.use_log_scale(axes, "y")
    axes.plot(positions, scores, "o", color=BLUE, alpha=0.45, ms=4, mew=0, label="trial")
    if not ranked:
        return
    best_at = dict(zip(ranked_at[::-1], means[::-1], strict=True))
    if len(best_at) < len(positions):  # a search draws each value once
        line = "-" if is_numeric else ""
        x = sorted(best_at)
        style: dict[str, Any] = {
            "color": BLUE,
            "ls": line,
            "marker": "_",
            "ms": 12,
            "mew": 2,
            "lw": 1,
        }
        axes.plot(x, [best_at[each] for each in x], label="best mean", **style)
    axes.plot(ranked_at[0], means[0], "*", color=ORANGE, ms=12, mew=0, label="winner")


def _category(value: Any) -> str:
    return "default" if value is None else setting_text(value).strip("[]")


def _name_ticks(axes: Axes, names: list[str]) -> None:
    """What all names share at either end tells none of them apart."""
    if len(names) * max(map(len, names)) > _LINE and names[1:]:
        words = [re.findall(r"[\w.]+|.", name) for name in names]
        start, end = (_count_shared([each[::way] for each in words]) for way in (1, -1))
        names = [
            "".join(w[start : len(w) - end]).strip() or n for w, n in zip(words, names, strict=True)
        ]
    is_turned = len(names) * max(map(len, names)) > _LINE
    labels = lettering.labels(names, 18 if is_turned else _LINE // len(names))
    step = math.ceil(len(names) / _MOST_CATEGORIES)
    axes.set_xticks(range(0, len(names), step), labels[::step], rotation=90 if is_turned else 0)
    axes.set_xlim(-0.5, len(names) - 0.5)


def _count_shared(lists: list[list[str]]) -> int:
    return len([*takewhile(lambda words: len({*words}) == 1, zip(*lists, strict=False))])


def _spans_magnitudes(values: Sequence[float]) -> bool:
    return min(values) > 0 and max(values) >= _LOG_SPAN * min(values)


def plot_folds(record: StudyRecord, path: Path) -> None:
    metric = record.metric
    folds = [trial for trial in record.trials if trial.fold]
    spread = record.fold_scores[metric]
    figure, (axes,) = figures.new_figure()
    reach = spread.deviation or 0
    axes.axhspan(
        spread.mean - reach, spread.mean + reach, color=BLUE, alpha=0.1, lw=0, label="deviation"
    )
    axes.axhline(spread.mean, color=GREY, lw=1, label="mean")
    scores = [trial.metrics["test"][metric] for trial in folds]
    axes.plot(range(1, len(folds) + 1), scores, "o", color=BLUE, mew=0, label="fold")
    axes.xaxis.set_major_locator(MaxNLocator(10, integer=True))
    figures.describe(axes, "Score by fold", x="fold", y=metric)
    figures.legend_above(axes)
    figures.save(figure, path)


def plot_curves(groups: Mapping[str, Sequence[History]], score: str, path: Path) -> None:
    """The learning curves of named groups of runs, a colour to a group and a line to a run."""
    shown = dict(list(groups.items())[: len(PALETTE)])
    figure, panels = figures.new_figure(1, 2)
    parts = {"Training": score, "Validation": f"val_{score}"}
    everything = [np.empty(0)]
    for axes, (title, column) in zip(panels, parts.items(), strict=True):
        for histories, colour in [*zip(shown.values(), PALETTE, strict=False)][::-1]:  # best on top
            for history in histories:
                values = np.array(history.get(column, ()), float)
                epochs = np.flatnonzero(np.isfinite(values))
                mark = "-" if len(epochs) > 1 else "o"
                axes.plot(epochs + 1, values[epochs], mark, color=colour, lw=1.2, alpha=0.8)
                everything.append(values[epochs])
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        figures.describe(axes, title, x="epoch", y=lettering.label(score))
    low, high = zip(*(axes.get_ylim() for axes in panels), strict=True)
    drawn = np.concatenate(everything)
    for axes in panels:  # one scale, so that the gap between them can be read
        if len(drawn) and _spans_magnitudes([drawn.min(), drawn.max()]):
            figures.use_log_scale(axes)
            axes.set_ylim(drawn.min() / 1.2, drawn.max() * 1.2)
        else:
            axes.set_ylim(min(low), max(high))
    names = (lettering.label(name, 36) for name in shown)
    keys = [Line2D([], [], color=c, label=name) for name, c in zip(names, PALETTE, strict=False)]
    figures.legend(panels[0], keys, loc="best")
    figures.save(figure, path)
