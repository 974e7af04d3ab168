"""The promises that take too long for the tests: many kills, many processes, caps on memory."""

import random
import resource
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np

from benchmarks.cases import dense, shipped, table_case
from benchmarks.measure import NNRUN, Bench, against, heading, row
from nnrun.engine.checkpoint import CHECKPOINT_SECONDS, Checkpoint

KILLS, PROCESSES, MEMORY_CAP = 50, 20, 8 * 10**9


def _numbers(run: Path) -> list[bytes]:
    texts = [
        (run / name).read_bytes() for name in ("history.csv", "predictions.csv", "metrics.json")
    ]
    return texts + [array.tobytes() for array in Checkpoint.load(run / "checkpoint.npz").variables]


def _kills(bench: Bench) -> None:
    layers = [dense(32), {"type": "BatchNormalization"}, {"type": "Dropout", "rate": 0.2}]
    callbacks = [
        {"type": "ReduceLROnPlateau", "patience": 2, "factor": 0.9},
        {"type": "EarlyStopping", "patience": 1000},
    ]
    settings = table_case(bench, 5000, 5, layers, epochs=800, callbacks=callbacks)
    train = [*NNRUN, "train", str(bench.write("kill.json", settings))]
    with ThreadPoolExecutor(2) as pool:  # two at a time, as below, so that the times carry over
        unbroken, _ = pool.map(lambda _: bench.time(*train, "--json"), range(2))
    expected = _numbers(bench.folder / unbroken.result["run"])

    def kill_and_resume(seed: int) -> tuple[str, bool]:
        chance, out = random.Random(seed), bench.folder / f"kill{seed}"
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        default_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        with subprocess.Popen(
            [*train, "--out", out], preexec_fn=default_sigint, **quiet
        ) as process:
            while not (runs := list(out.glob("kill/2*"))):
                time.sleep(0.002)
            longest = unbroken.result["seconds"]["fit"] + 1
            # A kill before the first checkpoint only starts again, so most come after it.
            time.sleep(chance.uniform(CHECKPOINT_SECONDS if seed % 5 else 0, longest))
            process.send_signal(chance.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGINT]))
        has_checkpoint = (runs[0] / "checkpoint.npz").exists()
        stage = "after a checkpoint" if has_checkpoint else "before the first checkpoint"
        bench.time(*NNRUN, "resume", runs[0], "--no-report")
        return stage if process.returncode else "too late", _numbers(runs[0]) == expected

    with ThreadPoolExecutor(2) as pool:
        results = [*pool.map(kill_and_resume, range(KILLS))]
    heading(f"{KILLS} seeded kills, each resumed", "Killed", "Runs", "Identical to an unbroken run")
    for stage in sorted({stage for stage, _ in results}):
        outcomes = [is_same for each, is_same in results if each == stage]
        row(stage, len(outcomes), sum(outcomes))


def _checkpoint_cost(bench: Bench) -> None:
    heading("A checkpoint, written at most every few seconds", "Parameters", "Seconds", "Share")
    for parameters in (266_610, 5_000_000):
        weights = np.random.default_rng(0).random(parameters, np.float32)
        checkpoint = Checkpoint([weights] * 3, [weights], {})  # with Adam's slots and the best
        started = time.perf_counter()
        for _ in range(5):
            checkpoint.save(bench.folder / "checkpoint.npz")
        seconds = (time.perf_counter() - started) / 5
        share = against(100 * seconds / CHECKPOINT_SECONDS, 3, "%", at_most=True)
        row(f"{parameters:,}", f"{seconds:.3f}", share)


def _concurrent(bench: Bench) -> None:
    settings, downloads = table_case(bench, 500, 3, [dense(8)], epochs=3), []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_: object) -> None:
            downloads.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=bench.folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/{settings['dataset']['path'].name}"
        settings["dataset"] |= {"path": "data/new.csv", "url": url}
        command = [*NNRUN, "train", bench.write("many.json", settings), "--json"]
        with ThreadPoolExecutor(PROCESSES) as pool:
            results = [*pool.map(lambda _: bench.time(*command).result, range(PROCESSES))]
        server.shutdown()
    heading("Processes started together", "Started", "Complete, in own folders", "Downloads")
    row(PROCESSES, len({r["run"] for r in results if r["status"] == "complete"}), len(downloads))


def _limits(bench: Bench) -> None:
    heading(f"Refusals under a cap of {MEMORY_CAP / 1e9:g} GB", "Input", "Seconds", "MB", "Place")
    parity = bench.write("parity.json", shipped("parity"))
    aliases = (f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(28))
    texts = {
        "large": "#" * 10**8,
        "nested": "a: " + "[" * 100_000,
        "aliases": "a0: &a0 x\n" + "".join(aliases),
        "circle": "extends: circle.yaml",
    }
    for name, text in texts.items():
        (bench.folder / f"{name}.yaml").write_text(text)
    grid = [f"--grid={key}=" + ",".join(map(str, range(1, 1000))) for key in ("seed", "fit.epochs")]
    classes = table_case(bench, 10**5, 3, [])
    classes["dataset"] |= {"target": "x0", "task": "classification"}
    wide = ["--set=model.layers.0.units=100000", "--set=fit.batch_size=50000"]
    for name, arguments in {
        **{name: ["train", f"{name}.yaml"] for name in texts},
        "grid": ["sweep", parity, *grid],
        "classes": ["train", bench.write("classes.json", classes)],
        "rows": ["train", parity, "--set=dataset.count=100000000000"],
        "units": ["train", parity, "--set=model.layers.0.units=100000000000"],
        "batch": ["train", parity, *wide],
    }.items():
        cap = partial(resource.setrlimit, resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
        timed = bench.time("timeout", "60", *NNRUN, *arguments, status=2, preexec_fn=cap)
        place = timed.output.splitlines()[0].replace(f"{bench.folder}/", "")
        row(name, f"{timed.seconds:.1f}", f"{timed.megabytes:.0f}", f"`{' '.join(place.split())}`")


def run(bench: Bench) -> None:
    checks = {
        "checkpoints": _checkpoint_cost,
        "limits": _limits,
        "concurrent": _concurrent,
        "kills": _kills,
    }
    for name, check in checks.items():
        if bench.wants(name):
            check(bench)
