"""Which run a name means, the room that runs take, and MLflow."""

import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import requests

from nnrun.runs.folder import RunFolder

QUICK = {"epochs": 3}
GRID = "--grid fit.learning_rate=0.1,0.00001 --jobs 1 --json"


def test_after_a_sweep_its_name_means_its_winner(nnrun, shop, config):
    file = config(fit=QUICK)
    nnrun(f"train {file} --no-report")
    winner, _ = nnrun(f"sweep {file} {GRID}").lines
    assert Path(winner["study"], "report.html").is_file()
    for reference in ("shop", winner["study"]):
        assert f"Run: {winner['run']}" in nnrun(["predict", reference, "shop.csv"]).err
    later = nnrun(f"train {file} --no-report --json").json["run"]
    assert f"Run: {later}" in nnrun("predict shop shop.csv").err
    named = nnrun(f"train {config(fit=QUICK, name='other')} --no-report --json").json["run"]
    assert f"Run: {named}" in nnrun("predict shop.yaml shop.csv").err


def test_clean_lists_first_and_takes_only_old_runs(nnrun, shop, config):
    file = config(fit=QUICK)
    winner, loser = (Path(line["run"]) for line in nnrun(f"sweep {file} {GRID}").lines)
    old, live, noted, newest = (
        Path(nnrun(f"train {file} --no-report --json").json["run"]) for _ in range(4)
    )
    (noted / "plots").mkdir()
    (noted / "plots/slide.png").touch()
    study = next(Path("outputs/shop").glob("sweep-*")).rename("outputs/shop/rates")
    for name in ("backup/shop", "shop.v2"):
        nnrun(f"clean {name} --yes", status=2)
    (other := Path("outputs/shop/20200101-000000-abcd")).mkdir()
    (other / "model.keras").touch()
    RunFolder(live).update(status="running")
    with RunFolder(live).held():
        listed = nnrun("clean shop --keep 1")
        assert [line.split()[-1] for line in listed.out.splitlines()] == [str(loser), str(old)]
        assert old.is_dir() and "add --yes" in listed.err
        nnrun("clean --keep 1 --yes")
    assert {*Path("outputs/shop").iterdir()} == {study, winner, live, noted, newest, other}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture(params=["store", "server"])
def tracker(request, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    store = f"sqlite:///{tmp_path}/mlflow.db"
    if request.param == "store":
        yield store
        return
    import psutil

    url = f"http://127.0.0.1:{(port := free_port())}"
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    options = ["--backend-store-uri", store, "--port", str(port), "--workers", "1"]
    command = [sys.executable, "-m", "mlflow", "server", *options]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                try:
                    requests.get(f"{url}/health", timeout=60)
                    break
                except requests.ConnectionError:
                    time.sleep(0.2)
            yield url
        finally:
            for process in [*psutil.Process(server.pid).children(recursive=True), server]:
                process.kill()


def test_runs_and_sweeps_are_logged_once(nnrun, shop, config, tracker, spawn):
    from mlflow import MlflowClient

    file = config(fit=QUICK)
    command = ["train", file, "--mlflow", tracker, "--json"]
    if tracker.startswith("http"):  # for which MLflow would print a link among the results
        out, err = spawn(command).communicate()
    else:
        out, err = (result := nnrun(command)).out, result.err
    assert "Logged to MLflow" in err and out.count("\n") == 1
    for _ in range(2):
        lines = nnrun(f"sweep {file} {GRID} --mlflow {tracker}").lines
    client = MlflowClient(tracker)
    logged = client.search_runs([client.get_experiment_by_name("shop").experiment_id])
    runs = {run.info.run_name: run for run in logged}
    assert len(logged) == 4 and {run.info.status for run in logged} == {"FINISHED"}
    parent = runs.pop(Path(lines[0]["study"]).name).info.run_id
    for line in lines:
        trial = runs.pop(Path(line["run"]).name).data
        assert trial.tags["mlflow.parentRunId"] == parent
        assert float(trial.params["fit.learning_rate"]) == line["overrides"]["fit.learning_rate"]
        assert trial.metrics["test_rmse"] == line["metrics"]["test"]["rmse"]
    (single,) = (run.info.run_id for run in runs.values())
    assert [each.step for each in client.get_metric_history(single, "val_loss")] == [1, 2, 3]
    for run in (single, parent):
        assert "report.html" in [each.path for each in client.list_artifacts(run)]


def test_a_tracker_that_is_down_costs_no_run(nnrun, shop, config, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    uri = f"http://me:secret@127.0.0.1:{free_port()}"
    result = nnrun(f"train {config(fit=QUICK)} --no-report --json --mlflow {uri}")
    assert result.json["status"] == "complete"
    assert "Not logged to MLflow" in result.err and "secret" not in result.err
