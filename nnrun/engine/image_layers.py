"""Mends two habits of Keras's image layers, each of which spoils training in silence."""

from __future__ import annotations

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from nnrun.config.keras_specs import catalogue
from nnrun.engine.jobs import Spec, TrainJob
from nnrun.errors import refusal

_IMAGE_LAYERS = tuple(getattr(keras.layers, name) for name in catalogue()["families"]["image"])


def augments(spec: Spec) -> bool:
    """Such a layer does nothing to a prediction, and so is left out of the saved model."""
    kind = spec["type"]
    return kind in catalogue()["families"]["image"] and "seed" in _arguments(kind)


def is_image_layer(layer: keras.Layer) -> bool:
    return isinstance(layer, _IMAGE_LAYERS)


def with_channels(layer: keras.Layer, flow: Any) -> Any:
    """Without a channel axis, an image layer takes the whole batch for one image."""
    spec = layer.input_spec
    needs_channels = 4 in (getattr(spec, "ndim", None), getattr(spec, "min_ndim", None))
    if flow.ndim != 3 or not (needs_channels or is_image_layer(layer)):
        return layer(flow)
    output = layer(keras.layers.Reshape((*flow.shape[1:], 1))(flow))
    return output if needs_channels else keras.layers.Reshape(output.shape[1:3])(output)


def with_true_range(
    spec: Spec, inputs: dict[str, Any], flow: Any, job: TrainJob, place: str
) -> Spec:
    """Such a layer clips to its `value_range`, which is 0 to 255 unless it is told otherwise."""
    if "value_range" not in _arguments(spec["type"]) or not tf.executing_eagerly():
        return spec
    true, given = _range_at(flow, inputs, job), spec.get("value_range")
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
    if true and (true[0] < min(given) - margin or true[1] > max(given) + margin):
        raise refusal(
            f"{place}.value_range",
            f"The values that arrive here run from {true[0]:.3g} to {true[1]:.3g}, so this would "
            "clip them. Remove it, and the true range is used.",
        )
    return spec


def _arguments(kind: str) -> list[str]:
    return catalogue()["layer"].get(kind, {}).get("arguments", [])


def _range_at(flow: Any, inputs: dict[str, Any], job: TrainJob) -> tuple[float, float] | None:
    """What the darkest and the brightest image have become. None after a layer that learns."""
    ranges = []
    for name, values in job.training.inputs.items():
        factor, offset = job.rescalings.get(name, (1, 0))
        ends = (0, 255) if name in job.rescalings else (values.min(), values.max())
        ranges.append((float(ends[0]) * factor + offset, float(ends[1]) * factor + offset))
    # The inputs are outputs too, or Keras would object to those that do not lead here.
    upstream = keras.Model([*inputs.values()], [keras.layers.Identity()(flow), *inputs.values()])
    if upstream.trainable_weights:
        return None
    extremes = [
        np.stack([np.full(shape, end, np.float32) for end in ends])
        for shape, ends in zip(job.shapes.values(), ranges, strict=True)
    ]
    arrived = np.asarray(upstream(extremes, training=False)[0])
    measured = float(arrived.min()), float(arrived.max())
    return next((ends for ends in ranges if np.allclose(ends, measured)), measured)
