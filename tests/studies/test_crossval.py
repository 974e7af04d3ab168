import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nnrun.config.loading import load_config
from nnrun.data.splits import Splitter
from nnrun.runs.studies import find_study
from nnrun.studies.folds import Fold, plan_folds


def test_every_row_is_predicted_by_a_model_that_never_saw_it(nnrun, shop, config):
    lines = nnrun(f"crossval {config('sold')} --folds 3 --json").lines
    study = find_study("shop")
    rows = pd.read_csv(study.path / "predictions.csv", dtype={"id": str})
    assert rows["row"].tolist() == list(range(1, 201))
    assert rows["truth"].tolist() == shop["sold"].tolist()
    accuracy = (rows["truth"] == rows["prediction"]).mean()
    assert study.record.pooled_scores["accuracy"] == pytest.approx(accuracy)
    assert accuracy > 0.8

    *folds, final = lines
    scores = [line["metrics"]["test"]["accuracy"] for line in folds]
    spread = study.record.fold_scores["accuracy"]
    assert (spread.mean, spread.deviation) == pytest.approx(
        (np.mean(scores), np.std(scores, ddof=1))
    )
    assert np.ptp(rows[rows["truth"] == "yes"].groupby("fold").size()) <= 1
    assert len({(Path(line["run"]) / "preprocess.json").read_text() for line in lines}) == 4

    record = json.loads((Path(final["run"]) / "run.json").read_text())
    assert sum(record["data"]["rows"].values()) == 200
    assert [line["run"] for line in nnrun("runs --json").lines] == [final["run"]]
    assert nnrun("predict shop --row size=1,colour=blue,noise=0").rows[0]["prediction"] == "yes"
    assert nnrun("evaluate shop --json").json["cross_validated"] == study.record.pooled_scores
    assert "cross-validated" in nnrun("evaluate shop").out
    assert "flatter" in nnrun(["evaluate", folds[0]["run"], "shop.csv"]).err
    again = nnrun("crossval shop.yaml --folds 3").out
    assert "3 stratified folds" in again and "4 reused" in again


def test_a_fold_trains_on_with_its_own_rows(nnrun, shop, config):
    nnrun(f"crossval {config()} --folds 2 --set fit.epochs=2")
    fold = next(Path("outputs").glob("shop/crossval-*/**/run.json")).parent
    longer = nnrun(f"resume {fold} --epochs 5 --no-report --json").run
    rows = [pd.read_csv(run / "predictions.csv").row.tolist() for run in (fold, longer)]
    assert rows[0] == rows[1] and len(rows[0]) == 100


def test_leave_one_out_is_scored_on_all_rows_together(nnrun, shop, config):
    shop[:5].to_csv("shop.csv", index=False)
    config(dataset={"features": ["size"]}, split={"validation": 0})
    assert len(nnrun("crossval shop.yaml --folds loo --json").lines) == 6
    study = find_study("shop")
    rows = pd.read_csv(study.path / "predictions.csv")
    errors = rows["prediction"] - shop["price"][:5]
    assert study.record.pooled_scores["rmse"] == pytest.approx(np.sqrt((errors**2).mean()))
    assert not study.record.fold_scores


UNITS = np.random.default_rng(0).integers(0, 12, 90)


def splits(folds, split, **arrays):
    config = load_config({"dataset": {"type": "spiral"}, "split": split | {"validation": 0.2}})
    plan = plan_folds(Splitter(config, **arrays), np.arange(90), folds)
    return [Fold(plan, number).split() for number in range(1, plan.count + 1)]


@pytest.mark.parametrize(("folds", "count"), [(4, 4), ("loo", 12)])
def test_groups_stay_whole(folds, count):
    made = splits(folds, {"group": "g"}, groups=UNITS)
    assert len(made) == count
    assert sorted(np.concatenate([split.test for split in made])) == list(range(90))
    for split in made:
        assert sum(len(set(UNITS[rows])) for rows in vars(split).values()) == 12


def test_time_folds_never_train_on_the_future():
    made = splits(3, {"time": "t"}, times=UNITS.astype(float))
    for split in made:
        assert UNITS[split.train].max() < UNITS[split.validation].min()
        assert UNITS[split.validation].max() < UNITS[split.test].min()
    scored = np.concatenate([split.test for split in made])
    assert sorted(scored) == np.flatnonzero(UNITS[made[0].test].min() <= UNITS).tolist()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--folds 1", "from 2 up"),
        ("--folds 201", "200 rows cannot fill"),
        ("--folds 4 --set split.group=colour", "3 groups cannot fill"),
        ("--folds loo --set split.time=size", "later rows"),
    ],
)
def test_impossible_folds_are_refused(nnrun, shop, config, arguments, expected):
    assert expected in nnrun(f"crossval {config()} {arguments}", status=2).err
    assert not Path("outputs").exists()
