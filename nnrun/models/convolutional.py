"""The default for images and sequences: a stack of convolutions, written into the run's config."""

from typing import Any

from nnrun.config import schema
from nnrun.config.schema import Config, KerasSpec
from nnrun.data.examples import Dataset
from nnrun.encoders.arrays import ArrayEncoder
from nnrun.encoders.base import Encoder
from nnrun.models.base import Needs
from nnrun.models.stack import Stack
from nnrun.preprocess.prepared import Prepared
from nnrun.preprocess.preprocessor import Preprocessor

_FILTERS = (32, 64, 64, 128, 128)
_SMALLEST_POOLED_SIDE = 8


class Convolutional(Stack):
    always_stops_early = True

    def suits(self, config: Config, dataset: Dataset, needs: Needs) -> bool:
        return bool(dataset.pool.arrays) or needs.has_pixels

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
    """Several inputs get a branch each, and those that are flat join them as they are."""
    ending = [{"type": "Dense", "units": 128, "activation": "relu"}, preprocessor.head.output_layer]
    if len(encoders := preprocessor.encoders) == 1:
        return _convolutions(encoders[0]) + ending
    layers: list[KerasSpec] = []
    ends: list[str] = []
    for encoder in encoders:
        if len(encoder.shape) > 1:
            branch = _convolutions(encoder)
            branch[0]["inputs"], branch[-1]["name"] = [encoder.name], f"branch_{len(ends) + 1}"
            layers += branch
        ends.append(layers[-1]["name"] if len(encoder.shape) > 1 else encoder.name)
    return [*layers, {"type": "Concatenate", "inputs": ends}, *ending]


def _convolutions(encoder: Encoder) -> list[KerasSpec]:
    """Convolution and pooling until the map is small, over one, two or three axes.

    There is no batch norm, whose running averages lag badly on a folder of a hundred images.
    """
    shape = encoder.shape
    layers: list[KerasSpec] = []
    if isinstance(encoder, ArrayEncoder) and encoder.takes_images and len(shape) == 2:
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
    return [*layers, {"type": "Flatten"}, {"type": "Dropout", "rate": 0.3}]
