"""Data in mapped files gives the numbers that it gives in memory, and leaves nothing behind."""

import errno
import gc
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from nnrun import limits, scratch
from nnrun.engine.jobs import FitPlan
from nnrun.engine.order import epoch_order
from nnrun.tables import delimited

LAYERS = [{"type": "Flatten"}, {"type": "Dense", "units": 1, "activation": "sigmoid"}]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NNRUN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def shrink(monkeypatch):
    """Makes small data count as large. Returns the sizes of the files that are made from then."""

    def do():
        sizes, on_disk = [], scratch.on_disk
        monkeypatch.setattr(limits, "LARGE_BYTES", 2_000)
        monkeypatch.setattr(limits, "BATCH_VALUES", 1_500)
        monkeypatch.setattr(delimited, "BLOCK_BYTES", 4_000)
        monkeypatch.setattr(scratch, "on_disk", lambda size: sizes.append(size) or on_disk(size))
        return sizes

    return do


def write(settings, name="data.yaml"):
    Path(name).write_text(json.dumps({"fit": {"epochs": 3}} | settings))
    return name


def numbers(run):
    return [(run / name).read_text() for name in ("history.csv", "predictions.csv", "metrics.json")]


def open_files(cache):
    gc.collect()
    links = [path.resolve() for path in Path("/proc/self/fd").iterdir()]
    return [link for link in links if cache in link.parents]


def table(suffix):
    random, rows = np.random.default_rng(0), 21_000
    frame = pd.DataFrame(
        {
            "size": np.where(random.random(rows) < 0.01, np.nan, random.normal(size=rows).round(3)),
            "shop": np.char.add("s", random.integers(900, size=rows).astype(str)),
            "tags": random.choice(["a, b", "b", "c, a", "b, c, d", "d, a", "c"], rows),
            "day": random.choice(pd.date_range("2020-01-01", periods=500).astype(str), rows),
        }
    )
    frame["y"] = frame["size"] + random.normal(size=rows) > 0
    getattr(frame, f"to_{suffix}")(f"rows.{suffix}", index=False)
    return {"path": f"rows.{suffix}", "target": "y"}


def arrays(form):
    x = np.random.default_rng(0).normal(size=(300, 5, 3))
    x, y = np.asfortranarray(x) if form == "by column" else x, x[:, 0, 0] > 0
    if form == "npz":
        np.savez_compressed("rows.npz", x=x, y=y)
        return {"type": "arrays", "path": "rows.npz"}
    Path("rows").mkdir()
    for name, values in {"x_train": x[:200], "y_train": y[:200], "x_test": x, "y_test": y}.items():
        np.save(f"rows/{name}.npy", values[200:] if "test" in name else values)
    return {"type": "arrays", "path": "rows"}


def images(_):
    random = np.random.default_rng(0)
    for number in range(60):
        (folder := Path("pictures", "ab"[number % 2])).mkdir(parents=True, exist_ok=True)
        kind = np.uint16 if number == 41 else np.uint8
        Image.fromarray(random.integers(255, size=(12, 12), dtype=kind)).save(
            folder / f"{number}.png"
        )
    return {"type": "images", "path": "pictures"}


@pytest.mark.parametrize(
    ("make", "form"),
    [
        (table, "csv"),
        (table, "parquet"),
        (arrays, "npz"),
        (arrays, "npy"),
        (arrays, "by column"),
        (images, "png"),
    ],
)
def test_mapped_data_gives_the_same_numbers(nnrun, shrink, cache, make, form, monkeypatch):
    config = write({"dataset": make(form), "model": {"layers": LAYERS}})
    resident = nnrun(f"train {config} --json --no-report").run
    sizes = shrink()
    if make is table:
        monkeypatch.setattr(limits, "LARGE_BYTES", 100_000)
        monkeypatch.setattr(limits, "BATCH_VALUES", 200_000)
    mapped = nnrun(f"train {config} --json")
    assert sizes and not [w for w in mapped.json["warnings"] if w["kind"] == "report"]
    assert numbers(mapped.run) == numbers(resident)
    assert not [*cache.iterdir()] and not open_files(cache)


def test_a_sweep_encodes_its_rows_once(nnrun, shrink, cache):
    config, sizes = write({"dataset": arrays("npz"), "model": {"layers": LAYERS}}), shrink()
    alone = nnrun(f"train {config} --json --no-report --set fit.learning_rate=0.01").run
    once = sorted(size for size in sizes if size > 5_000)
    sizes.clear()
    trials = nnrun(f"sweep {config} --grid fit.learning_rate=0.1,0.01 --seeds 2 --json").lines
    assert sorted(size for size in sizes if size > 5_000) == once
    found = [numbers(Path(each["run"])) for each in trials if "overrides" in each]
    assert len({*map(tuple, found)}) == 4 and numbers(alone) in found
    assert not open_files(cache)


def test_a_full_disk_is_named_unless_memory_will_do(nnrun, shrink, cache, monkeypatch):
    def fill(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    config = write({"dataset": arrays("npz"), "model": {"layers": LAYERS}})
    shrink()
    monkeypatch.setattr(os, "posix_fallocate", fill)
    assert nnrun(f"train {config} --json --no-report").json["status"] == "complete"
    monkeypatch.setattr(limits, "memory_bytes", lambda: 100_000)
    error = nnrun(f"train {config} --out other", 1).err
    assert str(cache) in error and "No space left" in error and "NNRUN_CACHE" in error
    assert not Path("other").exists()


def test_a_folder_of_arrays_is_scored_and_may_hold_other_files(nnrun):
    config = write({"dataset": arrays("npy"), "model": {"layers": LAYERS}})
    np.save("rows/notes.npy", np.array([{}]))
    trained = nnrun(f"train {config} --json --no-report")
    scores = (scored := nnrun(f"evaluate {trained.run} rows --json")).json["metrics"]["test"]
    assert "flatter" not in scored.err  # as it takes the folder's test arrays
    nnrun("init rows --output drafted.yaml")
    assert "No problems" in nnrun("check drafted.yaml").out
    assert scores["log_loss"] == pytest.approx(trained.json["metrics"]["test"]["log_loss"])
    np.save("rows/later.npy", np.zeros(3))
    nnrun(f"resume {trained.run} --epochs {trained.json['epochs'] + 1} --no-report")


def test_a_lone_npy_file_is_told_where_its_target_goes(nnrun):
    np.save("x.npy", np.zeros((9, 2)))
    config = write({"dataset": {"type": "arrays", "path": "x.npy"}})
    assert "a folder that has x.npy and y.npy" in nnrun(f"check {config}", 2).err


def test_really_large_rows_sorted_by_class_are_learnt_and_resume_exactly(nnrun):
    x = np.random.default_rng(0).integers(200, size=(50_000, 60, 60), dtype=np.uint8)
    x[25_000:, :30] += 5
    Path("rows").mkdir()
    np.save("rows/x.npy", x)
    np.save("rows/y.npy", np.arange(len(x)) >= 25_000)
    dataset, split = {"type": "arrays", "path": "rows"}, {"test": 0.05, "validation": 0.05}
    config = write({"dataset": dataset, "split": split, "model": {"layers": LAYERS}})
    train = f"train {config} --json --no-report --set fit.batch_size=256 --set fit.epochs="
    first, whole = nnrun(train + "1"), nnrun(train + "2")
    assert first.json["metrics"]["test"]["accuracy"] > 0.9
    assert numbers(nnrun(f"resume {first.run} --epochs 2 --json --no-report").run) == numbers(
        whole.run
    )


def test_the_order_of_large_data_mixes_all_of_it_and_reads_it_in_blocks():
    plan, rows = FitPlan({}, 0.1, {}, [], [], epochs=2, batch_size=128), 1_000_000
    first, second = (next(epoch_order(plan, rows, 0, epoch, 4_096)) for epoch in (0, 1))
    assert (np.sort(first) == np.arange(rows)).all() and (first != second).mean() > 0.99
    # In a file sorted into ten classes, batches are nearly as even as random ones.
    classes = first[: rows // 128 * 128].reshape(-1, 128) * 10 // rows
    assert (classes == 0).mean(axis=1).std() < 1.15 * np.sqrt(0.1 * 0.9 / 128)
    assert np.count_nonzero(np.diff(np.sort(first[:30_000])) > 32) < 1_100
