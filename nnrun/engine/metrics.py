"""The metrics of an epoch, taken once from its gathered outputs instead of at every step."""

from __future__ import annotations

from dataclasses import dataclass

import keras
import numpy as np
import tensorflow as tf

from nnrun.config.keras_specs import is_own
from nnrun.engine.failures import blaming
from nnrun.engine.internals import rises_when_better
from nnrun.engine.jobs import Logs, Spec, TrainJob
from nnrun.engine.loss import takes_codes
from nnrun.engine.network import Network
from nnrun.engine.objects import make
from nnrun.errors import refusal
from nnrun.scoring.metrics import HIGHER_IS_BETTER, SCORERS


@dataclass(frozen=True)
class _Followed:
    metric: keras.Metric
    takes_codes: bool
    takes_logits: bool


class EpochMetrics:
    def __init__(self, job: TrainJob, network: Network) -> None:
        self._objective, self._units = job.objective, network.training.output.shape[-1]
        self._keras: dict[str, _Followed] = {}
        self.rises_when_better: dict[str, bool | None] = {"loss": False}
        for index, spec in enumerate(job.fit.metrics):
            name, place = spec["type"], f"fit.metrics.{index}"
            rises: bool | None = name in HIGHER_IS_BETTER
            if name not in SCORERS:
                with blaming(place, "Choose a metric that suits the output layer."):
                    followed = self._follow(spec, network)
                    outputs = np.ones((1, self._units), "f")
                    self._measure(followed, job.parts["train"].truth[:1], outputs)
                name, rises = followed.metric.name, rises_when_better(followed.metric)
                self._keras[name] = followed
            if name in self.rises_when_better:
                raise refusal(place, f'There are two metrics named "{name}". Rename or remove one.')
            self.rises_when_better[name] = rises
        self.take_logits = any(each.takes_logits for each in self._keras.values())

    def _follow(self, spec: Spec, network: Network) -> _Followed:
        kind, link = spec["type"], self._objective.link
        if is_own(kind):
            metric = make("metric", spec)
            codes = bool(self._objective.classes) and takes_codes(metric.update_state, self._units)
            return _Followed(metric, codes, bool(link) and network.shows_logits)
        if spec.get("from_logits") and self._objective.classes and not link:
            spec = spec | {"from_logits": False}  # `fit` would find the logits behind these
        metric = make("metric", spec)
        codes = "Sparse" in kind or getattr(metric, "sparse_y_true", False)
        return _Followed(metric, codes, bool(link and (spec.get("from_logits") or "Hinge" in kind)))

    def __call__(self, truth: np.ndarray, outputs: np.ndarray) -> Logs:
        """`outputs` are the loop's. Regression is scored in the target's own units."""
        linked, logits = outputs[:, : self._units], outputs[:, self._units :]
        predicted, linked = self._objective.predicted(linked), self._objective.in_own_units(linked)
        return {
            name: self._measure(followed, truth, logits if followed.takes_logits else linked)
            if (followed := self._keras.get(name))
            else SCORERS[name](truth, predicted)
            for name in self.rises_when_better
            if name != "loss"
        }

    def _measure(self, followed: _Followed, truth: np.ndarray, outputs: np.ndarray) -> float:
        metric = followed.metric
        if self._objective.classes and not followed.takes_codes:
            if outputs.shape[1] == self._objective.classes == 2 and _counts_positives(metric):
                outputs = outputs[:, 1:] - outputs[:, :1] * followed.takes_logits
            units = outputs.shape[1]
            truth = truth[:, None] == (1 if units == 1 else np.arange(units))
        metric.reset_state()
        metric.update_state(*(tf.constant(each.astype(np.float32)) for each in (truth, outputs)))
        return float(np.mean(metric.result()))


def _counts_positives(metric: keras.Metric) -> bool:
    """Such a metric pools all units unless told otherwise, which turns Precision into accuracy."""
    picks_units = getattr(metric, "class_id", None) is not None or any(
        getattr(metric, name, None) for name in ("top_k", "multi_label")
    )
    return hasattr(metric, "thresholds") and not picks_units
