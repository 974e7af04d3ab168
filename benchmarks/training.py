"""`nnrun train` beside the same work through `model.fit`, tuned Keras and PyTorch."""

from statistics import median

from benchmarks.cases import ADVERTISING, CASES
from benchmarks.measure import NNRUN, Bench, Timed, against, heading, middle, peer, row
from nnrun.data.fashion_mnist import fashion_folder
from nnrun.limits import available_cores

# The least ratios to the plain script: of the fit, and of the whole command.
TARGETS = {"advertising": (25, 5), "parity": (7, 3.5), "fashion_mnist": (6, 2.5), "cnn": (1.6, 1)}
# And of the fit to PyTorch's, where that is more than 1.
TORCH_TARGETS = {"cnn": 2}
MAIN = ("advertising", "parity", "fashion_mnist")


def _fit_seconds(runs: list[Timed]) -> float:
    return median(run.result["seconds"]["fit"] for run in runs)


def _measure(bench: Bench, case: str) -> dict[str, list[Timed]]:
    settings = CASES[case](bench)
    if settings["dataset"]["type"] == "fashion_mnist":
        settings["dataset"]["path"] = fashion_folder()
    path = bench.write(f"{case}.json", settings)
    commands = {"nnrun": [*NNRUN, "train", path, "--json"], "plain": [*peer("keras_train"), path]}
    commands["alone"] = [*commands["nnrun"], "--no-report"]
    if case in MAIN:
        commands["tuned"] = [*commands["plain"], "tuned"]
    for threads in {1, available_cores()}:
        commands[f"torch {threads}"] = [*peer("torch_train", is_apart=True), path, threads]
    runs: dict[str, list[Timed]] = {name: [] for name in commands}
    for _ in range(bench.repeats):  # in turns, so that a slow spell of the machine hits all
        for name, command in commands.items():
            # Keras is so slow that its noise matters little, and repeats of it take an hour.
            if not (runs[name] and name in ("plain", "tuned")):
                runs[name].append(bench.time(*command))
    return runs


def run(bench: Bench) -> None:
    heading(
        "Training, beside the plain Keras script and PyTorch",
        *("Case", "Fit, s", "Script's", "Ratio", "Tuned Keras's"),
        *("With no report", "PyTorch's", "Ratio"),
        *("Whole, s", "Script's", "Ratio", "MB", "Script's"),
    )
    for case in CASES:
        if not bench.wants(case, ADVERTISING if case == "advertising" else None):
            continue
        runs = _measure(bench, case)
        ours, plain = middle(runs["nnrun"]), middle(runs["plain"])
        fit, plain_fit = _fit_seconds(runs["nnrun"]), _fit_seconds(runs["plain"])
        torch = min(_fit_seconds(runs[name]) for name in runs if name.startswith("torch"))
        alone = _fit_seconds(runs["alone"])  # with no baselines fitted beside it, as in PyTorch
        fit_target, whole_target = TARGETS.get(case, (1, 1))
        row(
            *(case, f"{fit:.2f}", f"{plain_fit:.1f}", against(plain_fit / fit, fit_target)),
            f"{_fit_seconds(runs['tuned']):.1f}" if case in MAIN else "",
            *(f"{alone:.2f}", f"{torch:.2f}", against(torch / alone, TORCH_TARGETS.get(case, 1))),
            *(f"{ours.seconds:.1f}", f"{plain.seconds:.1f}"),
            against(plain.seconds / ours.seconds, whole_target),
            *(f"{ours.megabytes:.0f}", f"{plain.megabytes:.0f}"),
        )
