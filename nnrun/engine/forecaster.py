"""The default forecaster, from stock Keras parts. Before training, it is its linear rule."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from nnrun.engine.jobs import ForecasterDesign, Rows, TrainJob
from nnrun.engine.network import Network, symbolic_inputs
from nnrun.scoring import forecasts
from nnrun.scoring.extrapolation import proven_share

_CONTEXT, _BY_STEP = 128, 32
_HASTE = 10  # the few weights of the effects must settle before the many others can overfit
_PRIOR = 0.1  # draws the effect in a window with few promotions towards the shared one


class Forecaster(Network):
    def settle(self, rows: Rows, answer: Callable[[], np.ndarray]) -> None:
        """What a network adds may not outlast its training rows, so validation sets its share."""
        layer, answers = self.training.get_layer("share"), []
        for value in (0, 1):
            layer.set_weights([np.full((1, 1), value)])
            answers.append(answer())
        rest = forecasts.standardised(rows.truth) - answers[0]
        share = proven_share(answers[1] - answers[0], rest, forecasts.weights(rows.truth))
        layer.set_weights([np.full((1, 1), share)])


def build_forecaster(design: ForecasterDesign, job: TrainJob) -> Network:
    (window,) = symbolic_inputs(job.shapes).values()
    linear = np.array(design.linear, np.float32)
    (lookback, horizon), known = linear.shape, design.own + design.past
    targets, zero = window[:, :, 0], window[:, -1:, 1]
    has_ahead = lookback >= horizon and window.shape[2] > known + design.known
    ahead = [window[:, lookback - horizon :, known + design.known :]] * has_ahead

    coming = 0
    if design.known:
        before, after = window[:, :, known : known + design.known], ahead[0][:, :, : design.known]
        targets, coming = _without_effects(targets, zero, before, after)
    start = ops.matmul(targets, linear) + coming

    context = layers.Concatenate()([targets, window[:, -1, design.own :], zero / 10])
    for depth in (1, 2):
        context = layers.Dense(_CONTEXT, activation="relu", name=f"context_{depth}")(context)
    by_step = ops.concatenate([ops.expand_dims(start, 2), *ahead], axis=2)
    hidden = layers.Dense(_BY_STEP, name="step_1")(by_step)
    shared = layers.Dense(_BY_STEP, name="shared")(context)
    hidden = ops.relu(hidden + ops.expand_dims(shared, 1))
    hidden = layers.Dense(_BY_STEP, activation="relu", name="step_2")(hidden)
    missed = _from_zero(horizon, "direct")(context) + _from_zero(1, "step_output")(hidden)[:, :, 0]
    share = layers.Dense(
        1, use_bias=False, kernel_initializer="ones", trainable=False, name="share"
    )
    missed = share(ops.expand_dims(missed, 2))[:, :, 0]
    model = keras.Model(window, layers.Add(name="forecast")([start, missed]))
    return Forecaster(model, model)


def _without_effects(targets: Any, zero: Any, before: Any, after: Any) -> tuple[Any, Any]:
    """The past less what the known inputs did to it, and what they will do to the steps ahead.

    An effect adds, or grows with the level. Each window then shows how far its series differs.
    """
    usual = ops.mean(before, axis=1, keepdims=True)
    effects = _from_zero(2, "effects", use_bias=False)
    past, coming = (
        _HASTE * ((e := effects(each - usual))[:, :, 0] - e[:, :, 1] * zero / 5)
        for each in (before, after)
    )
    spread = ops.mean(past * past, axis=1, keepdims=True) + _PRIOR
    own = ops.mean((targets - past) * past, axis=1, keepdims=True) / spread
    strength = 1 + _HASTE * _from_zero(1, "own_effect", use_bias=False)(own)
    return targets - strength * past, strength * coming


def _from_zero(units: int, name: str, **settings: Any) -> keras.Layer:
    return layers.Dense(units, kernel_initializer="zeros", name=name, **settings)
