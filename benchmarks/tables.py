"""How start-up, checking and training grow with the table."""

from functools import partial

from benchmarks.cases import Settings, dense, table_case, write_classes
from benchmarks.measure import NNRUN, Bench, against, heading, row


def _long(rows: int, bench: Bench) -> Settings:
    return table_case(bench, rows, 9, [dense(32)], epochs=1, batch_size=256)


def _many_classes(bench: Bench) -> Settings:
    return {
        "dataset": {"path": write_classes(bench.folder / "c.csv", 30_000, 3_000), "target": "y"}
    }


# With the targets for seconds, for GB of memory, and for MB on disk.
_LARGE = {
    "rows_100k": (partial(_long, 10**5), None, None, None),
    "rows_1m": (partial(_long, 10**6), None, None, None),
    "rows_10m": (partial(_long, 10**7), None, 1.8, None),
    "classes_3000": (_many_classes, None, 1.5, 30),
}


def _answers(bench: Bench) -> None:
    heading("Answers before any training", "Command", "Seconds", "MB")
    typo = bench.write("typo.json", {"dataset": {"type": "parity"}, "fit": {"epohcs": 1}})
    row("--help", against(bench.median(*NNRUN, "--help").seconds, 0.5, " s", at_most=True), "")
    refused = bench.time(*NNRUN, "train", typo, status=2)
    row("train, with a mistyped key", against(refused.seconds, 0.5, " s", at_most=True), "")
    large = table_case(bench, 10**6, 49, [dense(16)])
    for name, settings in (("own layers", large), ("default model", {"dataset": large["dataset"]})):
        timed = bench.median(*NNRUN, "check", bench.write("large.json", settings))
        seconds = against(timed.seconds, 10, " s", at_most=True)
        row(f"check, 1 million x 50, {name}", seconds, f"{timed.megabytes:.0f}")

    wide = bench.write("wide.json", table_case(bench, 1_000, 20_000, [dense(16)]))
    timed = bench.median(*NNRUN, "check", wide)
    seconds = against(timed.seconds, 15, " s", at_most=True)
    row("check, 1,000 x 20,000", seconds, f"{timed.megabytes:.0f}")


def run(bench: Bench) -> None:
    if bench.wants("answers"):
        _answers(bench)
    heading(
        "Long, wide and with many classes: `train`",
        "Table",
        "Seconds",
        "Fit, s",
        "Memory",
        "Run, MB",
    )
    for name, (make, seconds, memory, disk) in _LARGE.items():
        if not bench.wants(name):
            continue
        timed = bench.time(*NNRUN, "train", bench.write("rows.json", make(bench)), "--json")
        size = sum(path.stat().st_size for path in (bench.folder / timed.result["run"]).rglob("*"))
        row(
            name,
            against(timed.seconds, seconds, "", at_most=True),
            f"{timed.result['seconds']['fit']:.1f}",
            against(timed.megabytes / 1000, memory, " GB", at_most=True),
            against(size / 1e6, disk, "", at_most=True),
        )
