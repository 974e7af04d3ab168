"""The default for text or photos with many classes: one linear layer over all their inputs."""

import math
from typing import Any

from nnrun.config import schema
from nnrun.config.schema import Config, KerasSpec
from nnrun.data.examples import Dataset
from nnrun.models.base import Needs
from nnrun.models.stack import Stack
from nnrun.preprocess.prepared import Prepared

_STEPS, _FEWEST_EPOCHS, _MOST_EPOCHS = 560, 4, 100
_VALIDATION_ROWS = 300


class Joint(Stack):
    def suits(self, config: Config, dataset: Dataset, needs: Needs) -> bool:
        return needs.has_vectors and not needs.has_pixels

    def validation_share(self, rows: int, outputs: int, must_hold_out: bool) -> float:
        """Its epochs are set beforehand, so few rows need to be set aside."""
        return round(min(0.15, max(0.04, _VALIDATION_ROWS / rows)), 2)

    def complete(self, prepared: Prepared) -> Config:
        preprocessor, names = prepared.preprocessor, [*prepared.preprocessor.shapes]
        last = preprocessor.head.output_layer | {"kernel_initializer": {"type": "Zeros"}}
        if last.get("activation") == "sigmoid":  # most labels are rare
            share = min(max(float(prepared.parts["train"].truth.mean()), 1e-4), 0.5)
            value = round(math.log(share / (1 - share)), 2)
            last["bias_initializer"] = {"type": "Constant", "value": value}
        layers: list[KerasSpec] = []
        if "table" in names:
            hidden = {"type": "Dense", "units": 64, "activation": "relu"}
            layers = [
                hidden | {"inputs": ["table"], "name": "table_hidden"},
                {"type": "Concatenate", "inputs": ["table_hidden", *names]},
            ]
        model = schema.Model.model_construct(layers=[*layers, last])
        return prepared.config.model_copy(update={"model": model})

    def defaults(self, prepared: Prepared) -> dict[str, Any]:
        rows = len(prepared.split.train)
        batch = prepared.config.fit.batch_size or min(128, max(16, rows // 16))
        return super().defaults(prepared) | {
            "learning_rate": {"type": "CosineDecay", "initial_learning_rate": 0.006},
            "epochs": min(_MOST_EPOCHS, max(_FEWEST_EPOCHS, round(_STEPS * batch / rows))),
            "batch_size": batch,
            "callbacks": [],
        }
