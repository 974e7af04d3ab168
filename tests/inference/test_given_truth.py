"""Later files, whose truth is incomplete or not as the training file had it."""

import numpy as np
import pandas as pd
import pytest

import nnrun as api


def test_a_pending_answer_leaves_the_other_rows_of_yes_and_no_their_truth(nnrun, shop, config):
    shop["large"] = np.where(shop["size"] > 5, "yes", "no")
    shop.to_csv("shop.csv", index=False)
    dataset = {"target": ["sold", "large"], "features": ["noise", "colour"]}
    layers = [{"type": "Dense", "units": 2, "activation": "sigmoid"}]
    run = nnrun(f"train {config(dataset=dataset, model={'layers': layers})} --json --no-report").run
    shop.loc[0, "sold"] = "tbd"
    shop.to_csv("later.csv", index=False)
    assert nnrun(f"evaluate {run} later.csv --json").json["rows"] == len(shop) - 1
    with pytest.warns(UserWarning, match="Left out 1 row without a target"):
        api.load(run).evaluate(pd.read_csv("later.csv"))


def test_the_training_file_is_known_beside_a_test_file(nnrun, shop, config):
    shop[150:].to_csv("test.csv", index=False)
    shop[:150].to_csv("shop.csv", index=False)
    file = config(dataset={"ignore": "sold", "test_path": "test.csv"}, split={"test": 0.3})
    trained = nnrun(f"train {file} --no-report")
    assert "`split.test` is not used" in trained.out + trained.err
    assert "flatter" in nnrun("evaluate shop shop.csv").err
    assert "flatter" not in nnrun("evaluate shop test.csv").err
    assert "there is none" in nnrun("evaluate shop --set dataset.decimal=,", 2).err


def test_an_array_of_other_targets_is_refused(nnrun, config):
    x = np.random.default_rng(0).normal(size=(60, 3))
    np.savez("a.npz", x=x, y=x[:, 0] + x[:, 1] ** 2)
    np.savez("b.npz", x=x, y=np.eye(3)[np.arange(60) % 3])
    file = config(dataset={"type": "arrays", "path": "a.npz", "target": "y"})
    run = nnrun(f"train {file} --json --no-report").run
    assert '"y" has 3 columns, but the model predicts 1' in nnrun(f"evaluate {run} b.npz", 2).err
