"""Which layer of `model.layers` takes what. Checked here, so that TensorFlow need not load."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from nnrun.config.code import is_own
from nnrun.config.keras_specs import catalogue
from nnrun.config.yaml_text import Key
from nnrun.errors import suggest

if TYPE_CHECKING:  # the engine, which reads this file too, would wait for pydantic
    from nnrun.config.schema import KerasSpec

_LAYERS: Key = ("model", "layers")


def joined_inputs(shapes: Mapping[str, tuple[int, ...]]) -> list[str]:
    """What a first layer without `inputs` gets: the only input, or else all the flat ones."""
    return [name for name, shape in shapes.items() if len(shape) == 1 or len(shapes) == 1]


def sources(layers: Sequence[KerasSpec]) -> list[list[int | str]]:
    """For each layer, the positions of earlier layers, or the names of the model's inputs."""
    named: dict[str, int] = {}
    found: list[list[int | str]] = []
    for index, layer in enumerate(layers):
        before: list[int | str] = [index - 1] if index else []
        found.append([named.get(name, name) for name in layer.get("inputs", ())] or before)
        named |= {layer["name"]: index} if layer.get("name") else {}
    return found


def wiring_problems(
    layers: Sequence[KerasSpec], inputs: Sequence[str]
) -> Iterator[tuple[Key, str]]:
    names, taken, is_sound = [layer.get("name") for layer in layers], sources(layers), True
    for index, layer in enumerate(layers):
        if names[index] and names[index] in names[:index]:
            is_sound = False
            yield (
                (*_LAYERS, index, "name"),
                f'An earlier layer is "{names[index]}" too. Rename one.',
            )
        for name in (each for each in taken[index] if isinstance(each, str) and each not in inputs):
            is_sound = False
            yield (*_LAYERS, index, "inputs"), _unknown(name, index, names, taken, inputs)
        if message := _wrong_count(layer["type"], len(taken[index])):
            yield (*_LAYERS, index, *(["inputs"] if "inputs" in layer else [])), message
    used = {source for each in taken for source in each}
    for index in range(len(layers) - 1) if is_sound else ():
        if index not in used:
            remedy = f'Add "{names[index]}"' if names[index] else "Give it a `name`, add that"
            yield (
                (*_LAYERS, index),
                f"No layer takes the output of this {layers[index]['type']}, so its branch would "
                f"do nothing. {remedy} to a later layer's `inputs`, or remove the branch.",
            )


def input_problems(
    layers: Sequence[KerasSpec], shapes: Mapping[str, tuple[int, ...]]
) -> Iterator[tuple[Key, str]]:
    """Those that show only once the shapes of the data are known."""
    yield from wiring_problems(layers, [*shapes])
    used = {source for each in sources(layers) for source in each}
    if "inputs" not in layers[0]:
        used |= {*joined_inputs(shapes)}
    for name in (name for name in shapes if name not in used):
        yield (
            (*_LAYERS, 0),
            f'No layer takes the input "{name}", of shape {shapes[name]}. Start a branch with '
            f"`inputs: [{name}]`, or leave it out of `dataset`.",
        )


def _unknown(
    name: str,
    index: int,
    names: list[str | None],
    taken: list[list[int | str]],
    inputs: Sequence[str],
) -> str:
    if name not in names:
        advice = suggest(name, [*inputs, *filter(None, names[:index])])
        return f'No earlier layer, and no input of the model, is named "{name}". {advice}'
    fed_by_this = {index}
    for later in range(index + 1, len(names)):
        fed_by_this |= {later} if fed_by_this.intersection(taken[later]) else set()
    if names.index(name) in fed_by_this:
        return f'This makes a circle: "{name}" needs the output of this layer. Name an earlier one.'
    return f'"{name}" comes later in the list. Move it above this layer.'


def _wrong_count(kind: str, count: int) -> str | None:
    families = catalogue()["families"]
    if kind in families["merging"] and count < 2:
        return f"{kind} joins two or more. Name them, like `inputs: [trunk, branch]`."
    if count > 1 and not is_own(kind) and kind not in families["merging"] + families["attention"]:
        return f"{kind} takes one input. Join these first, with a Concatenate or an Add."
    return None
