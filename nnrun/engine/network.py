"""A network in two forms: the one that trains, and the one that is saved."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import keras
import tensorflow as tf

from nnrun.engine.batches import Batch
from nnrun.engine.jobs import LayerFacts, TrainJob


@dataclass(frozen=True)
class Network:
    training: keras.Model
    inference: keras.Model
    """Shares the weights. It has no augmentation, and ends in the objective's link."""

    def targets(self, targets: tf.Tensor) -> tf.Tensor:
        """A batch's targets, in the shape of the training form's output."""
        return targets

    def answers(self, output: tf.Tensor, batch: Batch) -> tf.Tensor:
        """What the inference form would give, from the training form's linked output."""
        return output

    def describe(self) -> list[LayerFacts]:
        return [
            LayerFacts(
                layer.name,
                type(layer).__name__,
                tuple(length for length in layer.output.shape if length is not None),
                sum(math.prod(weight.shape) for weight in layer.weights),
            )
            for layer in self.training.layers
            if not isinstance(layer, keras.layers.InputLayer)
        ]


def symbolic_inputs(job: TrainJob) -> dict[str, keras.KerasTensor]:
    return {name: keras.Input(array.shape[1:]) for name, array in job.training.inputs.items()}


def packed(inputs: Sequence[Any]) -> Any:
    """As a model takes them. Stock Keras then calls one of a single input in the usual way."""
    return [*inputs] if len(inputs) > 1 else inputs[0]


def joined(inputs: Sequence[keras.KerasTensor]) -> keras.KerasTensor:
    """As `Inputs.joined`."""
    if len(inputs) == 1:
        return inputs[0]
    flat = [each if each.ndim == 2 else keras.layers.Flatten()(each) for each in inputs]
    return keras.layers.Concatenate()(flat)
