"""A forecast through every door."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
from hypothesis import given, settings
from hypothesis import strategies as st

import nnrun as api
from nnrun.config.loading import load_config
from nnrun.data.loading import load_dataset
from nnrun.training.prepare import prepare

LINEAR = {"layers": ["Flatten", {"type": "Dense", "units": 7}]}
ORIGIN = "2024-08-01"


def up_to(sales, origin):
    """With the coming week's promotions."""
    end = str((pd.Timestamp(origin) + pd.Timedelta(days=7)).date())
    rows = sales[sales.date <= end].copy()
    rows.loc[rows.date > origin, ["sold", "heat"]] = np.nan
    return rows


def stored_at(run, origin):
    dump = pd.read_csv(run / "predictions.csv")
    return dump[pd.to_datetime(dump.date) - pd.to_timedelta(dump.step, "D") == origin]


def test_it_learns_promotions_and_is_scored_beside_baselines(trained, sales):
    verdict = json.loads((trained.run / "analysis.json").read_text())["verdict"]
    scores, theirs = trained.json["metrics"]["test"], verdict["baseline_scores"]
    assert scores["mse"] < 0.3 * min(each["mse"] for each in theirs.values())

    dump = pd.read_csv(trained.run / "predictions.csv")
    assert dump.date.min() == sorted({*sales.date})[192]
    by_day = sales.set_index(["shop", pd.to_datetime(sales.date)]).sold

    def earlier(days):
        then = pd.to_datetime(dump.date) - pd.to_timedelta(days, "D")
        return by_day[[*zip(dump.shop, then, strict=True)]].to_numpy()

    assert (dump.truth == earlier(0)).all()
    assert theirs["last value"]["mae"] == pytest.approx(
        np.abs(dump.truth - earlier(dump.step)).mean()
    )
    assert theirs["last season"]["mae"] == pytest.approx(np.abs(dump.truth - earlier(7)).mean())
    errors = np.abs(dump.truth - dump.prediction)
    assert scores["mase"] == pytest.approx((errors / dump.scale).mean(), rel=1e-4)
    past = sales[(sales.shop == "north") & (sales.date <= ORIGIN)].sold
    scale = stored_at(trained.run, ORIGIN).scale.iloc[0]
    assert scale == pytest.approx(past.diff(7).abs().mean(), rel=1e-4)
    assert {"forecast_1.png", "by_step.png"} <= {p.name for p in (trained.run / "plots").iterdir()}


def test_every_door_repeats_the_stored_forecast(nnrun, trained, sales, spawn):
    rows = up_to(sales, ORIGIN).sample(frac=1, random_state=0)
    rows.to_csv("history.csv", index=False)
    typed = pd.DataFrame(nnrun(["predict", trained.run, "history.csv"]).rows)
    assert [*typed] == ["shop", "date", "step", "prediction", "flags"]
    url = spawn(["serve", trained.run, "--port", 0]).stderr.readline().split()[-1]
    with requests.Session() as session:
        session.trust_env = False
        served = session.post(f"{url}/predict", rows.to_json(orient="records"), timeout=60).json()
    stored = stored_at(trained.run, ORIGIN).sort_values(["shop", "date"])
    for answers in (typed, pd.DataFrame(served), api.load(trained.run).predict(rows)):
        answers = answers.sort_values(["shop", "date"])
        assert answers.date.tolist() == stored.date.tolist() and not answers["flags"].any()
        assert answers.prediction.astype(float).tolist() == pytest.approx(stored.prediction, 1e-4)
    scores = nnrun(["evaluate", trained.run, trained.run.parents[1] / "sales.csv", "--json"]).json
    assert scores["metrics"]["test"]["mse"] == pytest.approx(
        trained.json["metrics"]["test"]["mse"], 1e-4
    )
    nnrun(["export", trained.run, "--format", "onnx", "--output", "exported"])
    assert json.loads(Path("exported/inputs.json").read_text())["shape"][1] == 28


@settings(max_examples=15)
@given(st.integers(192, 232), st.integers(0, 2**32 - 1))
def test_nothing_after_an_origin_changes_its_forecast(tmp_path_factory, sales, write, day, seed):
    """Windows, their scaling and all that is fitted are equal, so any model's forecast is."""
    random, dates = np.random.default_rng(seed), sorted({*sales.date})
    changed, folder = sales.copy(), tmp_path_factory.mktemp("changed")
    is_later = changed.date > dates[day]
    changed.loc[is_later, ["sold", "heat"]] *= random.uniform(-3, 3, (is_later.sum(), 2))
    changed.loc[changed.date > dates[day + 7], "promotion"] = 5

    def seen(frame):
        config = load_config(write(frame, folder))
        prepared = prepare(config, load_dataset(config))
        origins, train = prepared.parts["test"].origins, prepared.parts["train"]
        panel = origins.history.panel
        rows = np.flatnonzero(panel.ages[origins.ends] == day + 1)
        assert len(rows) == 3
        arrays = origins.windows[rows], origins.rows[rows, -3:], train.inputs["window"], train.truth
        return prepared.preprocessor.model_dump(), [np.asarray(each).tobytes() for each in arrays]

    assert seen(changed) == seen(sales)


def test_new_short_and_sinking_series_get_a_forecast(trained, sales):
    days = sales.date[:40].tolist()
    frames = [
        pd.DataFrame({"date": days[:3], "shop": "fresh", "sold": [50, 52, 51]}),
        pd.DataFrame({"date": days, "shop": "north", "sold": np.linspace(900, 0, 40)}),
    ]
    answers = api.load(trained.run).predict(pd.concat(frames).assign(promotion=0, heat=0))
    fresh, sinking = (answers[answers.shop == name] for name in ("fresh", "north"))
    assert {*fresh["flags"]} == {"short; unseen:shop; filled:promotion"}
    assert fresh.date.iloc[0] == days[3] and fresh.prediction.between(40, 65).all()
    assert sinking.prediction.min() >= 0


def test_odd_histories(trained, sales):
    run, north = api.load(trained.run), sales[sales.shop == "north"]
    assert {*run.predict(north.assign(sold=0)).prediction} == {0}
    assert "gaps" in run.predict(north[::7])["flags"][0]
    assert (
        "range:sold"
        in run.predict(north.assign(sold=north.sold.mask(north.index == 230, 1e5)))["flags"][0]
    )
    day_first = north.assign(date=pd.to_datetime(north.date).dt.strftime("%d/%m/%Y"))
    assert run.predict(day_first).equals(run.predict(north))
    with pytest.raises(api.InputError, match="empty in every row"):
        run.predict(north.assign(sold=None))
    with pytest.raises(api.InputError, match="28 steps before"):
        run.evaluate(north[-9:])


def test_memory_does_not_grow_with_the_lookback(nnrun, sales, write):
    def held(lookback):
        config = load_config(write(sales, forecast={"lookback": lookback}))
        windows = prepare(config, load_dataset(config)).parts["train"].inputs["window"]
        return windows.values.nbytes + windows.bounds.nbytes + windows.scaling.nbytes

    assert held(150) <= held(14)


@pytest.mark.parametrize(
    "first",
    [
        [{"type": "LSTM", "units": 8}],
        [{"type": "Conv1D", "filters": 4, "kernel_size": 3}, "Flatten"],
        None,
    ],
)
def test_a_resumed_run_equals_an_unbroken_one(nnrun, sales, write, first):
    model = {"model": {"layers": [*first, {"type": "Dense", "units": 7}]}} if first else {}
    file = write(sales, fit={"epochs": 2, "callbacks": []}, **model)
    whole = nnrun(f"train {file} --no-report --json").json["metrics"]
    half = nnrun(f"train {file} --no-report --json --set fit.epochs=1").run
    resumed = nnrun(["resume", half, "--epochs", 2, "--no-report", "--json"])
    assert resumed.json["metrics"] == whole
    assert len(nnrun(["predict", resumed.run, "sales.csv"]).rows) == 21
    nnrun(["report", resumed.run])


def test_sweeps_and_folds(nnrun, sales, write):
    file = write(sales, fit={"epochs": 2})
    nnrun(f"crossval {file} --folds 2 --jobs 1")
    folds = (
        pd.read_csv(next(Path("outputs").glob("sales/crossval-*/predictions.csv")))
        .groupby("fold")
        .date
    )
    assert folds.max()[1] < folds.min()[2] and folds.max()[2] == sales.date.max()
    write(sales, fit={"epochs": 2}, model=LINEAR, sweep={"grid": {"forecast.lookback": [14, 28]}})
    assert "lookback  validation rmse" in nnrun(f"sweep {file} --jobs 1").out


def test_the_example_needs_no_download(nnrun):
    nnrun("init --example sales")
    nnrun("train sales.yaml --no-report --set fit.epochs=1")
    rows = nnrun("predict sales data/sales.csv").rows
    assert len(rows) == 4 * 14 and not any(row["flags"] for row in rows)


def test_intervals_go_by_step_and_series(trained, sales):
    run, inside = api.load(trained.run), []
    for origin in sorted({*sales.date})[192:232:2]:
        answers = run.predict(up_to(sales, origin), interval=0.8).merge(sales, on=["shop", "date"])
        inside += answers.sold.between(answers.lower, answers.upper).tolist()
    assert np.mean(inside) == pytest.approx(0.8, abs=0.12)
    widths = (answers.upper - answers.lower).groupby(answers.shop).mean()
    assert widths["east"] > 30 * widths["north"]
    assert run.segments("step").value.tolist() == [*"1234567"]


def test_a_shop_that_opens_late_widens_no_other_interval(nnrun, sales, write):
    late = sales.assign(
        sold=sales.sold.mask((sales.shop == "north") & (sales.date < "2024-07-01"), 0)
    )
    run = api.load(nnrun(f"train {write(late, fit={'epochs': 2})} --no-report --json").run)
    south = run.predict(late, interval=0.9).query("shop == 'south'")
    assert (south.upper < 5 * south.prediction).all()
