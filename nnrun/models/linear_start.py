"""A regression that the default table model starts from, where a network alone would trail it."""

from __future__ import annotations

import numpy as np

from nnrun.preprocess.prepared import Prepared

_FEW_ROWS, _ROWS_FOR_ONE_FIT = 100, 2_000
_NEARLY_ALL = 0.95  # of the target's variance
_MOST_INPUTS = 500
_PENALTIES = np.geomspace(1e-4, 1e3, 15)
_LOGITS_PER_SHARE = 4  # the slope of the logit at one half


def linear_start(
    prepared: Prepared, x: np.ndarray, y: np.ndarray, members: int, folds: np.ndarray | None
) -> np.ndarray | None:
    """Few rows cannot train a network. Nor does one extrapolate, or match an exact line."""
    head = prepared.preprocessor.head
    is_few = len(x) < _FEW_ROWS
    is_possible = y.shape[1] == head.output_layer["units"] and x.shape[1] <= _MOST_INPUTS
    if not is_possible or len(x) < 4 or (head.labels and not is_few):
        return None
    weights, error = _ridge(x, y)
    if not (is_few or prepared.config.split.is_ordered or error < 1 - _NEARLY_ALL):
        return None
    fits = [weights]
    if folds is not None and len(x) < _ROWS_FOR_ONE_FIT:  # or validation would flatter it
        by_fold = [_ridge(x[folds != each], y[folds != each])[0] for each in range(folds.max() + 1)]
        fits = [by_fold[member % len(by_fold)] for member in range(members)]
    start = np.array(fits)
    if head.labels:
        start[:, -1] -= 0.5
        start *= _LOGITS_PER_SHARE
    return start


def _ridge(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """Its weights and then its intercept, and its mean squared error on rows left out."""
    from sklearn.linear_model import RidgeCV

    is_binary = ((x == 0) | (x == 1)).all(axis=0)
    spread = np.where(is_binary | (x.std(axis=0) == 0), 1, x.std(axis=0))
    model = RidgeCV(_PENALTIES).fit(x / spread, y)
    weights = model.coef_.reshape(y.shape[1], -1) / spread
    return np.column_stack([weights, np.ravel(model.intercept_)]).T, -model.best_score_


def time_clamp(prepared: Prepared) -> tuple[int, float, float] | None:
    """The input that holds `split.time`, and its range in the training rows."""
    train, time, start = prepared.parts["train"], prepared.config.split.time, 0
    for encoder in prepared.preprocessor.encoders if time else ():
        for column in encoder.columns(train.examples.take(np.arange(1))):
            if column.name == train.examples.table.find(str(time)):
                values = train.inputs[encoder.name][:, column.span.start]
                return start + column.span.start, float(values.min()), float(values.max())
        start += encoder.shape[0]
    return None
