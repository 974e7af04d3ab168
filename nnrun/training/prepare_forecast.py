"""From a table of series to windows: split by time, fit on the earliest rows, choose origins."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nnrun.config.datasets import Table
from nnrun.config.schema import Config
from nnrun.data.clock import Clock
from nnrun.data.examples import Dataset
from nnrun.data.panel import Moments
from nnrun.data.splits import DEFAULT_SHARE, Split, Splitter, column_for
from nnrun.data.table import given_kinds
from nnrun.encoders.window import History
from nnrun.engine.jobs import Traits
from nnrun.errors import refusal
from nnrun.heads.forecast import ForecastHead
from nnrun.outliers import is_wild
from nnrun.preprocess.choose_columns import Columns, recorded_columns
from nnrun.preprocess.forecasting import fit_window, part_of
from nnrun.preprocess.prepared import Part, Prepared
from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.runs.decisions import Decisions
from nnrun.scoring.forecasts import is_scored
from nnrun.tables.inference import infer_type
from nnrun.tables.parsing import AMOUNTS
from nnrun.tables.raw import RawTable
from nnrun.tables.selection import choose_features
from nnrun.wording import Note, counted

_VALIDATION_SHARE = 0.125
_INPUT_KINDS = (*AMOUNTS, "boolean", "category", "tags")


def prepare_forecast(
    config: Config, dataset: Dataset, split: Split | None, earlier: Decisions, traits: Traits
) -> Prepared:
    settings, table = config.forecast, dataset.pool.table
    assert settings
    time, series, known = (
        [column_for(config, table, f"forecast.{key}", name) for name in getattr(settings, key)]
        for key in ("time", "series", "known")
    )
    if len({*(roles := [*time, *dataset.targets, *series, *known])}) < len(roles):
        message = f'"{max(roles, key=roles.count)}" has two roles here. Give it one.'
        raise refusal(config.place("forecast"), message)
    clock = Clock.of(table, time, config.place("forecast.time"))
    moments = Moments.of(table, clock, series)
    step, target = moments.step(clock.has_dates), ForecastHead.read(config, dataset)

    config = _with_split(config, clock.first)
    splitter = Splitter(config, times=(steps := step.indices(moments.times)))
    sizes = config.split.test or 0, config.split.validation or 0
    split = split or splitter.split(np.flatnonzero(target.is_known), *sizes)
    if (span := int(np.ptp(steps[split.train]))) < settings.horizon:
        raise refusal(
            config.place("forecast.horizon"),
            f"The training rows span {counted(span, 'step')}, so nothing shows what comes "
            f"{settings.horizon:,} ahead. Give a shorter horizon, or a longer series.",
        )
    if earlier.data:
        columns = recorded_columns(earlier.data, None)
        preprocessor = Preprocessor.model_validate(earlier.preprocessing)
    else:
        head, truth = target.fit(config.changed("preprocess", scale_target=False), split)
        assert isinstance(head, ForecastHead)
        if not getattr(config.dataset, "keep_outliers", False):
            _require_plausible(head, table, truth, moments.series)
        head = replace(head, horizon=settings.horizon).bounded(
            truth[np.r_[split.train, split.validation]]
        )
        columns = _columns(config, table.take(split.train), roles, known)
        name = dataset.targets[0]
        typed = name, infer_type(table, name, dataset.target_kinds.get(name))
        encoder = fit_window(config, moments, step, clock, typed, columns.types, truth[:, 0], split)
        reading = table.options.for_prediction()
        preprocessor = Preprocessor.model_validate(
            {"encoders": [encoder], "head": head, "reading": reading}
        )

    window = preprocessor.window
    assert window
    history, parts = window.history(dataset.pool), {}
    for name, rows in ((name, rows) for name, rows in vars(split).items() if len(rows)):
        if not (part := part_of(history, rows, name == "train")):
            raise refusal(
                config.place("split"),
                f"No series has a past before the {name} rows. Add rows, or hold out less.",
            )
        parts[name] = part
    config = config.changed("forecast", lookback=window.lookback, season=window.season)
    columns.facts.append(
        f"{len(history.panel.firsts):,} series in steps of {step}: {window.horizon:,} ahead from "
        f"the last {window.lookback:,}"
        + (f", with a season of {window.season:,}." if window.season > 1 else ".")
    )
    return Prepared(
        config,
        dataset,
        splitter,
        split,
        preprocessor,
        columns,
        parts,
        rows_without_target=0,
        is_out_of_fold=False,
        traits=traits,
        notes=[*_notes(history, parts)],
    )


def _with_split(config: Config, time: str) -> Config:
    split = config.split
    return config.changed(
        "split",
        time=time,
        test=DEFAULT_SHARE if split.test is None else split.test,
        validation=_VALIDATION_SHARE if split.validation is None else split.validation,
        seed=config.split_seed,
        shuffle=True,
    )


def _require_plausible(
    head: ForecastHead, table: RawTable, truth: np.ndarray, series: np.ndarray
) -> None:
    """One large shop among small ones is no typo, so each series is judged by its own size."""
    sizes = np.bincount(series, np.nan_to_num(np.log1p(np.abs(truth[:, 0])))) / np.bincount(series)
    if is_wild(truth[:, 0] / np.exp(sizes)[series]).any():
        head.require_plausible(table, truth)


def _columns(config: Config, training: RawTable, roles: list[str], known: list[str]) -> Columns:
    source = config.dataset
    assert isinstance(source, Table)
    kinds = given_kinds(source, training)
    unused = {*roles, *training.require([*source.ignore, *(source.id or ())])}
    names = [n for n in training.require(source.features or training.names) if n not in unused]
    chosen = choose_features(training, names, {}, False, kinds)
    types = chosen.types | {name: infer_type(training, name, kinds.get(name)) for name in known}
    left_out = {name: why.reason for name, why in chosen.left_out.items()}
    for name in (name for name, each in types.items() if each.kind not in _INPUT_KINDS):
        why = f"a forecast takes no {types[name].kind} as an input"
        if name in known:
            raise refusal(config.place("forecast.known"), f'Remove "{name}": {why}.')
        left_out[name] = why
    return Columns(
        {name: each for name, each in types.items() if name not in left_out}, [], left_out
    )


def _notes(history: History, parts: dict[str, Part]) -> Iterator[Note]:
    panel, window = history.panel, history.encoder
    is_inside = (panel.ages > 0) & (np.arange(len(panel)) <= panel.newest[panel.series])
    if count := int(np.isnan(history.targets[is_inside]).sum()):
        message = (
            f"Missing: {counted(count, 'step')} of {is_inside.sum():,}. They are filled for input "
            "and never scored. If a missing row means 0, add it."
        )
        yield Note("missing_steps", message)
    if count := int(window.step.is_closed(panel.moments.times).sum()):
        yield Note("reading", f"Not used: {counted(count, 'row')} at times that seldom have one.")
    if (test := parts.get("test")) and test.origins:
        steps = np.flatnonzero(is_scored(test.origins.rows).any(axis=0))[-1] + 1
        if steps < window.horizon:
            message = f"The test stretch scores only the first {steps:,} of the steps ahead."
            yield Note("weak_evidence", message)
