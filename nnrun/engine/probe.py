"""What a network does with its inputs and how it ends, found by trying it with random weights."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import keras
import numpy as np

from nnrun.engine.convert import forward_function
from nnrun.engine.failures import blaming
from nnrun.engine.image_layers import is_image_layer
from nnrun.engine.internals import nested_layers
from nnrun.engine.jobs import TAKE_CODES, TAKE_RAW_VALUES, Reader, Sketch, Traits
from nnrun.engine.network import packed
from nnrun.engine.own_code import Misused, custom_objects

_ROWS = 4
# Weights this many times their usual size drive any output to its bounds, if it has any.
_GAINS = (1, 3, 30)
_RAW_READERS = tuple(getattr(keras.layers, name) for name in TAKE_RAW_VALUES)


def probe(model: keras.Model, sketch: Sketch) -> Traits:
    """The model's weights are spoilt."""
    random = np.random.default_rng(0)
    # 0 and 1 are sound as amounts, as pixels and as tokens.
    inputs = {
        name: random.integers(2, size=(_ROWS, *shape)).astype(np.float32)
        for name, shape in sketch.shapes.items()
    }
    model.trainable = True
    readers = _readers(model, inputs)
    if sketch.code:
        _require_round_trip(model, [*inputs.values()])
    if sketch.is_ending_known:
        return Traits(readers)
    forward = forward_function(model)
    outputs = []
    for gain in _GAINS:
        for sign in (1, -1):
            _shake(model, gain * sign)
            outputs.append(forward(*inputs.values()).numpy())
    return Traits(readers, _activation(np.concatenate(outputs)), model.output.shape[-1])


def _shake(model: keras.Model, gain: float) -> None:
    random = np.random.default_rng(int(abs(gain)))
    for weight in model.trainable_weights:
        fan_in = np.prod(weight.shape[:-1])
        weight.assign(np.asarray(random.normal(0, fan_in**-0.5, weight.shape)) * gain)


def _activation(outputs: np.ndarray) -> str:
    """The stock activation whose range the outputs keep to."""
    outputs = outputs[np.isfinite(outputs).reshape(len(outputs), -1).all(axis=1)]
    if not outputs.any():
        return "linear"
    low, high = outputs.min() + 1e-4, outputs.max() - 1e-4
    if low >= 0 and np.allclose(outputs.sum(axis=-1), 1, atol=1e-2):
        return "softmax"
    if low >= 0:
        return "sigmoid" if high <= 1 else "relu"
    return "tanh" if low >= -1 and high <= 1 else "linear"


def _readers(model: keras.Model, inputs: dict[str, np.ndarray]) -> dict[str, list[Reader]]:
    """A layer reads an input if what reaches it changes with that input and with no weight."""
    watched = [layer for layer in nested_layers(model) if _takes(layer)]
    if not watched:
        return {}
    with _listening(model, watched) as arrivals:
        usual = arrivals(inputs)
        changed = {name: arrivals(inputs | {name: 1 - values}) for name, values in inputs.items()}
        _shake(model, 1)
        shaken = arrivals(inputs)
    found: dict[str, list[Reader]] = {}
    for layer, arrived in usual.items():
        for name, values in inputs.items():
            if np.array_equal(arrived, shaken[layer]) and (arrived != changed[name][layer]).any():
                is_direct = np.array_equal(arrived.ravel(), values.ravel())
                tokens = layer.input_dim if is_direct and hasattr(layer, "input_dim") else None
                found.setdefault(name, []).append(
                    Reader(type(layer).__name__, _takes(layer), tokens)
                )
    return found


def _takes(layer: keras.Layer) -> Any:
    if isinstance(layer, _RAW_READERS):
        is_codes = any(isinstance(layer, getattr(keras.layers, name)) for name in TAKE_CODES)
        return "codes" if is_codes else "values"
    if is_image_layer(layer):
        return "pixels" if tuple(getattr(layer, "value_range", ())) == (0, 255) else "images"
    return None


class _AllHeard(BaseException):
    """Ends a pass early. Keras would wrap an ordinary exception."""


@contextmanager
def _listening(
    model: keras.Model, layers: list[keras.Layer]
) -> Iterator[Callable[[dict[str, np.ndarray]], dict[Any, np.ndarray]]]:
    """Yields a function from the model's inputs to what first reaches each of the layers."""
    heard: dict[Any, list[np.ndarray]] = {}

    def listen(layer: keras.Layer, call: Any) -> Any:
        def listener(flow: Any, *others: Any, **options: Any) -> Any:
            if hasattr(flow, "numpy"):
                heard.setdefault(layer, []).append(flow.numpy().ravel())
            return call(flow, *others, **options)

        return listener

    def arrivals(inputs: dict[str, np.ndarray]) -> dict[Any, np.ndarray]:
        heard.clear()
        with suppress(_AllHeard):
            model(packed([*inputs.values()]), training=False)
        return {layer: np.concatenate(pieces) for layer, pieces in heard.items()}

    def stop_or(call: Any) -> Any:
        def stopper(*given: Any, **options: Any) -> Any:
            if len(heard) == len(layers):
                raise _AllHeard
            return call(*given, **options)

        return stopper

    # Step by step, a recurrent layer takes seconds, and what comes after it is of no interest.
    recurrent = [layer for layer in nested_layers(model) if isinstance(layer, keras.layers.RNN)]
    calls = {layer: layer.call for layer in [*layers, *recurrent]}
    for layer, call in calls.items():
        layer.call = listen(layer, call) if layer in layers else stop_or(call)
    yield arrivals
    for layer, call in calls.items():
        layer.call = call


def _require_round_trip(model: keras.Model, inputs: list[np.ndarray]) -> None:
    """Before training, since afterwards it would be too late."""
    remedy = (
        "The model could not be saved and loaded again. Write each Lambda as a layer class, pass "
        "`**kwargs` on to `Layer.__init__`, and have `get_config` return every argument."
    )
    _shake(model, 1)
    expected = forward_function(model)(*inputs)
    with tempfile.TemporaryDirectory() as folder, blaming("model", remedy):
        model.save(path := Path(folder) / "model.keras")
        loaded = keras.saving.load_model(path, custom_objects(), compile=False, safe_mode=False)
        if not np.allclose(forward_function(loaded)(*inputs), expected, atol=1e-5, equal_nan=True):
            raise Misused(
                "Saved and loaded again, this model gives other answers. Have `get_config` return "
                "every argument, keep random constants in weights, give the classes of different "
                "files different names, and add noise only where `training` is true."
            )
