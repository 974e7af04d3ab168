"""Many runs: a sweep and a batch beside a shell loop over a Keras script, and what follows them."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.cases import ADVERTISING, advertising
from benchmarks.measure import NNRUN, Bench, against, heading, peer, row

RATES, SEEDS = (0.0003, 0.0005, 0.001, 0.002, 0.003, 0.005, 0.01, 0.02), 4
_SCRIPTS_TIMED = 4  # every trial takes the same steps, so the loop's time is scaled up from these


def _script_loop(bench: Bench, trials: list[tuple[float, int]]) -> float:
    settings = advertising(bench)

    def train(trial: tuple[float, int]) -> None:
        rate, seed = trial
        changes = {"seed": seed, "fit": settings["fit"] | {"learning_rate": rate}}
        bench.time(*peer("keras_train"), bench.write(f"{rate}-{seed}.json", settings | changes))

    started = time.perf_counter()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(train, trials[:_SCRIPTS_TIMED]))
    return (time.perf_counter() - started) * len(trials) / _SCRIPTS_TIMED


def run(bench: Bench) -> None:
    if not bench.wants("sweeps", ADVERTISING):
        return
    config = bench.write("advertising.json", advertising(bench))
    trials = [(rate, seed) for rate in RATES for seed in range(SEEDS)]
    lines = (f"train {config.name} --set fit.learning_rate={r} --set seed={s}\n" for r, s in trials)
    (bench.folder / "lines").write_text("".join(lines))
    grid = ["--grid", "fit.learning_rate=" + ",".join(map(str, RATES)), "--seeds", SEEDS]
    sweep = [*NNRUN, "sweep", config, "--jobs", 2]

    heading("32 trials of Advertising, two at a time", "Through", "Seconds", "Ratio", "MB")
    loop = _script_loop(bench, trials)
    row("a loop over the Keras script", f"{loop:.0f}", "", "")
    for name, command in (
        ("sweep", [*sweep, *grid]),
        ("batch", [*NNRUN, "batch", "lines", "--jobs", 2]),
    ):
        timed = bench.time(*command)
        row(
            name,
            f"{timed.seconds:.1f}",
            against(loop / timed.seconds, 100),
            f"{timed.megabytes:.0f}",
        )

    if not bench.wants("other"):
        return
    heading("Other work on many runs", "Command", "Seconds", "MB")
    short = [*sweep, "--set", "fit.epochs=2", "--seeds"]
    for name, command in {
        "the same sweep again": [*sweep, *grid],
        "crossval, 10 folds": [*NNRUN, "crossval", config, "--folds", 10, "--jobs", 2],
        "sweep, 100 short trials": [*short, 100, "--out", "100"],
        "sweep, 300 short trials": [*short, 300, "--out", "300"],
    }.items():
        timed = bench.time(*command)
        row(name, f"{timed.seconds:.1f}", f"{timed.megabytes:.0f}")
    runs = [record.parent for record in bench.folder.glob("300/*/*/run.json")]
    for number in range(1000 - len(runs)):
        shutil.copytree(source := runs[number % len(runs)], f"{source}{number}")
    listed = bench.median(*NNRUN, "runs", "--out", "300")
    row(
        "runs, 1,000 of them",
        against(listed.seconds, 1, "", at_most=True),
        f"{listed.megabytes:.0f}",
    )
