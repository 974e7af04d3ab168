"""Every use of what Keras and TensorFlow keep private. Read this against each new release.

The tests that compare the loop with `model.fit`, and those of exports and resumes, guard it.
"""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf
from keras.src.layers.merging.base_merge import Merge
from keras.src.layers.preprocessing.image_preprocessing import base_image_preprocessing_layer
from keras.src.losses.losses import LossFunctionWrapper

LAYER_FAMILIES = {
    "merging": (Merge,),
    "attention": (
        keras.layers.Attention,
        keras.layers.MultiHeadAttention,
        keras.layers.GroupQueryAttention,
    ),
    "image": (base_image_preprocessing_layer.BaseImagePreprocessingLayer,),
}
_CALLBACK_STATE = ("best", "best_epoch", "cooldown_counter", "stopped_epoch", "wait")


def call_unchecked(function: Any, arguments: Sequence[tf.Tensor]) -> Any:
    """Calling a traced function checks the arguments, which takes longer than a small epoch."""
    return function._call_flat(arguments, function.captured_inputs)


def frozen(function: Any) -> Any:
    """A traced function with its weights as constants."""
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    return convert_variables_to_constants_v2(function, lower_control_flow=False)


def nested_layers(model: keras.Layer) -> list[keras.Layer]:
    return model._flatten_layers()


def loss_of_function(function: Any, **arguments: Any) -> keras.Loss:
    """As `compile` wraps one."""
    return LossFunctionWrapper(function, **arguments)


def rises_when_better(metric: keras.Metric) -> bool | None:
    """None where the metric does not say."""
    return {"up": True, "down": False}.get(getattr(metric, "_direction", None) or "")


def callback_state(callback: keras.callbacks.Callback) -> dict[str, Any]:
    return {name: getattr(callback, name) for name in _CALLBACK_STATE if hasattr(callback, name)}


def restore_callback(callback: keras.callbacks.Callback, state: dict[str, Any]) -> None:
    vars(callback).update({name: state[name] for name in _CALLBACK_STATE if name in state})


def swap_averages(optimizer: keras.Optimizer, variables: list[keras.Variable]) -> None:
    """Exchange each weight and its moving average."""
    for variable, average in zip(variables, optimizer._model_variables_moving_average, strict=True):
        if average is not None:
            handles = variable.value.handle, average.value.handle
            values = [tf.raw_ops.ReadVariableOp(resource=h, dtype=variable.dtype) for h in handles]
            for handle, value in zip(handles, values[::-1], strict=True):
                tf.raw_ops.AssignVariableOp(resource=handle, value=value)


def forget_optimizer(model: keras.Model) -> None:
    vars(model).pop("optimizer", None)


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


FUSED_OPTIMIZERS = {"Adam": _FusedAdam, "AdamW": _FusedAdamW}
