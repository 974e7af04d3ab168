"""Intervals, reasons, costs, segments and kept columns."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests

import nnrun as api
from nnrun.scoring.segments import Grouping, segments

COST = {"miss": 500, "false_alarm": 100}


def analysis(run):
    return json.loads((run / "analysis.json").read_text())


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_cover_and_widen_with_the_noise(trained, unseen, level):
    answers = api.load(trained("price")).predict(unseen, interval=level)
    is_inside = answers.truth.between(answers.lower, answers.upper)
    assert is_inside.mean() == pytest.approx(level, abs=0.03)
    small, large = unseen["size"] < 3.7, unseen["size"] > 6.3
    assert [is_inside[small].mean(), is_inside[large].mean()] == pytest.approx(
        [level] * 2, abs=0.07
    )
    widths = answers.upper - answers.lower
    assert widths[large].mean() > 2 * widths[small].mean()


def test_the_page_gives_the_coverage_of_the_test_rows(trained):
    run = trained("price")
    rows = pd.read_csv(run.parents[1] / "homes.csv").iloc[
        pd.read_csv(run / "predictions.csv").row - 1
    ]
    answers = api.load(run).predict(rows, interval=0.9)
    covered = answers.truth.between(answers.lower, answers.upper).mean()
    assert f"holds the truth for {covered:.1%}" in (run / "report.html").read_text()


def test_reasons_are_exact_for_an_additive_network(trained, unseen):
    run = api.load(trained("price", model={"layers": [{"type": "Dense", "units": 1}]}))
    rows, names = unseen[:20], ["size", "age", "town", "coin"]
    answers = run.predict(rows, explain=9)
    pool = pd.read_csv(run.path.parents[1] / "homes.csv")
    pool = pool[np.load(run.path / "rows.npz")["part"] == 0]
    for at in (0, 7):
        effects = {answers[f"reason_{n}"][at]: answers[f"effect_{n}"][at] for n in range(1, 5)}
        assert [*effects.values()] == sorted(effects.values(), key=abs, reverse=True)
        for name in names:
            moved = run.predict(pool.assign(**{name: rows[name][at]})).prediction
            exact = moved.mean() - run.predict(pool).prediction.mean()
            assert effects[name] == pytest.approx(exact, abs=0.03 * moved.std() + 1e-3)


@pytest.mark.parametrize(("target", "column"), [("price", "prediction"), ("late", "p_yes")])
def test_effects_add_up_alone_or_in_a_batch(nnrun, trained, unseen, target, column):
    unseen[:30].to_csv("new.csv", index=False)
    result = nnrun(["predict", trained(target), "new.csv", "--explain", 4])
    answers = pd.DataFrame(result.rows)
    rest = answers[column].astype(float) - answers.filter(like="effect_").astype(float).sum(axis=1)
    average = float(result.err.split("its average (")[1].split(")")[0])
    assert rest.tolist() == pytest.approx([average] * 30, rel=1e-3)
    alone = api.load(trained(target)).predict(unseen[5:6], explain=1)
    assert alone.effect_1[5] == pytest.approx(float(answers.effect_1[5]), rel=1e-3)


def test_costs_choose_a_threshold_on_validation_rows(nnrun, trained, unseen):
    run = trained("late")
    scores = nnrun(["evaluate", run, "--cost", "miss=500,false_alarm=100", "--json"]).json
    scores, test = scores["metrics"]["test"], pd.read_csv(run / "predictions.csv")

    def cost(truth, given, cut):
        return 500 * (truth & (given < cut)).sum() + 100 * (~truth & (given >= cut)).sum()

    cuts = {"cost": scores["threshold"], "cost_of_all": 0, "cost_of_none": 2}
    assert {name: scores[name] for name in cuts} == {
        name: cost(test.truth == "yes", test.p_yes, cut) for name, cut in cuts.items()
    }
    pool = pd.read_csv(run.parents[1] / "homes.csv")[np.load(run / "rows.npz")["part"] == 0]
    validated = (pool.late == "yes").to_numpy(), np.load(run / "out_of_fold.npy")[:, 1]
    cheapest = min(cost(*validated, cut) for cut in np.arange(1, 100) / 100)
    assert cost(*validated, scores["threshold"]) <= cheapest
    answers = api.load(run).predict(unseen, cost=COST)
    assert ((answers.prediction == "yes") == (answers.p_yes >= scores["threshold"])).all()
    plain = api.load(run).evaluate(unseen, 0.5, cost=COST)
    assert api.load(run).evaluate(unseen, cost=COST)["cost"] < plain["cost"]


def test_segments(nnrun, trained, unseen):
    run = trained("late")
    found = nnrun(["evaluate", run, "--by", "town,coin", "--by", "size", "--json"]).json["segments"]
    assert [each["value"] for each in found if each["is_worse"]] == ["east"]
    assert [each["rows"] for each in found if each["column"] == "size"] == pytest.approx(
        [100] * 5, abs=3
    )
    weakest = analysis(run)["weak_segments"][0]
    assert (weakest["column"], weakest["value"]) == ("town", "east")

    table = api.load(run).segments("town", unseen, threshold=0.3).set_index("value")
    answers = api.load(run).predict(unseen, 0.3)
    expected = (answers.truth == answers.prediction).groupby(unseen.town).mean()
    assert table.score.to_dict() == pytest.approx(expected.to_dict())
    assert all(
        low < each.score < high for each in table.itertuples() for low, high in [each.interval]
    )


@pytest.mark.parametrize("metric", ["accuracy", "rmse"])
def test_noise_has_no_weak_segments(metric):
    random, alarms = np.random.default_rng(0), 0
    for _ in range(100):
        groupings = {
            n: Grouping(random.integers(0, n, 600), [*map(str, range(n))]) for n in (2, 5, 30)
        }
        groupings = {str(n): each for n, each in groupings.items()}
        truth, given = (random.random(600) < 0.05).astype(int), np.tile([0.9, 0.1], (600, 1))
        if metric == "rmse":
            truth, given = random.lognormal(0, 1.5, (600, 1)), np.ones((600, 1))
        alarms += any(each.is_worse for each in segments(groupings, metric, truth, given))
    assert alarms <= 3


def test_a_log_target_stays_in_its_own_units(nnrun, config, shop):
    shop["price"] = np.expm1(shop.price / 25).round(1)
    shop.to_csv("shop.csv", index=False)
    for model in ({}, {"model": None}):
        file = config(preprocess={"transform_target": "log"}, fit={"epochs": 40}, **model)
        result = nnrun(f"train {file} --set fit.learning_rate=0.01 --json")
        scores, dump = result.json["metrics"]["test"], pd.read_csv(result.run / "predictions.csv")
        assert dump.truth.tolist() == shop.price[dump.row - 1].tolist()
        assert scores["mae"] == pytest.approx((dump.truth - dump.prediction).abs().mean(), 1e-4)
        errors = np.log1p(dump.truth) - np.log1p(dump.prediction)
        assert scores["rmsle"] == pytest.approx(np.sqrt(np.mean(errors**2)), 1e-4)
        assert scores["rmsle"] < 0.55
        run = api.load(result.run)
        kept = run.history.val_rmse[json.loads((result.run / "run.json").read_text())["kept_epoch"]]
        assert kept == pytest.approx(run.metrics["validation"]["rmse"], 1e-3)
    shop.loc[4, "price"] = -3
    shop.to_csv("shop.csv", index=False)
    assert 'row 5, column "price"' in nnrun(f"check {file}", status=2).err


def test_under_a_log_the_size_of_a_target_is_no_weakness(nnrun, config):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.normal(size=6_000).round(3)})
    frame["price"] = np.exp(8 + frame.a + random.normal(0, 0.3, 6_000)).round()
    frame[:2_000].to_csv("shop.csv", index=False)
    file = config(dataset={"task": "regression"}, preprocess={"transform_target": "log"})
    run = api.load(nnrun(f"train {file} --no-report --json").run)
    assert not run.segments("a", frame[2_000:]).is_worse.any()
    answers = run.predict(frame[2_000:], interval=0.9)
    is_inside = answers.truth.between(answers.lower, answers.upper)
    assert is_inside.groupby(pd.qcut(frame.a[2_000:], 8)).mean().between(0.83, 0.97).all()


def test_each_target_has_its_own_segments(nnrun, config, shop):
    noise = np.random.default_rng(0).normal(size=200) * np.where(shop.colour == "red", 3, 0.1)
    shop.assign(small=shop["size"] + noise, price=1_000 * shop.price).to_csv(
        "shop.csv", index=False
    )
    layers = [{"type": "Dense", "units": 2}]
    file = config(["price", "small"], {"ignore": "sold"}, model={"layers": layers})
    found = api.load(nnrun(f"train {file} --no-report --json").run).segments("colour", "shop.csv")
    assert found[found.is_worse][["target", "value"]].to_numpy().tolist() == [["small", "red"]]


def test_kept_cells_come_back_as_written(nnrun, trained):
    Path("new.csv").write_text('ref,size,age,town,coin,flags\n007,1.50,3, east,a,"x,y"\n')
    (row,) = nnrun(["predict", trained("price"), "new.csv", "--keep", "ref,size,town,flags"]).rows
    assert [row[name] for name in ("ref", "size", "town", "id_flags")] == [
        "007",
        "1.50",
        " east",
        "x,y",
    ]


def test_the_server_gives_what_python_does(trained, unseen, spawn):
    rows = unseen[:40].assign(ref="r")
    asked = {
        "price": {"interval": 0.8, "explain": 2, "keep": "ref"},
        "late": {"cost": "miss=9,false_alarm=1"},
    }
    for target, options in asked.items():
        run = api.load(trained(target))
        url = spawn(["serve", run.path, "--port", 0]).stderr.readline().split()[-1]
        with requests.Session() as session:
            session.trust_env = False

            def post(path, url=url, **query):
                return session.post(
                    url + path, rows.to_json(orient="records"), params=query, timeout=60
                )

            served, expected = (
                pd.DataFrame(post("/predict", **options).json()),
                run.predict(rows, **options),
            )
            pd.testing.assert_frame_equal(served, expected, check_dtype=False, rtol=1e-4)
            scored = post("/evaluate", by="town").json()
            assert scored["scores"] == pytest.approx(run.evaluate(rows))
            assert [each["score"] for each in scored["segments"]] == run.segments(
                "town", rows
            ).score.tolist()
            assert post("/predict", interval="lots").status_code == 422


@pytest.mark.parametrize(
    ("target", "option", "words"),
    [
        ("price", "--interval 90", "between 0 and 1"),
        ("price", "--interval 0.9999", "needs 19,999 validation rows"),
        ("late", "--interval 0.9", "Only a number"),
        ("price", "--cost miss=1,false_alarm=2", "two classes"),
        ("late", "--cost miss=1", "like miss=500"),
        ("late", "--explain 0", "number of reasons"),
        ("late", "--keep twon", 'Did you mean "town"'),
    ],
)
def test_refusals(nnrun, trained, target, option, words):
    command = [
        "predict",
        trained(target),
        "--row",
        "size=1,age=2,town=east,coin=a",
        *option.split(),
    ]
    assert words in nnrun(command, status=2).err


def test_an_older_run_is_told_how_to_get_an_option(nnrun):
    shutil.copytree(Path(__file__).parents[1] / "format_1", "old")
    (run,) = Path("old/outputs/ensemble").iterdir()
    command = ["predict", run, "old/data/people.csv", "--explain", 2]
    assert f"nnrun report {run}" in nnrun(command, status=2).err
    nnrun(["report", run])
    assert nnrun(command).rows[0]["reason_2"]


def test_no_option_starts_tensorflow(trained):
    script = (
        "import nnrun, psutil, sys; run = nnrun.load(sys.argv[1]);"
        "run.predict({'size': 1, 'age': 2, 'town': 'east', 'coin': 'a'}, interval=0.9, explain=2);"
        "run.segments('town'); print(psutil.Process().children(), 'tensorflow' in sys.modules)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, trained("price")]) == b"[] False\n"
    )
