"""The network that a list of layers describes, or that a function of the user's own builds."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import keras

from nnrun.config.graph import joined_inputs, sources
from nnrun.engine import image_layers, own_code
from nnrun.engine.failures import blaming
from nnrun.engine.jobs import Link, Objective, PythonDesign, Spec, StackDesign, TrainJob
from nnrun.engine.network import Network, joined, packed, symbolic_inputs
from nnrun.engine.objects import make
from nnrun.errors import refusal
from nnrun.wording import counted

Tensors = dict[str, keras.KerasTensor]
Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class _Step:
    layer: keras.Layer
    is_training_only: bool


def build_stack(design: StackDesign, job: TrainJob) -> Network:
    made: list[Spec] = []

    def adapt(spec: Spec, inputs: Tensors, flow: Any, place: str) -> Spec:
        made.append(image_layers.with_true_range(spec, inputs, flow, job, place))
        return made[-1]

    network = _stack(design, job.shapes, job.objective.link, adapt)
    _check(network.training, job.objective, "model.layers", f".{len(design.layers) - 1}")
    return replace(network, recipe=_recipe(job) | {"made": made})


def draft_stack(design: StackDesign, shapes: Shapes) -> Network:
    return _stack(design, shapes, None, lambda spec, *_: spec)


def build_python(design: PythonDesign, job: TrainJob) -> Network:
    model = draft_python(design, job.shapes).training
    _check(model, job.objective, "model.python")
    inference = _linked(model.inputs, model.output, job.objective.link)
    return Network(model, inference, recipe=_recipe(job))


def _recipe(job: TrainJob) -> dict[str, Any]:
    design, link = asdict(job.design), job.objective.link
    return {"design": design, "shapes": job.shapes, "link": link, "seed": job.weights_seed}


def rebuild(recipe: dict[str, Any]) -> keras.Model:
    """The inference form again, before training. Its seed gives any random constants anew."""
    keras.utils.set_random_seed(recipe["seed"])
    shapes = {name: tuple(shape) for name, shape in recipe["shapes"].items()}
    if "made" not in recipe:
        model = draft_python(PythonDesign(**recipe["design"]), shapes).training
        return _linked(model.inputs, model.output, recipe["link"])
    made, design = iter(recipe["made"]), StackDesign(**recipe["design"])
    return _stack(design, shapes, recipe["link"], lambda *_: next(made)).inference


def draft_python(design: PythonDesign, shapes: Shapes) -> Network:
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


def _stack(
    design: StackDesign, shapes: Shapes, link: Link | None, adapt: Callable[..., Spec]
) -> Network:
    inputs = symbolic_inputs(shapes)
    steps: list[list[_Step]] = [[] for _ in design.layers]  # the layers that each entry became

    def add(index: int, flows: list[Any]) -> Any:
        place, arriving = f"model.layers.{index}", " and ".join(str(f.shape[1:]) for f in flows)
        remedy = f"Check the layer's arguments. Each row arrives with shape {arriving}."
        with blaming(place, remedy):
            for spec in _unfolded(design.layers[index]):
                layer = image_layers.with_new_output(
                    make("layer", adapt(spec, inputs, flows[0], place))
                )
                steps[index].append(_Step(layer, image_layers.augments(spec)))
                flows = [_apply(layer, flows)]
        return flows[0]

    def without_augmentation(index: int, flows: list[Any]) -> Any:
        for step in (step for step in steps[index] if not step.is_training_only):
            flows = [_apply(step.layer, flows)]
        return flows[0]

    output = _connect(design.layers, inputs, add)
    with blaming("model.layers", "Give each layer a name of its own."):
        training = inference = keras.Model(packed([*inputs.values()]), output)
    if link or any(step.is_training_only for each in steps for step in each):
        inputs = symbolic_inputs(shapes)
        output = _connect(design.layers, inputs, without_augmentation)
        inference = _linked([*inputs.values()], output, link)
    written = {
        step.layer.name: (index, design.layers[index])
        for index, each in enumerate(steps)
        for step in each
    }
    return Network(training, inference, written)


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
    if spec["type"] == "TimeDistributed" and spec["layer"]["type"] in ("Pipeline", "RandomCrop"):
        *others, last = _unfolded(spec["layer"])
        yield from (spec | {"layer": inner, "name": None} for inner in others)
        yield spec | {"layer": last}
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


def _linked(inputs: list[Any], output: Any, link: Link | None) -> keras.Model:
    return keras.Model(packed(inputs), keras.layers.Activation(link)(output) if link else output)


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
