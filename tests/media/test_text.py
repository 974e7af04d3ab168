"""Columns of text and of tags, with nothing downloaded."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nnrun as api

SOFTMAX = {"type": "Dense", "units": 3, "activation": "softmax"}


def kinds(nnrun, file):
    data = nnrun(f"check {file} --json").json["data"]
    return {column["name"]: column["kind"] for column in data["columns"]}, data["left_out"]


def test_text_is_learnt_from_and_every_door_agrees(nnrun, write, messages, serving):
    result = nnrun(f"train {write(messages)} --json")
    assert result.json["metrics"]["test"]["accuracy"] > 0.95
    stored = pd.read_csv(result.run / "predictions.csv")
    texts = messages.text[stored.row - 1].tolist()
    with serving(result.run) as post:
        served = post(json=[{"text": text} for text in texts]).json()
    typed = nnrun(["predict", "t", *(f"--row=text={text}" for text in texts)]).rows
    for answers in (pd.DataFrame(served), pd.DataFrame(typed), api.load("t").predict(texts)):
        assert answers.p_login.astype(float).tolist() == pytest.approx(stored.p_login, abs=1e-5)


def test_odd_texts_get_flags(nnrun, write, messages):
    nnrun(f"train {write(messages, linear=3)} --no-report")
    texts = ["", "   ", "ξξξ", "refund " * 9000, "x, a=b, REFUND"]
    answers = api.load("t").predict(texts)
    assert answers["flags"].tolist() == [*["filled:text"] * 2, "unseen:text", "cut:text", ""]
    assert nnrun(["predict", "t", "--row", f"text={texts[-1]}"]).rows[0]["prediction"] == "billing"


@pytest.mark.parametrize("first", [0x4E00, 0x0E01])  # Chinese and Thai
def test_scripts_without_spaces(nnrun, write, random, first):
    letters, y = [chr(first + at) for at in range(40)], random.integers(0, 2, 200)
    pieces = ([*random.choice(letters[4:], 12), letters[2 * k] + letters[2 * k + 1]] for k in y)
    file = write({"text": ["".join(random.permutation(each)) for each in pieces], "y": y}, linear=1)
    assert nnrun(f"train {file} --no-report --json").json["metrics"]["test"]["accuracy"] > 0.9


def test_many_classes_get_one_linear_layer_that_its_config_repeats(nnrun, write, random, sentence):
    y = random.integers(0, 20, 600)
    texts = [sentence(f"topic{chr(97 + k) * 3}") for k in y]
    file = write({"text": texts, "y": [*map("c{}".format, y)]})
    first = nnrun(f"train {file} --json")
    assert first.json["metrics"]["test"]["accuracy"] > 0.95
    verdict = json.loads((first.run / "analysis.json").read_text())["verdict"]
    assert verdict["baseline_scores"]["linear model"]["accuracy"] > 0.9
    again = nnrun(["train", first.run / "config.yaml", "--no-report", "--json"])
    assert again.json["metrics"] == first.json["metrics"]


def test_weak_text_does_not_drown_a_table_with_many_classes(nnrun, write, random, sentence):
    y = random.integers(0, 16, 900)
    topics = np.where(random.random(900) < 0.6, y, random.integers(0, 16, 900))
    frame = pd.DataFrame({"a": y // 4, "b": y % 4}) + random.uniform(0, 0.7, (900, 2)).round(3)
    frame["note"] = [
        sentence(f"topic{chr(97 + k) * 3}", f"w{random.integers(900)}") for k in topics
    ]
    file = write(frame.assign(y=[*map("c{}".format, y)]), fit={"epochs": 12})
    assert nnrun(f"train {file} --no-report --json").json["metrics"]["test"]["accuracy"] > 0.93


@pytest.mark.parametrize(("noise", "are_kept_together"), [(0, True), (5, False)])
def test_one_text_in_rows_that_differ(nnrun, write, random, sentence, noise, are_kept_together):
    frame = pd.DataFrame({"text": [sentence(f"w{n}") for n in range(150)]})
    frame = pd.concat([frame.assign(y=random.normal(size=150))] * 3)
    frame = frame.assign(x=random.normal(size=450), y=frame.y + random.normal(0, 0.05 + noise, 450))
    warnings = nnrun(f"check {write(frame)} --json").json["warnings"]
    assert any("300 copied rows" in each["message"] for each in warnings) == are_kept_together


def test_tags_and_queries_that_decide_the_target_stay_inputs(nnrun, write, random):
    words = np.array([f"w{letter}" for letter in "abcdefghijkl"])
    lists = [random.choice(words, 3, False) for _ in range(80)] * 6
    for kind, join in (("tags", ", ".join), ("text", " ".join)):
        frame = {"cell": [*map(join, lists)], "x": random.normal(size=480)}
        file = write(frame | {"y": ["yes" if {"wa", "wb"} & {*each} else "no" for each in lists]})
        assert kinds(nnrun, file)[0]["cell"] == kind


def test_text_and_table_beat_either_and_idle_text_does_no_harm(nnrun, write, random, sentence):
    x, is_good = random.normal(size=500), random.random(500) < 0.5
    frame = pd.DataFrame({"x": x.round(2), "y": x + 2 * is_good + random.normal(0, 0.3, 500)})
    frame["review"] = [sentence("superb" if each else "dreadful") for each in is_good]
    frame["idle"] = [sentence(f"w{random.integers(300)}") for _ in x]
    result = nnrun(f"train {write(frame, fit={'epochs': 20})} --json")
    assert result.json["metrics"]["test"]["rmse"] < 0.4
    harm = json.loads((result.run / "analysis.json").read_text())["importance"]["by_column"]
    assert harm["review"] > 0.5 and harm["idle"] < 0.05


def test_names_are_left_out_unless_they_tell_much(nnrun, write, random, shared_data):
    titanic = pd.read_csv(shared_data / "titanic.csv").rename(columns={"Survived": "y"})
    assert kinds(nnrun, write(titanic))[1]["Name"] == "text that adds little"
    y = random.choice(["Sofa", "Lamp"], 300)
    names = [f"{kind} Model{random.integers(9999)}" for kind in y]
    file = write({"name": names, "x": random.normal(size=300), "y": y})
    assert kinds(nnrun, file)[0]["name"] == "text"


def test_own_layers_take_a_column_by_name(nnrun, write, messages, random):
    layers = [
        {"type": "Dense", "units": 8, "inputs": ["text"], "name": "text_1"},
        {"type": "Concatenate", "inputs": ["text_1", "table"]},
        SOFTMAX,
    ]
    frame = messages.assign(x=random.normal(size=len(messages)))
    file = write(frame, model={"layers": layers}, fit={"epochs": 10, "learning_rate": 0.01})
    assert nnrun(f"train {file} --no-report --json").json["metrics"]["test"]["accuracy"] > 0.9
    refusal = nnrun(f"train {file} --set model.layers.0.inputs=[message]", status=2).err
    assert "model.layers.0.inputs" in refusal and '"message"' in refusal


def test_repeated_texts_stay_on_one_side(nnrun, write, messages, random):
    frame = pd.concat([messages.assign(y=random.permutation(messages.y))] * 3)
    result = nnrun(f"train {write(frame)} --no-report --json")
    assert result.json["metrics"]["test"]["accuracy"] < 0.6
    assert result.json["warnings"][0]["kind"] == "copies"


@pytest.mark.parametrize("model", [None, {"layers": [SOFTMAX]}])
def test_going_on_and_many_runs(nnrun, write, messages, model):
    file = write(messages, model=model, fit={"epochs": 2})
    whole = nnrun(f"train {file} --set fit.epochs=3 --set fit.callbacks=[] --no-report --json")
    if model:  # the default's averaging depends on its epochs
        short = nnrun(f"train {file} --set fit.callbacks=[] --no-report --json")
        longer = nnrun(["resume", short.run, "--epochs", 3, "--no-report", "--json"])
        assert longer.json["metrics"] == whole.json["metrics"]
    assert "stratified folds" in nnrun(f"crossval {file} --folds 2 --jobs 1").out
    nnrun(["report", whole.run])
    assert (whole.run / "plots" / "confusion.png").is_file()
    write(
        messages.assign(text=messages.text + " hello"),
        model={"weights": str(whole.run)},
        fit={"epochs": 25 if model else 6},
    )
    assert nnrun(f"train {file} --no-report --json").json["metrics"]["test"]["accuracy"] > 0.9


def test_the_page_shows_mistakes_as_text(nnrun, write, messages):
    messages[:60].assign(text="<b>refund</b> " + messages.text, y="login").to_csv(
        "b.csv", index=False
    )
    run = nnrun(f"train {write(messages, {'test_path': 'b.csv'}, linear=3)} --json").run
    cards = (run / "report.html").read_text().partition("Worst mistakes")[2]
    assert cards.count("&lt;b&gt;refund&lt;/b&gt;") == 12 and re.search(r"billing \(\d+%\)", cards)


def test_an_export_says_enough_to_make_the_inputs(nnrun, write, messages):
    nnrun(f"train {write(messages, model={'layers': [SOFTMAX]})} --no-report")
    nnrun("export t --format onnx --output out")
    described = json.loads(Path("out/inputs.json").read_text())
    (encoder,) = json.loads(Path("out/preprocess.json").read_text())["encoders"]
    assert described["shape"] == [None, len(encoder["vocabulary"]["terms"]) + 1]
    assert {"refund", "please help", "#<ref"} <= {*encoder["vocabulary"]["terms"]}


@pytest.mark.parametrize("join", [", ".join, "|".join, str, json.dumps])
def test_tags_as_an_input(nnrun, write, random, join):
    foods = ["Thai", "Salads", "Fast Food", "Pizza", "Vegan", "Sushi", "Tapas"]
    lists = [random.choice(foods, random.integers(1, 4), False).tolist() for _ in range(300)]
    y = [
        5 * ("Sushi" in each) - 3 * ("Fast Food" in each) + random.normal(0, 0.1) for each in lists
    ]
    file = write({"food": [*map(join, lists)], "y": y}, linear=1)
    assert kinds(nnrun, file)[0] == {"food": "tags"}
    assert nnrun(f"train {file} --no-report --json").json["metrics"]["test"]["rmse"] < 0.4
    known, odd = api.load("t").predict([{"food": "sushi;Thai"}, {"food": "Thai, Moss"}])["flags"]
    assert (known, odd) == ("", "unseen:food")


def test_a_town_with_its_state_is_a_category(nnrun, write, random):
    towns = [
        f"{town}, {state}" for town in ("Salem", "Dover", "Troy") for state in ("NY", "OH", "NH")
    ]
    file = write({"town": random.choice(towns, 200), "y": np.arange(200) % 2})
    assert kinds(nnrun, file)[0] == {"town": "category"}
