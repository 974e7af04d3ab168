"""Files as people really have them, from the message that they get to their predictions."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nnrun as api

QUICK = "--no-report --json"


def settings_in(message):
    """The first choice of each `--set` line, as it would be pasted."""
    return [
        word
        for line in re.findall(r"(?<!or)\n +(--set .*)", message)
        for word in shlex.split(line)[:2]
    ]


def predictions(result):
    return [float(row["prediction"]) for row in result.rows]


def test_output_never_replaces_data(nnrun, spawn, shop, config):
    shop[:20].to_csv("held.csv", index=False)
    shop[["size", "sold"]].to_csv("other.csv", index=False)
    nnrun(f"train {config('sold', {'path': 'other.csv'}, file='other.yaml')} {QUICK}")
    run = nnrun(f"train {config(dataset={'test_path': 'held.csv', 'ignore': 'sold'})} {QUICK}").run
    shutil.copytree(run, "moved")
    shop[:5].to_csv("new.csv", index=False)
    shop[:5].to_parquet("new.parquet")
    Path("link.csv").symlink_to("shop.csv")
    os.link("new.csv", "hard.csv")
    Path("ragged.csv").write_text(Path("new.csv").read_text() + "1,2\n")
    kept = [
        "ragged.csv",
        "shop.csv",
        "held.csv",
        "other.csv",
        "link.csv",
        "hard.csv",
        "new.parquet",
    ]
    for name in [*kept, run / "predictions.csv"]:
        before = Path(name).read_bytes()
        for reference in ("shop", "moved"):
            assert "would be lost" in nnrun(f"predict {reference} new.csv --output {name}", 2).err
        assert Path(name).read_bytes() == before
    with Path("new.csv").open() as file:
        redirected = spawn("predict shop - --output new.csv", stdin=file)
        assert "the input" in redirected.communicate()[1]
    piped = spawn("predict shop - --output new.csv")
    assert "would be lost" in piped.communicate(Path("new.csv").read_text())[1]
    assert len(pd.read_csv("new.csv").columns) == len(shop.columns)

    Path("answers.csv").write_text("a,b\n1,2\n")
    for _ in range(2):
        nnrun("predict shop new.csv --output answers.csv")
    assert len(pd.read_csv("answers.csv").prediction) == 5


def test_one_message_settles_a_file(nnrun, shop, config):
    messy = shop.astype(str).assign(colour=shop.colour.replace("red", "rosé"))
    messy.loc[[3, 50, 120], "size"] = ["unknown", "n.d.", "unknown"]
    messy.loc[[7, 190], "noise"] = ["unknown", "it's $HOME"]
    messy.loc[9, "price"] = "tbd"
    messy["day"] = messy["due"] = [f"{n % 12 + 1}/{n % 11 + 1}/2024" for n in range(200)]
    header, *lines = messy.to_csv(index=False).splitlines()
    units = "code,cm,name,dB,euro,answer,date,date"
    Path("shop.csv").write_text("\n".join([header, units, *lines, "Source: us"]), "cp1252")
    message = nnrun(f"train {config()}", status=2).err
    assert "further header" in message
    assert [message.count(f"--set dataset.{key}=") for key in ("encoding", "date_order")] == [1, 2]
    assert message.count("--set 'dataset.missing=") == message.count("dataset.skip_rows=") == 1

    data = nnrun(["check", "shop.yaml", "--json", *settings_in(message)]).json["data"]
    assert (sum(data["rows"].values()), data["rows_without_target"]) == (199, 1)
    assert [column["filled"] for column in data["columns"]] == [3, 0, 2, 0, 0]


def test_predict_names_all_problems_too(nnrun, shop, config):
    nnrun(f"train {config()} {QUICK}")
    lines = ["size,colour,noise", "cm,name,dB", *["5,red,0"] * 20, "big,red,0", "5,red,loud"]
    Path("new.csv").write_text("\n".join(lines))
    settings = settings_in(nnrun("predict shop new.csv", status=2).err)
    rows = nnrun(["predict", "shop", "new.csv", *settings]).rows
    assert [row["flags"] for row in rows[-3:]] == ["", "filled:size", "filled:noise"]


def test_further_headers_are_known_in_later_files_by_their_words(nnrun, shop, config):
    shutil.copy("shop.csv", "clean.csv")
    header, *lines = Path("shop.csv").read_text().splitlines()
    questions = "Who?,How large?,Which colour?,How loud?,How dear?,Sold?"
    Path("shop.csv").write_text("\n".join([header, questions, *lines]))
    assert "dataset.skip_rows=[1]" in nnrun(f"train {config()}", status=2).err
    trained = nnrun(f"train shop.yaml --set dataset.skip_rows=1 {QUICK}")
    assert "Left out 1 row named in `dataset.skip_rows`" in trained.err
    survey, clean = nnrun("predict shop shop.csv"), nnrun("predict shop clean.csv")
    assert predictions(survey) == predictions(clean) and len(clean.rows) == 200
    assert "Left out 1 row of further headers" in survey.err
    with pytest.warns(UserWarning, match="further headers"):
        assert len(api.load("shop").predict("shop.csv")) == 200


def test_a_duration_gives_the_same_predictions_in_any_form(nnrun, shop, config):
    wait = pd.to_timedelta((shop["size"] * 20).round(), unit="m")
    frame = shop[["colour", "price"]].assign(wait=wait.astype("timedelta64[ns]"))
    frame.to_parquet("ns.parquet")
    trained = nnrun(f"train {config(dataset={'path': 'ns.parquet'})} --json")
    assert trained.json["metrics"]["test"]["r2"] > 0.9 and "report failed" not in trained.err
    expected = predictions(nnrun("predict shop ns.parquet"))
    frame.astype({"wait": "timedelta64[s]"}).to_parquet("s.parquet")
    frame.to_csv("pandas.csv")
    minutes = (wait.dt.total_seconds() // 60).astype(int)
    frame.assign(wait=[f"{m // 60}h {m % 60}m" for m in minutes]).to_csv("words.csv")
    for name in ("s.parquet", "pandas.csv", "words.csv"):
        assert predictions(nnrun(f"predict shop {name}")) == expected
    for rows in (frame, frame.to_dict("records")):
        assert list(api.load("shop").predict(rows).prediction) == expected


def test_a_time_of_day_is_a_target_in_seconds(nnrun, shop, config):
    shop.assign(price=[f"{m // 60:02}:{m % 60:02}" for m in shop.price.astype(int)]).to_csv(
        "shop.csv", index=False
    )
    trained = nnrun(f"train {config()} {QUICK}")
    assert "predicted and scored in seconds" in trained.err
    assert np.mean(predictions(nnrun("predict shop shop.csv"))) == pytest.approx(
        60 * shop.price.mean(), rel=0.05
    )


def test_a_target_of_many_words_is_led_to_its_bad_cells(nnrun, shop, config):
    shop.assign(price=[f"about {n}" if n % 2 else n for n in range(200)]).to_csv("shop.csv")
    assert "`dataset.columns`" in nnrun(f"check {config()}", status=2).err
    message = nnrun("check shop.yaml --set dataset.columns.price=number", status=2).err
    assert '"about 1" is not a number' in message


def test_genotypes_are_three_categories_and_three_classes(nnrun, shop, config):
    gene = np.array(["AA", "Aa", "aa"])[shop.index % 3]
    shop.assign(gene=gene, price=10 * (shop.index % 3) + shop.noise).to_csv("shop.csv")
    trained = nnrun(f"train {config(dataset={'features': ['gene', 'size']})} {QUICK}")
    assert "AA / Aa / aa" in trained.err
    rows = " ".join(f"--row size=5,gene={each}" for each in ("AA", "Aa", "aa"))
    assert predictions(nnrun(f"predict shop {rows}")) == pytest.approx([0, 10, 20], abs=2)
    path = config("gene", {"features": "size"}, model=None)
    assert [*nnrun(f"check {path} --json").json["data"]["classes"]] == ["AA", "Aa", "aa"]


def test_a_data_frame_gives_the_answers_of_its_file(nnrun, shop, config):
    frame = shop.assign(
        band=pd.cut(shop["size"], [0, 3, 6, 8]),
        third=pd.qcut(shop.noise, 3),
        month=pd.period_range("2020-01", periods=200, freq="M"),
        alley=np.where(shop.index % 3, "NA", "paved"),
        veneer=np.where(shop.index % 40, np.where(shop.index % 2, "None", "brick"), "NA"),
        zip=np.where(shop.index % 4, "01234", "90210"),
    ).drop(columns="id")
    frame.to_csv("shop.csv", index=False)
    run = api.load(nnrun(f"train {config()} {QUICK}").run)
    frame.loc[0, "colour"] = "NA"  # which training never had
    frame.to_csv("new.csv", index=False)
    expected = run.predict("new.csv")
    assert not expected["flags"].str.contains("unseen").any()
    for rows in (frame, pd.read_csv("new.csv")):
        answers = run.predict(rows)
        pd.testing.assert_frame_equal(answers.drop(columns="flags"), expected.drop(columns="flags"))
        assert not answers["flags"].str.contains("alley|unseen").any()


def test_a_run_whose_cells_are_now_read_otherwise_is_not_trained_on(nnrun, shop, config):
    run = nnrun(f"train {config()} {QUICK}").run
    record = json.loads((run / "run.json").read_text())
    record["data"]["columns"][0]["filled"] = 180  # as merged cells once were
    (run / "run.json").write_text(json.dumps(record))
    assert '"size" are read otherwise' in nnrun(f"resume {run} --epochs 30", status=2).err
