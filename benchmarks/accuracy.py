"""The default table model beside CatBoost's defaults on the same rows, and the shipped CNN."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean, mean
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.cases import write_measurements, write_shops
from benchmarks.measure import NNRUN, ROOT, Bench, against, heading, row
from nnrun.scoring.metrics import SCORERS

TUNED_ON = {
    "titanic": ("titanic.csv", "Survived"),
    "telco": ("Telco-Customer-Churn.csv", "Churn"),
    "bank": ("bank.csv", "y"),
    "concrete": ("concrete.csv", "strength"),
    "housing": ("housing.csv", "median_house_value"),
    "bike_hour": ("bike_hour.csv", "cnt"),
    "ames": ("ames_train.csv", "SalePrice"),
}
UNSEEN = {"flights": ("flights.parquet", "arr_delay"), "wine": ("winequality-red.csv", "quality")}
# Rows, values of the largest category, and form.
GENERATED = {
    "shops_1000": (20_000, 1_000, "named"),
    "shops_3000_numbered": (40_000, 3_000, "numbered"),
    "shops_10000_classes": (60_000, 10_000, "classes"),
    "shops_50000": (200_000, 50_000, "named"),
}
SPEED_TARGETS = {"flights": 2}
_ROWS_FOR_ONE_SPLIT, _LARGE_ROWS = 100_000, 40_000

Tables = Iterator[tuple[str, Path, str]]


def _read(path: Path) -> pd.DataFrame:
    if path.suffix == ".parquet":
        return pd.read_parquet(path).astype(str).fillna("")
    return pd.read_csv(path, sep=None, engine="python", dtype=str, keep_default_na=False)


def _catboost(path: Path, data: dict[str, Any], test_rows: np.ndarray) -> tuple[float, float]:
    """Its error and seconds, given the columns that nnrun chose, with categories as such."""
    import catboost

    frame, inputs, categories = _read(path), {}, []
    for column in data["columns"]:
        name, cells = column["name"], frame[column["name"]]
        if column["kind"] == "date":
            days = pd.to_datetime(cells).dt
            parts = ("year", "month", "day", "day_of_week", "day_of_year", "hour")
            inputs |= {f"{name} {part}": getattr(days, part) for part in parts}
        elif column["kind"] == "number" and name not in ("shop", "product"):
            inputs[name] = pd.to_numeric(cells, errors="coerce")
        else:
            inputs[name] = cells
            categories.append(name)
    x, y, is_test = pd.DataFrame(inputs), frame[data["targets"][0]], frame.index.isin(test_rows - 1)
    kind = catboost.CatBoostClassifier if data["classes"] else catboost.CatBoostRegressor
    y = pd.factorize(y, sort=True)[0] if data["classes"] else y.to_numpy(float)
    started = time.perf_counter()
    model = kind(cat_features=categories, verbose=0, allow_writing_files=False)
    model.fit(x[~is_test], y[~is_test])
    seconds = time.perf_counter() - started
    if data["classes"]:
        return SCORERS["log_loss"](y[is_test], model.predict_proba(x[is_test])), seconds
    return SCORERS["rmse"](y[is_test, None], model.predict(x[is_test])[:, None]), seconds


def _compare(bench: Bench, path: Path, target: str, seed: int) -> list[float]:
    """Both errors, nnrun's whole time, CatBoost's fit, and the number of rows."""
    dataset, split = {"path": path, "target": target}, {"test": 0.25, "shuffle": True}
    config = bench.write("table.json", {"seed": seed, "dataset": dataset, "split": split})
    trained = (timed := bench.time(*NNRUN, "train", config, "--json")).result
    folder, scores = bench.folder / trained["run"], trained["metrics"]["test"]
    data = json.loads((folder / "run.json").read_text())["data"]
    test_rows = pd.read_csv(folder / "predictions.csv")["row"].to_numpy()
    error, seconds = _catboost(path, data, test_rows)
    ours = scores.get("log_loss") or scores["rmse"]
    return [ours, error, timed.seconds, seconds, sum(data["rows"].values())]


def _public(bench: Bench, tables: dict[str, tuple[str, str]]) -> Tables:
    for name, (file, target) in tables.items():
        if bench.wants(name, file):
            yield name, bench.data / file, target


def _unseen(bench: Bench) -> Tables:
    yield from _public(bench, UNSEEN)
    for name, (rows, values, form) in GENERATED.items():
        if bench.wants(name):
            yield name, write_shops(bench.folder / f"{name}.csv", rows, values, 0, form), "y"
    if bench.wants(name := "measurements"):
        yield name, write_measurements(bench.folder / f"{name}.csv", 100_000, 0), "y"


def _beside_catboost(
    bench: Bench, title: str, tables: Tables, target: float, worst: float | None = None
) -> None:
    heading(
        title,
        "Table",
        "nnrun",
        "CatBoost",
        "Ratio",
        "By split",
        "Whole, s",
        "CatBoost's fit",
        "Ratio",
    )
    ratios = []
    for name, path, column in tables:
        results = [_compare(bench, path, column, 0)]
        repeats = bench.repeats if results[0][-1] < _ROWS_FOR_ONE_SPLIT else 1
        results += [_compare(bench, path, column, seed) for seed in range(1, repeats)]
        ours, theirs, whole, their_fit, rows = map(mean, zip(*results, strict=True))
        by_split = [result[0] / result[1] for result in results]
        ratios.append(geometric_mean(by_split))
        row(
            *(name, f"{ours:.5g}", f"{theirs:.5g}", f"{ratios[-1]:.3f}"),
            *(" ".join(f"{ratio:.2f}" for ratio in by_split), f"{whole:.0f}", f"{their_fit:.0f}"),
            against(their_fit / whole, SPEED_TARGETS.get(name, 1) if rows >= _LARGE_ROWS else None),
        )
    if ratios:
        summary = {
            "geometric mean": (geometric_mean(ratios), target),
            "worst": (max(ratios), worst),
        }
        for name, pair in summary.items():
            row(name, "", "", against(*pair, "", at_most=True), "", "", "", "")


def run(bench: Bench) -> None:
    title = "Test error beside CatBoost: tables that the recipe"
    _beside_catboost(bench, f"{title} was tuned on", _public(bench, TUNED_ON), 0.95)
    _beside_catboost(bench, f"{title} was not scored on", _unseen(bench), 0.94, 1.01)

    if bench.wants("fashion_cnn"):
        heading("configs/fashion_cnn.yaml", "Validation accuracy", "Test accuracy", "Whole, s")
        timed = bench.time(*NNRUN, "train", ROOT / "configs" / "fashion_cnn.yaml", "--json")
        validation, test = (timed.result["metrics"][k]["accuracy"] for k in ("validation", "test"))
        row(validation, against(test, 0.93, ""), against(timed.seconds, 600, "", at_most=True))
