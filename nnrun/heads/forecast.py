"""Forecasts: the network gives a row of steps for each origin, and each step is scored."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa

from nnrun.engine.jobs import Objective
from nnrun.errors import refusal
from nnrun.heads import losses
from nnrun.heads.base import Output, dumped_numbers
from nnrun.heads.numbers import NumberHead
from nnrun.scoring import forecasts
from nnrun.tables.raw import RawTable
from nnrun.wording import counted

if TYPE_CHECKING:
    from nnrun.config.schema import Config, KerasSpec


@dataclass(frozen=True)
class ForecastHead(NumberHead):
    horizon: int = 1
    task: Literal["forecast"] = "forecast"  # type: ignore[assignment]

    SCORES = ("mse", "rmse", "mae", "mase")
    BESIDE = ("mae", "mase")
    PLOTS = ()

    @property
    def output_layer(self) -> KerasSpec:
        return {"type": "Dense", "units": self.horizon}

    @property
    def segment_score(self) -> str:
        return "mase"

    def objective(
        self, config: Config, output: Output, truth: np.ndarray
    ) -> tuple[KerasSpec, Objective]:
        if not losses.can_standardise(config, output):
            raise refusal(
                config.place("fit.loss") if output.activation == "linear" else output.place,
                "A forecast is learnt in standard scores of its window. End in a Dense layer with "
                "no activation, and use a loss such as `mse`, `mae` or `huber`.",
            )
        subject = f"a horizon of {counted(self.horizon, 'step')}"
        objective = Objective(self.output_layer, (self.horizon,), subject, floors=self.floors)
        return config.fit.loss or {"type": "MeanSquaredError"}, replace(objective, are_origins=True)

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """Still in standard scores, since each origin has a scaling of its own."""
        return outputs

    def by_step(self, origins: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        return forecasts.by_step(origins, outputs, self.floors)

    def dump(
        self, predicted: np.ndarray, truth: np.ndarray | None, table: RawTable
    ) -> dict[str, pa.Array]:
        if truth is None:
            return super().dump(predicted, None, table)
        return super().dump(predicted, truth[:, :1], table) | {
            "scale": pa.array(truth[:, 1], pa.float32())
        }

    def dumped_truth(self, dump: pa.Table) -> np.ndarray:
        return dumped_numbers(dump, ["truth", "scale"])

    def describe(self) -> dict[str, Any]:
        floor = ", and no less than 0" * any(self.never_negative)
        return {"output": f"For each step ahead: target = output * spread + level{floor}"}
