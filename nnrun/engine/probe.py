"""What a network does with its inputs and how it ends, found by trying it with random weights."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import keras
import numpy as np

from nnrun.engine.convert import forward_function
from nnrun.engine.image_layers import is_image_layer
from nnrun.engine.internals import nested_layers
from nnrun.engine.jobs import TAKE_CODES, TAKE_RAW_VALUES, Reader, Sketch, Traits
from nnrun.engine.network import packed
from nnrun.engine.own_code import Misused

_ROWS = 4
# Weights this many times their usual size drive any output to its bounds, if it has any.
_GAINS = (1, 30, 1000)
_SLACK = 1e-4
_Run = Callable[[dict[str, np.ndarray]], np.ndarray]
_RAW_READERS = tuple(getattr(keras.layers, name) for name in TAKE_RAW_VALUES)


def probe(model: keras.Model, sketch: Sketch) -> Traits:
    """The model's weights are spoilt."""
    random = np.random.default_rng(0)
    # 0 and 1 are sound as amounts, as pixels and as tokens.
    inputs = {
        name: random.integers(2, size=(_ROWS, *shape)).astype(np.float32)
        for name, shape in sketch.shapes.items()
    }
    readers = _readers(model, inputs)
    if sketch.is_ending_known and not sketch.code:
        return Traits(readers)
    forward = forward_function(model)

    def run(given: dict[str, np.ndarray]) -> np.ndarray:
        return forward(*given.values()).numpy()

    if sketch.code:
        _require_tracked_weights(model, forward)
        _shake(model, 1)
        readers = {
            name: [Reader("Your code", "codes")] for name in _truncated(run, inputs)
        } | readers
    if sketch.is_ending_known:
        return Traits(readers)
    activation, bounds = _ending(model, run, inputs)
    return Traits(readers, activation, model.output.shape[-1], bounds)


def _shake(model: keras.Model, gain: float) -> None:
    random = np.random.default_rng(0)
    for weight in (weight for weight in model.weights if "float" in weight.dtype):
        values = np.asarray(random.normal(0, np.prod(weight.shape[:-1]) ** -0.5, weight.shape))
        weight.assign(np.ones_like(values) if "variance" in weight.name else values * gain)


def _ending(
    model: keras.Model, run: _Run, inputs: dict[str, np.ndarray]
) -> tuple[str, tuple[float, float] | None]:
    """As `Traits.activation` and `Traits.bounds`."""
    by_gain = []
    for gain in _GAINS:
        outputs = []
        for sign in (1, -1):
            _shake(model, gain * sign)
            outputs.append(run(inputs))
            for weight in [each for each in model.weights if "moving" not in each.name][-2:]:
                weight.assign(-weight)  # which mirrors a linear ending exactly
            outputs.append(run(inputs))
        rows = np.concatenate(outputs)
        by_gain.append(rows[np.isfinite(rows).reshape(len(rows), -1).all(axis=1)])
    # In a deep network, the larger gains may overflow.
    *milder, strongest = [rows for rows in by_gain if rows.any()] or [np.zeros(1)]
    if not milder:
        return "linear", None
    rows, before = np.concatenate([*milder, strongest]), np.concatenate(milder)
    low, high = float(rows.min()), float(rows.max())
    if low >= -_SLACK and high <= 1 + _SLACK:
        return "softmax" if np.allclose(rows.sum(axis=-1), 1, atol=1e-2) else "sigmoid", None
    # A side has no bound if it keeps moving out with the weights.
    is_open = low < min(1.2 * before.min(), -high / 100), high > max(1.2 * before.max(), -low / 100)
    bounds = -np.inf if is_open[0] else round(low, 3), np.inf if is_open[1] else round(high, 3)
    _shake(model, 0)
    offset = np.abs(run({name: values * 0 for name, values in inputs.items()})).max()
    return ("linear", None) if all(is_open) and not offset > _SLACK else ("other", bounds)


def _truncated(run: _Run, inputs: dict[str, np.ndarray]) -> Iterator[str]:
    """The inputs that are cast to whole numbers: they matter, but a fraction of them does not."""
    usual = run(inputs)
    for name, values in inputs.items():
        shifted, flipped = (run(inputs | {name: each}) for each in (values + 0.25, 1 - values))
        if np.array_equal(shifted, usual) and not np.array_equal(flipped, usual):
            yield name


def _require_tracked_weights(model: keras.Model, forward: Any) -> None:
    known = {id(variable.value) for variable in model.variables}
    if any(id(each) not in known for each in forward.get_concrete_function().trainable_variables):
        raise Misused("Keras would never train a `tf.Variable`. Make it with `self.add_weight`.")


def _readers(model: keras.Model, inputs: dict[str, np.ndarray]) -> dict[str, list[Reader]]:
    """A layer reads an input if what reaches it changes with that input and with no weight."""
    watched = [layer for layer in nested_layers(model) if _takes(layer)]
    if not watched:
        return {}
    with _listening(model, watched) as arrivals:
        usual = arrivals(inputs)
        # Pooling can give one result for any mix of 0 and 1, but not for these two as well.
        changed = {
            name: [arrivals(inputs | {name: np.full_like(values, each)}) for each in (0, 1)]
            for name, values in inputs.items()
        }
        _shake(model, 1)
        shaken = arrivals(inputs)
    found: dict[str, list[Reader]] = {}
    for layer, arrived in usual.items():
        for name, values in inputs.items():
            follows = any((arrived != each[layer]).any() for each in changed[name])
            if follows and np.array_equal(arrived, shaken[layer]):
                is_direct = np.array_equal(arrived.ravel(), values.ravel())
                tokens = layer.input_dim if is_direct and hasattr(layer, "input_dim") else None
                reader = Reader(type(layer).__name__, _takes(layer), tokens)
                found.setdefault(name, []).append(reader)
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
