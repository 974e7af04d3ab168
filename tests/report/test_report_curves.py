"""Each reading of the learning curves, on a real run that is made to show it."""

import json
import re

import numpy as np
import pandas as pd
import pytest

OUTPUT = {"type": "Dense", "units": 1}
WIDE = [{"type": "Dense", "units": 128, "activation": "relu"}] * 2 + [OUTPUT]


def reading_of(nnrun, command):
    run = nnrun(f"train {command} --json").run
    return json.loads((run / "analysis.json").read_text())["reading"]


@pytest.mark.parametrize(
    ("layers", "fit", "pattern", "advice"),
    [
        ([OUTPUT], {"epochs": 15, "learning_rate": 0.01}, "still learning", "fit.epochs=30"),
        ([OUTPUT], {"epochs": 90, "learning_rate": 0.03}, "converged", "will not help"),
        ([OUTPUT], {"epochs": 12, "learning_rate": 1e-7}, "stuck", "learning_rate=0.001"),
        (
            [OUTPUT],
            {"epochs": 12, "optimizer": "sgd", "learning_rate": 1.1, "batch_size": 200},
            "diverging",
            "learning_rate=0.11",
        ),
    ],
)
def test_the_reading_of_a_run(nnrun, shop, config, layers, fit, pattern, advice):
    reading = reading_of(nnrun, config(model={"layers": layers}, fit=fit))
    assert reading["pattern"] == pattern
    assert advice in reading["next_step"]


def test_overfitting_and_its_remedy(nnrun, config):
    values = np.random.default_rng(0).normal(size=(200, 11))
    values[:, -1] += 1.5 * values[:, 0]
    pd.DataFrame(values, columns=[*"abcdefghij", "price"]).to_csv("shop.csv", index=False)
    file = config(dataset={"task": "regression"}, model={"layers": WIDE}, fit={"epochs": 40})
    reading = reading_of(nnrun, file)
    assert reading["pattern"] == "overfitting"
    (remedy,) = re.findall("`(.*)`", reading["next_step"])
    assert nnrun(f"train {file} {remedy} --no-report --json").json["epochs"] < 40


def test_validation_rows_unlike_the_training_rows(nnrun, config):
    """Noise swamps the training loss, and the validation rows at the file's end have none."""
    x = np.tile(np.linspace(-1, 1, 50), 4)
    noise = np.repeat([30, -30, 0, 0], 50)
    pd.DataFrame({"x": x, "price": 3 * x + noise}).to_csv("shop.csv", index=False)
    file = config(
        dataset={"features": "x"},
        split={"test": 50, "validation": 50, "shuffle": False},
        model={"layers": [OUTPUT]},
        fit={"epochs": 30, "optimizer": "sgd", "learning_rate": 0.05, "batch_size": 100},
    )
    assert reading_of(nnrun, file)["pattern"] == "check the data"


def test_dropout_is_allowed_for(nnrun, shop, config):
    layers = [WIDE[0], {"type": "Dropout", "rate": 0.8}, OUTPUT]
    reading = reading_of(nnrun, config(model={"layers": layers}, fit={"epochs": 12}))
    assert reading["pattern"] == "still learning"
    assert "dropout" in reading["evidence"]
