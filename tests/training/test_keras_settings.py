"""Settings that Keras would take in silence and get wrong."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

SCHEDULES = [
    "{type: ExponentialDecay, initial_learning_rate: 1%s, decay_steps: 9, decay_rate: 0.5}",
    "{type: InverseTimeDecay, initial_learning_rate: 1%s, decay_steps: 9, decay_rate: 0.5}",
    "{type: CosineDecay, initial_learning_rate: 0%s, warmup_target: 0.1, warmup_steps: 4}",
    "{type: PiecewiseConstantDecay, boundaries: [3], values: [1%s, 0.1]}",
]


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_a_whole_number_as_a_rate_trains_as_its_decimal_does(nnrun, shop, config, schedule):
    def history(decimals):
        settings = f"--set fit.epochs=4 --set 'fit.learning_rate={schedule % decimals}'"
        run = nnrun(f"train {config()} {settings} --no-report --json").run
        return pd.read_csv(run / "history.csv")["loss"]

    assert list(history("")) == list(history(".0"))


def test_two_softmax_units_are_scored_for_the_positive_class(nnrun, shop, config):
    metrics = ["accuracy", "Precision", "Recall", "TruePositives", "FalsePositives"]
    metrics += [{"type": "Recall", "class_id": code, "name": f"recall_{code}"} for code in (0, 1)]
    file = config(
        "sold",
        model={"layers": [{"type": "Dense", "units": 2, "activation": "softmax"}]},
        fit={"epochs": 3, "learning_rate": 0.03, "metrics": metrics},
    )
    last = pd.read_csv(nnrun(f"train {file} --no-report --json").run / "history.csv").iloc[-1]
    called_positive = last["true_positives"] + last["false_positives"]
    assert last["precision"] == pytest.approx(last["true_positives"] / called_positive, abs=1e-4)
    assert last["recall"] == last["recall_1"] != last["recall_0"]
    assert last["precision"] != pytest.approx(last["accuracy"], abs=1e-3)


def test_metrics_of_one_logit_agree_with_the_scores(nnrun, shop, config):
    metrics = [
        "accuracy",
        "f1",
        {"type": "FBetaScore", "name": "beta"},
        {"type": "BinaryAccuracy", "threshold": 0},
    ]
    metrics += ["BinaryIoU", {"type": "MeanIoU", "num_classes": 2}, "Recall"]
    metrics += [{"type": "Recall", "class_id": 1, "name": "second"}]
    model, fit = {"layers": [{"type": "Dense", "units": 1}]}, {"epochs": 2, "metrics": metrics}
    run = nnrun(f"train {config('sold', model=model, fit=fit)} --no-report --json").run
    last = pd.read_csv(run / "history.csv").iloc[-1]
    pairs = {
        "accuracy": "binary_accuracy",
        "f1": "beta",
        "binary_io_u": "mean_io_u",
        "recall": "second",
    }
    assert [*last[[*pairs]]] == pytest.approx([*last[[*pairs.values()]]], abs=1e-5)


def test_a_metric_without_a_direction_needs_a_mode(nnrun, shop, config):
    stopper = {"type": "EarlyStopping", "monitor": "val_true_positives"}
    file = config("sold", fit={"metrics": ["TruePositives"], "callbacks": [stopper]})
    assert "`mode: max`" in nnrun(f"check {file}", status=2).err
    nnrun(f"check {file} --set fit.callbacks.0.mode=max")


def test_a_setting_changes_itself_alone(nnrun, shop, config):
    def fit(file, *settings):
        changes = " ".join(f"--set 'fit.{each}'" for each in settings)
        return nnrun(f"check {file} {changes} --json").json["settings"]["fit"]

    table = config(model=None, fit=None)
    assert fit(table, "optimizer=adam") == fit(table)
    other = fit(table)["optimizer"] | {"type": "AdamW"}
    assert fit(table, "optimizer=adamw") == fit(table) | {"optimizer": other}

    np.savez("d.npz", x=np.arange(240.0).reshape(20, 4, 3), y=np.arange(20.0))
    Path("steps.yaml").write_text("dataset: {type: arrays, path: d.npz}")
    usual = fit("steps.yaml")
    assert fit("steps.yaml", "epochs=7") == usual | {"epochs": 7}
    schedule = "learning_rate={type: CosineDecay, initial_learning_rate: 0.01}"
    assert fit("steps.yaml", schedule)["callbacks"] == usual["callbacks"][:1]


def test_a_one_hot_target_of_a_regression_is_several_targets(nnrun):
    codes = np.arange(90) % 3
    np.savez("d.npz", x=np.eye(3)[codes] + 1, y=np.eye(3)[codes])
    layers = "model: {layers: [{type: Dense, units: 3}]}\nfit: {epochs: 40, learning_rate: 0.05}"
    Path("d.yaml").write_text(f"dataset: {{type: arrays, path: d.npz, task: regression}}\n{layers}")
    nnrun("train d.yaml --no-report")
    row = nnrun("predict d d.npz").rows[2]
    for role in ("truth", "prediction"):
        assert [float(row[f"{role}_y_{at}"]) for at in range(3)] == pytest.approx(
            [0, 0, 1], abs=0.1
        )


@pytest.mark.parametrize("sections", [{}, {"model": None}])
def test_a_time_limit_gives_a_complete_run_that_its_config_repeats(nnrun, shop, config, sections):
    # Tracing alone takes longer, so this ends after the loop's first call, within an epoch.
    file = config(fit={"epochs": 3, "batch_size": 4, "time_limit": 0.001}, **sections)
    timed = nnrun(f"train {file} --json")
    assert (timed.json["status"], timed.json["epochs"], timed.json["out_of_time"]) == (
        "complete",
        1,
        True,
    )
    again = nnrun(f"train {timed.run}/config.yaml --no-report --json").json
    assert again["metrics"] == timed.json["metrics"] and "out_of_time" not in again
    assert "could not be loaded" not in nnrun(f"report {timed.run}").err

    whole = nnrun(f"train {file} --set fit.time_limit=1000 --no-report --json")
    assert whole.json["epochs"] == 3 and "time_limit" not in (whole.run / "config.yaml").read_text()
    longer = nnrun(f"resume {timed.run} --epochs 3 --no-report --json")
    assert longer.json["metrics"] == whole.json["metrics"] != again["metrics"]
