"""A network in two forms: the one that trains, and the one that is saved."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from nnrun.engine.batches import Batch
from nnrun.engine.jobs import LayerFacts, Link, Rows, Spec


@dataclass(frozen=True)
class Network:
    training: keras.Model
    inference: keras.Model
    """Shares the weights. It has no augmentation, and ends in the objective's link."""
    written: dict[str, tuple[int, Spec]] = field(default_factory=dict)
    """By a layer's name, its position and entry in `model.layers`."""
    recipe: dict[str, Any] | None = None
    """JSON from which `stack.rebuild` makes the inference form again."""
    shows_logits = True
    """The user chose its ending, so their own metrics get the output as it is."""

    def targets(self, targets: tf.Tensor) -> tf.Tensor:
        """A batch's targets, in the shape of the training form's output."""
        return targets

    def answers(self, output: tf.Tensor, batch: Batch) -> tf.Tensor:
        """What the inference form would give, from the training form's linked output."""
        return output

    def for_own_code(self, targets: Any, output: Any, weights: Any, link: Link | None) -> Any:
        """These three as a loss of the user's own expects them: a row of each for each row."""
        return targets, output, weights

    def settle(self, rows: Rows, answer: Callable[[], np.ndarray]) -> None:
        """Its last say after training, given the validation rows and its outputs for them."""

    def last_layers(self) -> list[keras.Layer]:
        """Those whose weights belong to one target."""
        return weighted_layers(self.training)[-1:]

    def describe(self) -> list[LayerFacts]:
        layers = self.training.layers
        return [
            self._facts(each) for each in layers if not isinstance(each, keras.layers.InputLayer)
        ]

    def _facts(self, layer: keras.Layer) -> LayerFacts:
        index, spec = self.written.get(layer.name, (None, {}))
        size = next((f".{key}" for key in ("units", "filters") if key in spec), "")
        output = keras.tree.flatten(layer.output)[0]
        is_own = not type(layer).__module__.startswith("keras.")
        return LayerFacts(
            layer.name,
            type(layer).__name__,
            tuple(length for length in output.shape if length is not None),
            sum(math.prod(weight.shape) for weight in layer.weights),
            spec.get("inputs", []),
            f"model.layers.{index}{size}" if spec else None,
            is_own and all(len(weight.shape) <= 2 for weight in layer.weights),
        )


def weighted_layers(model: keras.Model) -> list[keras.Layer]:
    """In order. An inner model stands for its layers, if they hold all its weights."""
    found: list[keras.Layer] = []
    for layer in (layer for layer in model.layers if layer.weights):
        inner = weighted_layers(layer) if isinstance(layer, keras.Model) else []
        found += (
            inner if sum(len(each.weights) for each in inner) == len(layer.weights) else [layer]
        )
    return [*dict.fromkeys(found)]


def symbolic_inputs(shapes: dict[str, tuple[int, ...]]) -> dict[str, keras.KerasTensor]:
    return {name: keras.Input(shape) for name, shape in shapes.items()}


def packed(inputs: Sequence[Any]) -> Any:
    """As a model takes them. Stock Keras then calls one of a single input in the usual way."""
    return [*inputs] if len(inputs) > 1 else inputs[0]


def joined(inputs: Sequence[keras.KerasTensor]) -> keras.KerasTensor:
    """Flat inputs side by side."""
    return keras.layers.Concatenate()([*inputs]) if inputs[1:] else inputs[0]
