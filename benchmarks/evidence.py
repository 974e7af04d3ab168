"""Simulates equal models on related rows: how often the verdict's statistics mislead."""

from collections.abc import Callable

import numpy as np
from scipy.signal import lfilter

from benchmarks.measure import Bench, against, heading, row
from nnrun.scoring import uncertainty
from nnrun.scoring.metrics import SCORERS

_DRAWS, _ROWS, _ROWS_FOR_THE_TRUTH = 4_000, 1_000, 2_000_000
_GROUP_ROWS, _SHARED, _MEMORY = 25, 0.5, 0.9

# Standard normal noise for so many rows, and the units that the verdict would count them in.
Rows = Callable[[np.random.Generator, int], tuple[np.ndarray, np.ndarray | None]]


def _independent(random: np.random.Generator, count: int) -> tuple[np.ndarray, None]:
    return random.normal(size=count), None


def _grouped(random: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    groups = np.arange(count) // _GROUP_ROWS
    shared = random.normal(0, _SHARED**0.5, groups[-1] + 1)[groups]
    return shared + random.normal(0, (1 - _SHARED) ** 0.5, count), groups


def _timed(random: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    steps = random.normal(0, (1 - _MEMORY**2) ** 0.5, count)
    steps[0] = random.normal()
    return lfilter([1], [1, -_MEMORY], steps), uncertainty.blocks(np.arange(count))


def _draw(
    random: np.random.Generator, rows: Rows, count: int, metric: str
) -> tuple[np.ndarray, list[np.ndarray], np.ndarray | None]:
    """The truth, the answers of two equally good models, and the units."""
    (signal, units), errors = rows(random, count), [rows(random, count)[0] for _ in range(2)]
    if metric in ("rmse", "r2"):
        return signal[:, None], [(signal + each)[:, None] for each in errors], units
    if metric == "f1":  # the verdict goes by it only for more than two classes
        chosen = [np.eye(3)[np.digitize(signal + each / 2, [0.5, 1.3])] for each in errors]
        return np.digitize(signal, [0.5, 1.3]), chosen, units
    cut = 1 if metric == "auc" else 0
    shares = [1 / (1 + np.exp(cut - signal - each)) for each in errors]
    return (signal > cut).astype(int), [np.column_stack([1 - p, p]) for p in shares], units


def _simulate(rows: Rows, metric: str) -> tuple[float, float]:
    random = np.random.default_rng(0)
    truth, (answers, _), _ = _draw(random, _independent, _ROWS_FOR_THE_TRUTH, metric)
    true_score, alarms, covered = SCORERS[metric](truth, answers), 0, 0
    for _ in range(_DRAWS):
        truth, models, units = _draw(random, rows, _ROWS, metric)
        first, second = (uncertainty.row_values(metric, truth, each, units) for each in models)
        alarms += uncertainty.paired_test(first, second, units).p_value < uncertainty.SIGNIFICANCE
        rarest = len(truth) if truth.ndim == 2 else np.bincount(truth).min()
        low, high = uncertainty.interval(metric, first, units, rarest) or (np.nan, np.nan)
        covered += low <= true_score <= high
    return 100 * alarms / _DRAWS, 100 * covered / _DRAWS


def run(bench: Bench) -> None:
    heading(
        f"Equal models, {_DRAWS:,} draws of {_ROWS:,} rows",
        *("Rows", "Score", "Called different", "95% interval covers"),
    )
    kinds: dict[str, Rows] = {"independent": _independent, "grouped": _grouped, "timed": _timed}
    for name, rows in kinds.items():
        for metric in ("rmse", "r2", "accuracy", "auc", "f1") if bench.wants(name) else ():
            alarms, covered = _simulate(rows, metric)
            row(name, metric, against(alarms, 6, "%", at_most=True), against(covered, 93, "%"))
