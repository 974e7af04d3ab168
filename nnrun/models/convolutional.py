"""The default for images and sequences: a stack of convolutions, written into the run's config."""

from __future__ import annotations

from typing import Any

from nnrun.config import schema
from nnrun.config.schema import Config, KerasSpec
from nnrun.data.examples import Dataset
from nnrun.models.stack import Stack
from nnrun.preprocess.prepared import Prepared
from nnrun.preprocess.preprocessor import Preprocessor

_FILTERS = (32, 64, 64, 128, 128)
_SMALLEST_POOLED_SIDE = 8


class Convolutional(Stack):
    def suits(self, config: Config, dataset: Dataset) -> bool:
        return bool(dataset.pool.arrays)

    def complete(self, prepared: Prepared) -> Config:
        model = schema.Model.model_construct(layers=_layers(prepared.preprocessor))
        return prepared.config.model_copy(update={"model": model})

    def defaults(self, prepared: Prepared) -> dict[str, Any]:
        return super().defaults(prepared) | {
            "epochs": 60,
            "callbacks": [
                {"type": "EarlyStopping", "patience": 6},
                {"type": "ReduceLROnPlateau", "patience": 2, "factor": 0.3},
            ],
        }


def _layers(preprocessor: Preprocessor) -> list[KerasSpec]:
    """Convolution and pooling until the map is small, over one, two or three axes.

    There is no batch norm, whose running averages lag badly on a folder of a hundred images.
    """
    shape = preprocessor.encoders[0].shape
    layers: list[KerasSpec] = []
    if preprocessor.image and len(shape) == 2:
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
    return [
        *layers,
        {"type": "Flatten"},
        {"type": "Dropout", "rate": 0.3},
        {"type": "Dense", "units": 128, "activation": "relu"},
        preprocessor.head.output_layer,
    ]
