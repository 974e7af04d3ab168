"""The user's own layers, and what they ask of the preprocessing and the loss."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from nnrun.config.schema import Config, KerasSpec
from nnrun.data.examples import Dataset
from nnrun.encoders.base import Encoder
from nnrun.engine.jobs import StackDesign
from nnrun.errors import refusal
from nnrun.heads.base import Output
from nnrun.models.base import Blueprint, Model
from nnrun.preprocess.prepared import Prepared
from nnrun.runs.decisions import Decisions

# Layers named so leave the range of their input as it is, when predicting.
_PASS_THROUGH = re.compile("Activity|Dropout|Flatten|Identity|Noise|Permute|Pool|Reshape")
_ACTIVATION_LAYERS = {"Softmax": "softmax", "ReLU": "relu", "ELU": "elu", "LeakyReLU": "leaky_relu"}
_RECURRENT = ("GRU", "LSTM", "SimpleRNN")
_TAKE_CODES = ("CategoryEncoding", "Embedding", "Hashing", "IntegerLookup")
_TAKE_RAW_VALUES = (*_TAKE_CODES, "Discretization", "Masking", "Normalization", "Rescaling")


class Stack(Model):
    def suits(self, config: Config, dataset: Dataset) -> bool:
        return config.model is not None

    def output(self, config: Config) -> Output:
        """The engine checks the real shape. `units` is for telling one sigmoid from two softmax."""
        layers = _layers(config)
        sizes = (layer.get("units", layer.get("filters")) for layer in reversed(layers))
        place = config.place(f"model.layers.{len(layers) - 1}")
        return Output(place, _last_activation(layers), next(filter(None, sizes), None))

    def resolve(self, config: Config) -> Config:
        if not (readers := _raw_readers(config)) or config.preprocess.scale == "none":
            return config
        if "scale" in config.preprocess.model_fields_set:
            message = f"{readers[0]['type']} needs raw values. Set `scale: none`, or remove it."
            raise refusal(config.place("preprocess.scale"), message)
        return config.changed("preprocess", scale="none")

    def tokens(self, config: Config, encoders: Sequence[Encoder]) -> dict[str, int]:
        readers = [layer for layer in _raw_readers(config) if layer["type"] != "Masking"]
        if not readers or readers[0]["type"] not in _TAKE_CODES:
            return {}
        for name in (name for encoder in encoders for name in encoder.choices):
            raise refusal(
                config.place("model.layers"),
                f'{readers[0]["type"]} takes whole numbers, but the category "{name}" arrives '
                "one-hot. Use a Dense layer, which then does the same job.",
            )
        count = readers[0].get("input_dim")
        return {encoder.name: count for encoder in encoders if count is not None}

    def defaults(self, prepared: Prepared) -> dict[str, Any]:
        return {
            "optimizer": {"type": "Adam"},
            "learning_rate": 0.001,
            "epochs": 200,
            "batch_size": 32,
            "callbacks": [{"type": "EarlyStopping", "patience": 10}],
        }

    def blueprint(self, config: Config, prepared: Prepared, earlier: Decisions) -> Blueprint:
        return Blueprint(StackDesign(_layers(config)))


def _layers(config: Config) -> list[KerasSpec]:
    return config.model.layers if config.model else []


def _last_activation(layers: list[KerasSpec]) -> str:
    for layer in reversed(layers):
        if not _PASS_THROUGH.search(layer["type"]):
            default = "tanh" if layer["type"] in _RECURRENT else "linear"
            return _ACTIVATION_LAYERS.get(layer["type"]) or layer.get("activation") or default
    return "linear"


def _raw_readers(config: Config) -> list[KerasSpec]:
    """The layers that want raw values and come before any that has mixed them."""
    readers = []
    for layer in _layers(config):
        if layer["type"] in _TAKE_RAW_VALUES:
            readers.append(layer)
        if layer["type"] == "Embedding" or {"units", "filters", "layer", "cell"} & set(layer):
            break
    return readers
