"""The default model where the rows or the classes are many."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


def config_for(frame):
    frame.to_csv("rows.csv", index=False)
    Path("rows.yaml").write_text("dataset: {path: rows.csv, target: y}\nfit: {threads: 1}")
    return "rows.yaml"


def test_a_long_table_is_validated_on_a_few_rows_and_can_train_on(nnrun):
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, 30_000)).round(4)
    y = np.sin(2 * a) * b + random.normal(0, 0.1, len(a))
    config = config_for(pd.DataFrame({"a": a, "b": b, "y": y}))
    short = nnrun(f"train {config} --json --no-report --set fit.epochs=2")
    rows = json.loads((short.run / "run.json").read_text())["data"]["rows"]
    assert rows == {"train": 22_320, "validation": 1_680, "test": 6_000}

    longer = nnrun(f"resume {short.run} --epochs 4 --json --no-report")
    rates = pd.read_csv(longer.run / "history.csv").learning_rate
    assert rates.tolist() == pytest.approx([0.0075, 0.005, 0.0025, 0])
    assert longer.json["metrics"]["test"]["rmse"] < min(0.15, short.json["metrics"]["test"]["rmse"])
    nnrun(f"check {config} --set 'fit.callbacks=[ReduceLROnPlateau]'")


def test_a_run_of_many_classes_keeps_two_probabilities_and_scores_the_same_from_them(nnrun):
    random, codes = np.random.default_rng(0), np.arange(4_400) % 1_100
    x = random.normal(size=(1_100, 8))[codes] + random.normal(0, 0.1, (len(codes), 8))
    config = config_for(pd.DataFrame(x).add_prefix("x").assign(y=[f"c{code}" for code in codes]))
    trained = nnrun(f"train {config} --json --set fit.epochs=1")
    kept, scores = pd.read_csv(trained.run / "predictions.csv"), trained.json["metrics"]["test"]
    assert [*kept][1:-1] == ["truth", "prediction", "prediction_probability", "truth_probability"]
    assert sum(path.stat().st_size for path in trained.run.rglob("*")) < 6e6

    full = pd.DataFrame(nnrun(f"predict {trained.run} rows.csv").rows).iloc[kept.row[0] - 1]
    assert float(full[f"p_{kept.truth[0]}"]) == pytest.approx(kept.truth_probability[0], rel=1e-3)
    again = nnrun(f"evaluate {trained.run} --by x0 --json").json["metrics"]["test"]
    for name in ("accuracy", "f1", "log_loss"):
        assert again[name] == pytest.approx(scores[name])
    assert "auc" in scores and "auc" not in again

    layers = "'model.layers=[{type: Dense, units: 1100}]'"
    nnrun(f"crossval {config} --folds 2 --jobs 1 --set fit.epochs=1 --set {layers}")
    pooled = pd.read_csv(next(Path("outputs").glob("rows/crossval-*/predictions.csv")))
    assert len(pooled) == len(codes) and pooled.truth_probability.between(0, 1).all()


def test_runs_that_come_of_a_long_one_keep_their_rate_and_their_validation(nnrun):
    a, b = np.random.default_rng(0).normal(size=(2, 30_000)).round(4)
    config, quick = config_for(pd.DataFrame({"a": a, "b": b, "y": a * b})), "--json --no-report"
    first = nnrun(f"train {config} {quick} --set fit.epochs=1 --set split.validation=0").run
    second = nnrun(f"train {config} {quick} --set fit.epochs=1 --set model.weights={first}")
    assert second.json["metrics"]["validation"]
    for command in (
        f"train {first}/config.yaml --set fit.epochs=2",
        f"resume {second.run} --epochs 2",
    ):
        rates = pd.read_csv(nnrun(f"{command} {quick}").run / "history.csv").learning_rate
        assert rates.tolist() == pytest.approx([0.005, 0])
