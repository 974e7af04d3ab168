"""Tables on which a plain network, or a plain reading of its scores, goes wrong."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nnrun.config.loading import load_config
from nnrun.data.loading import load_dataset
from nnrun.encoders import effects
from nnrun.encoders.base import Lesson
from nnrun.training.prepare import prepare
from nnrun.training.start import with_start

LINEAR = {"layers": [{"type": "Dense", "units": 1}]}


@pytest.fixture
def random():
    return np.random.default_rng(0)


def write(columns, dataset=None, **sections):
    pd.DataFrame(columns).round(3).to_csv("t.csv", index=False)
    settings = {"dataset": {"path": "t.csv", "target": "y"} | (dataset or {})} | sections
    Path("t.yaml").write_text(json.dumps(settings))
    return "t.yaml"


def analysis_of(run):
    return json.loads((run / "analysis.json").read_text())


@pytest.mark.parametrize("label", [int, "store {}".format])
def test_hundreds_of_stores(nnrun, random, label):
    store, x = random.integers(0, 400, 4000), random.normal(size=4000)
    y = 9000 + random.normal(0, 2500, 400)[store] + 500 * x + random.normal(0, 200, 4000)
    file = write({"store": [*map(label, store)], "x": x, "y": y}, fit={"epochs": 3})
    result = nnrun(f"train {file} --no-report --json")
    assert result.json["metrics"]["test"]["rmse"] < 300
    stored, again = pd.read_csv(result.run / "predictions.csv"), nnrun("predict t t.csv").rows
    answers = [float(again[row - 1]["prediction"]) for row in stored.row]
    assert answers == pytest.approx(stored.prediction, abs=0.1)


def test_values_that_each_have_a_slope_of_their_own(nnrun, random):
    kind, x = random.integers(0, 70, 5000), random.normal(size=5000)
    y = (
        random.normal(0, 2, 70)[kind] * x
        + random.normal(size=70)[kind]
        + random.normal(0, 0.2, 5000)
    )
    file = write({"kind": [*map("k{}".format, kind)], "x": x, "y": y}, fit={"epochs": 7})
    assert nnrun(f"train {file} --no-report --json").json["metrics"]["test"]["r2"] > 0.8
    unknown, blank = (nnrun(f"predict t --row kind={k},x=1").rows[0] for k in ("new", ""))
    assert (unknown["flags"], blank["flags"]) == ("unseen:kind", "filled:kind")
    assert unknown["prediction"] == blank["prediction"]


def test_numbered_stores_that_matter_to_the_second_target(nnrun, random):
    store, x = random.integers(0, 200, 2000), random.normal(size=2000)
    columns = {"store": 2 * store, "x": x, "z": x**2, "y": random.normal(size=200)[store] + x}
    nnrun(f"train {write(columns, {'target': ['z', 'y']}, fit={'epochs': 1})} --no-report")
    assert nnrun("predict t --row store=7,x=0").rows[0]["flags"] == "unseen:store"


def test_going_on_with_the_same_rows_shows_none_its_own_target(nnrun, random):
    store = random.integers(0, 600, 2000)
    y = random.normal(size=600)[store] + (noise := random.normal(size=2000))
    file = write(
        {"store": [*map("s{}".format, store)], "x": random.normal(size=2000), "y": y},
        fit={"epochs": 1},
    )
    run = nnrun(f"train {file} --no-report --json").run
    config = load_config(
        {"dataset": {"path": "t.csv", "target": "y"}, "model": {"weights": str(run)}}
    )
    config = with_start(config, Path("outputs"))
    ready = prepare(config, load_dataset(config))
    effect = ready.parts["train"].inputs["table"][:, -3]
    assert abs(np.corrcoef(effect, noise[ready.split.train])[0, 1]) < 0.1


@pytest.mark.parametrize("is_ordered", [False, True])
def test_an_effect_never_sees_its_own_row_nor_a_later_one(random, is_ordered):
    codes, folds = random.integers(0, 20, 400), np.arange(400) // 100
    signals = random.normal(size=(20, 1))[codes] + random.normal(size=(400, 1))

    def inputs(signals):
        ((_, rows),) = effects.learn(
            [codes], [21], np.zeros((400, 1)), Lesson(signals, folds, is_ordered)
        )
        return rows[folds == 1, 0]

    is_changed = folds >= 1 if is_ordered else folds == 1
    changed = np.where(is_changed[:, None], random.normal(size=(400, 1)), signals)
    assert np.corrcoef(inputs(signals), inputs(changed))[0, 1] == pytest.approx(1)


@pytest.mark.parametrize("days", [300, 900])
def test_a_trend_goes_on_past_the_training_dates(nnrun, random, days):
    dates = pd.date_range("2020-01-01", periods=days).strftime("%Y-%m-%d")
    y = 100 + 0.5 * np.arange(days) + random.normal(0, 5, days)
    result = nnrun(f"train {write({'day': dates, 'y': y}, fit={'epochs': 5})} --no-report --json")
    assert result.json["metrics"]["test"]["rmse"] < 7


def test_a_trend_goes_on_in_rows_that_are_no_series(nnrun, random):
    days, x = random.integers(0, 900, 1500), random.normal(size=1500)
    dates = (pd.Timestamp("2020") + pd.to_timedelta(days, "D")).strftime("%Y-%m-%d")
    y = 100 + 0.05 * days + 40 * np.abs(x) + random.normal(0, 12, 1500)
    file = write({"day": dates, "x": x, "y": y}, split={"time": False}, fit={"epochs": 8})
    nnrun(f"train {file} --no-report")
    later = float(nnrun("predict t --row day=2024-01-01,x=1").rows[0]["prediction"])
    assert later == pytest.approx(100 + 0.05 * 1461 + 40, abs=10)


@pytest.mark.parametrize(("rows", "columns"), [(10, 2), (300, 30)])
def test_few_rows_do_about_as_well_as_the_linear_model(nnrun, random, rows, columns):
    frame = pd.DataFrame(random.normal(size=(rows + 300, columns))).add_prefix("x")
    frame["y"] = frame @ random.normal(0, 5, columns) + random.normal(
        0, 2 * columns**0.5, len(frame)
    )
    frame[rows:].to_csv("test.csv", index=False)
    file = write(frame[:rows], {"test_path": "test.csv"}, fit={"epochs": 8})
    run = nnrun(f"train {file} --json").run
    headline = analysis_of(run)["verdict"]["headline"]
    assert headline["value"] < 1.15 * headline["comparisons"][1]["value"]


def test_a_target_that_is_never_negative(nnrun, random):
    x = random.normal(size=300)
    file = write({"x": x, "y": 90 + 9 * x + random.normal(size=300)}, fit={"epochs": 3})
    nnrun(f"train {file} --no-report")
    assert float(nnrun("predict t --row x=-20").rows[0]["prediction"]) == 0
    write({"x": 9 * x, "y": 90 + 81 * x}, model={"weights": "t"}, fit={"epochs": 1})
    nnrun(f"train {file} --no-report")
    assert float(nnrun("predict t --row x=-20").rows[0]["prediction"]) < 0


def test_a_typo_in_the_target_stops_training_and_a_long_tail_does_not(nnrun, random):
    x, y = random.normal(size=300), random.normal(25, 3, 300)
    y[41] = 999999
    file = write({"x": x, "y": y}, model=LINEAR)
    assert "999999.0 in row 42" in nnrun(f"train {file}", status=2).err
    dropped = nnrun(f"check {file} --set dataset.missing=[999999] --json").json
    assert dropped["data"]["rows_without_target"] == 1
    nnrun(f"check {file} --set dataset.keep_outliers=true")
    nnrun(f"check {write({'x': x, 'y': np.exp(7 + 2.5 * random.normal(size=300))}, model=LINEAR)}")


def test_a_typo_beside_a_smaller_one_or_in_the_test_file(nnrun, random):
    frame = pd.DataFrame({"x": random.normal(size=900), "y": random.normal(25, 3, 900)})
    frame.loc[[3, 700], "y"] = 160, 25000
    assert "row 701" in nnrun(f"check {write(frame)}", status=2).err
    frame[600:].to_csv("test.csv", index=False)
    assert "test.csv" in nnrun(f"check {write(frame[:600], {'test_path': 'test.csv'})}", 2).err


def test_one_wild_input_does_not_silence_the_range_flag(nnrun, random):
    x = np.r_[1e9, random.normal(size=199)]
    file = write({"x": x, "y": random.normal(size=200)}, model=LINEAR, split={"shuffle": False})
    nnrun(f"train {file} --set fit.epochs=1 --no-report")
    assert [nnrun(f"predict t --row x={x}").rows[0]["flags"] for x in (1, 50)] == ["", "range:x"]


@pytest.mark.parametrize(("positive", "sought"), [(None, "fraud"), ("ok", "ok")])
def test_f1_is_about_the_rare_class(nnrun, random, positive, sought):
    y = np.where(random.random(600) < 0.06, "fraud", "ok")
    fit = {"epochs": 10, "learning_rate": 0.05}
    file = write(
        {"x": random.normal(size=600), "y": y}, {"positive": positive}, model=LINEAR, fit=fit
    )
    result = nnrun(f"train {file} --json")
    assert result.json["metrics"]["test"]["f1"] == pytest.approx(0.97 * (sought == "ok"), abs=0.02)
    assert analysis_of(result.run)["threshold"]["sought"] == sought


def test_only_what_is_exact_is_left_out_as_a_leak(nnrun, random):
    kwh, other = random.uniform(20, 200, (2, 300))
    y = 0.3 * kwh + 5 + random.normal(0, 0.2, 300)
    file = write({"kwh": kwh, "other": other, "vat": 0.19 * y, "y": y}, model=LINEAR)
    found = nnrun(f"check {file} --json").json
    assert [*found["data"]["left_out"]] == ["vat"]
    assert [each["kind"] for each in found["warnings"]] == ["leak", "possible_leak"]


def test_what_is_near_a_leak(nnrun, random):
    y, chance = random.uniform(1, 90, 600).cumsum(), random.random(600)
    columns = {
        "before": np.r_[0, y[:-1]],
        "log": np.log(y),
        "late": np.where(chance < 0.3, y, np.nan),
    }
    columns |= {"guess": np.where(chance < 0.5, y, y[::-1]), "y": y}
    found = nnrun(f"check {write(columns, model=LINEAR)} --json").json
    assert [*found["data"]["left_out"]] == ["log", "late"]
    assert [each["kind"] for each in found["warnings"]].count("possible_leak") == 2


def test_a_hint_at_a_rare_class_is_no_leak(nnrun, random):
    y = random.random(4000) < 0.01
    alert = np.where(y | (random.random(4000) < 0.017), random.choice(["a", "b"], 4000), "")
    file = write({"alert": alert, "x": random.normal(size=4000), "y": y})
    assert not nnrun(f"check {file} --json").json["data"]["left_out"]


def test_a_column_that_is_filled_for_one_class_is_a_leak(nnrun, random):
    mood = random.choice(["angry", "calm", "glad"], 1500)
    is_filled = (mood == "angry") | (random.random(1500) < 0.004)
    reason = np.where(is_filled, random.choice(["late", "rude"], 1500), "")
    write({"reason": reason, "x": random.normal(size=1500), "y": mood})
    assert "reason  # likely leak" in nnrun("init t.csv --target y --output u.yaml").err


def test_codes_as_a_target_are_classes(nnrun, random):
    write({"x": random.normal(size=900), "category_id": 1000 + 7 * random.integers(0, 30, 900)})
    assert "30 classes" in nnrun("init t.csv --target category_id --output u.yaml").err
    write({"x": random.normal(size=900), "lines_of_code": random.integers(20, 300, 900)})
    assert "regression" in nnrun("init t.csv --target lines_of_code --output v.yaml").err


@pytest.mark.parametrize("strength", [0, 5])
def test_a_hidden_layer_is_advised_only_where_trees_find_something(nnrun, random, strength):
    a, b, noise = random.normal(size=(3, 600))
    fit = {"epochs": 40, "learning_rate": 0.003, "batch_size": 600}
    model = {"layers": [{"type": "Dense", "units": 1, "kernel_initializer": "zeros"}]}
    file = write({"a": a, "b": b, "y": strength * np.cos(3 * a) + noise}, model=model, fit=fit)
    analysis = analysis_of(nnrun(f"train {file} --json").run)
    assert ("hidden layer" in analysis["reading"]["next_step"]) == bool(strength)
    assert ("loses to boosted trees" in analysis["verdict"]["conclusion"]) == bool(strength)


def test_importance_is_not_measured_on_test_rows(nnrun, shop, config):
    run = nnrun(f"train {config(model=None, fit={'epochs': 2})} --json").run
    assert analysis_of(run)["importance"]["part"] == "train"
