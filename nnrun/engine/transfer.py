"""Gives a new network the weights of an earlier one, and says which layers got them."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np

from nnrun.engine.jobs import CodeNeeded, Start
from nnrun.engine.model_file import load_model
from nnrun.engine.network import Network, weighted_layers
from nnrun.errors import refusal
from nnrun.wording import listed

_KEY = "model.weights"
_NAMES_SHOWN = 40


@dataclass(frozen=True, eq=False)
class Saved:
    name: str
    type: str
    weights: list[np.ndarray]


def saved_layers(start: Start) -> list[Saved]:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "model.keras").write_bytes(start.model)
        try:
            model = load_model(path, start.code)
        except CodeNeeded as needed:
            raise refusal(_KEY, str(needed)) from needed
    layers = weighted_layers(model)
    return [Saved(layer.name, type(layer).__name__, layer.get_weights()) for layer in layers]


def load_weights(network: Network, saved: list[Saved], has_same_head: bool) -> list[str]:
    """Returns notes on what was loaded and what was not."""
    layers = weighted_layers(network.training)
    pairs, last = _pairs(layers, saved), [] if has_same_head else network.last_layers()
    loaded, fresh, unused = [], [], [*saved]
    for layer in layers:
        why = "the target is another" if layer in last else _misfit(layer, pairs.get(layer))
        if not why:
            layer.set_weights((source := pairs[layer]).weights)
            unused.remove(source)
            remarks = [f"from {source.name}"] * (source.name != layer.name)
            remarks += ["frozen"] * (not layer.trainable)
            loaded.append(f"{layer.name} ({', '.join(remarks)})" if remarks else layer.name)
        elif layer.trainable:
            fresh.append(f"{layer.name} ({why})")
        else:
            raise refusal(
                _KEY,
                f'"{layer.name}" is frozen, but gets no weights ({why}), so it would stay random. '
                f"Remove its `trainable: false`, or match it to one of: {_shown(saved)}.",
            )
    if not loaded:
        raise refusal(
            _KEY,
            f"No layer gets any weights: {listed(fresh)}. Give layers the names, types and sizes "
            f"that they have there: {_shown(saved)}.",
        )
    groups = {
        "Loaded": loaded,
        "Not loaded": fresh,
        "Not used from that run": [f"its {each.name}" for each in unused],
    }
    return [f"{what}: {listed(names, _NAMES_SHOWN)}." for what, names in groups.items() if names]


def _pairs(layers: list[keras.Layer], saved: list[Saved]) -> dict[keras.Layer, Saved]:
    """A layer that was given a name goes by it. The others go in order, among their type."""
    pairs, rest = {}, [*saved]
    for layer in sorted(layers, key=_has_automatic_name):
        key, wanted = (
            ("type", type(layer).__name__) if _has_automatic_name(layer) else ("name", layer.name)
        )
        if match := next((each for each in rest if getattr(each, key) == wanted), None):
            pairs[layer] = match
            rest.remove(match)
    return pairs


def _has_automatic_name(layer: keras.Layer) -> bool:
    stem = re.sub(r"_\d+$", "", layer.name)
    return stem.replace("_", "") == type(layer).__name__.replace("_", "").lower()


def _misfit(layer: keras.Layer, saved: Saved | None) -> str | None:
    if not saved or saved.type != type(layer).__name__:
        return "that run has no such layer"
    shapes = [tuple(weight.shape) for weight in layer.weights]
    if shapes != [weight.shape for weight in saved.weights]:
        return f"{_size(shapes[0])} here, {_size(saved.weights[0].shape)} there"
    return None


def _size(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))


def _shown(saved: list[Saved]) -> str:
    return listed([f"{each.name} ({each.type}, {_size(each.weights[0].shape)})" for each in saved])
