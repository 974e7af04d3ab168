"""`model.weights`."""

import json
import shutil
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest

QUICK = "--no-report --json"
HIDDEN = {"type": "Dense", "units": 8, "activation": "relu"}
SIGMOID = {"type": "Dense", "units": 1, "activation": "sigmoid"}


def kernels(run):
    model = keras.saving.load_model(run / "model.keras")
    return [layer.get_weights()[0] for layer in model.layers if layer.weights]


def held_out(run):
    return {*pd.read_csv(run / "predictions.csv", dtype=str)["id"]}


@pytest.mark.parametrize("sections", [{}, {"model": None}])
def test_it_goes_on_from_the_same_model_with_the_same_preprocessing(nnrun, shop, config, sections):
    shop[:120].to_csv("shop.csv", index=False)
    first = nnrun(f"train {config('sold', **sections)} --set fit.epochs=2 {QUICK}").run
    shop[120:].query("colour != 'red'").to_csv("shop.csv", index=False)
    fit = {"epochs": 1, "learning_rate": 0}
    file = config("sold", file="later.yaml", model={"weights": "shop"}, fit=fit)
    result = nnrun(f"train {file} {QUICK}")
    assert f"Starts from shop/{first.name}" in result.err and "Not " not in result.err
    stored = [(run / "preprocess.json").read_text() for run in (first, result.run)]
    assert stored[0] == stored[1]
    before, after = (
        [float(row["p_yes"]) for row in nnrun(f"predict {name} shop.csv").rows]
        for name in ("shop", "later")
    )
    assert after == pytest.approx(before, abs=1e-5)

    # The default model's momentum follows the number of epochs.
    command = f"train {file} --set fit.learning_rate=0.01 --set fit.optimizer.ema_momentum=0.5"
    command += " --set fit.optimizer.type=adam"
    trained, shorter = (nnrun(f"{command} --set fit.epochs={count} {QUICK}") for count in (2, 1))
    assert trained.json["metrics"] != result.json["metrics"]
    shutil.rmtree(first)
    for command in (f"train {trained.run}/config.yaml", f"resume {shorter.run} --epochs 2"):
        assert nnrun(f"{command} {QUICK}").json["metrics"] == trained.json["metrics"]


def test_frozen_layers_stay_and_a_last_layer_of_the_same_size_is_new(nnrun, shop, config):
    first = nnrun(f"train {config()} {QUICK}").run
    model = {"weights": str(first), "layers": [HIDDEN | {"trainable": False}, SIGMOID]}
    result = nnrun(f"train {config('sold', model=model)} {QUICK}")
    assert "Loaded: dense (frozen).\nNot loaded: dense_1 (the target is another)." in result.err
    assert result.json["metrics"]["test"]["accuracy"] > 0.75
    np.testing.assert_array_equal(kernels(first)[0], kernels(result.run)[0])


@pytest.mark.parametrize("split", [{}, {"shuffle": False, "hold_out": "first"}])
def test_no_row_that_the_earlier_run_learnt_from_is_a_test_row(nnrun, shop, config, split):
    shop[:150].to_csv("shop.csv", index=False)
    first = nnrun(f"train {config()} {QUICK}").run
    learnt = {*shop["id"][:150]} - held_out(first)
    shop.sample(frac=1, random_state=0).to_csv("shop.csv", index=False)
    second = nnrun(f"train {config(model={'weights': str(first)}, split=split)} {QUICK}")
    assert held_out(second.run) and not held_out(second.run) & learnt
    rows = json.loads((second.run / "run.json").read_text())["data"]["rows"]
    assert (sum(rows.values()) == 200) == (not split)
    assert "could not be loaded" not in nnrun(f"report {second.run}").err

    file = config(model={"weights": str(second.run)}, seed=5)
    assert held_out(nnrun(f"train {file} {QUICK}").run) & learnt == set()
    assert "would flatter" in nnrun(f"crossval {file}", status=2).err


def test_the_guard_holds_along_a_chain_on_the_same_rows(nnrun, shop, config):
    first = nnrun(f"train {config()} --set fit.epochs=1 {QUICK}").run
    for seed in (0, 0, 7):
        last = nnrun(
            f"train {config(model={'weights': 'shop'}, seed=seed)} --set fit.epochs=1 {QUICK}"
        )
    assert held_out(last.run) < held_out(first)


def test_some_new_classes_among_as_many_get_a_new_last_layer(nnrun, shop, config):
    nnrun(f"train {config('sold')} --set fit.epochs=1 {QUICK}")
    shop.replace({"sold": {"yes": "gone"}}).to_csv("shop.csv", index=False)
    file = config("sold", model={"weights": "shop", "layers": [HIDDEN, SIGMOID]})
    assert "Not loaded: dense_1" in nnrun(f"train {file} {QUICK}").err


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"layers": [HIDDEN | {"units": 9, "trainable": False}, SIGMOID]}, "would stay random"),
        ({"layers": [HIDDEN | {"units": 9}, SIGMOID]}, "No layer gets any weights"),
        ({"preprocess": {"scale": "minmax"}}, "comes from `model.weights`"),
        ({"dataset": {"ignore": ["noise", "price"]}}, "differs in noise"),
        ({"target": "size"}, "differs in size"),
        ({"dataset": {"path": "more.csv"}}, 'no class "maybe"'),
        ({"weights": "nothing"}, "not a run folder"),
    ],
)
def test_what_does_not_fit_is_refused(nnrun, shop, config, sections, words):
    nnrun(f"train {config('sold')} --set fit.epochs=1 {QUICK}")
    shop.assign(sold=["maybe"] * 20 + [*shop["sold"][20:]]).to_csv("more.csv", index=False)
    sections = {"target": "sold", "file": "later.yaml"} | sections
    model = {"weights": "shop"} | {
        k: sections.pop(k) for k in ("layers", "weights") if k in sections
    }
    assert words in nnrun(f"train {config(model=model, **sections)}", status=2).err
    assert not Path("outputs/later").exists()
