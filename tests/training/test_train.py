import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from nnrun.data.fashion_mnist import CLASSES, DEBIAN_FOLDER, load_fashion_mnist

QUICK = "--no-report --json"


def dense(units, activation="linear"):
    return {"type": "Dense", "units": units, "activation": activation}


def test_parity(nnrun, configs):
    trained = nnrun(f"train {configs}/parity.yaml {QUICK}").json
    assert (trained["parameters"], trained["epochs"]) == (33_793, 10)
    assert trained["metrics"]["test"]["accuracy"] >= 0.999
    assert len(pd.read_csv(Path(trained["run"], "predictions.csv"))) == 30_000
    rows = nnrun("predict parity --row number=4321 --row number=80").rows
    assert [(row["number"], row["prediction"]) for row in rows] == [("4321", "odd"), ("80", "even")]
    assert "whole number" in nnrun("predict parity --row number=2.5", status=2).err


def test_advertising(nnrun, configs, shared_data):
    command = f"train {configs}/advertising.yaml --set dataset.path={shared_data}/Advertising.csv"
    runs = [nnrun(f"{command} --set seed={seed} {QUICK}").json for seed in range(5)]
    assert runs[0]["parameters"] == 51
    assert max(run["metrics"]["test"]["mse"] for run in runs) < 2.46  # the tutorial's


def test_fashion_mnist(nnrun, configs):
    if not DEBIAN_FOLDER.is_dir():
        pytest.skip("Debian's dataset-fashion-mnist is not installed")
    from PIL import Image

    trained = nnrun(f"train {configs}/fashion_mnist.yaml {QUICK}")
    assert trained.json["parameters"] == 266_610
    assert trained.json["metrics"]["test"]["accuracy"] >= 0.87
    data = load_fashion_mnist(DEBIAN_FOLDER, "", "", None)
    scaling = json.loads((trained.run / "preprocess.json").read_text())["encoders"][0]["scaling"]
    assert scaling["center"] == pytest.approx(data.pool.arrays["x"][5000:].mean(), rel=1e-9)

    held_out = pd.read_csv(trained.run / "predictions.csv")[:3]
    assert list(held_out.truth) == ["Ankle boot", "Pullover", "Trouser"]
    assert list(held_out.filter(like="p_")) == [f"p_{name}" for name in CLASSES]
    pixels = data.test.arrays["x"][:3, :, :, 0]
    np.save("three.npy", pixels)
    Path("pictures").mkdir()
    for index, image in enumerate(pixels):
        Image.fromarray(image).save(f"pictures/{index}.{'jpg' if index else 'png'}", quality=98)
    for source in ("three.npy", "pictures", "pictures/0.png pictures/1.jpg pictures/2.jpg"):
        rows = nnrun(f"predict fashion_mnist {source}").rows
        assert [row["prediction"] for row in rows] == list(held_out.prediction)
        assert float(rows[0]["p_Ankle boot"]) == pytest.approx(
            held_out["p_Ankle boot"][0], abs=1e-5
        )
    np.save("scaled.npy", pixels / 255)
    assert "raw pixels" in nnrun("predict fashion_mnist scaled.npy", status=2).err


def test_the_run_folder(nnrun, shop, config):
    trained = nnrun(f"train {config()} --json --set fit.epochs=7")
    run, line = trained.run, trained.json
    assert list(line) == [
        "run",
        "status",
        "epochs",
        "parameters",
        "overrides",
        "metrics",
        "seconds",
        "warnings",
    ]
    assert (line["status"], line["overrides"]) == ("complete", {"fit.epochs": 7})
    for name in ("config.yaml", "model.keras", "plots/history.png", "report.html"):
        assert (run / name).is_file()
    history = pd.read_csv(run / "history.csv")
    assert list(history.epoch) == list(range(1, 8))
    assert history.val_loss.iloc[-1] == pytest.approx(line["metrics"]["validation"]["loss"])
    assert history.val_rmse.iloc[-1] == pytest.approx(
        line["metrics"]["validation"]["rmse"], rel=1e-5
    )
    dump = pd.read_csv(run / "predictions.csv", dtype={"id": str})
    assert list(dump) == ["row", "id", "truth", "prediction", "flags"]
    assert list(dump.id) == list(shop.id[dump.row - 1])
    assert list(dump.truth) == list(shop.price[dump.row - 1])
    mse = ((dump.truth - dump.prediction) ** 2).mean()
    assert json.loads((run / "metrics.json").read_text())["test"]["mse"] == pytest.approx(mse)
    for name in ("config.yaml", "run.json", "preprocess.json"):
        assert str(Path.cwd()) not in (run / name).read_text()


def test_a_run_repeats_from_its_own_config_and_differs_by_seed(nnrun, shop, config):
    layers = [dense(8, "relu"), {"type": "Dropout", "rate": 0.3}, dense(1)]
    first = nnrun(f"train {config(model={'layers': layers})} {QUICK}").run
    again = nnrun(f"train {first}/config.yaml {QUICK}").run
    other = nnrun(f"train shop.yaml --set seed=1 {QUICK}").run
    for name in ("history.csv", "predictions.csv", "config.yaml"):
        assert (first / name).read_bytes() == (again / name).read_bytes()
        assert (first / name).read_bytes() != (other / name).read_bytes()


@pytest.mark.parametrize(
    "setting",
    [
        "optimizer={type: Adam, gradient_accumulation_steps: 2}",
        "learning_rate={type: PiecewiseConstantDecay, boundaries: [9], values: [0.1, 0.03]}",
    ],
)
def test_steps_that_branch_run_on_one_thread(nnrun, shop, config, setting):
    trained = nnrun(
        f"train {config(fit={'epochs': 40, 'learning_rate': 0.03})} --set 'fit.{setting}' {QUICK}"
    )
    assert trained.json["metrics"]["test"]["r2"] > 0.9


def test_a_warm_engine_takes_another_thread_count(nnrun, shop, config):
    for threads in (1, 2):
        run = nnrun(f"train {config()} --set fit.threads={threads} {QUICK}").run
        assert yaml.safe_load((run / "config.yaml").read_text())["fit"]["threads"] == threads


def test_the_model_loads_in_stock_keras(nnrun, shop, config):
    layers = [dense(8, "relu"), dense(1)]  # logits, so the saved model gains its sigmoid
    run = nnrun(f"train {config('sold', model={'layers': layers})} {QUICK}").run
    script = (
        "import sys; sys.modules['nnrun'] = None; import keras, numpy\n"
        "print(float(keras.saving.load_model('model.keras')(numpy.load('sample.npy'))[0, 0]))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=run, capture_output=True, check=True)
    assert float(done.stdout) == pytest.approx(
        pd.read_csv(run / "predictions.csv").p_yes[0], abs=1e-5
    )


@pytest.mark.parametrize("patience", [2, 100])
def test_the_reported_score_is_the_saved_models(nnrun, shop, config, patience):
    fit = {
        "epochs": 40,
        "learning_rate": 0.3,
        "callbacks": [{"type": "EarlyStopping", "patience": patience}],
    }
    trained = nnrun(f"train {config(fit=fit)} {QUICK}")
    history, metrics = pd.read_csv(trained.run / "history.csv"), trained.json["metrics"]
    assert (len(history) < 40) == (patience == 2)
    assert history.val_loss.idxmin() < len(history) - 1
    assert metrics["validation"]["loss"] == pytest.approx(history.val_loss.min())
    shop.iloc[pd.read_csv(trained.run / "predictions.csv").row - 1].to_csv("test.csv", index=False)
    scores = nnrun("evaluate shop test.csv --json").json["metrics"]["test"]
    assert scores["mse"] == pytest.approx(metrics["test"]["mse"], rel=1e-4)
    assert nnrun("evaluate shop --json").json["metrics"] == metrics


def test_weights_shift_the_answers(nnrun, shop, config):
    shop.assign(w=np.where(shop.sold == "no", 20, 1)).to_csv("shop.csv", index=False)
    dataset = {"features": ["noise"]}

    def mean_answer(**fit):
        path = config("sold", dataset, fit={"epochs": 20, "learning_rate": 0.03, **fit})
        return pd.read_csv(nnrun(f"train {path} {QUICK}").run / "predictions.csv").p_yes.mean()

    assert mean_answer(class_weight={"YES": 20}) > 0.85
    assert mean_answer(sample_weight="w") < 0.15
    shop.assign(sold=np.where(shop.index % 10, "yes", "no")).to_csv("shop.csv", index=False)
    assert mean_answer() > 0.8
    assert mean_answer(class_weight="balanced") == pytest.approx(0.5, abs=0.12)


def test_metrics_schedules_and_tensorboard(nnrun, shop, config):
    fit = {
        "epochs": 4,
        "validation_freq": 2,
        "learning_rate": {"type": "CosineDecay", "initial_learning_rate": 0.1},
        "metrics": ["f1", "recall"],
        "callbacks": ["TensorBoard", {"type": "EarlyStopping", "monitor": "val_f1", "patience": 9}],
    }
    run = nnrun(f"train {config('sold', fit=fit)} {QUICK}").run
    history = pd.read_csv(run / "history.csv")
    assert list(history.val_recall.isna()) == [True, False, True, False]
    assert list(history.learning_rate[1::2]) == pytest.approx([0.05, 0], abs=1e-7)
    assert (
        yaml.safe_load((run / "config.yaml").read_text())["fit"]["learning_rate"]["decay_steps"]
        == 16
    )
    assert list(run.glob("tensorboard/validation/events.*"))


def test_a_loss_that_needs_the_real_target_gets_it(nnrun, shop, config):
    model = {"layers": [dense(1, "exponential")]}
    fit = {"loss": "poisson", "learning_rate": 0.1, "epochs": 60}
    trained = nnrun(f"train {config(model=model, fit=fit)} {QUICK}")
    assert trained.json["metrics"]["test"]["r2"] > 0.8


@pytest.mark.parametrize(
    ("target", "last", "fit", "expected"),
    [
        ("sold", dense(1, "softmax"), {}, "Softmax over one unit"),
        ("sold", dense(1, "relu"), {}, "does not give the probabilities"),
        ("sold", dense(5, "softmax"), {}, "has 5 units, but the data has 2 classes"),
        ("sold", dense(1, "sigmoid"), {"loss": "categorical_crossentropy"}, "one output unit"),
        ("sold", dense(1, "sigmoid"), {"class_weight": {"yse": 2}}, 'Did you mean "yes"?'),
        ("sold", dense(1, "sigmoid"), {"metrics": ["rmse"]}, "not a score of classification"),
        ("colour", dense(3, "softmax"), {"loss": "binary_crossentropy"}, "does not suit 3 classes"),
        ("colour", dense(1, "sigmoid"), {}, "units: 3, activation: softmax"),
        ("price", dense(1, "sigmoid"), {}, "gives values from 0 to 1"),
        ("price", dense(1), {"loss": "binary_crossentropy"}, "a loss for classes"),
        ("price", dense(-1), {}, "model.layers.0\n  Keras says"),
        ("price", {"type": "LSTM", "units": 1, "activation": "linear"}, {}, "with shape (2,)"),
        ("price", dense(1), {"optimizer": {"type": "SGD", "momentum": 7}}, "fit.optimizer"),
        (
            "price",
            dense(1),
            {"callbacks": [{"type": "EarlyStopping", "monitor": "val_f"}]},
            "monitor",
        ),
    ],
)
def test_a_model_that_does_not_suit_is_refused(nnrun, shop, config, target, last, fit, expected):
    path = config(target, {"features": ["size", "noise"]}, model={"layers": [last]}, fit=fit)
    assert expected in nnrun(f"train {path}", status=2).err
    assert not Path("outputs").exists()


def test_the_streams_of_a_real_process(spawn, shop, config):
    out, err = (process := spawn(f"train {config('sold')} --no-report")).communicate()
    assert process.returncode == 0
    assert "accuracy" in out and "val_loss" not in out
    assert "\n   20  " in err and "val_f1" in err and "dense_1" in err
    assert not any(word in out + err for word in ("\x1b", "\r", "oneDNN", "WARNING", "cuda"))
    out, _ = spawn("predict shop -").communicate("colour,noise,size\nred,0,9\nblue,0,1\n")
    assert [line.split(",")[1] for line in out.splitlines()] == ["prediction", "no", "yes"]


def test_several_configs_and_one_that_fails(nnrun, shop, config):
    config(file="wild.yaml", fit={"optimizer": "sgd", "learning_rate": 1e6})
    result = nnrun(f"train wild.yaml {config()} {QUICK}", status=1)
    assert [line["status"] for line in result.lines] == ["failed", "complete"]
    assert "in epoch 1. A likely cause is too high a learning rate" in result.err
    assert "its status is failed" in nnrun("predict wild shop.csv", status=2).err
