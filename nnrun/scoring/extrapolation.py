"""Forecasts that are linear in the window, as matrices of (lookback, horizon)."""

from typing import NamedTuple

import numpy as np

from nnrun.inputs import Windows
from nnrun.limits import rows_per_batch
from nnrun.scoring import forecasts
from nnrun.scoring.uncertainty import BLOCKS
from nnrun.seeds import sample_positions

_MOST_ORIGINS, _MOST_VALUES = 40_000, 8_000_000
_PRIOR_ORIGINS = 40
_PENALTIES = np.geomspace(1e-4, 30, 12)  # of the mean diagonal


class Sample(NamedTuple):
    """Origins in the order of time, weighted by the scale of their series."""

    windows: np.ndarray
    targets: np.ndarray

    @classmethod
    def of(cls, windows: Windows, origins: np.ndarray, steps: np.ndarray) -> Sample:
        most = min(_MOST_ORIGINS, _MOST_VALUES // windows.length)
        rows = sample_positions(len(origins), most)
        rows = rows[np.argsort(steps[rows], kind="stable")]
        weights = np.sqrt(forecasts.weights(origins[rows]), dtype="f")[:, None]
        return cls(
            windows[rows].targets() * weights, forecasts.standardised(origins[rows]) * weights
        )


def applied(matrix: np.ndarray, windows: Windows) -> np.ndarray:
    step = rows_per_batch(windows.length)
    return np.vstack(
        [windows[at : at + step].targets() @ matrix for at in range(0, len(windows), step)]
    )


def last_season(lookback: int, horizon: int, season: int, back: int = 1) -> np.ndarray:
    """With a season of 1, the last value."""
    matrix, steps = np.zeros((lookback, horizon), np.float32), np.arange(horizon)
    matrix[lookback - back * season + steps % season, steps] = 1
    return matrix


def ridge_on_the_window(sample: Sample) -> np.ndarray:
    """On the values less the latest."""
    latest = last_season(sample.windows.shape[1], sample.targets.shape[1], 1)
    return _ridge(sample, latest, latest[:, 0])


def smoothed(sample: Sample, season: int) -> np.ndarray:
    """The best blend of a few simple rules, and a ridge regression on what that leaves.

    A short series can afford the blend's few weights, and not a ridge regression's many.
    """
    rules = _rules(sample.windows.shape[1], sample.targets.shape[1], season)
    some = slice(None, None, 1 + sample.targets.size * len(rules) // _MOST_VALUES)
    is_known = np.isfinite(targets := sample.targets[some])
    answers = np.column_stack([(sample.windows[some] @ rule)[is_known] for rule in rules])
    answers, truth = answers.astype(np.float64), targets[is_known]
    # The fewer the origins, the closer the shares stay to a mean that favours the better rules.
    errors = np.square(answers - truth[:, None]).mean(axis=0) + 1e-12
    start = (errors.min() / errors) ** 4
    start /= start.sum()
    gram = (others := answers - (answers @ start)[:, None]).T @ others
    pull = _PRIOR_ORIGINS * targets.shape[1] * errors.min() + 1e-3 * np.trace(gram) / len(gram)
    moves = np.linalg.solve(gram + pull * np.eye(len(gram)), others.T @ (truth - answers @ start))
    blend = np.tensordot(start * (1 - moves.sum()) + moves, rules, 1)
    return _ridge(sample, blend.astype("f"), np.full(len(blend), 1 / len(blend), "f"))


def proven_share(change: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> float:
    """How much of a change to take: the share that mends the errors best, less a standard error."""
    change = np.where(np.isfinite(errors), change, 0).astype(np.float64)
    gains, sizes = (weights * np.nansum(change * each, axis=1) for each in (errors, change))
    if not (total := sizes.sum()):
        return 0.0
    best = gains.sum() / total
    stretches = [each.sum() for each in np.array_split(gains - best * sizes, BLOCKS)]
    return float(np.clip(best - np.linalg.norm(stretches) / total, 0, 1))


def _rules(lookback: int, horizon: int, season: int) -> np.ndarray:
    """Each keeps a constant series constant, so any blend whose shares add up to 1 does too."""
    ages, ahead = np.arange(lookback)[::-1, None], np.arange(1, horizon + 1)
    season = season if season <= lookback else 1
    cycles = [
        last_season(lookback, horizon, season, back + 1) for back in range(lookback // season)
    ]
    profiles = [cycles[0], np.mean(cycles[:4], axis=0), np.mean(cycles, axis=0)] * (season > 1)
    # Each step less its usual place in the season.
    phases, is_whole = ages % season, ages < len(cycles) * season
    usual = (phases == phases.T) * is_whole / len(cycles)
    rest = np.eye(lookback) - usual
    rules = [last_season(lookback, horizon, 1), *profiles]
    for memory in (0.5, 3, max(6, season), lookback):
        recent = (fading := np.exp(-ages / memory)) / fading.sum()
        rules.append(np.repeat(recent, horizon, axis=1))
        for damping in (0.8, 1):
            rules.append(np.mean(cycles, axis=0) + rest @ recent * damping**ahead)
    if len(cycles) > 1:
        slope = (ages < season) * 1.0 - (is_whole & (ages >= (len(cycles) - 1) * season))
        slope /= season * season * (len(cycles) - 1)
        rules += [rules[-1] + slope * ahead, rules[-1] + slope * season]
    return np.array(rules, np.float32)


def _ridge(sample: Sample, start: np.ndarray, level: np.ndarray) -> np.ndarray:
    """On the window less its `level`. The last quarter of the origins chooses the penalty."""
    x = sample.windows - sample.windows @ level[:, None]
    rest, cut = np.nan_to_num(sample.targets - sample.windows @ start), 3 * len(x) // 4
    early, late = (
        ((x[rows].T @ x[rows]).astype(np.float64), (x[rows].T @ rest[rows]).astype(np.float64))
        for rows in (slice(cut), slice(cut, None))
    )
    sizes, axes = np.linalg.eigh(early[0])
    unit, turned = sizes.mean() + 1e-9, axes.T @ early[1]

    def error(penalty: float) -> float:
        weights = axes @ (turned / (sizes + penalty * unit)[:, None])
        return float(np.sum(weights * (late[0] @ weights - 2 * late[1])))

    penalty = min(_PENALTIES, key=error) * unit
    weights = np.linalg.solve(early[0] + late[0] + penalty * np.eye(len(sizes)), early[1] + late[1])
    return (start + weights - np.outer(level, weights.sum(axis=0))).astype(np.float32)
