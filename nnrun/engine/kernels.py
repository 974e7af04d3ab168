"""Quicker CPU kernels for stock layers. They stand in while the loop is traced, and only then.

Each does the same sums at the same precision, so the saved model stays plain Keras.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from nnrun.engine.execution import SMALL_OPERATION, is_on_cpu
from nnrun.engine.internals import nested_layers

BATCHED_PRODUCT = "kbi,kio->kbo"


@contextmanager
def quick_kernels(model: keras.Model, batch_size: int) -> Iterator[None]:
    layers = nested_layers(model) if is_on_cpu() else []
    changes = [(layer, *found) for layer in layers if (found := _stand_in(layer, batch_size))]
    for layer, method, function in changes:
        vars(layer)[method] = partial(function, layer)
    try:
        yield
    finally:
        for layer, method, _ in changes:
            del vars(layer)[method]


def _stand_in(layer: keras.Layer, batch_size: int) -> tuple[str, Callable[..., Any]] | None:
    if layer.dtype_policy.name != "float32" or not layer.built:
        return None
    if type(layer) is keras.layers.Dense and not layer.lora_enabled:
        is_large = batch_size * layer.kernel.shape[0] * layer.units > SMALL_OPERATION
        return ("call", _dense) if is_large else None
    if type(layer) is keras.layers.EinsumDense and not layer.lora_enabled:
        is_batched = (layer.equation, layer.bias_axes) == (BATCHED_PRODUCT, "ko")
        return ("call", _batched_dense) if is_batched else None
    if type(layer) is keras.layers.Dropout and 0 < layer.rate < 1 and not layer.noise_shape:
        return "call", _dropout
    if type(layer) is keras.layers.LSTM:
        is_usual = layer.activation is keras.activations.tanh and not layer.recurrent_dropout
        is_usual &= layer.recurrent_activation is keras.activations.sigmoid
        return ("inner_loop", _lstm) if is_usual and not layer.dropout else None
    return None


def _dense(layer: keras.layers.Dense, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
    """oneDNN's batched product is 1.4 times as fast as its plain one, even for a batch of one."""
    if not isinstance(inputs, tf.Tensor) or inputs.dtype != tf.float32 or len(inputs.shape) != 2:
        return keras.layers.Dense.call(layer, inputs)
    batched = tf.matmul(tf.expand_dims(inputs, 0), tf.expand_dims(layer.kernel, 0))
    output = tf.squeeze(batched, 0)
    return layer.activation(tf.nn.bias_add(output, layer.bias) if layer.use_bias else output)


def _batched_dense(
    layer: keras.layers.EinsumDense, inputs: tf.Tensor, training: bool | None = None
) -> tf.Tensor:
    """The gradients of an einsum would first transpose its operands."""
    return layer.activation(tf.matmul(inputs, layer.kernel) + layer.bias)


def _dropout(layer: keras.layers.Dropout, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
    """The same mask as a factor. Choosing by it is slow, since no processor can foresee it."""
    if not (training and isinstance(inputs, tf.Tensor) and inputs.dtype == tf.float32):
        return keras.layers.Dropout.call(layer, inputs, training)
    draws = keras.random.uniform(tf.shape(inputs), seed=layer.seed_generator)
    return inputs * (tf.cast(draws >= layer.rate, tf.float32) * (1 / (1 - layer.rate)))


def _lstm(
    layer: keras.layers.LSTM,
    sequences: tf.Tensor,
    initial_state: list[tf.Tensor],
    mask: Any,
    training: bool = False,
) -> Any:
    """All steps in one operation, where Keras loops over dozens."""
    if any(each is not None for each in keras.tree.flatten(mask)):
        return keras.layers.LSTM.inner_loop(layer, sequences, initial_state, mask, training)
    steps, cell = tf.transpose(sequences, (1, 0, 2)), layer.cell
    weights = tf.concat([cell.kernel, cell.recurrent_kernel], 0)
    no_peephole = tf.zeros(layer.units)
    # BlockLSTMV2 has Keras's order of gates, but TensorFlow gives it this one's gradient.
    done = tf.raw_ops.BlockLSTM(
        seq_len_max=tf.shape(steps, tf.int64)[0],
        x=steps[::-1] if layer.go_backwards else steps,
        h_prev=initial_state[0],
        cs_prev=initial_state[1],
        w=_reordered(weights),
        b=_reordered(cell.bias) if cell.use_bias else tf.zeros(4 * layer.units),
        wci=no_peephole,
        wcf=no_peephole,
        wco=no_peephole,
        forget_bias=0,
        cell_clip=-1,
    )
    last = done.h[-1]
    return last, tf.transpose(done.h, (1, 0, 2)), [last, done.cs[-1]]


def _reordered(gates: tf.Tensor) -> tf.Tensor:
    entry, forget, candidate, output = tf.split(gates, 4, axis=-1)
    return tf.concat([entry, candidate, forget, output], axis=-1)
