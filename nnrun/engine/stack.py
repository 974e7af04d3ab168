"""The network that a list of layers describes, or that a function of the user's own builds."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import keras

from nnrun.config.graph import joined_inputs, sources
from nnrun.engine import image_layers, own_code
from nnrun.engine.failures import blaming
from nnrun.engine.jobs import Objective, PythonDesign, Spec, StackDesign, TrainJob
from nnrun.engine.network import Network, joined, packed, symbolic_inputs
from nnrun.engine.objects import make
from nnrun.errors import refusal
from nnrun.wording import counted

Tensors = dict[str, keras.KerasTensor]


@dataclass(frozen=True)
class _Step:
    layer: keras.Layer
    is_training_only: bool


def build_stack(design: StackDesign, job: TrainJob) -> Network:
    network, steps = _wire(design, job.shapes, job)
    _check(network.training, job.objective, "model.layers", f".{len(design.layers) - 1}")
    if not job.objective.link and not any(s.is_training_only for each in steps for s in each):
        return network

    def without_augmentation(index: int, flows: list[Any]) -> Any:
        for step in (step for step in steps[index] if not step.is_training_only):
            flows = [_apply(step.layer, flows)]
        return flows[0]

    inputs = symbolic_inputs(job.shapes)
    output = _connect(design.layers, inputs, without_augmentation)
    return replace(network, inference=_linked(inputs, output, job.objective))


def draft_stack(design: StackDesign, shapes: dict[str, tuple[int, ...]]) -> Network:
    return _wire(design, shapes, None)[0]


def build_python(design: PythonDesign, job: TrainJob) -> Network:
    model = (network := draft_python(design, job.shapes)).training
    _check(model, job.objective, "model.python")
    inputs = dict(zip(job.shapes, model.inputs, strict=True))
    return replace(network, inference=_linked(inputs, model.output, job.objective))


def draft_python(design: PythonDesign, shapes: dict[str, tuple[int, ...]]) -> Network:
    inputs = symbolic_inputs(shapes)
    given = ", ".join(f'"{name}" of shape {shape}' for name, shape in shapes.items())
    with blaming(
        "model.python", f"It is called as build(inputs, units, **arguments), with {given}."
    ):
        build = own_code.named(design.function)
        own_code.check_switches(build, design.arguments)
        output = build(dict(inputs), design.units, **design.arguments)
        if not isinstance(output, keras.KerasTensor):
            raise own_code.Misused(
                f"{design.function} returns a {type(output).__name__}. Call the layers on "
                f"`inputs`, which holds {given}, and return the one output tensor."
            )
        model = keras.Model(packed([*inputs.values()]), output)
        if model.layers[-1].output is not output:  # it ends in maths, which the summary would miss
            model = keras.Model(model.input, keras.layers.Identity()(output))
    return Network(model, model)


def _wire(
    design: StackDesign, shapes: dict[str, tuple[int, ...]], job: TrainJob | None
) -> tuple[Network, list[list[_Step]]]:
    """The training form, and the layers that each entry of the list became."""
    inputs = symbolic_inputs(shapes)
    steps: list[list[_Step]] = [[] for _ in design.layers]

    def add(index: int, flows: list[Any]) -> Any:
        place, arriving = f"model.layers.{index}", " and ".join(str(f.shape[1:]) for f in flows)
        with blaming(
            place, f"Check the layer's arguments. Each row arrives with shape {arriving}."
        ):
            for spec in _unfolded(design.layers[index]):
                if job:
                    spec = image_layers.with_true_range(spec, inputs, flows[0], job, place)
                layer = make("layer", spec)
                steps[index].append(_Step(layer, image_layers.augments(spec)))
                flows = [_apply(layer, flows)]
        return flows[0]

    output = _connect(design.layers, inputs, add)
    with blaming("model.layers", "Give each layer a name of its own."):
        model = keras.Model(packed([*inputs.values()]), output)
    written = {
        step.layer.name: (index, design.layers[index])
        for index, each in enumerate(steps)
        for step in each
    }
    return Network(model, model, written), steps


def _connect(layers: list[Spec], inputs: Tensors, step: Callable[[int, list[Any]], Any]) -> Any:
    flows: dict[int | str, Any] = {name: tensor for name, tensor in inputs.items()}  # noqa: C416
    for index, taken in enumerate(sources(layers)):
        if not taken:
            flat = joined_inputs({name: each.shape[1:] for name, each in inputs.items()})
        arriving = [flows[each] for each in taken] or [joined([inputs[name] for name in flat])]
        flows[index] = step(index, arriving)
    return flows[len(layers) - 1]


def _unfolded(spec: Spec) -> Iterator[Spec]:
    """A Pipeline's layers stand for themselves, so that each is treated as it would be alone."""
    spec = {name: value for name, value in spec.items() if name != "inputs"}
    if spec["type"] == "Pipeline":
        shared = {name: spec[name] for name in ("trainable", "dtype") if name in spec}
        for inner in spec["layers"]:
            yield from _unfolded(shared | inner)
        return
    yield spec
    if spec["type"] == "RandomCrop":  # it crops in training alone, but the shape must not change
        yield {"type": "CenterCrop", "height": spec["height"], "width": spec["width"]}


def _apply(layer: keras.Layer, flows: list[Any]) -> Any:
    """Attention that is given one input attends to itself."""
    parameters = [*inspect.signature(layer.call).parameters.values()]
    required = sum(p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD for p in parameters)
    if required > 1:
        output = layer(*(flows if flows[1:] else flows * required))
    elif isinstance(layer, keras.layers.Attention):
        output = layer(flows if flows[1:] else flows * 2)
    else:
        output = layer(flows) if flows[1:] else image_layers.with_channels(layer, flows[0])
    if not isinstance(output, keras.KerasTensor):
        raise ValueError("A layer in `layers` must give one output, and this gives several")
    return output


def _linked(inputs: Tensors, output: Any, objective: Objective) -> keras.Model:
    if objective.link:
        output = keras.layers.Activation(objective.link)(output)
    return keras.Model(packed([*inputs.values()]), output)


def _check(model: keras.Model, objective: Objective, key: str, last: str = "") -> None:
    shape = model.output.shape[1:]
    if len(shape) != 1:
        raise refusal(
            key + last,
            f"The model gives shape {shape} for each row, where one list of numbers is needed. "
            "Put Flatten or a global pooling layer before the output layer.",
        )
    if shape[0] not in objective.widths:
        ending = ", ".join(f"{name}: {value}" for name, value in objective.layer.items())
        remedy = f"`layers` is the whole stack: end it with {{{ending}}}."
        raise refusal(
            key + last,
            f"The output layer has {counted(shape[0], 'unit')}, but the data has "
            f"{objective.subject}. {remedy if last else 'Give it the `units` that are passed in.'}",
        )
    if not model.trainable_weights:
        raise refusal(key, "No layer has weights to train. Add a Dense layer, or unfreeze one.")
