"""The baselines of a forecast, and its plots."""

from typing import Any

import numpy as np

from nnrun.heads.forecast import ForecastHead
from nnrun.preprocess.prepared import Origins, Part, Prepared
from nnrun.report import figures, lettering
from nnrun.report.analysis import Plot
from nnrun.report.evidence import Scored
from nnrun.report.plots import finished
from nnrun.scoring import extrapolation, forecasts
from nnrun.scoring.baselines import LAST_SEASON, LAST_VALUE, LINEAR, Baseline


def forecast_baselines(prepared: Prepared, part: str) -> list[Baseline]:
    head, training = prepared.preprocessor.head, prepared.parts["train"].origins
    origins = prepared.parts[part].origins
    assert training and origins and isinstance(head, ForecastHead)
    window = origins.history.encoder
    sizes = window.lookback, window.horizon
    rules = [(LAST_VALUE, extrapolation.last_season(*sizes, 1), "is that at the origin")]
    if 1 < window.season <= window.lookback:
        repeated = extrapolation.last_season(*sizes, window.season)
        rules.append((LAST_SEASON, repeated, f"repeats the last {window.season:,} steps"))
    ridge = extrapolation.ridge_on_the_window(training.sample())
    rules.append((LINEAR, ridge, "is a ridge regression on the window's targets, less the latest"))
    return [
        Baseline(
            name,
            head.by_step(origins.rows, extrapolation.applied(rule, origins.windows)),
            f"The {name} {how}.",
        )
        for name, rule, how in rules
    ]


def forecast_plots(part: Part, scored: Scored, baselines: list[Baseline]) -> list[Plot]:
    origins = part.origins
    assert origins
    is_scored = forecasts.is_scored(origins.rows)
    predicted = part.by_input(scored.predicted)
    errors = np.nanmean(np.abs(predicted - origins.rows[:, :-3]), axis=1) / origins.rows[:, -1]
    ranked = np.argsort(errors)
    is_varied = ~origins.history.is_constant(origins.ends[ranked])
    ranked = ranked[is_varied] if is_varied.any() else ranked
    shares = {"A good": 0.1, "A typical": 0.5, "A poor": 0.9}
    plots = [
        _example(origins, row := ranked[int(share * len(ranked))], predicted[row], title, number)
        for number, (title, share) in enumerate(shares.items(), 1)
    ]
    return [*plots[: len(ranked)], _by_step(np.nonzero(is_scored)[1], scored, baselines)]


def _example(origins: Origins, row: int, predicted: np.ndarray, title: str, number: int) -> Plot:
    history, end = origins.history, origins.ends[row]
    panel, window = history.panel, history.encoder
    count = min(panel.ages[end], window.lookback, max(4 * window.horizon, 24))
    before, after = np.arange(1 - count, 1), np.arange(1, window.horizon + 1)
    figure, (axes,) = figures.new_figure()
    style: dict[str, Any] = {"marker": "o", "ms": 2.5 * (window.horizon <= 30), "lw": 1.2}
    axes.plot(before, history.targets[end + before], c=figures.GREY, alpha=0.6, **style)
    axes.plot(after, origins.rows[row, :-3], c=figures.GREY, alpha=0.6, label="truth", **style)
    axes.plot(after, predicted, c=figures.BLUE, label="forecast", **style)
    axes.axvline(0.5, c=figures.GREY, lw=0.8, ls="--", zorder=0)
    axes.margins(y=0.2)
    figures.legend(axes, loc="upper left", ncols=2)
    target = lettering.label(window.target, 30, "target")
    cells = (f"{name} {each[panel.series[end]]}" for name, each in panel.moments.labels.items())
    (time,) = window.step.written(panel.steps[[end]])
    across = f"steps of {window.step} from {lettering.label(time)}"
    series = ", ".join(cells)
    heading = f"{title} forecast" + f": {lettering.label(series, 30, 'one series')}" * bool(series)
    figures.describe(axes, heading, x=across, y=target)
    caption = ", ".join(filter(None, [f"From {time}", series])) + "."
    return finished(figure, f"forecast_{number}", "predictions", caption)


def _by_step(steps: np.ndarray, scored: Scored, baselines: list[Baseline]) -> Plot:
    figure, (axes,) = figures.new_figure()
    answers = {"network": scored.predicted} | {each.name: each.predicted for each in baselines}
    counts = np.bincount(steps)
    for colour, (name, predicted) in zip(figures.PALETTE, answers.items(), strict=False):
        squares = np.bincount(steps, np.square(predicted - scored.truth[:, :1])[:, 0])
        errors = np.sqrt(squares / np.where(counts, counts, np.nan))
        axes.plot(
            np.arange(len(counts)) + 1, errors, ".-"[len(counts) > 30 :], c=colour, label=name
        )
    axes.set_ylim(0, 1.25 * axes.get_ylim()[1])
    figures.legend(axes, loc="upper left", ncols=2)
    figures.describe(axes, "Error by step ahead", x="steps ahead", y="rmse")
    return finished(figure, "by_step", "predictions", f"Over all {scored.part} origins.")
