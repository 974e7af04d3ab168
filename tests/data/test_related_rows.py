"""Copies, groups and series are held out whole, and nothing else is taken for them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from nnrun.config.loading import load_config
from nnrun.data.loading import load_dataset
from nnrun.training.describe import describe_data
from nnrun.training.prepare import prepare

LINEAR = {"layers": [{"type": "Dense", "units": 1}]}


@pytest.fixture
def random():
    return np.random.default_rng(0)


def write(frame, dataset=None, **sections):
    frame.to_csv("t.csv", index=False)
    settings = {"dataset": {"path": "t.csv", "target": "y"} | (dataset or {})} | sections
    Path("t.yaml").write_text(json.dumps(settings))
    return "t.yaml"


def prepared(file):
    config = load_config(file if isinstance(file, dict) else Path(file))
    return prepare(config, load_dataset(config))


def kinds(ready):
    return [note.kind for note in describe_data(ready).warnings]


def coin_flips(random, rows=150):
    frame = pd.DataFrame(random.normal(size=(rows, 4)).round(2), columns=[*"abcd"])
    return frame.assign(y=random.integers(0, 2, rows))


def walk(random, rows=400):
    days = pd.date_range("2020-01-01", periods=rows).strftime("%Y-%m-%d")
    steps = random.normal(size=(2, rows))
    return pd.DataFrame({"day": days, "x": steps[0], "y": steps[1].cumsum()}).round(3)


def patients(random, name="patient_id", label="p{}".format):
    who, level = np.repeat(np.arange(60), 6), random.normal(size=60)
    x = (level[who] + random.normal(0, 0.1, 360)).round(3)
    return pd.DataFrame({name: [*map(label, who)], "x": x, "y": random.integers(0, 2, 60)[who]})


@pytest.mark.parametrize("has_own_ids", [False, True])
def test_copies_stay_on_one_side_of_every_split_and_fold(nnrun, random, has_own_ids):
    frame = pd.concat([coin_flips(random)] * 4).sample(frac=1, random_state=0)
    frame = frame.assign(id=range(1, 601)) if has_own_ids else frame
    ready, original = prepared(write(frame, split={"validation": 0.2})), frame.index.to_numpy()
    sides = [{*original[rows]} for rows in vars(ready.split).values()]
    assert sum(map(len, sides)) == 150 and all(sides)
    assert len({*zip(original, ready.splitter.folds(np.arange(600), 5), strict=True)}) == 150
    assert kinds(ready) == ["copies"]


def test_copied_coin_flips_score_like_coin_flips(nnrun, random):
    file = write(pd.concat([coin_flips(random)] * 4), fit={"epochs": 8})
    result = nnrun(f"train {file} --json")
    assert result.json["metrics"]["test"]["accuracy"] < 0.75
    found = {each["kind"]: each["message"] for each in result.json["warnings"]}
    assert {"copies", "no_better_than_a_guess"} <= {*found}
    page = (result.run / "report.html").read_text()
    assert page.index("450 copied rows") < page.index("data:image/png")
    assert nnrun(f"check {file} --json").json["warnings"][0]["message"] == found["copies"]


def test_rows_that_are_equal_by_chance_are_learnt_from(nnrun, random):
    digits = pd.DataFrame({"a": random.integers(0, 10, 900), "b": random.integers(0, 6, 900)})
    assert prepared(write(digits.assign(y=(digits.a + digits.b) % 2))).splitter.copies is None
    bits = pd.DataFrame(random.integers(0, 2, (3000, 10))).add_prefix("bit")
    assert prepared(write(bits.assign(y=bits.sum(axis=1) % 2))).splitter.copies is None


@pytest.mark.parametrize(
    ("file", "target", "found"),
    [
        ("Advertising.csv", "sales", []),
        ("penguins.csv", "species", []),
        ("titanic.csv", "Survived", []),
        ("Telco-Customer-Churn.csv", "Churn", []),
        ("bank.csv", "y", []),
        ("housing.csv", "median_house_value", []),
        ("ENB2012_data.csv", "Y1", []),
        ("ames_train.csv", "SalePrice", []),
        ("winequality-red.csv", "quality", ["copies"]),
        ("ETTh1.csv", "OT", ["series"]),
    ],
)
def test_public_tables_raise_no_false_alarm(shared_data, file, target, found):
    ready = prepared({"dataset": {"path": str(shared_data / file), "target": target}})
    assert [note.kind for note in ready.notes] == found


def test_a_series_is_split_by_time_and_meets_its_last_value(nnrun, random):
    frame = walk(random).sample(frac=1, random_state=0)
    result = nnrun(f"train {write(frame, model=LINEAR, fit={'epochs': 6})} --json")
    tested = pd.read_csv(result.run / "predictions.csv")
    assert sorted(frame.index[tested.row - 1]) == [*range(320, 400)]
    assert tested["flags"].eq("range:day").all()
    headline = json.loads((result.run / "analysis.json").read_text())["verdict"]["headline"]
    steps = frame.y.sort_index().diff()[320:]
    assert headline["comparisons"][-1]["value"] == pytest.approx((steps**2).mean() ** 0.5)
    assert [each["kind"] for each in result.json["warnings"]] == ["series", "baseline_wins"]
    assert "split: {test: 0.2, time: day}" in nnrun("init t.csv --target y --output u.yaml").err


@pytest.mark.parametrize("split", [{"shuffle": True}, {"time": False}])
def test_the_config_can_shuffle_a_series(nnrun, random, split):
    assert describe_data(prepared(write(walk(random), split=split))).split == "shuffled"


def test_a_table_that_happens_to_have_a_date_is_no_series(nnrun, random):
    frame = walk(random)
    assert kinds(prepared(write(frame.assign(y=frame.x + random.normal(size=400))))) == []


def test_several_series_in_one_table(nnrun, random):
    frame = pd.concat([walk(random, 100).assign(shop=name) for name in "abcd"])
    assert describe_data(prepared(write(frame))).split == "by time (day)"


def test_the_best_config_of_a_sweep_keeps_the_split(nnrun, random):
    sweep = {"grid": {"fit.epochs": [1]}}
    nnrun(f"sweep {write(walk(random), model=LINEAR, sweep=sweep)}")
    (best,) = Path().rglob("best.yaml")
    assert prepared(best).config.split.time == "day"


def test_the_default_model_never_validates_on_the_past(nnrun, random):
    assert not prepared(write(walk(random), split={"time": "day", "validation": 0})).is_validated


@pytest.mark.parametrize(("name", "label"), [("patient_id", int), ("who", "p{}".format)])
def test_an_id_with_one_target_is_a_group(nnrun, random, name, label):
    frame = patients(random, name, label)
    ready = prepared(write(frame))
    assert not {*frame[name][ready.split.train]} & {*frame[name][ready.split.test]}
    assert kinds(ready) == ["group"]
    assert not prepared(write(frame, split={"group": False})).config.split.group


def test_a_shop_whose_sales_vary_is_a_category(nnrun, random):
    frame = patients(random, "shop_id")
    ready = prepared(write(frame.assign(y=100 * frame.x + random.normal(0, 30, 360).round())))
    assert kinds(ready) == [] and "shop_id" in ready.columns.types


def test_rows_and_groups_of_a_test_file_are_not_trained_on(nnrun, random):
    frame = coin_flips(random)
    frame[100:].to_csv("test.csv", index=False)
    ready = prepared(write(frame[:130], {"test_path": "test.csv"}))
    assert ready.split.train.tolist() == [*range(100)]
    assert "30 rows" in ready.notes[0].message

    frame = patients(random)
    frame[297:].to_csv("test.csv", index=False)
    assert prepared(write(frame[:297], {"test_path": "test.csv"})).split.train.max() == 293


def test_arrays_that_the_test_file_has_are_not_trained_on(nnrun, random):
    x, y = random.normal(size=(80, 5, 3)), random.integers(0, 2, 80)
    np.savez("a.npz", x=x[:60], y=y[:60])
    np.savez("b.npz", x=x[50:], y=y[50:])
    ready = prepared({"dataset": {"type": "arrays", "path": "a.npz", "test_path": "b.npz"}})
    assert sorted([*ready.split.train, *ready.split.validation]) == [*range(50)]


def test_copies_of_an_image(nnrun, random):
    pictures = random.integers(0, 256, (40, 12, 12, 3), np.uint8)
    for folder, numbers in (("train", [*range(30), *range(10)]), ("test", range(24, 40))):
        for at, number in enumerate(numbers):
            (home := Path(folder, "ab"[number % 2])).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pictures[number]).save(home / f"{at}.png")
    ready = prepared({"dataset": {"type": "images", "path": "train", "test_path": "test"}})
    sides = [{row.tobytes() for row in part.inputs["x"]} for part in ready.parts.values()]
    assert sum(map(len, sides)) == len(set().union(*sides)) == 40


def test_compare_counts_groups_and_not_rows(nnrun, random):
    frame = patients(random)
    frame["y"] = frame.groupby("patient_id").x.transform("mean").round(3) + frame.y
    file = write(frame, model=LINEAR, fit={"epochs": 2})
    runs = [nnrun(f"train {file} --set fit.epochs={n} --no-report --json").run for n in (2, 3)]
    gap = nnrun(["compare", *runs, "--json"]).lines[1]["test_gap"]
    dumps = [pd.read_csv(run / "predictions.csv") for run in runs]
    first, second = ((each.truth - each.prediction) ** 2 for each in dumps)
    assert gap["noise"] > 2 * 1.96 * (first - second).sem()


def test_compare_ranks_no_runs_in_other_units(nnrun, random):
    frame, runs = coin_flips(random), []
    for factor in (1, 1000):
        file = write(frame.assign(y=factor * (frame.a + frame.b)), model=LINEAR, fit={"epochs": 1})
        runs.append(nnrun(f"train {file} --no-report --json").run)
    assert "other units" in nnrun(["compare", *runs], status=2).err
