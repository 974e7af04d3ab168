"""Ridge and logistic regression in NumPy: importing scikit-learn takes longer than these fits."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nnrun.limits import BATCH_VALUES

# The loss summed over rows, and its slope by each output.
Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]

_WIDEST_PRECONDITIONED = 1_200
_MULTIPLICATIONS = 4e9  # for all forward passes together, which bounds the time of a fit
_FEWEST_STEPS, _MOST_STEPS, _STEPS_REMEMBERED = 20, 200, 10
_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class LinearModel:
    center: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    is_logistic: bool

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        flat = inputs.reshape(len(inputs), -1)
        step = max(1, BATCH_VALUES // flat.shape[1])
        batches = (flat[start : start + step] for start in range(0, len(flat), step))
        outputs = np.concatenate([(batch - self.center) @ self.weights for batch in batches])
        outputs = outputs + self.bias
        return np.exp(_log_softmax(outputs)) if self.is_logistic else outputs


def fit_linear(inputs: np.ndarray, truth: np.ndarray, classes: int) -> LinearModel:
    """`classes` is 0 for regression. The penalty follows from the width, so nothing is tuned."""
    design, center, spread = _standardised(inputs)
    penalty = max(1.0, len(center) / 10)
    if classes:
        shares = (np.bincount(truth, minlength=classes) + 0.5) / len(truth)
        offset, unit = np.log(shares).astype(np.float32), np.ones(classes, np.float32)
        loss, curvature = _cross_entropy(truth, offset), 1 / classes
    else:
        offset, unit = truth.mean(axis=0), np.where(truth.std(axis=0) > 0, truth.std(axis=0), 1)
        loss, curvature = _squared_error(((truth - offset) / unit).astype(np.float32)), 1.0
    solution = _minimise(design, loss, len(offset), penalty, curvature) * unit
    return LinearModel(center, solution[:-1] / spread[:, None], solution[-1] + offset, classes > 0)


def _standardised(inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The inputs with a last column of ones, and the centre and spread of each."""
    flat = inputs.reshape(len(inputs), -1)
    design = np.ones((len(flat), flat.shape[1] + 1), np.float32)
    center = flat.mean(axis=0, dtype=np.float64).astype(np.float32)
    values = np.subtract(flat, center, out=design[:, :-1])
    spread = np.sqrt(np.einsum("ij,ij->j", values, values) / len(flat))
    # Stretching a rare category, or a pixel that is nearly always black, would amplify noise.
    if inputs.ndim > 2:
        spread[:] = spread.mean()
    else:
        spread[((flat == 0) | (flat == 1)).all(axis=0)] = 1
    spread[spread == 0] = 1
    values /= spread
    return design, center, spread


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def _cross_entropy(truth: np.ndarray, offset: np.ndarray) -> Loss:
    true_cells = np.arange(len(truth)), truth

    def loss(outputs: np.ndarray) -> tuple[float, np.ndarray]:
        logs = _log_softmax(outputs + offset)
        slopes = np.exp(logs)
        slopes[true_cells] -= 1
        return -float(logs[true_cells].sum(dtype=np.float64)), slopes

    return loss


def _squared_error(truth: np.ndarray) -> Loss:
    def loss(outputs: np.ndarray) -> tuple[float, np.ndarray]:
        return float(np.square(outputs - truth).sum(dtype=np.float64)) / 2, outputs - truth

    return loss


def _preconditioner(design: np.ndarray, penalty: float) -> Callable[[np.ndarray], np.ndarray]:
    """Undoes the correlations between inputs, which would otherwise cost hundreds of steps."""
    if design.shape[1] > _WIDEST_PRECONDITIONED:
        return lambda gradient: gradient / design.size
    gram = (design.T @ design).astype(np.float64) + penalty * np.eye(design.shape[1])
    return np.linalg.inv(gram).astype(np.float32).__matmul__


def _minimise(
    design: np.ndarray, loss: Loss, outputs: int, penalty: float, curvature: float
) -> np.ndarray:
    """L-BFGS from zero, with a penalty on every weight but the bias."""
    precondition = _preconditioner(design, penalty / curvature)

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        value, slopes = loss(design @ weights)
        gradient = (slopes.T @ design).T
        gradient[:-1] += penalty * weights[:-1]
        return value + penalty / 2 * float(np.square(weights[:-1]).sum()), gradient

    weights = np.zeros((design.shape[1], outputs), np.float32)
    value, gradient = objective(weights)
    memory: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_STEPS_REMEMBERED)
    step = -precondition(gradient) / curvature
    affordable = int(_MULTIPLICATIONS / (design.size * outputs))
    for _ in range(min(max(affordable, _FEWEST_STEPS), _MOST_STEPS)):
        if -np.vdot(step, gradient) <= _TOLERANCE * value:
            break
        new_value, new_gradient = objective(weights + step)
        if not new_value < value:
            step = step / 4
            continue
        if np.vdot(step, change := new_gradient - gradient) > 0:
            memory.append((step, change))
        weights, value, gradient = weights + step, new_value, new_gradient
        step = -_inverse_hessian_times(gradient, memory, precondition)
    return weights


def _inverse_hessian_times(
    gradient: np.ndarray,
    memory: deque[tuple[np.ndarray, np.ndarray]],
    precondition: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """The two-loop recursion over remembered steps and their changes of gradient."""
    factors = []
    for step, change in reversed(memory):
        factors.append(np.vdot(step, gradient) / np.vdot(step, change))
        gradient = gradient - factors[-1] * change
    result = precondition(gradient)
    if memory:
        step, change = memory[-1]
        result *= np.vdot(step, change) / np.vdot(change, precondition(change))
    for (step, change), factor in zip(memory, reversed(factors), strict=True):
        result += (factor - np.vdot(change, result) / np.vdot(step, change)) * step
    return result
