"""Keras objects from the specs of a checked config."""

from __future__ import annotations

from typing import Any

import keras
import tensorflow as tf

from nnrun.config.keras_specs import nested_kind
from nnrun.engine.catalogue import MODULES
from nnrun.engine.jobs import FitPlan, Spec


def make(kind: str, spec: Spec) -> Any:
    arguments = {name: _argument(name, value) for name, value in spec.items() if name != "type"}
    return getattr(MODULES[kind], spec["type"])(**arguments)


def _argument(name: str, value: Any) -> Any:
    if value is None or not (kind := nested_kind(name)):
        return value
    return [make(kind, item) for item in value] if isinstance(value, list) else make(kind, value)


class _FusedAdamStep:
    """Adam's update as one kernel for each weight, where Keras spends about twenty.

    Clipping, decay and constraints stay with Keras, which calls this in their midst.
    """

    def _backend_update_step(self: Any, grads: Any, variables: Any, learning_rate: Any) -> None:
        step = tf.cast(self.iterations + 1, "float32")
        shared = {
            "beta1_power": tf.pow(tf.constant(self.beta_1, "float32"), step),
            "beta2_power": tf.pow(tf.constant(self.beta_2, "float32"), step),
            "lr": tf.cast(tf.convert_to_tensor(learning_rate), "float32"),
            "beta1": tf.constant(self.beta_1, "float32"),
            "beta2": tf.constant(self.beta_2, "float32"),
            "epsilon": tf.constant(self.epsilon, "float32"),
        }
        for gradient, variable in zip(grads, variables, strict=True):
            if isinstance(gradient, tf.IndexedSlices):  # an embedding's, which has its own rule
                self.update_step(gradient, variable, learning_rate)
                continue
            index = self._get_variable_index(variable)
            tf.raw_ops.ResourceApplyAdam(
                var=variable.value.handle,
                m=self._momentums[index].value.handle,
                v=self._velocities[index].value.handle,
                grad=gradient,
                **shared,
            )

    def _update_model_variables_moving_average(self: Any, variables: Any) -> None:
        """Two passes over each weight, where Keras makes four."""
        rate = tf.where(tf.equal(self.iterations, 0), 1.0, 1 - self.ema_momentum)
        for variable, average in zip(variables, self._model_variables_moving_average, strict=True):
            tf.raw_ops.ResourceApplyGradientDescent(
                var=average.value.handle, alpha=rate, delta=average.value - variable.value
            )


class _FusedAdam(_FusedAdamStep, keras.optimizers.Adam):
    pass


class _FusedAdamW(_FusedAdamStep, keras.optimizers.AdamW):
    pass


_FUSED = {"Adam": _FusedAdam, "AdamW": _FusedAdamW}


def make_optimizer(plan: FitPlan, model: keras.Model) -> keras.Optimizer:
    rate = plan.learning_rate
    arguments = {name: value for name, value in plan.optimizer.items() if name != "type"}
    arguments["learning_rate"] = make("schedule", rate) if isinstance(rate, dict) else float(rate)
    name = plan.optimizer["type"]
    can_fuse = name in _FUSED and not arguments.get("amsgrad")
    can_fuse &= all(variable.dtype == "float32" for variable in model.trainable_variables)
    optimizer: Any = (_FUSED[name] if can_fuse else getattr(keras.optimizers, name))(**arguments)
    optimizer.build(model.trainable_variables)
    return optimizer
