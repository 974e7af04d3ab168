"""Runs of each kind, stopped by a signal in a chosen epoch and then resumed."""

import random
import signal
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import series
from benchmarks.cases import Settings, dense, table_case, write_shops
from benchmarks.measure import NNRUN, Bench, heading, row

KILLS_OF_A_KIND = 10
_LATEST_SHARE = 0.9  # of the epochs, so that the signal arrives before the run has ended


def _stack(bench: Bench) -> Settings:
    layers = [dense(32), {"type": "BatchNormalization"}, {"type": "Dropout", "rate": 0.2}]
    callbacks = [
        {"type": "ReduceLROnPlateau", "patience": 2, "factor": 0.9},
        {"type": "EarlyStopping", "patience": 1000},
    ]
    return table_case(bench, 5000, 5, layers, epochs=300, callbacks=callbacks)


def _default_model(bench: Bench) -> Settings:
    path = write_shops(bench.folder / "shops.csv", 32_000, 500, 0, "named")
    return {"dataset": {"path": path, "target": "y"}, "fit": {"epochs": 30, "callbacks": []}}


def _forecast(bench: Bench) -> Settings:
    series.shops(0, count=20).to_csv(path := bench.folder / "sales.csv", index=False)
    return {
        "dataset": {"path": path, "target": "sold"},
        "forecast": {"time": "date", "series": "shop", "horizon": 7, "known": ["promotion"]},
        "fit": {"epochs": 60, "callbacks": []},
    }


def _text_and_labels(bench: Bench) -> Settings:
    words = np.random.default_rng(0).choice([f"word{chr(97 + n)}" for n in range(26)], (2_000, 8))
    labels = {name: (words == name).any(axis=1).astype(int) for name in ("worda", "wordb")}
    table = pd.DataFrame({"text": [*map(" ".join, words)]} | labels)
    table.to_csv(path := bench.folder / "text.csv", index=False)
    return {
        "dataset": {"path": path, "target": [*labels], "columns": {"text": "text"}},
        "model": {"layers": [dense(16), dense(2, "sigmoid")]},
        "fit": {"epochs": 400},
    }


def _mapped(bench: Bench) -> Settings:
    x = np.random.default_rng(0).standard_normal((60_000, 1_000), np.float32)
    np.savez(path := bench.folder / "large.npz", x=x, y=x[:, 0] > 0)
    settings = table_case(bench, 10, 3, [dense(16)], epochs=25, batch_size=128)
    return settings | {"dataset": {"type": "arrays", "path": path}}


KINDS: dict[str, Callable[[Bench], Settings]] = {
    "stack": _stack,
    "default_model": _default_model,
    "forecast": _forecast,
    "text_and_labels": _text_and_labels,
    "mapped": _mapped,
}


def _numbers(run: Path) -> list[bytes]:
    names = ("history.csv", "predictions.csv", "metrics.json")
    return [(run / name).read_bytes() for name in names]


def _epochs_done(out: Path) -> int:
    return max(
        (path.read_bytes().count(b"\n") - 1 for path in out.glob("*/2*/history.csv")), default=-1
    )


def _kill_and_resume(bench: Bench, config: Path, epochs: int, seed: int) -> tuple[bool, bool, Path]:
    """Whether the signal ended the run, whether that had a checkpoint, and the run."""
    chance, out = random.Random(f"{config.stem} {seed}"), bench.folder / f"{config.stem}{seed}"
    epoch = chance.randrange(int(_LATEST_SHARE * epochs))
    with subprocess.Popen(
        [*NNRUN, "train", config, "--no-report", "--out", out],
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        while _epochs_done(out) < epoch and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(chance.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGINT]))
    (run,) = out.glob("*/2*")
    has_landed, has_checkpoint = _epochs_done(out) < epochs, (run / "checkpoint.npz").exists()
    bench.time(*NNRUN, "resume", run, "--no-report")
    return has_landed, has_checkpoint, run


def run(bench: Bench) -> None:
    heading(
        "Seeded stops by SIGKILL, SIGTERM or SIGINT, each resumed",
        *("Kind", "Stops", "During training", "After a checkpoint", "As an unbroken run"),
    )
    for kind, make in KINDS.items():
        if not bench.wants(kind):
            continue
        config = bench.write(f"{kind}.json", settings := make(bench))
        stop = partial(_kill_and_resume, bench, config, settings["fit"]["epochs"])
        with ThreadPoolExecutor(2) as pool:
            unbroken = pool.submit(bench.time, *NNRUN, "train", config, "--no-report", "--json")
            landed, saved, runs = zip(*pool.map(stop, range(KILLS_OF_A_KIND)), strict=True)
        expected = _numbers(bench.folder / unbroken.result().result["run"])
        row(kind, len(runs), sum(landed), sum(saved), sum(_numbers(r) == expected for r in runs))
