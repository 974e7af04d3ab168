"""Real processes, killed while they train: locally, and on a Dask cluster on 127.0.0.1."""

import json
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

SLOW = "--set fit.epochs=600"


def when(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def training_below(folder):
    return [path for path in folder.rglob("history.csv") if path.stat().st_size > 300]


def alone(nnrun, seed):
    command = f"train shop.yaml {SLOW} --set seed={seed} --set split.seed=0 --out alone"
    return nnrun(f"{command} --no-report --json").json["metrics"]


def test_ctrl_c_leaves_no_worker_and_the_same_command_finishes(
    nnrun, spawn, shop, config, tmp_path
):
    command = f"sweep {config()} {SLOW} --seeds 2 --json"
    process = spawn(f"{command} --jobs 2")
    when(lambda: training_below(tmp_path))
    engines = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGINT)
    assert "same command again" in process.communicate()[1]
    assert process.returncode == 130
    assert engines and not psutil.wait_procs(engines, timeout=10)[1]

    begun = nnrun("runs --json").lines
    assert {run["status"] for run in begun} == {"interrupted"}
    finished = nnrun(command).lines
    assert {run["run"] for run in begun} <= {run["run"] for run in finished}
    assert finished[0]["metrics"] == alone(nnrun, 0)


@pytest.fixture
def cluster(tmp_path_factory):
    """A scheduler's address, and a way to add a worker that cannot see the caller's folder."""
    pytest.importorskip("distributed")
    home, processes = tmp_path_factory.mktemp("cluster"), []

    def start(module, *arguments, folder=home):
        command = [sys.executable, "-m", f"distributed.cli.{module}", *arguments]
        command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        environment = psutil.Process().environ() | {"TMPDIR": str(folder)}
        processes.append(
            subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL)
        )
        return processes[-1]

    def add_worker():
        folder = tmp_path_factory.mktemp("worker")
        return start("dask_worker", address, "--nthreads", "1", "--no-nanny", folder=folder), folder

    start("dask_scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
    file = home / "scheduler.json"
    when(lambda: file.exists() and file.read_text().rstrip().endswith("\n}"))
    address = json.loads(file.read_text())["address"]
    yield address, add_worker
    for process in processes:
        process.kill()
        process.wait()


def test_a_cluster_survives_a_killed_worker(nnrun, spawn, shop, config, cluster):
    address, add_worker = cluster
    doomed, its_folder = add_worker()
    process = spawn(f"sweep {config()} {SLOW} --seeds 2 --scheduler {address} --json")
    when(lambda: training_below(its_folder))
    doomed.kill()
    survivor, _ = add_worker()
    out, err = process.communicate()
    assert process.returncode == 0, err
    assert not psutil.Process(survivor.pid).children()

    lines = {line["overrides"]["seed"]: line for line in map(json.loads, out.splitlines())}
    assert [lines[seed]["status"] for seed in (0, 1)] == ["complete"] * 2
    assert lines[1]["metrics"] == alone(nnrun, 1)
    run = Path(lines[1]["run"])
    assert "path: ../../../shop.csv" in (run / "config.yaml").read_text()
    assert len(nnrun(f"predict {run} shop.csv").rows) == 200


def test_code_and_earlier_weights_travel_to_a_cluster(nnrun, shop, config, cluster):
    address, add_worker = cluster
    add_worker()
    nnrun(f"train {config()} --no-report")
    Path("mine.py").write_text("def cubed(y, p):\n    return abs(y - p)[:, 0] ** 3\n")
    file = config(
        file="on.yaml", model={"weights": "shop"}, fit={"loss": "mine.py:cubed", "epochs": 2}
    )
    command = f"sweep {file} --grid fit.batch_size=16 --allow-code --json"
    remote = nnrun(f"{command} --scheduler {address}")
    assert (remote.run / "mine.py").read_text() == Path("mine.py").read_text()
    again = nnrun(f"train {remote.run}/config.yaml --allow-code --no-report --json")
    assert again.json["metrics"] == remote.json["metrics"]


def test_a_workers_own_oserror_fails_one_trial(nnrun, shop, config, cluster):
    import distributed

    address, add_worker = cluster
    add_worker()
    with distributed.Client(address, set_as_default=False) as client:
        client.wait_for_workers(1)
        client.run(exec, "import tempfile; tempfile.tempdir = '/no/such/folder'", {})
        result = nnrun(f"sweep {config()} --seeds 2 --scheduler {address} --json", status=1)
        client.run(exec, "import tempfile; tempfile.tempdir = None", {})
    assert [line["status"] for line in result.lines] == ["failed"] * 2
    assert "/no/such/folder" in result.lines[0]["error"] and "is lost" not in result.err


def test_a_killed_engine_costs_one_trial(nnrun, engine, shop, config, tmp_path):
    def kill():
        when(lambda: training_below(tmp_path))
        psutil.Process(engine.pid).kill()

    threading.Thread(target=kill, daemon=True).start()
    result = nnrun(f"sweep {config()} --grid fit.epochs=100000,1 --json", status=1)
    assert [line["status"] for line in result.lines] == ["failed", "complete"]
    assert "was killed" in result.lines[0]["error"]
