"""Forecasts with the config that `init` writes, beside their baselines and AutoETS."""

import io
import json
from collections.abc import Callable
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks import series
from benchmarks.measure import NNRUN, Bench, against, heading, peer, row

_PEER_ORIGINS, _FEWEST_FOR_A_SERIES = 100, 4


class Case(NamedTuple):
    source: str | Callable[[], pd.DataFrame]
    target: str
    horizon: int
    step: str
    season: int
    """For AutoETS, which takes none above 24."""
    times: Callable[[pd.DataFrame], pd.Series] = lambda table: pd.to_datetime(table.iloc[:, 0])
    seconds: float | None = None


def _hours(table: pd.DataFrame) -> pd.Series:
    return pd.to_datetime(table.dteday) + pd.to_timedelta(table.hr, "h")


CASES = {
    "ett_24": Case("ETTh1.csv", "OT", 24, "h", 24, seconds=30),
    "ett_96": Case("ETTh1.csv", "OT", 96, "h", 24, seconds=30),
    "bike_24": Case("bike_hour.csv", "cnt", 24, "h", 24, _hours),
    "shops_14": Case(lambda: series.shops(0), "sold", 14, "D", 7),
    "months_12": Case(lambda: series.months(0), "revenue", 12, "MS", 12),
}


def _beside_ets(
    bench: Bench, case: Case, table: pd.DataFrame, dump: pd.DataFrame
) -> tuple[float, float]:
    """Our squared error over theirs on evenly spread origins, and their seconds."""
    steps = pd.date_range((times := case.times(table)).min(), times.max(), freq=case.step)
    tidy = {"series": table.get("shop", 0), "time": steps.get_indexer(times)}
    wide = pd.DataFrame(tidy | {"y": table[case.target]}).pivot(index="time", columns="series").y
    filled = wide.reindex(range(len(steps))).ffill().stack().rename("y")
    filled.to_csv(bench.folder / "tidy.csv")

    ends = steps.get_indexer(pd.to_datetime(dump.iloc[:, dump.columns.get_loc("step") - 1]))
    dump = dump.assign(series=dump.get("shop", 0), origin=ends - dump.step)
    origins = dump[["series", "origin"]].drop_duplicates()
    count = max(_FEWEST_FOR_A_SERIES, _PEER_ORIGINS // origins.series.nunique())
    some = pd.concat(
        own.iloc[np.unique(np.linspace(0, len(own) - 1, count).astype(int))]
        for _, own in origins.groupby("series")
    )
    some.to_csv(bench.folder / "origins.csv")
    timed = bench.time(
        *peer("auto_ets", is_apart=True), "tidy.csv", "origins.csv", case.horizon, case.season
    )
    both = dump.merge(pd.read_csv(io.StringIO(timed.output)))
    ours, theirs = (np.square(both[name] - both.truth).mean() for name in ("prediction", "theirs"))
    return ours / theirs, timed.seconds


def run(bench: Bench) -> None:
    ratios = "Over ridge", "Over the best baseline", "Over AutoETS"
    heading("Forecasts: test MSE", "Series", "MSE", *ratios, "Seconds", "AutoETS's", "MB")
    over_ridge = []
    for name, case in CASES.items():
        is_file = isinstance(case.source, str)
        if not bench.wants(name, case.source if is_file else None):
            continue
        table = pd.read_csv(bench.data / case.source) if is_file else case.source()
        table.to_csv(bench.folder / f"{name}.csv", index=False)
        bench.time(
            *NNRUN, "init", f"{name}.csv", "--target", case.target, "--horizon", case.horizon
        )
        trained = bench.time(*NNRUN, "train", f"{name}.yaml", "--json")
        folder, ours = (
            bench.folder / trained.result["run"],
            trained.result["metrics"]["test"]["mse"],
        )
        verdict = json.loads((folder / "analysis.json").read_text())["verdict"]
        baselines = {key: scores["mse"] for key, scores in verdict["baseline_scores"].items()}
        over_ridge.append(ours / baselines["linear model"])
        over_ets, seconds = _beside_ets(bench, case, table, pd.read_csv(folder / "predictions.csv"))
        row(
            name,
            f"{ours:.4g}",
            f"{over_ridge[-1]:.3f}",
            against(ours / min(baselines.values()), 1.03, "", at_most=True),
            against(over_ets, 1, "", at_most=True),
            against(trained.seconds, case.seconds, "", at_most=True),
            f"{seconds:.0f}",
            f"{trained.megabytes:.0f}",
        )
    if over_ridge:
        row("Geometric mean", "", against(geometric_mean(over_ridge), 0.85, "", at_most=True))
