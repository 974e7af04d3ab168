"""A regression that the default table model starts from, where a network alone would trail it.

A network needs many rows to find a plain slope, and never carries one beyond its training rows.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np

from nnrun.encoders.effects import unexplained
from nnrun.preprocess.prepared import Prepared

_FEW_ROWS, _ROWS_FOR_ONE_FIT, _ROWS_TO_CHOOSE_A_PENALTY = 100, 2_000, 30
_MANY_ROWS, _ROWS_FOR_A_FOREST = 50_000, 8_000
_NEARLY_EXACT = 0.05  # of the target's variance
_CLEARLY_LESS = 0.9
_MOST_INPUTS = 500
_PENALTIES = np.geomspace(1e-4, 1e3, 15)
_ABSENT_LOGIT, _UNBOUNDED = -10, 3e38
_STANDARD_ERRORS = 5

# The input that holds the time, and its range in the training rows.
Clamp = tuple[int, float, float]


class LinearStart(NamedTuple):
    weights: np.ndarray
    """For each member, or one for all: a row for each input, and then the intercepts."""
    bounds: np.ndarray
    """The lowest and the highest value of each input that it follows."""
    clamp: Clamp | None


class Sample(NamedTuple):
    inputs: np.ndarray
    signals: np.ndarray
    truth: np.ndarray
    folds: np.ndarray | None


def linear_start(
    prepared: Prepared, sample: Sample, usual: np.ndarray, members: int
) -> LinearStart | None:
    """`usual` bounds each input. None where the rows are many enough to show more than slopes."""
    head, (x, y, truth, folds) = prepared.preprocessor.head, sample
    if y.shape[1] != head.output_layer["units"] or x.shape[1] > _MOST_INPUTS or len(x) < 4:
        return None
    if head.IS_DISCRETE and not head.labels:
        return None
    bounds, unbounded = usual.clip(-_UNBOUNDED, _UNBOUNDED), np.array([-_UNBOUNDED, _UNBOUNDED])
    if clamp := _time_clamp(prepared, sample):
        bounds[:, clamp[0]] = unbounded
    penalty, error = _best_ridge(x.clip(*bounds), y)
    if not head.labels:
        # One freak row can cost more than all else gains, so a slope must earn its reach.
        free_penalty, free_error = _best_ridge(x, y)
        if free_error < max(_CLEARLY_LESS * error, _NEARLY_EXACT):
            bounds[:], penalty, error = unbounded[:, None], free_penalty, free_error
    spread = _spreads(x := x.clip(*bounds))
    x = x / spread

    def fit(rows: np.ndarray | slice) -> np.ndarray:
        if head.labels:
            return _logistic(x[rows], truth[rows], len(head.labels))
        return _ridge(x[rows], y[rows], penalty)

    goes_on = not head.labels and (prepared.config.split.is_ordered or error < _NEARLY_EXACT)
    is_open = len(prepared.split.train) <= _MANY_ROWS
    if not (goes_on or len(x) < _FEW_ROWS or (is_open and _is_far_ahead_of_trees(x, y, error))):
        if head.labels or not clamp:
            return None
        # The slope in time alone, about the middle.
        weights, slope = np.zeros((x.shape[1] + 1, y.shape[1])), fit(slice(None))[clamp[0]]
        weights[clamp[0]], weights[-1] = slope / spread[clamp[0]], -slope * x[:, clamp[0]].mean()
        return LinearStart(weights[None], bounds, clamp)
    fits = [fit(slice(None))]
    if folds is not None and len(x) < _ROWS_FOR_ONE_FIT:  # or validation would flatter it
        by_fold = [fit(folds != each) for each in range(folds.max() + 1)]
        fits = [by_fold[member % len(by_fold)] for member in range(members)]
    return LinearStart(np.array(fits) / np.append(spread, 1)[:, None], bounds, clamp)


def small_forest(x: np.ndarray, y: np.ndarray, seed: int, **settings: Any) -> Any:
    from sklearn.ensemble import ExtraTreesRegressor

    leaf, inputs = max(3, len(x) // 200), min(64, max(1, x.shape[1] // 3))
    forest = ExtraTreesRegressor(
        32, min_samples_leaf=leaf, max_features=inputs, random_state=seed, **settings
    )
    return forest.fit(x, y if y.shape[1] > 1 else y[:, 0])


def _is_far_ahead_of_trees(x: np.ndarray, y: np.ndarray, error: float) -> bool:
    """In what is left, or in what is explained. With a smaller lead, the start did harm."""
    rows = slice(None, None, 1 + len(x) // _ROWS_FOR_A_FOREST)
    with warnings.catch_warnings(action="ignore"):  # of a row that no tree left out
        forest = small_forest(x[rows], y[rows], 0, bootstrap=True, oob_score=True)
    theirs = np.mean(np.square(forest.oob_prediction_.reshape(y[rows].shape) - y[rows]))
    variance = y.var(axis=0).mean()
    return bool(error < 0.6 * theirs or variance - theirs < 0.75 * (variance - error))


def _spreads(x: np.ndarray) -> np.ndarray:
    is_binary = ((x == 0) | (x == 1)).all(axis=0)
    return np.where(is_binary | (x.std(axis=0) < 1e-12), 1, x.std(axis=0))


def _best_ridge(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Its penalty, and its mean squared error on rows left out."""
    from sklearn.linear_model import RidgeCV

    model = RidgeCV(_PENALTIES if len(x) >= _ROWS_TO_CHOOSE_A_PENALTY else _PENALTIES[6:9])
    model.fit(x / _spreads(x), y)
    return model.alpha_, -model.best_score_


def _ridge(x: np.ndarray, y: np.ndarray, penalty: float) -> np.ndarray:
    from sklearn.linear_model import Ridge

    model = Ridge(penalty).fit(x, y)
    return np.vstack([model.coef_.reshape(y.shape[1], -1).T, model.intercept_])


def _logistic(x: np.ndarray, truth: np.ndarray, classes: int) -> np.ndarray:
    from sklearn.linear_model import LogisticRegression

    logits, seen = np.zeros((x.shape[1] + 1, classes)), np.unique(truth)
    logits[-1] = np.where(np.isin(np.arange(classes), seen), 0, _ABSENT_LOGIT)
    if len(seen) > 1:
        penalty = max(1, x.shape[1] / 10) / (2 if len(seen) == 2 else 1)  # as the baseline's
        with warnings.catch_warnings(action="ignore"):  # of stopping early: this is only a start
            model = LogisticRegression(alpha=penalty).fit(x, truth)
        logits[:, seen[-len(model.coef_) :]] = np.vstack([model.coef_.T, model.intercept_])
    return logits[:, 1:] - logits[:, :1] if classes == 2 else logits


def _time_clamp(prepared: Prepared, sample: Sample) -> Clamp | None:
    """Of `split.time`, or else of the date along which a number target has the clearest trend."""
    train, start, ranges = prepared.parts["train"], 0, []
    time = train.examples.table.find(prepared.config.split.time or "")
    for encoder in prepared.preprocessor.encoders:
        for column in encoder.columns(train.examples.take(np.arange(1))):
            if (column.name == time) if time else column.kind == "date":
                values = train.inputs[encoder.name][:, column.span.start]
                ranges.append((start + column.span.start, float(values.min()), float(values.max())))
        start += encoder.shape[0]
    if time or not ranges:
        return next(iter(ranges), None)
    if prepared.preprocessor.head.labels:
        return None
    strengths = [_trend_strength(sample, each[0]) for each in ranges]
    return ranges[np.argmax(strengths)] if max(strengths) > _STANDARD_ERRORS else None


def _trend_strength(sample: Sample, column: int) -> float:
    """In standard errors, of what the other inputs explain neither of the date nor of a target."""
    others = np.delete(sample.inputs, column, axis=1)
    both = np.column_stack([sample.inputs[:, column], sample.signals])
    rest = unexplained(others, both)
    sizes = np.linalg.norm(rest, axis=0)
    correlations = rest[:, 0] @ rest[:, 1:] / np.maximum(sizes[0] * sizes[1:], 1e-12)
    return float(np.abs(correlations).max() * np.sqrt(len(rest)))
