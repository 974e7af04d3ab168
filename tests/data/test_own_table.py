"""A table of the user's own, from the raw file to predictions."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

QUICK = "--no-report --json"


@pytest.fixture
def seen(nnrun):
    """What training would see of a data frame, under a config of `path`, `target` and no more."""

    def seen(frame, target, settings="", status=0):
        frame.to_csv("t.csv", index=False)
        Path("t.yaml").write_text(f"dataset: {{path: t.csv, target: {target}}}")
        result = nnrun(f"check t.yaml --json {settings}", status)
        return result.err if status else result.json["data"]

    return seen


@pytest.mark.parametrize("labels", [("bot", "human"), ("0", "1"), ("no", "yes"), ("FALSE", "TRUE")])
def test_labels_come_back_as_written(nnrun, shop, config, labels):
    shop.assign(sold=np.where(shop.sold == "yes", labels[1], labels[0])).to_csv(
        "shop.csv", index=False
    )
    assert nnrun(f"train {config('sold')} {QUICK}").json["metrics"]["test"]["accuracy"] > 0.8
    rows = nnrun(
        "predict shop --row size=9,colour=red,noise=0 --row size=1,colour=blue,noise=0"
    ).rows
    assert tuple(row["prediction"] for row in rows) == labels
    assert float(rows[1][f"p_{labels[1]}"]) > 0.9


def test_targets_that_cannot_be_learnt_are_refused(seen, shop):
    assert '"sold" is "yes" in every training row' in seen(
        shop.assign(sold="yes"), "sold", status=2
    )
    assert 'Did you mean "price"?' in seen(shop, "prize", status=2)
    assert "give the answer away" in seen(shop, "price", "--set dataset.features=[size,price]", 2)
    assert "too many to learn" in seen(shop.assign(id="a" + shop.id), "id", status=2)
    assert "Regression needs numbers" in seen(shop, "colour", "--set dataset.task=regression", 2)
    many = pd.DataFrame({"x": np.arange(30_000) % 7, "y": np.arange(30_000) % 15_000})
    assert "limit is 10,000" in seen(many, "y", "--set dataset.task=classification", 2)


def test_a_class_of_two_rows_is_kept_and_named(seen, shop):
    shop.loc[:1, "sold"] = "maybe"
    data = seen(shop, "sold")
    assert data["classes"]["maybe"]["train"] >= 1
    assert '"maybe" (2)' in data["notes"][0]


@pytest.mark.parametrize(
    ("target", "gaps"), [("price", ["", "inf", "NA"]), ("sold", ["", " ", "NA"])]
)
def test_rows_without_a_target_are_left_out_and_counted(seen, shop, target, gaps):
    shop[target] = gaps + list(shop[target][3:])
    data = seen(shop, target)
    assert (data["rows_without_target"], sum(data["rows"].values())) == (3, 197)


def test_ids_text_constants_and_leaks_are_left_out_with_reasons(seen, shop):
    tax = (shop.price * shop.noise.abs() / 9).round(1)
    frame = shop.assign(note="see row " + shop.id, one=1, tax=tax, net=(shop.price - tax).round(1))
    data = seen(frame, "price")
    assert [column["name"] for column in data["columns"]] == ["size", "colour", "noise", "sold"]
    assert (data["ids"], set(data["left_out"])) == (["id"], {"id", "note", "one", "tax", "net"})
    kept = seen(frame, "price", "--set dataset.features=[tax,net,one]")
    assert "likely leak" in kept["notes"][0]
    assert "likely leak" in seen(frame[["tax", "net", "price"]], "price")["notes"][0]
    assert kept["columns"][2]["detail"] == "constant"


def test_labels_are_neither_merged_nor_dropped_in_silence(seen, shop):
    third = shop.assign(sold=np.where(shop.index % 3, shop.sold, "None"))
    assert list(seen(third, "sold")["classes"]) == ["no", "None", "yes"]
    letters = shop.assign(sold=np.array(["a", "A", "b"])[shop.index % 3])
    assert "A and a" in seen(letters, "sold")["notes"][0]
    assert list(seen(letters, "sold", "--set dataset.match_case=true")["classes"]) == [*"Aab"]


def test_later_files_may_spell_the_target_otherwise(nnrun, shop, config):
    nnrun(f"train {config('sold')} {QUICK}")
    expected = nnrun("evaluate shop shop.csv --json").json["metrics"]
    shop.assign(sold=(shop.sold == "yes").astype(int)).to_csv("digits.csv", index=False)
    assert nnrun("evaluate shop digits.csv --json").json["metrics"] == expected
    shop.assign(sold="gone").to_csv("other.csv", index=False)
    assert "Choose from: no, yes" in nnrun("evaluate shop other.csv", status=2).err

    nnrun(f"train {config()} {QUICK}")
    shop[:2].assign(price=["?", 3]).to_csv("open.csv", index=False)
    assert [row["truth"] for row in nnrun("predict shop open.csv").rows] == ["", "3"]


def test_the_default_model_on_few_rows_few_epochs_and_other_losses(nnrun, shop, config):
    half = shop[:25].assign(price=(shop["size"] * 1000).round() + shop.index % 3 * 100)
    pd.concat([half, half.assign(size=-half["size"], price=-half.price)]).to_csv("centred.csv")
    dataset = {"path": "centred.csv", "features": "size"}
    path = config("price", dataset, model=None, split={"test": 0}, fit={"epochs": 10})
    assert nnrun(f"train {path} {QUICK}").json["metrics"]["validation"]["r2"] > 0.9
    assert "0 or more" in nnrun(f"train {path} --set fit.loss=poisson", status=2).err
    path = config(model=None, fit={"epochs": 10, "loss": "poisson"})
    assert nnrun(f"train {path} {QUICK}").json["metrics"]["test"]["r2"] > 0.8


def test_rows_sorted_by_class_are_stratified(seen, shop):
    classes = seen(shop.sort_values("colour"), "colour", "--set split.validation=0.25")["classes"]
    for counts in classes.values():
        rows = sum(counts.values())
        assert counts == pytest.approx(
            {"train": rows * 0.6, "validation": rows / 5, "test": rows / 5}, abs=1.5
        )


def test_check_reports_config_and_data_together(nnrun, shop, config):
    shop.assign(size=["big", *shop["size"][1:]], noise=[*shop.noise[:-1], "?!"]).to_csv(
        "shop.csv", index=False
    )
    message = nnrun(
        f"check {config(fit={'epohcs': 3}, split={'test': 0, 'validation': 0})}", status=2
    ).err
    assert "fit.epohcs" in message
    assert 'row 1, column "size"' in message and 'row 200, column "noise"' in message


def test_a_row_with_too_many_fields(nnrun, shop, config):
    lines = Path("shop.csv").read_text().splitlines()
    Path("shop.csv").write_text("\n".join([*lines[:50], lines[50] + ",7", *lines[51:]]))
    assert "51" in nnrun(f"train {config()}", status=2).err.splitlines()[0]


def test_prediction_matches_by_name_fills_and_flags(nnrun, shop, config):
    shop.loc[::10, "size"] = np.nan
    shop.to_csv("shop.csv", index=False)
    run = nnrun(f"train {config(split={'shuffle': False})} {QUICK}").run
    fill = json.loads((run / "preprocess.json").read_text())["encoders"][0]["features"][0]["fill"]
    assert fill == pytest.approx(shop["size"][:128].median())

    lines = [f"a;0;red;007;{fill:.4f}", "b;0; RED ;1e5;", "c;0;pink;=1+1;5", "d;0;red;;500"]
    Path("new.csv").write_text("\n".join(["extra;NOISE;Colour;id;size", *lines]).replace(".", ","))
    rows = nnrun("predict shop new.csv").rows
    assert [row["id"] for row in rows] == ["007", "1e5", "'=1+1", ""]
    assert [row["flags"] for row in rows] == ["", "filled:size", "unseen:colour", "range:size"]
    assert float(rows[0]["prediction"]) == pytest.approx(100 + 20 * fill + 30, abs=10)
    assert float(rows[1]["prediction"]) == pytest.approx(float(rows[0]["prediction"]))
    assert nnrun("predict shop new.csv --json").lines[2]["id"] == "=1+1"

    Path("doubt.csv").write_text("size;colour;noise\n4,965;red;0\n")
    assert "dataset.decimal" in nnrun("predict shop doubt.csv", status=2).err

    shop.drop(columns="size").to_csv("lacking.csv", index=False)
    assert 'no column "size"' in nnrun("predict shop lacking.csv --output p.csv", status=2).err
    assert not list(Path().glob("p.csv")) + list(Path().glob(".partial*"))
    assert "would be lost" in nnrun("predict shop new.csv --output new.csv", status=2).err
    assert 'Is "sise" meant?' in nnrun("predict shop --row sise=1,colour=red,noise=0", status=2).err
    assert "true values" in nnrun("evaluate shop new.csv", status=2).err

    Path("old.csv").write_bytes("size,colour,noise,id\n5,red,0,café\n".encode("cp1252"))
    assert "dataset.encoding" in nnrun("predict shop old.csv", status=2).err
    assert nnrun("predict shop old.csv --set dataset.encoding=cp1252").rows[0]["id"] == "café"


def test_dates_booleans_many_categories_and_scaling_by_column(nnrun, shop, config):
    days = pd.date_range("2024-01-01", periods=200)
    frame = shop.assign(
        day=days.strftime("%d/%m/%Y"), open=shop.noise > 0, town="t" + (shop.index % 40).astype(str)
    )
    frame.assign(price=50.0 * (days.day_of_week >= 5) + shop.noise).to_csv("shop.csv", index=False)
    dataset = {"features": ["day", "open", "town", "size"]}
    preprocess = {"max_categories": 5, "columns": {"size": "minmax"}, "feature_range": [-1, 1]}
    trained = nnrun(
        f"train {config('price', dataset, preprocess=preprocess)} --set fit.epochs=80 {QUICK}"
    )
    assert trained.json["metrics"]["test"]["r2"] > 0.9
    columns = json.loads((trained.run / "run.json").read_text())["data"]["columns"]
    assert [(c["kind"], c["inputs"]) for c in columns] == [
        ("date", 7),
        ("boolean", 1),
        ("category", 6),
        ("number", 1),
    ]
    assert np.load(trained.run / "sample.npy")[:, -1].min() == pytest.approx(-1, abs=0.2)
    written = ("02/03/2024,open=yes", "2024-03-04,open=0")
    rows = " ".join(f"--row town=t1,size=5,day={each}" for each in written)
    saturday, monday = nnrun(f"predict shop {rows}").rows
    assert float(saturday["prediction"]) > 35 > 15 > float(monday["prediction"])


def test_splits_by_group_time_and_file(nnrun, shop, config):
    shop.assign(owner=shop.index % 23, when=(shop.index * 37) % 100).to_csv("shop.csv", index=False)
    frame = pd.read_csv("shop.csv")

    def held_out(**split):
        run = nnrun(f"train {config(split=split)} --set fit.epochs=1 {QUICK}").run
        is_test = frame.index.isin(pd.read_csv(run / "predictions.csv").row - 1)
        return frame[is_test], frame[~is_test]

    test, rest = held_out(group="owner")
    assert not set(test.owner) & set(rest.owner)
    test, rest = held_out(time="when", test=41)
    assert test.when.min() > rest.when.max()
    assert list(held_out(shuffle=False)[0].index) == list(range(160, 200))
    shop[:7][["price", "noise", "colour", "size"]].to_csv("other.csv", index=False, sep=";")
    path = config(dataset={"test_path": "other.csv", "features": ["size", "colour"]})
    assert list(pd.read_csv(nnrun(f"train {path} {QUICK}").run / "predictions.csv").truth) == list(
        shop.price[:7]
    )


def test_awkward_labels_stay_text(nnrun, shop, config):
    labels = {"red": "=SUM(A1)", "blue": "[red]$x^$ <b>\x1b[2J", "green": "绿色/../x"}
    shop.assign(colour=shop.colour.map(labels)).to_csv("shop.csv", index=False)
    layers = [{"type": "Dense", "units": 3, "activation": "softmax"}]
    path = config("colour", {"features": ["size", "price"]}, model={"layers": layers})
    shown = nnrun(f"check {path}").out
    assert "[red]$x^$ <b>\\x1b[2J" in shown and "绿色/../x" in shown
    trained = nnrun(f"train {path} --json")
    assert "\x1b" not in trained.err and "report failed" not in trained.err
    dump = pd.read_csv(trained.run / "predictions.csv")
    assert set(dump.truth) == {"'=SUM(A1)", labels["blue"], labels["green"]}


def test_init_writes_the_choices_that_a_bare_config_makes(nnrun, shop):
    wide = pd.concat(
        [
            shop,
            *(
                shop.noise.sample(frac=1, random_state=n, ignore_index=True).rename(f"x{n}")
                for n in range(200)
            ),
        ],
        axis=1,
    )
    wide = wide.copy().assign(
        **{f"same: {n} # #": 1 for n in range(15)}, **{"null": "see row " + shop.id}
    )
    wide.to_csv("wide.csv", index=False)
    nnrun("init wide.csv --target price --output configs/w.yaml")
    text = Path("configs/w.yaml").read_text()
    assert len(text.splitlines()) < 30
    assert "path: ../wide.csv" in text and "# text that adds little" in text
    Path("bare.yaml").write_text("dataset: {path: wide.csv, target: price}")
    drafted, bare = (
        nnrun(f"check {name} --json").json["data"] for name in ("configs/w.yaml", "bare.yaml")
    )
    assert (drafted["columns"], drafted["ids"]) == (bare["columns"], bare["ids"])
    assert len(bare["columns"]) == 204
    assert (
        "exists already" in nnrun("init wide.csv --target price --output bare.yaml", status=2).err
    )


def test_examples_work_outside_the_checkout(nnrun):
    nnrun("init --example penguins")
    assert (
        nnrun(f"train penguins.yaml --set fit.epochs=10 {QUICK}").json["metrics"]["test"][
            "accuracy"
        ]
        > 0.95
    )
    assert "fashion_mnist.yaml" in nnrun("init --example fashion_cnn").out
    assert 'Did you mean "parity"?' in nnrun("init --example partiy", status=2).err


@pytest.mark.parametrize(
    ("file", "targets", "metric", "floor"),
    [
        ("Advertising.csv", "sales", "r2", 0.8),
        ("penguins.csv", "species", "accuracy", 0.9),
        ("titanic.csv", "Survived", "auc", 0.8),
        ("Telco-Customer-Churn.csv", "Churn", "auc", 0.8),
        ("bank.csv", "y", "auc", 0.8),
        ("winequality-red.csv", "quality", "r2", 0.25),
        ("housing.csv", "median_house_value", "r2", 0.65),
        ("ENB2012_data.csv", "Y1 --target Y2", "r2", 0.85),
        ("concrete.csv", "strength", "r2", 0.7),
        ("bike_hour.csv", "cnt", "r2", 0.6),
        ("ames_train.csv", "SalePrice", "r2", 0.75),
    ],
)
def test_public_tables_go_from_init_to_predict(nnrun, shared_data, file, targets, metric, floor):
    nnrun(f"init {shared_data / file} --target {targets} --output c.yaml")
    size = (shared_data / file).stat().st_size
    epochs = 1 if size > 900_000 else 2 if size > 70_000 else 8  # few, to keep the tests quick
    trained = nnrun(f"train c.yaml --set fit.epochs={epochs} {QUICK}").json
    assert floor < trained["metrics"]["test"][metric]
    rows = nnrun(f"predict c {shared_data / file.replace('_train', '_test')}").rows
    if file == "ames_train.csv":
        assert [rows[0]["Id"], rows[-1]["Id"]] == ["1461", "2919"]
        assert 150_000 < np.mean([float(row["prediction"]) for row in rows]) < 210_000
    if file == "bike_hour.csv":
        assert "- casual" in Path("c.yaml").read_text()
    if "--target" in targets:
        assert list(rows[0]) == [
            "row",
            "truth_Y1",
            "truth_Y2",
            "prediction_Y1",
            "prediction_Y2",
            "flags",
        ]


@pytest.mark.parametrize(
    ("file", "target"), [("titanic.parquet", "Survived"), ("ENB2012_data.xlsx", "Y1")]
)
def test_a_public_table_in_another_format_gives_what_its_csv_does(nnrun, shared_data, file, target):
    Path("t.yaml").write_text(
        f"dataset: {{path: {shared_data / file}, target: {target}}}\n"
        "model: {layers: [{type: Dense, units: 1}]}\nfit: {epochs: 2}"
    )
    text = (shared_data / file).with_suffix(".csv")
    scores = [
        nnrun(f"train t.yaml --set dataset.path={path} {QUICK}").json["metrics"]["test"]
        for path in (shared_data / file, text)
    ]
    assert scores[0] == pytest.approx(scores[1], rel=1e-3)
    assert nnrun(f"predict t {shared_data / file}").rows[0]["flags"] == ""
