"""The experiments that are timed. Apart from the shipped three, their data is made here."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.measure import ROOT, Bench
from nnrun.config.dumping import settings_of
from nnrun.config.loading import load_config

Settings = dict[str, Any]

ADVERTISING = "Advertising.csv"


def write_table(path: Path, rows: int, columns: int) -> Path:
    """Normal numbers to four decimals, and a class `y` that follows from the first three."""
    random, writer = np.random.default_rng(0), None
    step = min(250_000, 25_000_000 // columns)
    for start in range(0, rows, step):
        values = random.normal(size=(columns, min(step, rows - start))).round(4)
        label = values[0] * values[1] + values[2] + random.normal(size=values.shape[1]) > 0
        cells = {f"x{index}": column for index, column in enumerate(values)}
        table = pa.table(cells | {"y": label.astype(int)})
        writer = writer or pyarrow.csv.CSVWriter(path, table.schema)
        writer.write_table(table)
    assert writer
    writer.close()
    return path


def write_shops(path: Path, rows: int, values: int, seed: int, form: str) -> Path:
    """Shops and products of uneven frequency, each with an effect, beside four numbers.

    `form` is `named`, `numbered` (the same with numbers for names) or `classes`.
    """
    random = np.random.default_rng(seed)
    x, cells, effects = random.normal(size=(4, rows)).round(3), {}, []
    for name, count in (("shop", values), ("product", max(100, values // 5))):
        shares = 1 / (np.arange(count) + count / 10)
        codes = random.permutation(count)[random.choice(count, rows, p=shares / shares.sum())]
        cells[name] = codes if form == "numbered" else np.char.add(name[0], codes.astype(str))
        effects.append(random.normal(size=count)[codes])
    y = effects[0] * (1 + 0.3 * x[3]) + 0.7 * effects[1] + np.sin(2 * x[0]) + 0.5 * x[1] * x[2]
    y += random.normal(size=rows)
    cells |= {f"x{index}": column for index, column in enumerate(x)}
    cells["y"] = (y > 0.5).astype(int) if form == "classes" else y.round(3)
    pyarrow.csv.write_csv(pa.table(cells), path)
    return path


def write_measurements(path: Path, rows: int, seed: int) -> Path:
    """Twenty numbers, five of them skewed, with curves, thresholds and products in the target."""
    random = np.random.default_rng(seed)
    x, kind = random.normal(size=(20, rows)), random.choice([*"abcdefgh"], rows)
    y = np.sin(2 * x[0]) * x[1] + np.abs(x[2]) + 1.2 * (x[3] > 0.4) + 0.5 * x[5]
    y += 1.5 * (x[6] > 0) * (x[4] < 0) + 0.3 * x[10:15].sum(axis=0) + np.maximum(x[11], x[12])
    y += (kind < "c") * x[0] + random.normal(0, 0.7, rows)
    x[5:10] = np.exp(x[5:10])
    cells = {f"x{index}": column.round(3) for index, column in enumerate(x)}
    pyarrow.csv.write_csv(pa.table(cells | {"kind": kind, "y": y.round(3)}), path)
    return path


def write_classes(path: Path, rows: int, classes: int) -> Path:
    """Twenty numbers, scattered about a point for each class."""
    random = np.random.default_rng(1)
    codes = random.integers(classes, size=rows)
    x = random.normal(size=(20, classes))[:, codes] + random.normal(0, 0.6, (20, rows))
    cells = {f"x{index}": column.round(3) for index, column in enumerate(x)}
    pyarrow.csv.write_csv(pa.table(cells | {"y": np.char.add("c", codes.astype(str))}), path)
    return path


def dense(units: int, activation: str = "relu") -> Settings:
    return {"type": "Dense", "units": units, "activation": activation}


def table_case(
    bench: Bench, rows: int, columns: int, layers: list[Settings], **fit: Any
) -> Settings:
    path = write_table(bench.folder / f"{rows}x{columns}.csv", rows, columns)
    return {
        "dataset": {"type": "table", "path": path, "target": ["y"]},
        "split": {"test": 0.2, "validation": 0.2},
        "model": {"layers": [*layers, dense(1, "sigmoid")]},
        "fit": {"optimizer": {"type": "Adam"}, "learning_rate": 0.001, "batch_size": 32} | fit,
    }


def shipped(name: str, **overrides: Any) -> Settings:
    return settings_of(load_config(ROOT / "configs" / f"{name}.yaml", overrides))


def advertising(bench: Bench) -> Settings:
    return shipped("advertising", **{"dataset.path": bench.data / ADVERTISING})


def _cnn(_: Bench, sizes: tuple[int, ...] = (32, 64), kernel: int = 3, **fit: Any) -> Settings:
    layers: list[Settings] = []
    for filters in sizes:
        convolution = {"type": "Conv2D", "filters": filters, "kernel_size": kernel}
        layers += [convolution | {"activation": "relu"}, {"type": "MaxPooling2D", "pool_size": 2}]
    layers += [{"type": "Flatten"}, dense(10, "softmax")]
    settings = shipped("fashion_mnist", **{"model.layers": layers, "fit.epochs": 2})
    return settings | {"fit": settings["fit"] | fit}


def _lstm(bench: Bench, length: int = 40, units: int = 48, **fit: Any) -> Settings:
    steps = np.random.default_rng(0).normal(size=(10_000, length, 6)).astype(np.float32)
    path = bench.folder / f"steps{length}.npz"
    np.savez(path, x=steps, y=(steps[:, -10:, 0].sum(axis=1) > 0).astype(int))
    settings = table_case(bench, 10, 3, [{"type": "LSTM", "units": units}], **{"epochs": 5} | fit)
    return settings | {"dataset": {"type": "arrays", "path": path}}


def _batch_norm(bench: Bench) -> Settings:
    layers = [dense(128), {"type": "BatchNormalization"}] * 3
    return table_case(
        bench, 50_000, 30, layers, epochs=8, batch_size=64, optimizer={"type": "AdamW"}
    )


CASES: dict[str, Callable[[Bench], Settings]] = {
    "advertising": advertising,
    "parity": lambda _: shipped("parity"),
    "fashion_mnist": lambda _: shipped("fashion_mnist"),
    "cnn": _cnn,
    "cnn_narrow": partial(_cnn, sizes=(8, 16), kernel=5, batch_size=64),
    "cnn_deep": partial(_cnn, sizes=(32, 64, 128), batch_size=128, epochs=1),
    "wide": lambda bench: table_case(bench, 10_000, 1000, [dense(256), dense(64)], epochs=10),
    "million": lambda bench: table_case(
        bench, 10**6, 20, [dense(64)] * 2, epochs=2, batch_size=128
    ),
    "batch512": lambda bench: table_case(
        bench, 10**5, 100, [dense(512)] * 3, epochs=5, batch_size=512
    ),
    "batch256": lambda bench: table_case(
        bench, 50_000, 300, [dense(1024), dense(256)], epochs=5, batch_size=256
    ),
    "lstm": _lstm,
    "lstm_long": partial(_lstm, length=100, units=128, batch_size=64, epochs=3),
    "batch_norm": _batch_norm,
}
