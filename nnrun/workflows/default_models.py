"""The default `fit` settings of a stack, and the default stack for images and sequences."""

from __future__ import annotations

from typing import Any

from nnrun.config.schema import KerasSpec
from nnrun.preprocess.preprocessor import Preprocessor

STACK_SETTINGS: dict[str, Any] = {
    "optimizer": {"type": "Adam"},
    "learning_rate": 0.001,
    "epochs": 200,
    "batch_size": 32,
    "callbacks": [{"type": "EarlyStopping", "patience": 10}],
}
CONVOLUTION_SETTINGS = STACK_SETTINGS | {
    "epochs": 60,
    "callbacks": [
        {"type": "EarlyStopping", "patience": 6},
        {"type": "ReduceLROnPlateau", "patience": 2, "factor": 0.3},
    ],
}

_FILTERS = (32, 64, 64, 128, 128)
_SMALLEST_POOLED_SIDE = 8


def convolution_layers(preprocessor: Preprocessor, units: int) -> list[KerasSpec]:
    """Convolution and pooling until the map is small, over one, two or three axes.

    There is no batch norm, whose running averages lag badly on a folder of a hundred images.
    """
    shape = preprocessor.inputs.shape
    layers: list[KerasSpec] = []
    if preprocessor.pixel_scaling and len(shape) == 2:
        shape = (*shape, 1)
        layers.append({"type": "Reshape", "target_shape": list(shape)})
    axes, side = min(len(shape) - 1, 3), max(shape[:-1])
    for filters in _FILTERS:
        convolution = {"filters": filters, "kernel_size": 3, "padding": "same"}
        layers.append({"type": f"Conv{axes}D", **convolution, "activation": "relu"})
        if side < _SMALLEST_POOLED_SIDE // 2:
            break
        layers.append({"type": f"MaxPooling{axes}D", "padding": "same"})
        side = (side + 1) // 2
        if side < _SMALLEST_POOLED_SIDE and filters > _FILTERS[0]:
            break
    output: KerasSpec = {"type": "Dense", "units": units}
    if preprocessor.target.task == "classification":
        output["activation"] = "sigmoid" if units == 1 else "softmax"
    return [
        *layers,
        {"type": "Flatten"},
        {"type": "Dropout", "rate": 0.3},
        {"type": "Dense", "units": 128, "activation": "relu"},
        output,
    ]
