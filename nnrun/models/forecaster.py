"""The default for forecasts: a linear rule on the window, and a small network for the rest."""

import math
from dataclasses import asdict
from typing import Any

from pydantic import TypeAdapter

from nnrun.config.schema import Config
from nnrun.data.examples import Dataset
from nnrun.encoders.window import OWN_CHANNELS
from nnrun.engine.jobs import ForecasterDesign
from nnrun.models.base import Blueprint, Model, Needs
from nnrun.preprocess.prepared import Prepared
from nnrun.runs.decisions import Decisions
from nnrun.scoring.extrapolation import smoothed

_MOST_STEPS_IN_AN_EPOCH = 150


class Forecaster(Model):
    always_stops_early = True

    def suits(self, config: Config, dataset: Dataset, needs: Needs) -> bool:
        return config.forecast is not None

    def defaults(self, prepared: Prepared) -> dict[str, Any]:
        rows = prepared.parts["train"].inputs.rows
        batch = prepared.config.fit.batch_size or min(128, max(16, rows // 16))
        steps = min(math.ceil(rows / batch), _MOST_STEPS_IN_AN_EPOCH)
        return {
            "optimizer": {"type": "Adam", "use_ema": True, "ema_momentum": 0.99},
            "learning_rate": 0.002,
            # With nothing to stop it, it would learn the noise.
            "epochs": 40 if prepared.is_validated else 5,
            "steps_per_epoch": steps,
            "batch_size": batch,
            "callbacks": [{"type": "EarlyStopping", "patience": 5}],
        }

    def blueprint(self, config: Config, prepared: Prepared, earlier: Decisions) -> Blueprint:
        if earlier.design:
            design = TypeAdapter(ForecasterDesign).validate_python(earlier.design)
            return Blueprint(design, earlier.design)
        window, origins = prepared.preprocessor.window, prepared.parts["train"].origins
        assert window and origins
        linear = smoothed(origins.sample(), window.season).astype(float).round(7)
        design = ForecasterDesign(linear.tolist(), OWN_CHANNELS, *window.widths[:2])
        return Blueprint(design, asdict(design))
