"""Text and photos with the config that `init` writes, beside the same encoder in PyTorch."""

import json
import os
import shutil
from pathlib import Path

import yaml

from benchmarks.measure import NNRUN, Bench, against, heading, peer, row
from nnrun.runs.studies import STUDY

_SECOND_RUN, _ONE_PREDICTION = 20, 1.5


def _unpacked(bench: Bench, name: str) -> Path:
    shutil.unpack_archive(bench.data / f"{name}.zip", bench.folder)
    return bench.folder / name


def _measure(
    bench: Bench,
    name: str,
    draft: list[object],
    one: object,
    targets: tuple[float, float],
    theirs: list[object],
) -> None:
    """Cold means no vectors in the cache, and the encoder not yet converted."""
    bench.time(*NNRUN, "init", *draft, "--output", config := bench.folder / f"{name}.yaml")
    encoder = next(filter(None, yaml.safe_load(config.read_text())["preprocess"].values()), None)
    beside = (
        bench.time(*peer("torch_encoder", is_apart=True), encoder, *theirs) if encoder else None
    )
    os.environ["NNRUN_CACHE"] = str(bench.folder / f"cache of {name}")
    cold, warm = (bench.time(*NNRUN, "train", config, "--json") for _ in range(2))
    # Once only, since a second time its vector would come from the cache.
    predicting = bench.time(*NNRUN, "predict", name, one)
    row(
        name,
        against(cold.result["metrics"]["test"]["accuracy"], targets[0], ""),
        against(cold.seconds, targets[1], "", at_most=True),
        against(warm.seconds, _SECOND_RUN, "", at_most=True),
        against(predicting.seconds, _ONE_PREDICTION, "", at_most=True),
        f"{cold.megabytes:.0f}",
        *((f"{beside.result['accuracy']:.3f}", f"{beside.seconds:.0f}") if beside else ("", "")),
        against(beside.seconds / cold.seconds, 2) if beside else "",
    )


def _pooled_rmse(bench: Bench, changes: list[str]) -> float:
    study = bench.time(*NNRUN, "crossval", "houses.yaml", "--folds", 5, "--json", *changes).result
    return json.loads((bench.folder / study["study"] / STUDY).read_text())["pooled_scores"]["rmse"]


def run(bench: Bench) -> None:
    ours = "Accuracy", "Cold, s", "Again, s", "One prediction, s", "MB"
    heading("Text and photos", "Data", *ours, "Script's accuracy", "Its seconds", "Ratio")
    train, test = (bench.data / f"banking77_{part}.csv" for part in ("train", "test"))
    draft = [train, "--target", "category", "--set", f"dataset.test_path={test}"]
    question = "--row=text=Why has my transfer to a friend not shown up?"
    if bench.wants("banking77", train.name):
        _measure(bench, "banking77", draft, question, (0.94, 60), [train, test, "text", "category"])
    if bench.wants("banking77_plain", train.name):
        plain = [*draft, "--set", "preprocess.text_encoder=null"]
        _measure(bench, "banking77_plain", plain, question, (0.90, 30), [])
    if bench.wants("trashnet", "trashnet.zip"):
        folder, photo = _unpacked(bench, "trashnet"), bench.folder / "new.jpg"
        photo.write_bytes(next(folder.glob("test/*/*")).read_bytes() + b"\0")
        _measure(
            bench, "trashnet", [folder], photo, (0.93, 120), [folder / "train", folder / "test"]
        )

    if bench.wants("houses", "houses.zip"):
        heading("House prices: rmse over 5 folds", "Table", "Photo", "Both", "Both over the better")
        table = _unpacked(bench, "houses") / "houses.csv"
        bench.time(*NNRUN, "init", table, "--target", "price")
        errors = [
            _pooled_rmse(bench, changes)
            for changes in (
                ["--set", "dataset.ignore=[photo]"],
                ["--set", "dataset.features=[photo]"],
                [],
            )
        ]
        row(
            *(f"{each:,.0f}" for each in errors),
            against(errors[2] / min(errors[:2]), 1, "", at_most=True),
        )
