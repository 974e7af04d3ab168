"""A network in two forms: the one that trains, and the one that is saved."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from nnrun.engine.batches import Batch
from nnrun.engine.jobs import LayerFacts, Link, Rows, Spec

_BY_ROW = re.compile(
    r"(Conv|(Global)?(Average|Max)Pooling|ZeroPadding)[123]D|Dense|LSTM|GRU|SimpleRNN"
    r"|Activation|(Leaky)?ReLU|Dropout|Flatten|Reshape|Rescaling|Add|Concatenate|LayerNormalization"
)
_GIVE_AND_TAKE_CHANNELS = {"ExpandDims", "Squeeze"}
_TIE_ROWS_TOGETHER = ("activity_regularizer", "noise_shape", "stateful")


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
        facts = [self._facts(e) for e in layers if not isinstance(e, keras.layers.InputLayer)]
        operations = getattr(self.training, "operations", layers)
        bare = {type(each).__name__ for each in operations if not isinstance(each, keras.Layer)}
        if bare - _GIVE_AND_TAKE_CHANNELS:  # such as a mean over the batch
            return [replace(each, is_by_row=False) for each in facts]
        return facts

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
            (layer.input.shape[1] or 1) if _is_recurrent(layer) and not is_own else 1,
            not is_own and _is_by_row(layer),
        )


def _is_recurrent(layer: keras.Layer) -> bool:
    is_kind = isinstance(layer, keras.layers.RNN | keras.layers.Bidirectional)
    return is_kind and isinstance(layer.input, keras.KerasTensor)


def _is_by_row(layer: keras.Layer) -> bool:
    if type(layer) is keras.layers.Bidirectional:
        return _is_by_row(layer.forward_layer) and _is_by_row(layer.backward_layer)
    if getattr(layer, "axis", -1) not in (-1, [-1]):
        return False
    ties = (getattr(layer, each, None) for each in _TIE_ROWS_TOGETHER)
    return bool(_BY_ROW.fullmatch(type(layer).__name__)) and not any(ties)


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
