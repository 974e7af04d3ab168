"""The network that a list of layers describes."""

from __future__ import annotations

from typing import Any

import keras

from nnrun.config.keras_specs import catalogue
from nnrun.engine.failures import blaming
from nnrun.engine.jobs import Objective, Spec, StackDesign, TrainJob
from nnrun.engine.network import Network, joined, packed, symbolic_inputs
from nnrun.engine.objects import make
from nnrun.errors import refusal
from nnrun.wording import counted

_OTHER_AUGMENTATION = ("AugMix", "Mosaic", "RandAugment", "Solarization")


def build_stack(design: StackDesign, job: TrainJob) -> Network:
    inputs = [*symbolic_inputs(job).values()]
    flow, layers = joined(inputs), []
    for index, spec in enumerate(design.layers):
        arriving = f"Check the layer's arguments. Each row arrives with shape {flow.shape[1:]}."
        with blaming(f"model.layers.{index}", arriving):
            layers.append(make("layer", _adapted(spec, job)))
            flow = _apply(layers[-1], flow)
    _check_output(job.objective, flow.shape[1:], f"model.layers.{len(layers) - 1}")
    with blaming("model.layers", "Give each layer a name of its own."):
        training = keras.Model(packed(inputs), flow)
    if not training.trainable_weights:
        raise refusal("model.layers", "No layer has weights to train. Add a Dense layer.")
    kept = [form for layer in layers for form in _inference_form(layer)]
    kept += [keras.layers.Activation(job.objective.link)] if job.objective.link else []
    if kept == layers:
        return Network(training, training)
    inputs = [*symbolic_inputs(job).values()]
    flow = joined(inputs)
    for layer in kept:
        flow = _apply(layer, flow)
    return Network(training, keras.Model(packed(inputs), flow))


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
    if job.rescalings and "value_range" in catalogue()["layer"][spec["type"]]["arguments"]:
        # They clip to 0..255, which ruins scaled pixels.
        factor, offset = next(iter(job.rescalings.values()))
        return {"value_range": (offset, 255 * factor + offset)} | spec
    return spec


def _inference_form(layer: keras.Layer) -> list[keras.Layer]:
    name = type(layer).__name__
    if isinstance(layer, keras.layers.Pipeline):
        return [form for inner in layer.layers for form in _inference_form(inner)]
    return [] if name.startswith("Random") or name in _OTHER_AUGMENTATION else [layer]


def _check_output(objective: Objective, shape: tuple[int, ...], place: str) -> None:
    if len(shape) != 1:
        raise refusal(
            place,
            f"The model gives shape {shape} for each row, where one list of numbers is needed. "
            "Put Flatten or a global pooling layer before the output layer.",
        )
    if shape[0] not in objective.widths:
        ending = ", ".join(f"{name}: {value}" for name, value in objective.layer.items())
        raise refusal(
            place,
            f"The output layer has {counted(shape[0], 'unit')}, but the data has "
            f"{objective.subject}. `layers` is the whole stack: end it with {{{ending}}}.",
        )
