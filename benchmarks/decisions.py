"""Intervals, reasons and the size of a run, with the config that `init` writes."""

import io

import pandas as pd

from benchmarks.measure import NNRUN, Bench, against, heading, row

_LEVEL, _EXPLAINED_ROWS = 0.9, 1_000


def _trained(bench: Bench, name: str, table: str, target: str) -> pd.DataFrame:
    """Returns the test rows, which `test.csv` then holds."""
    bench.time(*NNRUN, "init", bench.data / table, "--target", target, "--output", f"{name}.yaml")
    run = bench.folder / bench.time(*NNRUN, "train", f"{name}.yaml", "--json").result["run"]
    size = sum(path.stat().st_size for path in run.rglob("*")) / 1e6
    row(f"A run on {table}, MB", against(size, 8, "", at_most=True))
    rows = pd.read_csv(bench.data / table).iloc[pd.read_csv(run / "predictions.csv").row - 1]
    rows.to_csv(bench.folder / "test.csv", index=False)
    return rows


def run(bench: Bench) -> None:
    heading("Decisions", "Figure", "Value")
    if bench.wants("intervals", "housing.csv"):
        _trained(bench, "housing", "housing.csv", "median_house_value")
        timed = bench.median(*NNRUN, "predict", "housing", "test.csv", "--interval", _LEVEL)
        answers = pd.read_csv(io.StringIO(timed.output))
        is_inside = answers.truth.between(answers.lower, answers.upper)
        cheapest, _, dearest = is_inside.groupby(pd.qcut(answers.truth, 3)).mean()
        shares = {
            "all": (is_inside.mean(), 3),
            "cheapest third": (cheapest, 7),
            "dearest third": (dearest, 7),
        }
        for name, (share, most) in shares.items():
            off = against(100 * abs(share - _LEVEL), most, "", at_most=True)
            row(f"Coverage at {_LEVEL}, {name}", f"{share:.1%}, off by {off}")
        plain = bench.median(*NNRUN, "predict", "housing", "test.csv")
        row("Seconds with and without it", f"{timed.seconds:.2f}, {plain.seconds:.2f}")
    if bench.wants("reasons", table := "Telco-Customer-Churn.csv"):
        rows = _trained(bench, "churn", table, "Churn")
        rows[:_EXPLAINED_ROWS].to_csv(bench.folder / "some.csv", index=False)
        timed = bench.median(*NNRUN, "predict", "churn", "some.csv", "--explain", 3)
        row(f"Reasons for {_EXPLAINED_ROWS:,} rows, s", against(timed.seconds, 5, "", at_most=True))
