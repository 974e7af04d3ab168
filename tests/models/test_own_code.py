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
import numpy as np
import tensorflow as tf
from keras import layers, ops

open(MARK, "w").close()


class RandomGate(keras.Layer):
    def __init__(self, units, squash=True, **options):
        super().__init__(**options)
        self.value, self.gate = layers.Dense(units), layers.Dense(units, "sigmoid")

    def call(self, flow):
        return self.value(flow) * self.gate(flow)


class Forgetful(keras.Layer):
    def __init__(self, factor=1.0):
        super().__init__()
        self.factor = factor * np.random.uniform(0.5, 1)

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


class Untracked(keras.Layer):
    def build(self, shape):
        self.factor = tf.Variable(1.0)

    def call(self, flow):
        return flow * self.factor


def casual(inputs, units):
    class Block(keras.Model):
        def __init__(self, width):
            super().__init__()
            self.dense = layers.Dense(width)

        def call(self, flow):
            return self.dense(flow)

    flow = layers.Lambda(lambda x: tf.tanh(x / 3))(Forgetful(3)(inputs["table"]))
    return keras.Sequential([Block(8), layers.Dense(units)])(flow)


def in_dollars(inputs, units):
    return 200 + 50 * layers.Dense(units)(inputs["table"])


def by_token(inputs, units):
    return layers.Dense(units)(layers.Flatten()(ops.one_hot(ops.cast(inputs["x"], "int32"), 9)))


def gathered(y_true, y_pred):
    return -tf.math.log(tf.gather(y_pred, tf.cast(y_true, tf.int32), batch_dims=1) + 1e-7)


def hits(y_true, y_pred):
    chosen = ops.cast(ops.argmax(y_pred, axis=1)[:, None], "float32")
    return ops.cast(chosen == y_true, "float32")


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
HIDDEN = {"type": "Dense", "units": 6}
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
    ]:
        assert str(run / "mine.py") in nnrun(command, status=2).err
    assert "mine.py of shop/" in nnrun(f"train {config(model={'weights': str(run)})}", status=2).err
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
    fit = {"epochs": 60 if model else 15, "learning_rate": 0.02, "metrics": ["lib/mine.py:below"]}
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


def test_code_needs_no_get_config_to_be_saved_and_started_from(nnrun, config, mark):
    model = {"python": "lib/mine.py:casual"}
    run = nnrun(f"train {config(model=model)} {ALLOWED}").run
    expected = api.load(run).predict("shop.csv")["prediction"]
    (run / "model.onnx").unlink()
    rebuilt = api.load(run, allow_code=True).predict("shop.csv")["prediction"]
    assert [*rebuilt] == pytest.approx([*expected], rel=1e-5)
    result = nnrun(f"train {config('sold', model=model | {'weights': str(run)})} {ALLOWED}")
    assert result.err.count("(the target is another)") == 1 and "Loaded: dense" in result.err


def test_the_code_of_earlier_weights_is_not_run_by_a_resume_unasked(nnrun, config, mark):
    first = nnrun(f"train {config(model={'layers': [HIDDEN, *GATED['layers']]})} {ALLOWED}").run
    run = nnrun(
        f"train {config(model={'weights': str(first), 'layers': [HIDDEN, LAST]})} {ALLOWED}"
    ).run
    mark.unlink()
    assert "--allow-code" in nnrun(f"resume {run} --epochs 21", status=2).err
    nnrun(f"report {run}")
    assert not mark.exists()


def test_code_that_reads_tokens_or_answers_in_dollars_gets_them_so(nnrun, config, mark):
    file = config(model={"python": "lib/mine.py:in_dollars"})
    assert nnrun(f"train {file} {ALLOWED}").json["metrics"]["test"]["r2"] > 0.9
    x = np.random.default_rng(0).integers(9, size=(200, 2))
    np.savez("d.npz", x=x, y=x[:, 0] % 2)
    file = config(
        "y", {"type": "arrays", "path": "d.npz"}, model={"python": "lib/mine.py:by_token"}
    )
    assert nnrun(f"train {file} {ALLOWED}").json["metrics"]["test"]["accuracy"] > 0.9


def test_code_for_class_numbers_gets_them_though_it_would_run_on_one_hot_rows(nnrun, config, mark):
    model = {"layers": [{"type": "Dense", "units": 3, "activation": "softmax"}]}

    def history(loss):
        fit = {"epochs": 3, "loss": loss, "metrics": ["accuracy", "lib/mine.py:hits"]}
        run = nnrun(f"train {config('colour', model=model, fit=fit)} {ALLOWED}").run
        return pd.read_csv(run / "history.csv")

    own, stock = history("lib/mine.py:gathered"), history("sparse_categorical_crossentropy")
    assert [*own["loss"]] == pytest.approx([*stock["loss"]], rel=1e-4)
    assert [*own["hits"]] == pytest.approx([*own["accuracy"]])


def own(name, **arguments):
    return {"model": {"layers": [{"type": f"lib/mine.py:{name}", **arguments}, LAST]}}


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        (own("RandomGat"), 'Did you mean "RandomGate"'),
        (own("Broken"), "mine.py, line 33: NameError"),
        (own("Untracked"), "add_weight"),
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
