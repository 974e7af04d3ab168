"""Folders that release 0.1.0 wrote from generated data, and the answers that it gave for them.

Their tables hold cells that are typed otherwise today, so nothing may be inferred again. To stay
small, the ensemble is kept without its checkpoint and ONNX copy, and all without their pages.
"""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

STORED = Path(__file__).parents[1] / "format_1"
INPUTS = {
    "ensemble": "new_people.csv",
    "images": "new_pictures",
    "arrays": "new_steps.npz",
    "sweep": "new_points.parquet",
    "crossval": "new_points.parquet",
}


@pytest.fixture(autouse=True)
def copied(nnrun):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)


def assert_answers(nnrun, run, rows, recorded, tolerance=1e-5):
    nnrun(f"predict {run} {rows} --output now.csv")
    now, then = pd.read_csv("now.csv"), pd.read_csv(recorded)
    pd.testing.assert_frame_equal(now, then, rtol=tolerance, atol=1e-6)


def newest(name):
    return max(Path("outputs", name).glob("2*"))


@pytest.mark.parametrize("runtime", ["onnx", "keras"])
def test_a_stack_on_a_table_gives_the_same_answers(nnrun, runtime):
    if runtime == "keras":
        Path("run/model.onnx").unlink()
    assert_answers(nnrun, "run", "rows.csv", "answers.csv")
    assert nnrun("evaluate run --json").json["status"] == "complete"


@pytest.mark.parametrize("name", INPUTS)
def test_every_kind_of_run_gives_the_same_answers(nnrun, name):
    # The recorded answers are of the trial that began last, and the name stands for the winner.
    trials = {
        json.loads(p.read_text())["created"]: p.parent
        for p in Path("outputs/sweep").glob("*/run.json")
    }
    run = trials[max(trials)] if name == "sweep" else name
    assert_answers(nnrun, run, f"data/{INPUTS[name]}", f"answers/{name}.csv")


@pytest.mark.parametrize("name", ["ensemble", "images", "arrays"])
def test_a_report_from_the_data_comes_to_the_stored_verdict(nnrun, name):
    def verdict():
        headline = json.loads((newest(name) / "analysis.json").read_text())["verdict"]["headline"]
        return [headline["value"], *(each["value"] for each in headline["comparisons"])]

    stored = verdict()
    assert "could not be loaded" not in nnrun(f"report {name}").err
    assert verdict()[: len(stored)] == pytest.approx(stored, rel=1e-3)


@pytest.mark.parametrize("name", [None, "images", "arrays", "sweep"])
def test_a_finished_run_trains_on(nnrun, name):
    run = newest(name) if name else Path("run")
    longer = nnrun(f"resume {run} --epochs 8 --no-report --json").run
    stored, history = (pd.read_csv(each / "history.csv") for each in (run, longer))
    pd.testing.assert_frame_equal(history[: len(stored)], stored)
    assert len(history) == 8
    samples = [(each / "sample.npy").read_bytes() for each in (run, longer)]
    assert samples[0] == samples[1]


def test_an_interrupted_run_ends_as_it_would_have(nnrun):
    assert nnrun("resume interrupted --no-report --json").json["epochs"] == 150
    # Ninety epochs on another processor round a little differently.
    assert_answers(nnrun, "interrupted", "data/new_people.csv", "answers/interrupted.csv", 2e-3)


@pytest.mark.parametrize("command", ["sweep sweep.yaml", "crossval crossval.yaml --folds 2"])
def test_a_study_is_shown_and_its_trials_are_not_mixed_with_new_ones(nnrun, command):
    name = command.split()[0]
    (study,) = Path("outputs", name).glob(f"{name}-*")
    assert "Report:" in nnrun(f"report {study}").out
    runs = {path: path.read_bytes() for path in Path().rglob("run.json")}
    result = nnrun(f"{command} --json")
    assert "another version of nnrun" in result.err
    assert not any(line.get("reused") for line in result.lines)
    assert all(path.read_bytes() == content for path, content in runs.items())


@pytest.mark.parametrize("name", ["ensemble", "images"])
def test_a_new_run_starts_from_one(nnrun, name):
    (run,) = Path("outputs", name).iterdir()
    settings = f"--set model.weights={run} --set fit.epochs=1 --set fit.learning_rate=0"
    result = nnrun(f"train {run}/config.yaml {settings} --no-report --json")
    assert "Loaded: " in result.err and "Not loaded" not in result.err
    stored = json.loads((run / "metrics.json").read_text())
    for part in stored:
        assert result.json["metrics"][part] == pytest.approx(stored[part], rel=1e-3, abs=1e-5)


def test_a_marker_that_an_old_model_learnt_as_a_value_stays_one(nnrun):
    points = pd.read_parquet("data/new_points.parquet").assign(a=-999.9)
    points.astype({"a": "float32"}).to_parquet("marked.parquet")
    rows = nnrun("predict sweep marked.parquet --set dataset.missing=-999.9").rows
    assert {row["flags"] for row in rows} == {"range:a"}


def test_a_fold_does_not_know_its_rows(nnrun):
    fold = next(Path("outputs").glob("crossval/crossval-*/**/run.json")).parent
    assert "`nnrun crossval` command again" in nnrun(f"resume {fold} --epochs 8", status=2).err


def test_runs_are_listed_compared_and_exported(nnrun):
    assert [line["status"] for line in nnrun("runs --json").lines].count("complete") == 6
    assert [line["same_rows"] for line in nnrun("compare sweep --json").lines] == [True, True]
    assert nnrun("export ensemble --format onnx --output e --json").json["difference"] < 1e-4
