"""Layers, losses, metrics and networks from the user's own Python file."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nnrun as api

ALLOWED = "--allow-code --no-report --json"
CODE = """
import keras
from keras import layers, ops

open(MARK, "w").close()


class RandomGate(keras.Layer):
    def __init__(self, units, squash=True, **options):
        super().__init__(**options)
        self.value, self.gate = layers.Dense(units), layers.Dense(units, "sigmoid")

    def call(self, flow):
        return self.value(flow) * self.gate(flow)


class Forgetful(keras.Layer):
    def __init__(self, factor=1.0, **options):
        super().__init__(**options)
        self.factor = factor

    def call(self, flow):
        return flow * self.factor

    def get_config(self):
        return {"name": self.name}


class Broken(keras.Layer):
    def call(self, flow):
        return flow * undefined


class Root(keras.Layer):
    def call(self, flow):
        return ops.sqrt(flow + 10)


def pinball(y_true, y_pred, share):
    error = y_true - y_pred
    return ops.maximum(share * error[:, 0], (share - 1) * error[:, 0])


def brier(y_true, y_pred):
    return ops.mean(ops.square(y_true - y_pred), axis=-1)


def whole_batch(y_true, y_pred):
    return ops.mean(ops.square(y_true - y_pred))


def below(y_true, y_pred):
    return ops.cast(y_true < y_pred, "float32")


def build(inputs, units, width, squash=False):
    output = layers.Dense(units)(RandomGate(width)(inputs["table"]))
    return ops.sigmoid(output) if squash else output
"""
LAST = {"type": "Dense", "units": 1}
GATED = {"layers": [{"type": "lib/mine.py:RandomGate", "units": 8}, LAST]}


@pytest.fixture
def mark(tmp_path, shop):
    """A file that appears whenever the code runs."""
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/mine.py").write_text(CODE.replace("MARK", repr(str(tmp_path / "ran"))))
    return tmp_path / "ran"


@pytest.mark.parametrize("command", ["train", "check", "sweep --seeds 2", "crossval"])
def test_a_config_runs_no_code_unasked(nnrun, config, mark, command):
    error = nnrun(f"{command} {config(model=GATED)}", status=2).err
    assert "lib/mine.py" in error and "--allow-code" in error and not mark.exists()
    with pytest.raises(api.InputError, match="allow_code=True"):
        api.train(config(model=GATED))


def test_a_run_has_its_code_and_runs_it_only_when_allowed(nnrun, config, mark):
    trained = nnrun(f"train {config(model=GATED)} {ALLOWED}")
    assert trained.json["metrics"]["test"]["r2"] > 0.9
    run, unbroken = trained.run, nnrun(f"train shop.yaml --set fit.epochs=22 {ALLOWED}")
    shutil.rmtree("lib")
    mark.unlink()

    answers = nnrun(f"predict {run} shop.csv").rows
    nnrun(f"report {run}")
    nnrun(f"evaluate {run} shop.csv")
    nnrun(f"compare {run} {unbroken.run}")
    (run / "model.onnx").unlink()
    for command in [
        f"predict {run} shop.csv",
        f"report {run}",
        f"resume {run} --epochs 22",
        f"export {run} --format onnx --output e",
        f"train {run}/config.yaml",
        f"train {config(model={'weights': str(run)})}",
    ]:
        assert str(run / "mine.py") in nnrun(command, status=2).err
    assert not mark.exists()

    on_keras = api.load(run, allow_code=True).predict("shop.csv")["prediction"]
    assert [*on_keras] == pytest.approx([float(row["prediction"]) for row in answers], rel=1e-5)
    assert nnrun(f"resume {run} --epochs 22 {ALLOWED}").json["metrics"] == unbroken.json["metrics"]
    assert "Loaded: random_gate, dense_2" in nnrun(f"train shop.yaml {ALLOWED}").err
    (run / "mine.py").write_text("print()")
    assert "damaged" in nnrun(f"resume {run} --epochs 23 {ALLOWED}", status=2).err


def test_a_sweep_follows_the_code_and_its_trials_predict_without_it(nnrun, config, mark):
    model = {"python": "lib/mine.py:build", "arguments": {"width": 4}}
    command = f"sweep {config(model=model)} --grid model.arguments.width=2,3 --allow-code --json"
    trials = nnrun(command).lines
    assert [line["parameters"] for line in trials] == [31, 46]
    assert all(line["reused"] for line in nnrun(command).lines)
    with Path("lib/mine.py").open("a") as file:
        file.write("# edited\n")
    assert not any(line["reused"] for line in nnrun(command).lines)
    shutil.rmtree("lib")
    mark.unlink()
    assert len(nnrun(f"predict {trials[0]['run']} shop.csv").rows) == 200 and not mark.exists()
    nnrun(f"check {next(Path().rglob('best.yaml'))} --allow-code")


@pytest.mark.parametrize("squash", [True, False])
def test_a_built_network_gets_its_sigmoid_once(nnrun, config, mark, squash):
    model = {"python": "lib/mine.py:build", "arguments": {"width": 4, "squash": squash}}
    result = nnrun(f"train {config('sold', model=model)} {ALLOWED}")
    scores = result.json["metrics"]["test"]
    assert scores["accuracy"] > 0.8 and scores["loss"] == pytest.approx(scores["log_loss"], 1e-3)
    assert min(float(row["p_yes"]) for row in nnrun("predict shop shop.csv").rows) < 0.1


@pytest.mark.parametrize("model", [{"layers": [LAST]}, None])
def test_a_loss_gets_a_row_for_each_row_in_the_targets_units(nnrun, config, mark, shop, model):
    fit = {"epochs": 60, "learning_rate": 0.02, "metrics": ["lib/mine.py:below"]}
    fit["loss"] = {"type": "lib/mine.py:pinball", "share": 0.9}
    result = nnrun(f"train {config(model=model, fit=fit)} {ALLOWED}")
    assert 0.8 < pd.read_csv(result.run / "history.csv")["below"].iloc[-1] <= 1
    dump = pd.read_csv(result.run / "predictions.csv")
    error = dump["truth"] - dump["prediction"]
    by_hand = np.maximum(0.9 * error, -0.1 * error).mean()
    # The ensemble's is the mean of its members', and so a little higher.
    assert result.json["metrics"]["test"]["loss"] == pytest.approx(by_hand, 1e-3 if model else 0.5)


def test_the_default_model_gives_a_loss_probabilities(nnrun, config, mark):
    fit = {"epochs": 10, "loss": "lib/mine.py:brier"}
    scores = nnrun(f"train {config('sold', model=None, fit=fit)} {ALLOWED}").json["metrics"]["test"]
    assert scores["accuracy"] > 0.8 and scores["loss"] < 0.15 and scores["log_loss"] < 0.45


def own(name, **arguments):
    return {"model": {"layers": [{"type": f"lib/mine.py:{name}", **arguments}, LAST]}}


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        (own("RandomGat"), 'Did you mean "RandomGate"'),
        (own("Broken"), "mine.py, line 31: NameError"),
        (own("Forgetful", factor=3), "gives other answers"),
        (own("RandomGate", units=2, squash="no"), "true or false"),
        (own("RandomGate", units=2, unit=2), "unit"),
        ({"model": {"python": "lib/mine.py:build"}}, "width"),
        ({"model": {"python": "mine.py:build"}}, "no file mine.py"),
        ({"model": None, "fit": {"loss": "lib/mine.py:whole_batch"}}, "one for each row"),
        ({"fit": {"optimizer": "lib/mine.py:build"}}, "a layer, a loss"),
    ],
)
def test_bad_code_is_refused_before_a_run_begins(nnrun, config, mark, sections, words):
    assert words in nnrun(f"train {config(**sections)} --allow-code", status=2).err
    assert not Path("outputs").exists()


def test_a_row_without_an_answer_is_empty_and_flagged(nnrun, config, mark):
    model = {"layers": [{"type": "lib/mine.py:Root"}, LAST | {"activation": "sigmoid"}]}
    nnrun(f"train {config('sold', model=model)} {ALLOWED}")
    Path("new.csv").write_text("size,colour,noise,sold\n3,red,0,no\n-500,red,0,no\n")
    sound, void = nnrun("predict shop new.csv").rows
    assert sound["prediction"] and not sound["flags"]
    assert (void["prediction"], void["p_no"], void["truth"]) == ("", "", "no")
    assert "no_answer" in void["flags"]
    assert nnrun("predict shop new.csv --json").lines[1]["prediction"] is None
    assert "row 2" in nnrun("evaluate shop new.csv", status=2).err
