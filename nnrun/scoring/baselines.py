"""What a network has to beat: a constant, a linear model and trees, of the training rows."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnrun import scratch
from nnrun.limits import rows_per_batch
from nnrun.seeds import sample_positions

CONSTANT, LINEAR = "constant guess", "linear model"
TREES, LAST_VALUE = "boosted trees", "last value"
LAST_SEASON = "last season"

_MOST_ROWS, _MOST_VALUES = 50_000, 16_000_000
_COST_OF_A_CLASS = 8  # in inputs: a softmax is dearer than a product
_ROWS_FOR_A_CLASS, _LEAST_VARIANCE = 10, 1e-3
_MULTIPLICATIONS = 4e9  # for all forward passes together, which bounds the time of a fit
_FEWEST_STEPS, _MOST_STEPS, _STEPS_FOR_A_PASS = 20, 200, 4
_WIDEST_SOLVED_EXACTLY = 1_200
# Rows times inputs times trees, which bounds their time. A tree costs as much as this many rows.
_TREE_WORK, _ROWS_FOR_A_TREE, _INPUTS_FOR_A_ROW = 1e9, 3_000, 10
_WIDEST_WITH_FINE_BINS = 100  # beyond, trying every bin takes longer than filling them
_ROUNDS, _FEWEST_ROUNDS, _FEWEST_TREE_ROWS = 100, 20, 1_000

_Predict = Callable[[np.ndarray], Any]


@dataclass(frozen=True, eq=False)
class Baseline:
    name: str
    predicted: np.ndarray
    description: str


def ridge_regression(
    inputs: np.ndarray, truth: np.ndarray, held_out: np.ndarray, seed: int
) -> Baseline:
    from sklearn.linear_model import Ridge

    design = _design(inputs, 0, seed)
    is_small = min(design.values.shape) <= _WIDEST_SOLVED_EXACTLY and not design.is_sparse
    solver = "auto" if is_small else "lsqr"
    model = Ridge(design.penalty, solver=solver, max_iter=design.steps(truth.shape[1]))
    known = truth[design.rows]
    center, spread = known.mean(axis=0), np.where(known.std(axis=0) > 0, known.std(axis=0), 1)
    design.fit(model, (known - center) / spread)
    predicted = design.answers(model.predict, held_out).reshape(len(held_out), -1)
    return design.baseline("a ridge regression", predicted * spread + center)


def linear_classifier(
    inputs: np.ndarray, truth: np.ndarray, classes: int, held_out: np.ndarray, seed: int
) -> Baseline:
    wanted = min(len(inputs), _ROWS_FOR_A_CLASS * classes)
    widest = min(_COST_OF_A_CLASS * classes, _WIDEST_SOLVED_EXACTLY)
    if _affordable_rows(inputs, classes) < wanted and inputs[0].size <= widest:
        # Its cost hardly grows with the classes, so it can have far more of the rows.
        design, kind, fit = _Design(inputs, 0, seed), "a discriminant analysis", _discriminant
    else:
        design, kind, fit = _design(inputs, classes, seed), "a logistic regression", _logistic
    seen, codes = np.unique(truth[design.rows], return_inverse=True)
    predicted = scratch.zeros((len(held_out), classes), np.float32)
    if len(seen) == 1:
        predicted[:, seen] = 1
    else:
        predict = fit(design, codes, classes, seed)
        for piece in scratch.pieces(len(held_out), 4 * classes):
            predicted[piece, seen] = design.answers(predict, held_out[piece])
    return design.baseline(kind, scratch.put_away(predicted))


def _logistic(design: _Design, codes: np.ndarray, classes: int, seed: int) -> _Predict:
    from sklearn.linear_model import LogisticRegression, SGDClassifier

    # One sigmoid does the work of two softmax outputs, which would share its penalty.
    penalty = design.penalty / (2 if codes.max() == 1 else 1)
    model = LogisticRegression(alpha=penalty, max_iter=design.steps(classes))
    if design.is_sparse:  # a few passes get as far as a hundred steps would
        passes = design.steps(classes) // _STEPS_FOR_A_PASS
        model = SGDClassifier(
            "log_loss", alpha=0.03 / len(design.rows), max_iter=passes, random_state=seed
        )
    design.fit(model, codes)
    return model.predict_proba


def _discriminant(design: _Design, codes: np.ndarray, classes: int, seed: int) -> _Predict:
    """A column that the class decides needs a ridge, which costs scikit-learn a matrix a class."""
    from scipy.special import softmax

    counts, width = np.bincount(codes), design.values.shape[1]
    np.add.at(means := np.zeros((len(counts), width)), codes, design.values)
    means /= counts[:, None]
    within = design.values - means.astype(np.float32)[codes]
    scatter = within.T @ within + design.penalty * np.eye(width)
    covariance = scatter / max(1, len(codes) - len(counts)) + _LEAST_VARIANCE * np.eye(width)
    weights = np.linalg.solve(covariance, means.T)
    offsets = np.log(counts) - np.einsum("kj,jk->k", means, weights) / 2
    return lambda rows: softmax(rows @ weights + offsets, axis=1)


def boosted_trees(
    inputs: np.ndarray, truth: np.ndarray, classes: int, held_out: np.ndarray, seed: int
) -> list[Baseline]:
    """None where so many inputs and classes would leave too few rows or rounds to be fair."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
    from threadpoolctl import threadpool_limits

    inputs, held_out = (each.reshape(len(each), -1) for each in (inputs, held_out))
    trees = truth.shape[1] if not classes else 1 if classes == 2 else classes
    work = _TREE_WORK / (trees * (inputs.shape[1] + _INPUTS_FOR_A_ROW))
    count = min(len(inputs), max(_FEWEST_TREE_ROWS, int(work / _ROUNDS) - _ROWS_FOR_A_TREE))
    rounds = min(_ROUNDS, int(work / (count + _ROWS_FOR_A_TREE)))
    rows = np.sort(sample_positions(len(inputs), count, seed))
    if rounds < _FEWEST_ROUNDS or (classes and not np.ptp(truth[rows])):
        return []
    settings = {
        "max_iter": rounds,
        "learning_rate": min(0.3, 0.1 * _ROUNDS / rounds),
        "min_samples_leaf": min(20, 1 + count // 20),
        "max_bins": 255 if inputs.shape[1] <= _WIDEST_WITH_FINE_BINS else 63,
        "early_stopping": False,
        "random_state": seed,
    }
    known = scratch.read(inputs, rows)
    # The other cores are the network's.
    with threadpool_limits(1, "openmp"), warnings.catch_warnings(action="ignore"):
        if classes:
            model = HistGradientBoostingClassifier(l2_regularization=1, **settings)
            model.fit(known, truth[rows])
            predicted = np.zeros((len(held_out), classes), np.float32)
            predicted[:, model.classes_] = scratch.by_row(model.predict_proba, held_out)
        else:
            model = HistGradientBoostingRegressor(**settings)
            answers = [scratch.by_row(model.fit(known, y).predict, held_out) for y in truth[rows].T]
            predicted = np.column_stack(answers)
    fitted_on = "the" if count == len(inputs) else f"{count:,} of the {len(inputs):,}"
    description = (
        f"The trees are {rounds} rounds of gradient boosting on {fitted_on} training rows."
    )
    return [Baseline(TREES, predicted, description)]


def _affordable_rows(inputs: np.ndarray, classes: int) -> int:
    return min(_MOST_ROWS, max(2, _MOST_VALUES // (inputs[0].size + _COST_OF_A_CLASS * classes)))


class _Design:
    """A bounded sample of the rows, standardised. The penalty follows from the width."""

    is_sparse = False

    def __init__(self, inputs: np.ndarray, classes: int, seed: int) -> None:
        self.rows = np.sort(sample_positions(len(inputs), _affordable_rows(inputs, classes), seed))
        self._all_rows, flat = (
            len(inputs),
            scratch.read(inputs, self.rows).reshape(len(self.rows), -1),
        )
        self._center = flat.mean(axis=0, dtype=np.float64).astype(np.float32)
        self.values = np.subtract(flat, self._center, dtype=np.float32)
        self._spread = np.sqrt(np.einsum("ij,ij->j", self.values, self.values) / len(flat))
        # Stretching a rare category, or a pixel that is nearly always black, would amplify noise.
        if inputs.ndim > 2:
            self._spread[:] = self._spread.mean()
        else:
            self._spread[((flat == 0) | (flat == 1)).all(axis=0)] = 1
        self._spread[self._spread == 0] = 1
        self.values /= self._spread
        self.penalty = max(1.0, flat.shape[1] / 10)

    def steps(self, outputs: int) -> int:
        affordable = _MULTIPLICATIONS // (self.values.size * outputs)
        return int(np.clip(affordable, _FEWEST_STEPS, _MOST_STEPS))

    def fit(self, model: Any, truth: np.ndarray) -> None:
        with warnings.catch_warnings(action="ignore"):  # of stopping early, which is meant
            model.fit(self.values, truth)

    def answers(self, predict: _Predict, inputs: np.ndarray) -> np.ndarray:
        flat = inputs.reshape(len(inputs), -1)
        return scratch.by_row(lambda rows: predict((rows - self._center) / self._spread), flat)

    def baseline(self, kind: str, predicted: np.ndarray) -> Baseline:
        used, rows = len(self.rows), self._all_rows
        fitted_on = "the" if used == rows else f"{used:,} of the {rows:,}"
        description = f"The linear model is {kind} on the network's inputs, "
        return Baseline(LINEAR, predicted, f"{description}fitted on {fitted_on} training rows.")


class _SparseDesign(_Design):
    """Long rows that are mostly zeros, as those of text are, at the scale that they have."""

    is_sparse = True

    def __init__(self, inputs: np.ndarray, filled: int, seed: int) -> None:
        self.rows = np.sort(
            sample_positions(len(inputs), min(_MOST_ROWS, _MOST_VALUES // filled), seed)
        )
        self._all_rows, self.values, self.penalty = len(inputs), _sparse(inputs, self.rows), 1.0

    def answers(self, predict: _Predict, inputs: np.ndarray) -> np.ndarray:
        return predict(_sparse(inputs, np.arange(len(inputs))))


def _sparse(inputs: np.ndarray, rows: np.ndarray) -> Any:
    from scipy.sparse import csr_array, vstack

    batches = np.array_split(rows, 1 + len(rows) // rows_per_batch(inputs.shape[1]))
    return vstack([csr_array(inputs[each].astype(np.float32)) for each in batches], "csr")


def _design(inputs: np.ndarray, classes: int, seed: int) -> _Design:
    filled = 1 + int(np.count_nonzero(head := inputs[:100])) // len(head)
    is_sparse = inputs.ndim == 2 and inputs.shape[1] > max(_WIDEST_SOLVED_EXACTLY, 3 * filled)
    return _SparseDesign(inputs, filled, seed) if is_sparse else _Design(inputs, classes, seed)


def out_of_fold(
    fit: Callable[[np.ndarray, np.ndarray, np.ndarray], list[Baseline]],
    inputs: np.ndarray,
    truth: np.ndarray,
    folds: np.ndarray,
) -> list[Baseline]:
    """Their answers for the training rows, each from a fit on the other folds."""
    sides = ([*map(np.flatnonzero, (folds != each, folds == each))] for each in np.unique(folds))
    fits = [
        fit(scratch.take(inputs, known), truth[known], scratch.take(inputs, out))
        for known, out in sides
    ]
    fits = [each[: min(map(len, fits))] for each in fits]
    order = np.argsort(np.argsort(folds, kind="stable"))
    return [
        Baseline(
            by_fold[0].name,
            np.concatenate([each.predicted for each in by_fold])[order],
            f"{by_fold[0].description.removesuffix('.')} of the other folds.",
        )
        for by_fold in zip(*fits, strict=True)
    ]
