"""Nothing lost: real processes, real signals, and the numbers of an unbroken run."""

import json
import re
import resource
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from nnrun.runs.folder import RunFolder

QUICK = "--no-report --json"
STORED_RUN = Path(__file__).parents[1] / "format_1"

# Every kind of state that a resume must carry: dropout, batch norm, averages, two callbacks.
LAYERS = [
    {"type": "Dense", "units": 8, "activation": "relu"},
    {"type": "BatchNormalization"},
    {"type": "Dropout", "rate": 0.2},
    {"type": "Dense", "units": 1},
]
FIT = {
    "optimizer": {"type": "AdamW", "use_ema": True, "ema_momentum": 0.5},
    "learning_rate": 0.03,
    "steps_per_epoch": 3,
    "callbacks": [
        {"type": "ReduceLROnPlateau", "patience": 3, "factor": 0.98, "cooldown": 2},
        {"type": "EarlyStopping", "patience": 10_000},
    ],
}


@pytest.fixture
def stateful(shop, config):
    return lambda epochs: config(model={"layers": LAYERS}, fit=FIT | {"epochs": epochs})


def assert_same_numbers(run, other):
    for name in ("history.csv", "predictions.csv", "metrics.json"):
        assert (run / name).read_bytes() == (other / name).read_bytes(), name
    with np.load(run / "checkpoint.npz") as ours, np.load(other / "checkpoint.npz") as theirs:
        assert all(np.array_equal(ours[name], theirs[name]) for name in ours if name != "state")


def wait_for(pattern, process):
    while not (found := list(Path().glob(pattern))):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)
    return found[0]


def assert_gone(processes):
    deadline = time.monotonic() + 20
    for process in processes:
        try:
            while process.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline
                time.sleep(0.01)
        except psutil.NoSuchProcess:
            continue


def test_a_run_stopped_again_and_again_ends_as_an_unbroken_one(nnrun, spawn, stateful):
    config = stateful(400)
    unbroken = nnrun(f"train {config} --out unbroken {QUICK}").run
    # A shorter run's last checkpoint stands in for one written on the way, seconds later.
    shorter = nnrun(f"train {config} --out shorter --set fit.epochs=37 {QUICK}").run
    command, run = f"train {config}", None
    for number in (signal.SIGKILL, signal.SIGINT, signal.SIGTERM):
        process = spawn(f"{command} --no-report")
        run = wait_for("outputs/shop/*/history.csv", process).parent
        workers = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGSTOP)
        assert RunFolder(run).status == "running"
        assert "still going" in nnrun(f"resume {run}", status=2).err
        process.send_signal(number)
        process.send_signal(signal.SIGCONT)
        message = process.communicate()[1]
        if number != signal.SIGKILL:
            assert (process.returncode, message.splitlines()[-1]) == (
                130,
                f"Finish the run with: nnrun resume {run}",
            )
        assert len(workers) == 1
        assert_gone(workers)
        assert RunFolder(run).status == "interrupted"
        assert "nnrun resume" in nnrun("predict shop shop.csv", status=2).err
        (run / "history.csv").unlink()
        shutil.copy(shorter / "checkpoint.npz", run)
        command = "resume shop"
    resumed = nnrun(f"resume shop {QUICK}")
    assert (
        "\n   20  " not in resumed.err
        and "\n   60  " in resumed.err
        and resumed.run == run.absolute()
    )
    assert_same_numbers(run, unbroken)
    assert "complete already" in nnrun("resume shop").err


def test_more_epochs_go_to_a_new_folder_and_equal_one_long_run(nnrun, stateful):
    long = nnrun(f"train {stateful(60)} {QUICK}").run
    short = nnrun(f"train {stateful(25)} {QUICK}").run
    before = {path: path.read_bytes() for path in short.iterdir()}
    assert_same_numbers(nnrun(f"resume {short} --epochs 60 {QUICK}").run, long)
    assert before == {path: path.read_bytes() for path in short.iterdir()}
    assert pd.read_csv(long / "history.csv").learning_rate.nunique() > 2
    assert "already has 25" in nnrun(f"resume {short} --epochs 20", status=2).err


def test_more_epochs_go_on_from_the_checkpoint_under_the_first_schedule(nnrun, shop, config):
    rate = {"type": "PolynomialDecay", "initial_learning_rate": 0.1, "end_learning_rate": 0.01}
    short = nnrun(f"train {config(fit={'epochs': 4, 'learning_rate': rate})} {QUICK}").run
    longer = nnrun(f"resume {short} --epochs 7 {QUICK}")
    assert re.findall(r"^ +(\d+)  ", longer.err, re.MULTILINE) == ["5", "6", "7"]
    rates = pd.read_csv(longer.run / "history.csv").learning_rate
    assert rates[0] > 0.07 and list(rates[3:]) == pytest.approx([0.01] * 4)
    assert longer.json["overrides"] == {"fit.epochs": 7}


def test_changed_data_or_settings_are_refused(nnrun, shop, stateful):
    run = nnrun(f"train {stateful(2)} {QUICK}").run
    shop[1:].to_csv("shop.csv", index=False)
    assert "The data has changed" in nnrun(f"resume {run} --epochs 9", status=2).err
    (run / "config.yaml").write_text((run / "config.yaml").read_text().replace("0.03", "0.5"))
    assert "has been edited" in nnrun(f"resume {run} --epochs 9", status=2).err


def test_a_killed_engine_fails_the_run_which_can_then_be_resumed(nnrun, spawn, stateful):
    process = spawn(f"train {stateful(450)} --no-report")
    run = wait_for("outputs/shop/*/history.csv", process).parent
    psutil.Process(process.pid).children()[0].kill()
    assert "was killed" in process.communicate()[1] and process.returncode == 1
    assert RunFolder(run).status == "failed"
    assert nnrun(f"resume shop {QUICK}").json["status"] == "complete"


def test_a_disk_that_fills_never_passes_for_complete(nnrun, spawn, stateful):
    def allow_small_files_only():
        resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))

    process = spawn(f"train {stateful(3)} --no-report", preexec_fn=allow_small_files_only)
    assert "Cannot write" in process.communicate()[1] and process.returncode == 1
    (run,) = Path("outputs/shop").iterdir()
    assert RunFolder(run).status == "failed" and not list(run.glob(".partial*"))
    assert nnrun(f"resume shop {QUICK}").json["status"] == "complete"


def test_an_output_folder_that_cannot_be_made(nnrun, stateful):
    assert (
        "Cannot write shop.csv/shop" in nnrun(f"train {stateful(1)} --out shop.csv", status=1).err
    )


def test_closed_pipes(nnrun, spawn, shop, stateful):
    unread = spawn(f"train {stateful(3)} {QUICK}")
    unread.stderr.close()
    assert json.loads(unread.stdout.read())["status"] == "complete"
    (head := spawn("predict shop shop.csv")).stdout.close()
    assert (head.stderr.read().splitlines()[1:], head.wait()) == ([], 141)  # but the run's name


def test_what_cannot_fit_in_memory_is_refused_by_name(nnrun, shop, config):
    for setting, value, place in (
        ("model.layers.0.units", 100_000_000_000, "model.layers.0.units"),
        ("fit.steps_per_epoch", 10**13, "fit.steps_per_epoch"),
    ):
        message = nnrun(f"train {config()} --set {setting}={value}", status=2).err
        assert place in message and "GB of memory" in message
    wide = "[{type: RepeatVector, n: 100000000}, GlobalMaxPooling1D, {type: Dense, units: 1}]"
    assert "fit.batch_size" in nnrun(["train", "shop.yaml", "--set", f"model.layers={wide}"], 2).err
    Path("p.yaml").write_text("dataset: {type: parity, count: 1000000000000}")
    assert "dataset.count" in nnrun("train p.yaml", status=2).err
    assert not Path("outputs").exists()


@pytest.mark.parametrize("file", ["run.json", "preprocess.json", "model.keras"])
@pytest.mark.parametrize("damage", ["cut", "deleted"])
def test_a_damaged_run_is_named(nnrun, file, damage):
    path = Path(shutil.copytree(STORED_RUN / "run", "run"), file)
    path.write_bytes(path.read_bytes()[:200]) if damage == "cut" else path.unlink()
    message = nnrun(f"predict run {STORED_RUN / 'rows.csv'}", status=2).err
    assert "damaged" in message and file in message


def test_a_newer_format_is_refused(nnrun):
    Path(shutil.copytree(STORED_RUN / "run", "run"), "run.json").write_text('{"format": 99}')
    assert "format 99, from a newer nnrun" in nnrun("evaluate run", status=2).err


def test_a_recurrent_network_in_halves_goes_on_in_a_new_process(nnrun, spawn, config):
    x = np.random.default_rng(0).normal(size=(101, 30, 2))
    np.savez("steps.npz", x=x, y=x[:, -1, 0])
    layers = [{"type": "LSTM", "units": 64}, LAYERS[2], LAYERS[3]]
    dataset = {"type": "arrays", "path": "steps.npz", "target": "y"}
    file = config(dataset=dataset, model={"layers": layers}, fit={"epochs": 2, "threads": 2})
    short, whole = (nnrun(f"train {file} --set fit.epochs={n} {QUICK}").run for n in (2, 3))
    out, err = spawn(f"resume {short} --epochs 3 {QUICK}").communicate()
    assert out, err
    assert_same_numbers(Path(json.loads(out)["run"]), whole)
