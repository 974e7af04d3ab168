"""Settings that Keras would take in silence and get wrong."""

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
