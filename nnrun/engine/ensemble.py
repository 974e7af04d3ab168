"""The default table model: small networks side by side, built from stock Keras parts.

Tensors are laid out (member, row, feature), so that a layer of all members is one batched
product. The training form gives each member's output; the inference form, their mean.
"""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import initializers, layers, ops

from nnrun.engine.batches import Batch
from nnrun.engine.jobs import EnsembleDesign, Link, TrainJob
from nnrun.engine.kernels import BATCHED_PRODUCT
from nnrun.engine.network import Network, joined, packed, symbolic_inputs
from nnrun.scaling import to_log

_WAVES, _WAVE_EMBEDDING = 8, 4
_STEP_SLOPE = 200

Tensor = Any


class Ensemble(Network):
    """Its training form has an axis of members after that of the rows."""

    shows_logits = False

    def for_own_code(
        self, targets: Tensor, output: Tensor, weights: Tensor, link: Link | None
    ) -> Any:
        output = keras.activations.get(link)(output)
        flat = (tf.reshape(each, [-1, *each.shape[2:]]) for each in (targets, output, weights))
        return tuple(flat)

    def last_layers(self) -> list[keras.Layer]:
        return [self.training.get_layer(name) for name in ("output", "linear_path")]

    def targets(self, targets: Tensor) -> Tensor:
        return tf.repeat(targets[:, None], self.training.output.shape[1], axis=1)

    def answers(self, output: Tensor, batch: Batch) -> Tensor:
        assert batch.members is not None
        return tf.reduce_mean(output * batch.members[:, :, None], axis=1)


def build_ensemble(design: EnsembleDesign, job: TrainJob) -> Network:
    given, objective = [*symbolic_inputs(job.shapes).values()], job.objective
    inputs = joined(given)
    hidden = features = _features(_clamped(inputs, design), design)
    for depth, width in enumerate(design.hidden, 1):
        hidden = _dense(hidden, width, f"hidden_{depth}", "relu")
    units = objective.layer["units"]
    # A linear path, starting at zero, carries what needs no depth.
    output = _dense(hidden, units, "output", gain=0 if design.linear else 1)
    output += _dense(features, units, "linear_path", gain=0)
    if design.linear:
        fixed = _floats(design.linear)
        bounded = _between(inputs, *_floats(design.linear_bounds))
        output += ops.matmul(ops.expand_dims(bounded, 0), fixed[:, :-1]) + fixed[:, -1:]
    if objective.is_raw:
        truth = job.training.truth
        output = _in_target_units(output, to_log(truth) if objective.is_log else truth)
    each = layers.Identity(name="members")(ops.transpose(output, (1, 0, 2)))
    mean = ops.mean(layers.Activation(objective.link or "linear")(each), axis=1)
    return Ensemble(keras.Model(packed(given), each), keras.Model(packed(given), mean))


def _clamped(inputs: Tensor, design: EnsembleDesign) -> Tensor:
    if not design.clamp:
        return inputs
    low, high = np.full((2, inputs.shape[1]), [[-3e38], [3e38]], np.float32)
    column = design.clamp[0]
    low[column], high[column] = design.clamp[1:]
    return _between(inputs, low, high)


def _between(inputs: Tensor, low: np.ndarray, high: np.ndarray) -> Tensor:
    return ops.minimum(ops.maximum(inputs, low), high)


def _features(inputs: Tensor, design: EnsembleDesign) -> Tensor:
    """Every input plainly, and numbers also as steps and embeddings, scaled for each member."""
    others = np.setdiff1d(np.arange(inputs.shape[1]), design.numbers)
    plain, embeddings = [], []
    if design.numbers:
        values = (_columns(inputs, design.numbers) - _floats(design.center)) / _floats(
            design.spread
        )
        plain.append(clipped := values / ops.sqrt(1 + ops.square(values / 3)))
        embeddings.append(_ramp_embedding(_columns(values, design.embedded), design))
        if design.has_waves:
            embeddings.append(_wave_embedding(_columns(clipped, design.embedded), design.members))
    if len(others):
        plain.append(_columns(inputs, others) * 2)
    if design.steps:
        columns, edges = zip(*design.steps, strict=True)
        plain.append(ops.clip((_columns(values, columns) - _floats(edges)) * _STEP_SLOPE, -1, 1))

    # Random scales make the members look at different columns.
    prior = np.r_[
        np.take(design.importance, [*design.numbers, *others]), np.ones(len(design.steps))
    ]
    start = initializers.RandomNormal(0, 1 / design.scale_speed)
    scale = _weight(inputs, (design.members, 1, len(prior)), start, "input_scales")
    scale = scale * _floats(design.scale_speed * prior)
    parts = [ops.expand_dims(ops.concatenate(plain, axis=1), 0) * scale]
    for embedding in embeddings:
        owners = np.repeat(design.embedded, embedding.shape[-1] // len(design.embedded))
        parts.append(embedding * _columns(scale, owners))
    return layers.Concatenate(name="features")(parts)


def _ramp_embedding(values: Tensor, design: EnsembleDesign) -> Tensor:
    """A piecewise-linear function of each number, learnt for each member."""
    count, members, size = values.shape[1], design.members, design.embedding
    slope, offset, mean = _floats(design.ramps).transpose(1, 0, 2)[:, :, None]
    ramps = ops.clip(ops.expand_dims(ops.transpose(values), -1) * slope + offset, 0, 1) - mean
    embedded = _dense(ramps, members * size, "ramp_embedding")
    embedded = ops.transpose(ops.reshape(embedded, (count, -1, members, size)), (2, 1, 0, 3))
    return ops.reshape(embedded, (members, -1, count * size))


def _wave_embedding(values: Tensor, members: int) -> Tensor:
    """Learnt waves of each number, from smooth in the first member to fine in the last."""
    count = values.shape[1]
    shape = (members, count, _WAVES, 1)
    frequency = _weight(values, shape, initializers.RandomNormal(0, 5), "wave_frequencies")
    frequency = frequency * _floats(np.geomspace(0.03, 1, members).reshape(-1, 1, 1, 1))
    turns = ops.reshape(ops.transpose(values), (1, count, 1, -1)) * frequency
    waves = ops.cos((turns + _weight(values, shape, _uniform(0.5), "wave_phases")) * math.tau)
    mixing_shape = (members, count, _WAVE_EMBEDDING, _WAVES)
    mixed = ops.matmul(
        _weight(values, mixing_shape, _uniform(_WAVES**-0.5), "wave_embedding"), waves
    )
    return ops.transpose(ops.reshape(mixed, (members, count * _WAVE_EMBEDDING, -1)), (0, 2, 1))


def _in_target_units(output: Tensor, truth: np.ndarray) -> Tensor:
    """For a loss that needs the unscaled target. An amount, as Poisson takes, stays positive."""
    mean, spread = _floats(truth.mean(axis=0)), _floats(truth.std(axis=0))
    if truth.min() < 0:
        return output * spread + mean
    return ops.softplus(output) * (mean / np.float32(math.log(2)))


def _dense(
    flow: Tensor, units: int, name: str, activation: str | None = None, gain: float = 1
) -> Tensor:
    """A Dense layer for each entry of the first axis."""
    start = _uniform(gain * flow.shape[-1] ** -0.5)
    return layers.EinsumDense(
        BATCHED_PRODUCT, (None, units), activation, "ko", kernel_initializer=start, name=name
    )(flow)


def _weight(rows: Tensor, shape: tuple[int, ...], start: keras.Initializer, name: str) -> Tensor:
    """Keras has no layer that is only a weight, but a Dense layer applied to 1 gives its kernel."""
    layer = layers.Dense(math.prod(shape), use_bias=False, kernel_initializer=start, name=name)
    return ops.reshape(layer(ops.ones_like(rows[:1, :1])), shape)


def _columns(flow: Tensor, indices: Any) -> Tensor:
    if np.array_equal(indices, np.arange(flow.shape[-1])):
        return flow
    return ops.take(flow, np.array(indices, np.int32), axis=-1)


def _uniform(limit: float) -> keras.Initializer:
    return initializers.RandomUniform(-limit, limit)


def _floats(values: Any) -> np.ndarray:
    return np.asarray(values, np.float32)
