"""Stacks whose first layers need the inputs raw, which scaling would silently spoil."""

from __future__ import annotations

from nnrun.config.schema import Config, KerasSpec
from nnrun.errors import refusal
from nnrun.preprocess.features import CategoryFeature
from nnrun.preprocess.inputs import ArrayInputs, TableInputs

_TAKE_CODES = ("CategoryEncoding", "Embedding", "Hashing", "IntegerLookup")
_TAKE_RAW_VALUES = (*_TAKE_CODES, "Discretization", "Masking", "Normalization", "Rescaling")


def _raw_readers(config: Config) -> list[KerasSpec]:
    """The layers that want raw values and come before any that has mixed them."""
    readers = []
    for layer in config.model.layers if config.model else []:
        if layer["type"] in _TAKE_RAW_VALUES:
            readers.append(layer)
        if layer["type"] == "Embedding" or {"units", "filters", "layer", "cell"} & set(layer):
            break
    return readers


def with_suitable_scaling(config: Config) -> Config:
    if not (readers := _raw_readers(config)) or config.preprocess.scale == "none":
        return config
    if "scale" in config.preprocess.model_fields_set:
        message = f"{readers[0]['type']} needs raw values. Set `scale: none`, or remove that layer."
        raise refusal(config.place("preprocess.scale"), message)
    return config.changed("preprocess", scale="none")


def token_count(config: Config, inputs: TableInputs | ArrayInputs) -> int | None:
    """How many tokens there are, where the inputs go straight into an embedding."""
    readers = [layer for layer in _raw_readers(config) if layer["type"] != "Masking"]
    if not readers or readers[0]["type"] not in _TAKE_CODES:
        return None
    for feature in inputs.features if isinstance(inputs, TableInputs) else []:
        if isinstance(feature, CategoryFeature):
            raise refusal(
                config.place("model.layers"),
                f'{readers[0]["type"]} takes whole numbers, but the category "{feature.name}" '
                "arrives one-hot. Use a Dense layer, which then does the same job.",
            )
    return readers[0].get("input_dim")
