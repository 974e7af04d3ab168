"""Runs the suites, and prints each one's figures and targets as a Markdown table."""

import argparse
import importlib
import tempfile
from pathlib import Path

from benchmarks.measure import Bench

SUITES = (
    "training",
    "prediction",
    "interfaces",
    "sweeps",
    "tables",
    "beyond_memory",
    "accuracy",
    "media",
    "forecasts",
    "decisions",
    "evidence",
    "resilience",
    "kills",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}")
    parser.add_argument("--data", type=Path, default=Path("data"), help="has the public tables")
    parser.add_argument("--repeats", type=int, default=3, help="runs to take the median of")
    parser.add_argument("--only", default="", help="only these cases, joined by commas")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(unknown)}")
    for suite in options.suites or SUITES:
        with tempfile.TemporaryDirectory() as scratch:
            only = tuple(filter(None, options.only.split(",")))
            bench = Bench(Path(scratch), options.data.resolve(), options.repeats, only)
            importlib.import_module(f"benchmarks.{suite}").run(bench)


main()
