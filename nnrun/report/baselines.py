"""What a network has to beat: a constant guess and a linear model, fitted on the training rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nnrun.report.evidence import sample_positions
from nnrun.report.linear import fit_linear

CONSTANT, LINEAR = "constant guess", "linear model"

_MOST_ROWS, _MOST_VALUES = 50_000, 16_000_000
_COST_OF_A_CLASS = 8  # in inputs: a softmax is dearer than a product


@dataclass(frozen=True, eq=False)
class Baseline:
    name: str
    predicted: np.ndarray
    description: str


def commonest_class(counts: np.ndarray, rows: int) -> Baseline:
    shares = np.broadcast_to(counts / counts.sum(), (rows, len(counts)))
    return Baseline(CONSTANT, shares, "The constant guess is the commonest training class.")


def fit_baselines(
    inputs: np.ndarray, truth: np.ndarray, classes: int, held_out: np.ndarray, seed: int
) -> list[Baseline]:
    """Their answers for the inputs `held_out`. `classes` is 0 for regression."""
    if classes:
        constant = commonest_class(np.bincount(truth, minlength=classes), len(held_out))
    else:
        means = np.broadcast_to(truth.mean(axis=0), (len(held_out), truth.shape[1]))
        constant = Baseline(CONSTANT, means, "The constant guess is the training mean.")
    affordable = _MOST_VALUES // (inputs[0].size + _COST_OF_A_CLASS * classes)
    rows = np.sort(sample_positions(len(truth), max(2, min(_MOST_ROWS, affordable)), seed))
    predicted = fit_linear(inputs[rows], truth[rows], classes).predict(held_out)
    kind = "logistic" if classes else "ridge"
    fitted_on = "the" if len(rows) == len(truth) else f"{len(rows):,} of the {len(truth):,}"
    description = (
        f"The linear model is a {kind} regression on the network's inputs, fitted on {fitted_on} "
        "training rows."
    )
    return [constant, Baseline(LINEAR, predicted, description)]


def fit_out_of_fold(
    inputs: np.ndarray, truth: np.ndarray, classes: int, folds: np.ndarray, seed: int
) -> list[Baseline]:
    """Their answers for the training rows, each from a fit on the other folds."""
    masks = [folds == fold for fold in np.unique(folds)]
    fits = [fit_baselines(inputs[~out], truth[~out], classes, inputs[out], seed) for out in masks]
    order = np.argsort(np.argsort(folds, kind="stable"))
    return [
        Baseline(
            by_fold[0].name,
            np.concatenate([each.predicted for each in by_fold])[order],
            f"{by_fold[0].description.removesuffix('.')} of the other folds.",
        )
        for by_fold in zip(*fits, strict=True)
    ]
