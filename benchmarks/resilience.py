"""The promises that take too long for the tests: many processes, and caps on memory."""

import resource
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from benchmarks.cases import dense, shipped, table_case
from benchmarks.measure import NNRUN, Bench, against, heading, row
from nnrun.engine.checkpoint import CHECKPOINT_SECONDS, Checkpoint

PROCESSES, MEMORY_CAP = 20, 8 * 10**9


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
    }
    for name, check in checks.items():
        if bench.wants(name):
            check(bench)
