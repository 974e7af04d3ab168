"""Copies, groups and series are held out whole, and nothing else is taken for them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from nnrun.config.loading import load_config
from nnrun.data.loading import load_dataset
from nnrun.report.rows import last_value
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


@pytest.mark.parametrize("change", ["reference", "labels", "many"])
def test_copies_that_are_not_perfect(nnrun, random, change):
    frame = pd.concat([coin_flips(random)] * (20 if change == "many" else 4))
    if change == "reference":
        frame["ticket"] = random.choice(10**7, 600, replace=False)
    if change == "labels":
        frame["y"] ^= random.random(600) < 0.08
    assert len({*prepared(write(frame)).splitter.copies}) == 150


def test_a_category_in_several_columns_makes_no_copies(nnrun, random):
    kind = random.integers(0, 60, 400)
    dummies = pd.get_dummies(kind, prefix="is", dtype=int).assign(y=kind % 3)
    assert prepared(write(dummies)).splitter.copies is None
    plan = random.integers(0, 16, 900)
    plans = pd.DataFrame({"plan": [*map("p{}".format, plan)], "price": plan * 3.5, "gb": plan**2})
    assert prepared(write(plans.assign(y=plan % 2))).splitter.copies is None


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


def panel(random, series, steps):
    return pd.concat([walk(random, steps).assign(shop=f"s{at}") for at in range(series)])


def calendar(frame):
    days = pd.to_datetime(frame.pop("day")).dt
    return frame.assign(year=days.year, month=days.month, day=days.day)


SERIES = {
    "seconds": lambda r: walk(r).drop(columns="day").assign(time_s=np.arange(400) / 2),
    "shuffled steps": lambda r: (
        walk(r).drop(columns="day").assign(t=range(400)).sample(frac=1, random_state=0)
    ),
    "uneven and shuffled": lambda r: walk(r, 2000).sample(400, random_state=0),
    "missed days": lambda r: panel(r, 5, 150).sample(frac=0.65, random_state=0),
    "short": lambda r: panel(r, 150, 6),
    "three keys": lambda r: pd.concat(
        [walk(r, 40).assign(a=f"a{n % 2}", b=f"b{n // 2 % 2}", c=f"c{n // 4}") for n in range(8)]
    ),
    "one state a day": lambda r: pd.concat([walk(r).assign(y=lambda f: f.y // 5 % 2)] * 5).assign(
        x=r.normal(size=2000), day=lambda f: f.day + "T00:00"
    ),
    "a blank date": lambda r: walk(r).assign(day=lambda f: f.day.mask(f.index == 390)),
}


@pytest.mark.parametrize("form", SERIES)
def test_series_as_people_keep_them(nnrun, random, form):
    assert kinds(prepared(write(SERIES[form](random)))) == ["series"]


def test_year_month_and_day_are_one_time(nnrun, random):
    ready = prepared(write(calendar(walk(random, 1000))))
    assert ready.split.test.tolist() == [*range(800, 1000)]


@pytest.mark.parametrize(
    ("outer", "inner", "size"), [("year", "week", 52), ("day", "hour", 24), ("hour", "minute", 60)]
)
def test_a_part_that_starts_over_is_never_the_time(nnrun, random, outer, inner, size):
    frame = walk(random, 1000).drop(columns="day")
    frame[outer], frame[inner] = np.divmod(np.arange(1000), size)
    assert prepared(write(frame)).split.test.tolist() == [*range(800, 1000)]


def test_the_age_of_a_car_makes_no_series(nnrun, random):
    days = random.integers(0, 6000, 1500)
    registered = (pd.Timestamp("2005") + pd.to_timedelta(days, "D")).strftime("%Y-%m-%d")
    frame = pd.DataFrame({"registered": registered, "x": random.normal(size=1500)})
    assert kinds(prepared(write(frame.assign(y=np.exp(days / 2000 + 0.15 * frame.x))))) == []


def test_one_early_test_row_costs_no_training_rows(nnrun, random):
    frame = walk(random)
    frame.iloc[[170, *range(300, 400)]].to_csv("test.csv", index=False)
    split = prepared(write(frame[:300].drop(170), {"test_path": "test.csv"})).split
    assert len(split.train) + len(split.validation) == 299


def test_any_target_makes_a_series(nnrun, random):
    frame = walk(random).assign(z=random.normal(size=400))
    assert kinds(prepared(write(frame, {"target": ["z", "y"]}))) == ["series"]


def test_staff_sorted_by_the_day_they_joined_are_no_series(nnrun, random):
    days = np.sort(random.integers(0, 5000, 400))
    hired = (pd.Timestamp("2005") + pd.to_timedelta(days, "D")).strftime("%Y-%m-%d")
    frame = pd.DataFrame({"hired": hired, "y": random.normal(70 - days / 200, 7).round(1)})
    assert kinds(prepared(write(frame.assign(x=random.normal(size=400))))) == []


def test_a_test_file_in_time(nnrun, random):
    frame = walk(random)
    frame[300:].assign(x=0.5).to_csv("test.csv", index=False)
    file = write(frame[:330], {"test_path": "test.csv"}, model=LINEAR, fit={"epochs": 1})
    assert prepared(file).split.validation.max() == 300
    write(frame[:300], {"test_path": "test.csv"}, model=LINEAR, fit={"epochs": 1})
    verdict = json.loads((nnrun(f"train {file} --json").run / "analysis.json").read_text())[
        "verdict"
    ]
    steps = frame.y.diff()[300:]
    assert verdict["baseline_scores"]["last value"]["mse"] == pytest.approx((steps**2).mean())
    frame[1::2].to_csv("test.csv", index=False)
    assert "filling gaps" in prepared(write(frame[::2], {"test_path": "test.csv"})).notes[1].message


def test_the_last_value_is_never_a_copy_of_the_row(nnrun, random):
    frame = walk(random)
    ready = prepared(write(pd.concat([frame] * 2), split={"time": "day"}))
    (last,) = last_value(ready, ready.split.test)
    assert last.predicted[:80, 0] == pytest.approx(frame.y[319:399])


def test_cross_validation_of_a_series_meets_its_last_value(nnrun, random):
    result = nnrun(f"crossval {write(walk(random), model=LINEAR, fit={'epochs': 1})} --folds 2")
    (page,) = (each.with_name("report.html") for each in Path().rglob("trials.csv"))
    nnrun(["report", page.parent])
    for text in (result.out + result.err, page.read_text()):
        assert "the last value has rmse" in text and "Split by time" in text


def test_the_best_config_of_a_sweep_keeps_the_split(nnrun, random):
    sweep = {"grid": {"fit.epochs": [1]}}
    nnrun(f"sweep {write(walk(random), model=LINEAR, sweep=sweep)}")
    (best,) = Path().rglob("best.yaml")
    assert prepared(best).config.split.time == "day"


def test_the_default_model_never_validates_on_the_past(nnrun, random):
    assert not prepared(write(walk(random), split={"time": "day", "validation": 0})).is_validated


@pytest.mark.parametrize(
    ("name", "label"), [("patient_id", int), ("patientid", int), ("who", "p{}".format)]
)
def test_an_id_with_one_target_is_a_group(nnrun, random, name, label):
    frame = patients(random, name, label)
    ready = prepared(write(frame))
    assert not {*frame[name][ready.split.train]} & {*frame[name][ready.split.test]}
    assert kinds(ready) == ["group"]
    assert not prepared(write(frame, split={"group": False})).config.split.group


def test_a_group_with_a_type_and_a_blank_cell(nnrun, random):
    frame = patients(random)
    frame.loc[7, "patient_id"] = None
    assert kinds(prepared(write(frame, {"columns": {"patient_id": "category"}}))) == ["group"]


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


def test_compare_ranks_no_f1_of_different_classes(nnrun, random):
    file = write(coin_flips(random), {"task": "classification"}, model=LINEAR, fit={"epochs": 1})
    runs = [nnrun(f"train {file} --set dataset.positive={n} --no-report --json").run for n in "01"]
    assert "different classes" in nnrun(["compare", *runs, "--metric", "f1"], status=2).err
    assert nnrun(["compare", *runs, "--json"]).lines[1]["test_gap"]


@pytest.mark.parametrize("rate", [1000, 0.8])
def test_compare_ranks_no_runs_in_other_units(nnrun, random, rate):
    frame, runs = coin_flips(random), []
    for factor in (1, rate):
        file = write(frame.assign(y=factor * (frame.a + frame.b)), model=LINEAR, fit={"epochs": 1})
        runs.append(nnrun(f"train {file} --no-report --json").run)
    assert "other units" in nnrun(["compare", *runs], status=2).err
