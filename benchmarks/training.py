"""`nnrun train` beside the same work through `model.fit`, tuned Keras and PyTorch."""

import os
from importlib.util import find_spec
from statistics import median

from benchmarks.cases import ADVERTISING, CASES
from benchmarks.measure import NNRUN, Bench, Timed, against, heading, middle, peer, row
from nnrun.data.fashion_mnist import fashion_folder

# The least ratios to the plain script: of the fit, and of the whole command.
TARGETS = {"advertising": (25, 5), "parity": (6, 3.5), "fashion_mnist": (3.5, 2.5), "cnn": (1.6, 1)}
MAIN = ("advertising", "parity", "fashion_mnist")


def _fit_seconds(runs: list[Timed]) -> float:
    return median(run.result["seconds"]["fit"] for run in runs)


def _measure(bench: Bench, case: str) -> dict[str, list[Timed]]:
    settings = CASES[case](bench)
    if settings["dataset"]["type"] == "fashion_mnist":
        settings["dataset"]["path"] = fashion_folder()
    path = bench.write(f"{case}.json", settings)
    commands = {"nnrun": [*NNRUN, "train", path, "--json"], "plain": [*peer("keras_train"), path]}
    if case in MAIN:
        commands["no report"] = [*commands["nnrun"], "--no-report"]
        commands["tuned"] = [*commands["plain"], "tuned"]
        for threads in {1, os.cpu_count()} if find_spec("torch") else ():
            commands[f"torch {threads}"] = [*peer("torch_train"), path, threads]
    runs: dict[str, list[Timed]] = {name: [] for name in commands}
    for _ in range(bench.repeats):  # in turns, so that a slow spell of the machine hits all
        for name, command in commands.items():
            runs[name].append(bench.time(*command))
    return runs


def run(bench: Bench) -> None:
    heading(
        "Training, beside the plain Keras script",
        *("Case", "Fit, s", "Script's", "Ratio", "Whole, s", "Script's", "Ratio", "MB", "Script's"),
    )
    results = {}
    for case in CASES:
        if not bench.wants(case, ADVERTISING if case == "advertising" else None):
            continue
        results[case] = runs = _measure(bench, case)
        ours, plain = middle(runs["nnrun"]), middle(runs["plain"])
        fit, plain_fit = _fit_seconds(runs["nnrun"]), _fit_seconds(runs["plain"])
        fit_target, whole_target = TARGETS.get(case, (1, 1))
        row(
            *(case, f"{fit:.2f}", f"{plain_fit:.1f}", against(plain_fit / fit, fit_target)),
            *(f"{ours.seconds:.1f}", f"{plain.seconds:.1f}"),
            against(plain.seconds / ours.seconds, whole_target),
            *(f"{ours.megabytes:.0f}", f"{plain.megabytes:.0f}"),
        )

    if not results.keys() & MAIN:
        return
    heading(
        "Training, beside the fastest alternatives",
        *("Case", "Fit, s", "Tuned Keras", "PyTorch", "Ratio to the better", "The report adds"),
    )
    for case in (case for case in MAIN if case in results):
        runs = results[case]
        fit, tuned = _fit_seconds(runs["nnrun"]), _fit_seconds(runs["tuned"])
        torch = [_fit_seconds(runs[name]) for name in runs if name.startswith("torch")]
        report = middle(runs["nnrun"]).seconds - middle(runs["no report"]).seconds
        row(
            *(
                case,
                f"{fit:.2f}",
                f"{tuned:.2f}",
                f"{min(torch):.2f}" if torch else "not installed",
            ),
            against(min([tuned, *torch]) / fit, 2),
            against(round(report, 2), 1.5, " s", at_most=True),
        )
