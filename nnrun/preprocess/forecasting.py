"""Fits the windows of a forecast on the training rows, and chooses the origins of each part."""

import math
from dataclasses import replace

import numpy as np

from nnrun.config.schema import Config, Forecast
from nnrun.data.clock import Clock
from nnrun.data.examples import Examples, table_of
from nnrun.data.panel import Moments, Panel
from nnrun.data.splits import Split
from nnrun.data.steps import DAY, WEEK, YEAR, Step
from nnrun.encoders.base import Flags, Material
from nnrun.encoders.table import TableEncoder
from nnrun.encoders.window import History, WindowEncoder
from nnrun.preprocess.prepared import Origins, Part
from nnrun.scoring import forecasts
from nnrun.tables.parsing import ColumnType
from nnrun.tables.raw import RawTable

_MOST_TRAINING_VALUES, _MOST_TRAINING_ORIGINS, _MOST_SCORED = 8_000_000, 150_000, 400_000
_OWN_COLUMNS = ("step", "truth", "prediction", "lower", "upper", "scale", "flags", "fold")
_MOST_CATEGORIES, _LONGEST_PLAIN_SEASON, _LONGEST_LOOKBACK = 16, 60, 720


def fit_window(
    config: Config,
    moments: Moments,
    step: Step,
    clock: Clock,
    target: tuple[str, ColumnType],
    columns: dict[str, ColumnType],
    values: np.ndarray,
    split: Split,
) -> WindowEncoder:
    """`columns` are the other inputs."""
    settings, table = config.forecast, moments.table
    assert settings
    is_training = np.isin(np.arange(len(table)), split.train)
    panel = Panel.of(moments, step, is_training, settings.horizon)
    targets = panel.laid_out(np.where(is_training, values, np.nan))
    lengths = np.diff(panel.starts) - 2 * panel.margin
    length = int(np.median(np.repeat(lengths, lengths)))
    season = settings.season or _season(panel, targets, step, length)

    narrow = config.changed(
        "preprocess", max_categories=min(_MOST_CATEGORIES, config.preprocess.max_categories)
    )
    material = Material(narrow, Examples(table.take(split.train)), {}, len(table))
    ahead = table.require(settings.known)
    past, known = (
        next(TableEncoder.fit(replace(material, types={n: columns[n] for n in names})), None)
        for names in ([name for name in columns if name not in ahead], ahead)
    )
    trained = np.unique(moments.series[split.train])
    return WindowEncoder(
        clock=clock,
        target=target[0],
        target_type=target[1],
        series=[*moments.columns],
        step=step,
        horizon=settings.horizon,
        lookback=settings.lookback or _lookback(settings, step, season, length),
        season=season,
        cycles=_cycles(step, season, float(np.ptp(moments.times[split.train]))),
        past=past[0] if past else None,
        known=known[0] if known else None,
        usual=np.median(known[1].values, axis=0).tolist() if known else [],
        level=float(np.median(values[split.train])),
        spread=0.1 * float(values[split.train].std()),
        extremes=(float(values[split.train].min()), float(values[split.train].max())),
        keys=np.array(moments.keys)[trained].tolist(),
        last_fitted=int(step.indices(moments.times[np.r_[split.train, split.validation]]).max()),
    )


def _season(panel: Panel, targets: np.ndarray, step: Step, length: int) -> int:
    """That which repeats best. Numbers have no calendar, so theirs must stand out."""

    def error(lag: int) -> float:
        gaps = np.abs(targets[lag:] - targets[:-lag])[panel.ages[lag:] > lag]
        return float(np.nanmean(gaps)) if np.isfinite(gaps).any() else math.inf

    if step.unit != "number":
        return min((each for each in step.seasons if 2 * each <= length), key=error, default=1)
    errors = np.array([*map(error, range(1, min(_LONGEST_PLAIN_SEASON, length // 3) + 2))])
    dips = errors < 0.75 * np.maximum.accumulate(errors)
    dips &= errors <= 1.05 * errors[dips].min(initial=math.inf)
    dips[:-1] &= errors[:-1] <= errors[1:]
    return int(dips.argmax()) + 1


def _lookback(settings: Forecast, step: Step, season: int, length: int) -> int:
    week = step.steps_in(WEEK) if step.unit == "second" else 0
    week = week if week in step.seasons else step.steps_in(DAY) * (step.unit == "second")
    wanted = max(24, 3 * settings.horizon, (2 if season > 24 else 3) * season)
    wanted = max(wanted, (16 if step.length == DAY else 2) * week)
    return max(settings.horizon, season, min(wanted, _LONGEST_LOOKBACK, length // 2))


def _cycles(step: Step, season: int, span: float) -> list[float]:
    """Those that the training rows have gone through more than once."""
    if step.unit == "number":
        return [season * step.size] * (season > 1)
    lengths = (DAY / 2, DAY, WEEK, YEAR / 2, YEAR)
    return [e for e in lengths if 2 * step.length < e <= span / (3 if e == YEAR / 2 else 1.5)]


def part_of(history: History, rows: np.ndarray, is_training: bool) -> Part | None:
    """The forecasts whose targets are these rows. None if no origin lies before any."""
    panel, encoder = history.panel, history.encoder
    targets, own = np.full(len(panel), np.nan), panel.slots[rows]
    if not len(own := own[own >= 0]):
        return None
    targets[own] = history.targets[own]
    is_scored, slots = np.cumsum(np.isfinite(targets)), np.arange(len(panel))
    is_origin = is_scored[np.minimum(slots + encoder.horizon, len(panel) - 1)] > is_scored
    is_origin &= (panel.ages > 0) & (slots < panel.newest[panel.series])
    if is_training:
        ages = panel.ages[is_origin]
        is_origin &= panel.ages >= min(encoder.lookback, np.median(ages) if len(ages) else 0)
        most = min(_MOST_TRAINING_ORIGINS, _MOST_TRAINING_VALUES // encoder.horizon)
    else:
        first, last = panel.steps[own].min() - 1, panel.steps[own].max() - encoder.horizon
        is_origin &= (panel.steps >= first) & (panel.steps <= max(first, last))
        most = _MOST_SCORED // encoder.horizon
    if not is_origin.any():
        return None
    ends = _thinned(np.flatnonzero(is_origin), panel, most)
    origins = history.origins(ends, targets)
    where = np.nonzero(forecasts.is_scored(origins))
    table = table_of("", {}, len(where[0])) if is_training else table_for(history, ends, where)
    flags = {} if is_training else flags_for(history, ends, where)
    truth, weights = forecasts.truth_by_step(origins), forecasts.weights(origins)
    return Part(
        Examples(table),
        history.inputs(ends),
        flags,
        truth,
        weights,
        Origins(history, ends, origins),
    )


def _thinned(ends: np.ndarray, panel: Panel, most: int) -> np.ndarray:
    """By a stride that falls in with no season, and staggered among the series."""
    stride = math.ceil(len(ends) / most)
    while math.gcd(stride, 2 * 3 * 5 * 7 * 13) > 1:
        stride += 1
    return ends[(panel.steps[ends] + panel.series[ends]) % stride == 0]


def table_for(history: History, ends: np.ndarray, where: tuple[np.ndarray, ...]) -> RawTable:
    """The series, the time and the step ahead, for some pairs of an origin and a step."""
    import pyarrow as pa

    panel, encoder, (origins, steps) = history.panel, history.encoder, where
    series, moments = panel.series[ends][origins], panel.steps[ends][origins] + steps + 1
    distinct, at = np.unique(moments, return_inverse=True)
    cells = {name: pa.array(each).take(series) for name, each in panel.moments.labels.items()}
    times = [each + "Z" * (encoder.clock.zone == "utc") for each in encoder.step.written(distinct)]
    cells[encoder.clock.name] = pa.array(times, pa.string()).take(at)
    cells = {f"id_{name}" if name in _OWN_COLUMNS else name: cells[name] for name in cells}
    return table_of(panel.moments.table.source, cells | {"step": steps + 1}, len(steps))


def flags_for(history: History, ends: np.ndarray, where: tuple[np.ndarray, ...]) -> Flags:
    flags = {flag: has[where] for flag, has in history.flags(ends).items()}
    return {flag: has for flag, has in flags.items() if has.any()}
