"""How start-up, checking and training grow with the table."""

from benchmarks.cases import dense, table_case
from benchmarks.measure import NNRUN, Bench, against, heading, row


def run(bench: Bench) -> None:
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

    heading("Growth: `train`, 10 columns, one epoch, batch 256", "Rows", "Seconds", "Fit, s", "MB")
    for rows in (10**5, 10**6, 10**7):
        settings = table_case(bench, rows, 9, [dense(32)], epochs=1, batch_size=256)
        timed = bench.time(*NNRUN, "train", bench.write("rows.json", settings), "--json")
        fit = timed.result["seconds"]["fit"]
        row(f"{rows:,}", f"{timed.seconds:.1f}", f"{fit:.1f}", f"{timed.megabytes:.0f}")
