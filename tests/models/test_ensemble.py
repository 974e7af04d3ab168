"""Each member is validated on the rows that it was not trained on."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nnrun.config.loading import load_config
from nnrun.data.loading import load_dataset
from nnrun.training.plan import make_plan
from nnrun.training.prepare import prepare


@pytest.fixture
def coin_flips(nnrun):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(80, 6)).round(3)).add_prefix("x")
    frame.assign(y=random.choice(["a", "b"], 80), owner=np.arange(80) % 20).to_csv("t.csv")
    Path("t.yaml").write_text("dataset: {path: t.csv, target: y}\nsplit: {test: 0, group: owner}")


def test_each_row_trains_every_member_but_the_one_that_it_validates(coin_flips):
    config = load_config(Path("t.yaml"))
    job = make_plan(prepare(config, load_dataset(config)), cores=1).job
    validates, trains = job.parts["validation"].members, job.training.members
    assert validates.shape == (80, 16) and (validates.sum(axis=1) == 1).all()
    assert validates.any(axis=0).all()
    np.testing.assert_array_equal(trains, ~validates)
    np.testing.assert_array_equal(validates[:20], validates[20:40])  # groups stay whole
    assert job.parts["train"].members.all()


def test_what_is_learnt_by_heart_does_not_show_out_of_fold(nnrun, coin_flips):
    command = "train t.yaml --set fit.epochs=40 --set fit.callbacks=[] --no-report --json"
    scores = nnrun(command).json["metrics"]
    assert scores["train"]["accuracy"] > 0.95 and scores["validation"]["accuracy"] < 0.7


def test_classes_that_are_told_apart_without_error_do_not_use_every_epoch(nnrun, shop, config):
    shop.assign(sold=shop.colour.eq("red") ^ shop["size"].gt(5), size=shop["size"].gt(5)).to_csv(
        "shop.csv"
    )
    file = config("sold", {"features": ["size", "colour"]}, model=None, fit=None)
    trained = nnrun(f"train {file} --no-report --json").json
    assert trained["metrics"]["test"]["log_loss"] < 0.01 and trained["epochs"] < 120
