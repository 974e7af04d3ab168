"""Each kind of default model, on generated data, through each way of using it."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import series
from benchmarks.cases import Settings, write_shops
from benchmarks.measure import NNRUN, Bench, against, heading, peer, row
from benchmarks.serving import serving, waits

_API = "import nnrun, sys; nnrun.load(sys.argv[1]).predict(sys.argv[2])"
_TRAIN_BY_API = "import nnrun, sys; nnrun.train(sys.argv[1])"


def _table(path: Path, rows: int, seed: int) -> Path:
    return write_shops(path.with_suffix(".csv"), rows, 50, seed, "named")


def _text(path: Path, rows: int, seed: int) -> Path:
    letters = np.random.default_rng(0).choice([*"abcdefghilmnoprstu"], (3_000, 6))
    shares = 1 / np.arange(10, 3_010)
    picks = np.random.default_rng(seed).choice(3_000, (rows, 14), p=shares / shares.sum())
    words = np.array([*map("".join, letters)])[picks]
    tags = ["|".join(f"tag{at}" for at in sorted({*each[each < 6]})) or "plain" for each in picks]
    pd.DataFrame({"text": [*map(" ".join, words)], "y": tags}).to_csv(
        path := path.with_suffix(".csv"), index=False
    )
    return path


def _pictures(path: Path, rows: int, seed: int) -> Path:
    random = np.random.default_rng(seed)
    x, y = random.integers(200, size=(rows, 24, 24), dtype=np.uint8), random.integers(2, size=rows)
    x[y == 1, :12] += 20
    np.savez(path := path.with_suffix(".npz"), x=x, y=y)
    return path


def _sales(path: Path, count: int, seed: int) -> Path:
    sales = series.shops(seed, count, days=200).drop(columns="promotion")
    sales.rename(columns={"sold": "y"}).to_csv(path := path.with_suffix(".csv"), index=False)
    return path


@dataclass(frozen=True)
class Kind:
    write: Callable[[Path, int, int], Path]
    sizes: tuple[int, int, int]
    """To train on, and then to predict few and many. Rows, or for a forecast series."""
    dataset: Settings
    forecast: Settings | None = None


KINDS = {
    "table": Kind(_table, (3_000, 100, 200_000), {}),
    "text_to_labels": Kind(_text, (3_000, 100, 50_000), {"task": "multilabel"}),
    "pictures": Kind(_pictures, (3_000, 100, 50_000), {"type": "arrays"}),
    "forecast": Kind(_sales, (30, 1, 1_000), {}, {"time": "date", "series": "shop", "horizon": 7}),
}


def _request(path: Path, kind: Kind) -> str:
    if path.suffix == ".npz":
        return json.dumps(np.load(path)["x"][:1].tolist())
    return pd.read_csv(path, nrows=None if kind.forecast else 1).to_json(orient="records")


def run(bench: Bench) -> None:
    heading(
        "Seconds through each interface, beside Keras on rows that are already encoded",
        *("Kind", "train", "By Python", "Predicted", "predict", "By Python", "Keras", "Ratio"),
        *("evaluate", "A request, ms"),
    )
    for name, kind in KINDS.items():
        if not bench.wants(name):
            continue
        known, few, many = (
            kind.write(bench.folder / f"{name}{seed}", size, seed)
            for seed, size in enumerate(kind.sizes)
        )
        settings = {"dataset": {"path": known, "target": "y"} | kind.dataset}
        config = bench.write(f"{name}.json", settings | {"forecast": kind.forecast})
        by_python = bench.time(sys.executable, "-c", _TRAIN_BY_API, config).seconds
        trained = (timed := bench.time(*NNRUN, "train", config, "--json")).result["run"]
        with serving(bench, trained) as port:
            request = f"{np.median(waits(port, _request(few, kind))[1]):.1f}"
        once = name, f"{timed.seconds:.1f}", f"{by_python:.1f}"
        for size, path in zip(kind.sizes[1:], (few, many), strict=True):
            ours = bench.median(*NNRUN, "predict", trained, path, "--output", "out.csv").seconds
            api = bench.median(sys.executable, "-c", _API, trained, path).seconds
            keras = bench.median(*peer("keras_network"), trained, size).seconds
            # A forecast is scored only on steps after those that it was trained on.
            scored = None if kind.forecast else bench.median(*NNRUN, "evaluate", trained, path)
            row(
                *(*once, f"{size:,}", f"{ours:.2f}", f"{api:.2f}", f"{keras:.1f}"),
                *(against(keras / ours, 2), f"{scored.seconds:.2f}" if scored else "", request),
            )
            once, request = ("", "", ""), ""
