"""The metrics of an epoch, taken once from its gathered outputs instead of at every step."""

from __future__ import annotations

import keras
import numpy as np

from nnrun.engine.failures import blaming
from nnrun.engine.internals import rises_when_better
from nnrun.engine.jobs import Logs, TrainJob
from nnrun.engine.objects import make
from nnrun.errors import refusal
from nnrun.scoring.metrics import HIGHER_IS_BETTER, SCORERS


class EpochMetrics:
    def __init__(self, job: TrainJob, units: int) -> None:
        self._objective = job.objective
        self._keras: dict[str, keras.Metric] = {}
        self.rises_when_better: dict[str, bool] = {"loss": False}
        for index, spec in enumerate(job.fit.metrics):
            name, place = spec["type"], f"fit.metrics.{index}"
            rises = name in HIGHER_IS_BETTER
            if name not in SCORERS:
                with blaming(place, "Choose a metric that suits the output layer."):
                    metric = make("metric", spec)
                    self._measure(metric, job.parts["train"].truth[:1], np.ones((1, units), "f"))
                name, rises = metric.name, rises_when_better(metric)
                self._keras[name] = metric
            if name in self.rises_when_better:
                raise refusal(place, f'There are two metrics named "{name}". Rename or remove one.')
            self.rises_when_better[name] = rises

    def __call__(self, truth: np.ndarray, outputs: np.ndarray) -> Logs:
        """Regression is scored in the target's own units."""
        predicted, outputs = (
            self._objective.predicted(outputs),
            self._objective.in_own_units(outputs),
        )
        return {
            name: self._measure(self._keras[name], truth, outputs)
            if name in self._keras
            else SCORERS[name](truth, predicted)
            for name in self.rises_when_better
            if name != "loss"
        }

    def _measure(self, metric: keras.Metric, truth: np.ndarray, outputs: np.ndarray) -> float:
        takes_codes = "Sparse" in type(metric).__name__ or getattr(metric, "sparse_y_true", False)
        if self._objective.classes and not takes_codes:
            if outputs.shape[1] == self._objective.classes == 2 and _counts_positives(metric):
                outputs = outputs[:, 1:]
            units = outputs.shape[1]
            truth = truth[:, None] == (1 if units == 1 else np.arange(units))
        metric.reset_state()
        metric.update_state(truth.astype(np.float32), outputs.astype(np.float32))
        return float(np.mean(metric.result()))


def _counts_positives(metric: keras.Metric) -> bool:
    """Such a metric pools all units unless told otherwise, which turns Precision into accuracy."""
    picks_units = getattr(metric, "class_id", None) is not None or any(
        getattr(metric, name, None) for name in ("top_k", "multi_label")
    )
    return hasattr(metric, "thresholds") and not picks_units
