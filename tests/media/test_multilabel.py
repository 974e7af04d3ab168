"""Several labels for each row."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

LABELS = ["cold", "rare", "wet"]


@pytest.fixture
def weather(random):
    a, b, c = random.normal(size=(3, 900)).round(2)
    noise = random.normal(0, 0.5, (3, 900))
    columns = {"cold": a + noise[0] > 0, "rare": c + 2 * noise[1] > 2, "wet": b + noise[2] > 0.5}
    return pd.DataFrame({"a": a, "b": b, "c": c} | columns)


def as_tags(frame):
    tags = [", ".join(np.array(LABELS)[row]) for row in frame[LABELS].to_numpy()]
    return frame.drop(columns=LABELS).assign(y=tags)


@pytest.mark.parametrize("form", ["columns", "tags"])
def test_scores_thresholds_and_dumps(nnrun, write, weather, form):
    dataset = {"target": LABELS} if form == "columns" else {"task": "multilabel"}
    file = write(weather if form == "columns" else as_tags(weather), dataset, fit={"epochs": 4})
    result = nnrun(f"train {file} --json")
    dump, scores = pd.read_csv(result.run / "predictions.csv"), result.json["metrics"]["test"]
    truth, chosen, given = (
        dump[[f"{r}_{n}" for n in LABELS]] for r in ("truth", "prediction", "p")
    )
    assert (truth.to_numpy() == weather[LABELS].to_numpy()[dump.row - 1]).all()
    for mean in ("micro", "macro"):
        assert scores[f"{mean}_f1"] == pytest.approx(f1_score(truth, chosen, average=mean))
    assert scores["micro_f1"] > 0.7

    thresholds = json.loads((result.run / "head.json").read_text())["thresholds"]
    assert thresholds[1] < 0.45 and ((given >= thresholds).to_numpy() == chosen.to_numpy()).all()
    again = pd.DataFrame(nnrun("predict t t.csv").rows).iloc[dump.row - 1]
    assert (again[chosen.columns].astype(int).to_numpy() == chosen.to_numpy()).all()
    verdict = json.loads((result.run / "analysis.json").read_text())["verdict"]
    outcomes = {each["baseline"]: each["outcome"] for each in verdict["headline"]["comparisons"]}
    assert outcomes["constant guess"] == "better" and len(outcomes) == 3


def test_test_rows_choose_no_threshold(nnrun, write, weather):
    found = []
    for change in (False, True):
        weather[700:].assign(rare=weather.rare ^ change).to_csv("test.csv", index=False)
        file = write(weather[:700], {"target": LABELS, "test_path": "test.csv"}, linear=3)
        found.append((nnrun(f"train {file} --no-report --json").run / "head.json").read_text())
    assert found[0] == found[1]


@pytest.mark.parametrize("count", [6, 20])
def test_tags_of_texts(nnrun, write, random, sentence, count):
    sets = [random.choice(count, random.integers(1, 4), False) for _ in range(700)]
    texts = [sentence(*(f"word{chr(97 + k) * 3}" for k in each)) for each in sets]
    file = write(
        {"text": texts, "y": ["|".join(map("t{}".format, s)) for s in sets]}, fit={"epochs": 15}
    )
    result = nnrun(f"train {file} --json")
    assert result.json["metrics"]["test"]["macro_f1"] > 0.9
    assert f"({count} labels)" in result.err


@pytest.mark.parametrize(
    ("names", "join"),
    [
        (["Comédie", "Drama", "War", "Sci Fi", "Noir", "Epic"], json.dumps),
        (
            ["Comedy", "Drama", "War", "Sci Fi", "Noir", "Epic"],
            lambda tags: "{" + ",".join(f'"{t}"' if " " in t else t for t in tags) + "}",
        ),
        (["1", "2", "7", "12", "20", "27"], ",".join),
    ],
)
def test_lists_as_programs_write_them(nnrun, write, random, names, join):
    sets = [random.choice(names, random.integers(1, 4), False).tolist() for _ in range(200)]
    cells = [*map(join, sets), *["NA"] * ("Drama" in names)]
    file = write({"x": random.normal(size=len(cells)), "y": cells}, linear=6)
    data = nnrun(f"check {file} --json").json["data"]
    counts = {name: sum(by_part.values()) for name, by_part in data["classes"].items()}
    assert counts == {name: sum(name in each for each in sets) for name in names}


def test_evaluate_names_labels_that_are_new(nnrun, write, random):
    frame = pd.DataFrame({"x": random.normal(size=90), "y": ["a|b", "a", "c|b", "c", "d|b"] * 18})
    nnrun(f"train {write(frame, linear=4)} --no-report")
    frame.assign(y=frame.y + "|fresh").to_csv("new.csv", index=False)
    assert 'does not know them: "fresh"' in nnrun("evaluate t new.csv").err


def test_own_layers_and_many_runs(nnrun, write, weather):
    layers = [{"type": "Dense", "units": 3, "activation": "softmax"}]
    fit = {"epochs": 3, "learning_rate": 0.05, "metrics": ["micro_f1", "Precision"]}
    sweep = {"grid": {"fit.epochs": [1, 3]}}
    file = write(weather, {"target": LABELS}, model={"layers": layers}, fit=fit, sweep=sweep)
    assert "activation: sigmoid" in nnrun(f"check {file}", status=2).err
    for command in ("sweep", "crossval --folds 2"):
        result = nnrun(f"{command} {file} --jobs 1 --set model.layers.0.activation=linear")
        assert "micro_f1" in result.out
    assert 0.7 < nnrun("evaluate t t.csv --json").json["metrics"]["test"]["micro_f1"] < 1
