"""A stack of layers in two forms: the one that trains, and the one that is saved."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import keras

from nnrun.config.keras_specs import catalogue
from nnrun.engine.failures import blaming
from nnrun.engine.jobs import LayerFacts, Spec, TrainJob
from nnrun.engine.objects import make
from nnrun.errors import refusal
from nnrun.wording import counted

_OTHER_AUGMENTATION = ("AugMix", "Mosaic", "RandAugment", "Solarization")


@dataclass(frozen=True)
class Network:
    training: keras.Model
    inference: keras.Model
    """Shares the weights. It has no augmentation, and gives probabilities for classes."""


def build_stack(job: TrainJob) -> Network:
    assert job.layers
    shape = job.parts["train"].inputs.shape[1:]
    inputs = flow = keras.Input(shape)
    layers = []
    for index, spec in enumerate(job.layers):
        arriving = f"Check the layer's arguments. Each row arrives with shape {flow.shape[1:]}."
        with blaming(f"model.layers.{index}", arriving):
            layers.append(make("layer", _adapted(spec, job)))
            flow = _apply(layers[-1], flow)
    _check_output(job, flow.shape[1:])
    with blaming("model.layers", "Give each layer a name of its own."):
        training = keras.Model(inputs, flow)
    if not training.trainable_weights:
        raise refusal("model.layers", "No layer has weights to train. Add a Dense layer.")
    kept = [form for layer in layers for form in _inference_form(layer)]
    kept += [keras.layers.Activation(job.link)] if job.link else []
    if kept == layers:
        return Network(training, training)
    inputs = flow = keras.Input(shape)
    for layer in kept:
        flow = _apply(layer, flow)
    return Network(training, keras.Model(inputs, flow))


def _apply(layer: keras.Layer, flow: Any) -> Any:
    """A stack has one input for each layer, so attention attends to itself."""
    if isinstance(layer, keras.layers.MultiHeadAttention | keras.layers.GroupQueryAttention):
        return layer(flow, flow)
    output = layer([flow, flow] if isinstance(layer, keras.layers.Attention) else flow)
    if not isinstance(output, keras.KerasTensor):
        raise ValueError("A layer of a stack must give one output, and this gives several")
    return output


def _adapted(spec: Spec, job: TrainJob) -> Spec:
    """Mends two habits of Keras's image layers."""
    if isinstance(spec.get("layers"), list):
        return spec | {"layers": [_adapted(inner, job) for inner in spec["layers"]]}
    if spec["type"] == "RandomCrop":  # it crops in training alone, but the shape must not change
        center = {"type": "CenterCrop", "height": spec["height"], "width": spec["width"]}
        return {"type": "Pipeline", "layers": [spec, center]}
    if job.pixel_scaling and "value_range" in catalogue()["layer"][spec["type"]]["arguments"]:
        factor, offset = job.pixel_scaling  # they clip to 0..255, which ruins scaled pixels
        return {"value_range": (offset, 255 * factor + offset)} | spec
    return spec


def _inference_form(layer: keras.Layer) -> list[keras.Layer]:
    name = type(layer).__name__
    if isinstance(layer, keras.layers.Pipeline):
        return [form for inner in layer.layers for form in _inference_form(inner)]
    return [] if name.startswith("Random") or name in _OTHER_AUGMENTATION else [layer]


def _check_output(job: TrainJob, shape: tuple[int, ...]) -> None:
    assert job.layers
    place = f"model.layers.{len(job.layers) - 1}"
    if len(shape) != 1:
        raise refusal(
            place,
            f"The model gives shape {shape} for each row, where one list of numbers is needed. "
            "Put Flatten or a global pooling layer before the output layer.",
        )
    needed = job.classes or job.parts["train"].truth.shape[1]
    if shape[0] != needed and (job.classes, shape[0]) != (2, 1):
        what = f"{needed} classes" if job.classes else counted(needed, "target")
        activation = ", activation: softmax" if job.classes else ""
        raise refusal(
            place,
            f"The output layer has {counted(shape[0], 'unit')}, but the data has {what}. `layers` "
            f"is the whole stack: end it with {{type: Dense, units: {needed}{activation}}}.",
        )


def describe(model: keras.Model) -> list[LayerFacts]:
    return [
        LayerFacts(
            layer.name,
            type(layer).__name__,
            tuple(length for length in layer.output.shape if length is not None),
            sum(math.prod(weight.shape) for weight in layer.weights),
        )
        for layer in model.layers[1:]
    ]
