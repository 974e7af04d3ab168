"""`nnrun predict`, the Python API, `export` and the server."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.cases import ADVERTISING, advertising
from benchmarks.measure import NNRUN, Bench, against, heading, peer, row
from benchmarks.serving import serving, waits

_ROW = {"TV": 230.1, "radio": 37.8, "newspaper": 69.2}


def _write_rows(path: Path, rows: int) -> Path:
    block = pd.DataFrame(np.random.default_rng(0).uniform(0, 50, (100_000, 3)).round(1))
    path.write_text(
        ",".join(_ROW) + "\n" + block.to_csv(header=False, index=False) * (rows // 100_000)
    )
    return path


def run(bench: Bench) -> None:
    if not bench.wants("prediction", ADVERTISING):
        return
    config = bench.write("advertising.json", advertising(bench))
    trained = bench.time(*NNRUN, "train", config, "--json").result["run"]
    small = bench.data / ADVERTISING

    heading(
        "Prediction, whole process", "Case", "Seconds", "Keras script", "Ratio", "MB", "Script's"
    )
    api = f"import nnrun, sys; nnrun.load({trained!r}).predict(sys.argv[1]).to_csv('api.csv')"
    command = [*NNRUN, "predict", trained, "--output", "out.csv"]
    for case, ours, source, batch, target in (
        ("predict, 200 rows", command, small, 32, 6),
        ("Python API, 200 rows", [sys.executable, "-c", api], small, 32, 2),
        ("predict, 1 million rows", command, _write_rows(bench.folder / "1.csv", 10**6), 65_536, 2),
        (
            "predict, 10 million rows",
            command,
            _write_rows(bench.folder / "10.csv", 10**7),
            65_536,
            2,
        ),
    ):
        timed = bench.median(*ours, source)
        script = bench.median(*peer("keras_predict"), trained, source, "script.csv", batch)
        row(
            *(case, f"{timed.seconds:.2f}", f"{script.seconds:.2f}"),
            against(script.seconds / timed.seconds, target),
            against(round(timed.megabytes), 1000, "", at_most=True),
            f"{script.megabytes:.0f}",
        )

    heading("Other commands on that run", "Command", "Seconds")
    row("evaluate", f"{bench.median(*NNRUN, 'evaluate', trained, small).seconds:.2f}")
    row("report", f"{bench.median(*NNRUN, 'report', trained).seconds:.2f}")
    for format in ("onnx", "savedmodel", "tflite"):
        timed = bench.time(*NNRUN, "export", trained, "--format", format, "--output", format)
        row(f"export, {format}", f"{timed.seconds:.2f}")
    _serve(bench, trained)


def _serve(bench: Bench, trained: str) -> None:
    heading(
        "Server, with its clients on the same cores", "Rows", "Clients", "Requests/s", "p99, ms"
    )
    with serving(bench, trained) as port:
        for rows, clients in ((1, 1), (1, 8), (1000, 2)):
            rate, milliseconds = waits(port, json.dumps([_ROW] * rows), clients)
            row(rows, clients, f"{rate:,.0f}", f"{np.quantile(milliseconds, 0.99):.1f}")
