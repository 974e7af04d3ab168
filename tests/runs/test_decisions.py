"""A run keeps what was decided for it, whatever the defaults become."""

import json

import numpy as np
import pandas as pd
import pytest

from nnrun.data.splits import Splitter
from nnrun.models import ensemble
from nnrun.training import prepare

QUICK = "--no-report --json"


@pytest.fixture
def nothing_is_decided_again(monkeypatch):
    def forbid():
        for owner, name in [
            (Splitter, "split"),
            (ensemble, "_design"),
            (ensemble, "_member_folds"),
            (prepare, "choose_columns"),
            (prepare, "_fit"),
        ]:
            monkeypatch.setattr(owner, name, None)

    return forbid


def test_an_ensemble_trains_on_and_reports_from_its_folder(
    nnrun, shop, config, nothing_is_decided_again
):
    short = nnrun(f"train {config(model=None, fit={'epochs': 2})} --json").run
    # From the run's config, since the default momentum follows the number of epochs.
    long = nnrun(f"train {short}/config.yaml --set fit.epochs=5 {QUICK}").run
    assert sum(path.stat().st_size for path in short.rglob("*")) < 8e6
    with np.load(short / "rows.npz") as rows:
        tested = np.flatnonzero(rows["part"] == 2) + 1
    assert tested.tolist() == pd.read_csv(short / "predictions.csv").row.tolist()

    nothing_is_decided_again()
    longer = nnrun(f"resume {short} --epochs 5 {QUICK}").run
    for name in ("history.csv", "predictions.csv", "preprocess.json", "network.json"):
        assert (longer / name).read_bytes() == (long / name).read_bytes()
    assert "could not be loaded" not in nnrun(f"report {short}").err


def test_a_changed_decision_is_refused(nnrun, shop, config):
    run = nnrun(f"train {config(model=None, fit={'epochs': 1})} {QUICK}").run
    for name in ("rows.npz", "network.json"):
        kept = (run / name).read_bytes()
        (run / name).write_text(json.dumps({}))
        assert f"{name} has changed" in nnrun(f"resume {run} --epochs 2", status=2).err
        assert len(nnrun("predict shop shop.csv").rows) == 200
        (run / name).write_bytes(kept)
