"""The default table model beside CatBoost's defaults on the same rows, and the shipped CNN."""

from __future__ import annotations

import json
import time
from pathlib import Path
from statistics import geometric_mean, mean
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.measure import NNRUN, ROOT, Bench, against, heading, row
from nnrun.scoring.metrics import SCORERS

TABLES = {
    "titanic": ("titanic.csv", "Survived"),
    "telco": ("Telco-Customer-Churn.csv", "Churn"),
    "bank": ("bank.csv", "y"),
    "concrete": ("concrete.csv", "strength"),
    "housing": ("housing.csv", "median_house_value"),
    "bike_hour": ("bike_hour.csv", "cnt"),
    "ames": ("ames_train.csv", "SalePrice"),
}


def _catboost(path: Path, data: dict[str, Any], test_rows: np.ndarray) -> tuple[float, float]:
    """Its error and seconds, given the columns that nnrun chose, with categories as such."""
    import catboost

    frame = pd.read_csv(path, sep=None, engine="python", dtype=str, keep_default_na=False)
    inputs, categories = {}, []
    for column in data["columns"]:
        name, cells = column["name"], frame[column["name"]]
        if column["kind"] == "date":
            days = pd.to_datetime(cells).dt
            parts = ("year", "month", "day", "weekday", "dayofyear")
            inputs |= {f"{name} {part}": getattr(days, part) for part in parts}
        elif column["kind"] == "number":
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


def _compare(bench: Bench, file: str, target: str, seed: int) -> list[float]:
    dataset = {"path": bench.data / file, "target": target}
    config = bench.write("table.json", {"seed": seed, "dataset": dataset, "split": {"test": 0.25}})
    trained = bench.time(*NNRUN, "train", config, "--json", "--no-report").result
    folder, scores = bench.folder / trained["run"], trained["metrics"]["test"]
    data = json.loads((folder / "run.json").read_text())["data"]
    test_rows = pd.read_csv(folder / "predictions.csv")["row"].to_numpy()
    error, seconds = _catboost(bench.data / file, data, test_rows)
    return [scores.get("log_loss") or scores["rmse"], error, trained["seconds"]["fit"], seconds]


def run(bench: Bench) -> None:
    heading(
        f"Test error beside CatBoost, over {bench.repeats} splits of 75/25",
        *("Table", "nnrun", "CatBoost", "Ratio", "By split", "Fit, s", "CatBoost's"),
    )
    ratios = []
    for name, (file, target) in TABLES.items():
        if bench.wants(name, file):
            results = [_compare(bench, file, target, seed) for seed in range(bench.repeats)]
            ours, theirs, fit, their_fit = map(mean, zip(*results, strict=True))
            by_split = [result[0] / result[1] for result in results]
            ratios.append(geometric_mean(by_split))
            row(
                *(name, f"{ours:.5g}", f"{theirs:.5g}", f"{ratios[-1]:.3f}"),
                *(" ".join(f"{ratio:.2f}" for ratio in by_split), f"{fit:.0f}", f"{their_fit:.0f}"),
            )
    if ratios:
        row(
            "geometric mean",
            "",
            "",
            against(geometric_mean(ratios), 0.98, "", at_most=True),
            *[""] * 3,
        )

    if bench.wants("fashion_cnn"):
        heading("configs/fashion_cnn.yaml", "Validation accuracy", "Test accuracy", "Whole, s")
        timed = bench.time(*NNRUN, "train", ROOT / "configs" / "fashion_cnn.yaml", "--json")
        validation, test = (timed.result["metrics"][k]["accuracy"] for k in ("validation", "test"))
        row(validation, against(test, 0.93, ""), against(timed.seconds, 600, "", at_most=True))
