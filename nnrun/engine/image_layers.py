"""Mends the habits of Keras's image layers that spoil training in silence."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from nnrun.config.keras_specs import catalogue
from nnrun.engine.jobs import Spec, TrainJob
from nnrun.errors import refusal

_IMAGE_LAYERS = tuple(getattr(keras.layers, name) for name in catalogue()["families"]["image"])
_MEASURED_ROWS, _TOO_WIDE = 64, 20


def augments(spec: Spec) -> bool:
    """Such a layer does nothing to a prediction, and so is left out of the saved model."""
    kind = (spec["layer"] if spec["type"] == "TimeDistributed" else spec)["type"]
    return kind in catalogue()["families"]["image"] and "seed" in _arguments(kind)


def is_image_layer(layer: keras.Layer) -> bool:
    return isinstance(layer, _IMAGE_LAYERS)


def with_new_output(layer: keras.Layer) -> keras.Layer:
    """Equalization hands back the very tensor that it was given, which makes a circle."""
    return keras.layers.Pipeline([layer]) if isinstance(layer, keras.layers.Equalization) else layer


def with_channels(layer: keras.Layer, flow: Any) -> Any:
    """Without a channel axis, an image layer takes the whole batch for one image."""
    is_by_step = isinstance(layer, keras.layers.TimeDistributed)
    inner = layer.layer if is_by_step else layer
    inner = inner.layers[0] if isinstance(inner, keras.layers.Pipeline) else inner
    needs_channels = 4 in [getattr(inner.input_spec, n, None) for n in ("ndim", "min_ndim")]
    if flow.ndim != 3 + is_by_step or not (needs_channels or is_image_layer(inner)):
        return layer(flow)
    output = layer(keras.ops.expand_dims(flow, -1))
    return output if needs_channels else keras.ops.squeeze(output, -1)


def with_true_range(
    spec: Spec, inputs: dict[str, Any], flow: Any, job: TrainJob, place: str
) -> Spec:
    """Such a layer clips to its `value_range`, which is 0 to 255 unless it is told otherwise."""
    if spec["type"] == "TimeDistributed":
        return spec | {"layer": with_true_range(spec["layer"], inputs, flow, job, f"{place}.layer")}
    if "value_range" not in _arguments(spec["type"]) or not tf.executing_eagerly():
        return spec
    true, given = _range_at(flow, inputs, job), spec.get("value_range")
    if job.is_begun and job.rescalings:  # format 1 took the pixels' own range
        true = true or _ranges(job)[0]
    if true and not given:
        return spec | {"value_range": true}
    if job.is_begun:
        return spec
    if not given:
        raise refusal(
            place,
            f"{spec['type']} clips values to a range, but what a trained layer gives has none. "
            "Move it ahead of the layers with weights, or give it a `value_range`.",
        )
    margin = (max(given) - min(given)) / 1000
    clips = true and (true[0] < min(given) - margin or true[1] > max(given) + margin)
    if true and (clips or true[1] - true[0] < (max(given) - min(given)) / _TOO_WIDE):
        raise refusal(
            f"{place}.value_range",
            f"The values that arrive here run from {true[0]:.3g} to {true[1]:.3g}, so this would "
            f"{'clip' if clips else 'drown'} them. Remove it, and the true range is used.",
        )
    return spec


def _arguments(kind: str) -> list[str]:
    return catalogue()["layer"].get(kind, {}).get("arguments", [])


def _ranges(job: TrainJob) -> list[tuple[float, float]]:
    """Of each input, as the network gets it."""
    ranges = []
    for name, values in job.training.inputs.items():
        factor, offset = job.rescalings.get(name, (1, 0))
        low, high = (0, 255) if name in job.rescalings else (values.min(), values.max())
        ranges.append((float(low) * factor + offset, float(high) * factor + offset))
    return ranges


def _range_at(flow: Any, inputs: dict[str, Any], job: TrainJob) -> tuple[float, float] | None:
    """What real images, the darkest and the brightest become. None after a layer that learns."""
    # The inputs are outputs too, or Keras would object to those that do not lead here.
    upstream = keras.Model([*inputs.values()], [keras.layers.Identity()(flow), *inputs.values()])
    if upstream.trainable_weights:
        return None
    ranges, batch = _ranges(job), []
    for (name, values), ends in zip(job.training.inputs.items(), ranges, strict=True):
        factor, offset = job.rescalings.get(name, (1, 0))
        real = values[:: 1 + len(values) // _MEASURED_ROWS].astype(np.float32) * factor + offset
        batch.append(np.concatenate([real, *(np.full_like(real[:1], end) for end in ends)]))
    arrived = np.asarray(upstream(batch, training=False)[0])
    measured = float(arrived.min()), float(arrived.max())
    return next((ends for ends in ranges if np.allclose(ends, measured, atol=1e-5)), measured)
