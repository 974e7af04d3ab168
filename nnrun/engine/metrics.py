"""The metrics of an epoch, taken once from its gathered outputs instead of at every step."""

from dataclasses import dataclass
from functools import partial

import keras
import numpy as np
import tensorflow as tf

from nnrun.config.code import is_own
from nnrun.engine.failures import blaming
from nnrun.engine.internals import rises_when_better
from nnrun.engine.jobs import Logs, Spec, TrainJob
from nnrun.engine.loss import Form, form_for, in_form
from nnrun.engine.network import Network
from nnrun.engine.objects import make
from nnrun.errors import refusal
from nnrun.scoring import forecasts
from nnrun.scoring.metrics import HIGHER_IS_BETTER, SCORERS, class_probabilities

# Keras's defaults would make every row positive, or correlate a single number with itself.
_FOR_ONE_UNIT: dict[str, Spec] = {
    "F1Score": {"threshold": 0.5},
    "FBetaScore": {"threshold": 0.5},
    "PearsonCorrelation": {"axis": 0},
    "ConcordanceCorrelation": {"axis": 0},
}


@dataclass(frozen=True)
class _Followed:
    metric: keras.Metric
    form: Form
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
                    truth = job.parts["train"].truth[:3]
                    self._measure(followed, truth, np.ones((len(truth), self._units), "f"))
                name, rises = followed.metric.name, rises_when_better(followed.metric)
                self._keras[name] = followed
            if name in self.rises_when_better:
                raise refusal(place, f'There are two metrics named "{name}". Rename or remove one.')
            self.rises_when_better[name] = rises
        self.take_logits = any(each.takes_logits for each in self._keras.values())

    def _follow(self, spec: Spec, network: Network) -> _Followed:
        kind, link, classes = spec["type"], self._objective.link, self._objective.classes
        if is_own(kind):
            metric = make("metric", spec)
            form = form_for(partial(_result, metric), self._units) if classes else "one_hot"
            return _Followed(metric, form, bool(link) and network.shows_logits)
        if spec.get("from_logits") and classes and not link:
            spec = spec | {"from_logits": False}  # `fit` would find the logits behind these
        if self._units == 1:
            spec = _FOR_ONE_UNIT.get(kind, {}) | spec
        metric = make("metric", spec)
        codes = "Sparse" in kind or getattr(metric, "sparse_y_true", False)
        cuts_at_zero = spec.get("threshold") is not None and spec["threshold"] <= 0
        wants_logits = spec.get("from_logits") or "Hinge" in kind or cuts_at_zero
        return _Followed(metric, "codes" if codes else "one_hot", bool(link and wants_logits))

    def __call__(self, truth: np.ndarray, outputs: np.ndarray) -> Logs:
        """`outputs` are the loop's. Regression is scored in the target's own units."""
        linked, logits = outputs[:, : self._units], outputs[:, self._units :]
        predicted, linked = self._objective.predicted(linked), self._objective.in_own_units(linked)
        if self._objective.are_origins:
            predicted = linked = forecasts.by_step(truth, linked, self._objective.floors)
            truth = forecasts.truth_by_step(truth)
        return {
            name: self._measure(followed, truth, logits if followed.takes_logits else linked)
            if (followed := self._keras.get(name))
            else SCORERS[name](truth, predicted)
            for name in self.rises_when_better
            if name != "loss"
        }

    def _measure(self, followed: _Followed, truth: np.ndarray, outputs: np.ndarray) -> float:
        metric, classes = followed.metric, self._objective.classes
        if outputs.shape[1] == classes == 2 and _counts_positives(metric):
            outputs = outputs[:, 1:] - outputs[:, :1] * followed.takes_logits
        elif classes and getattr(metric, "class_id", None) is not None:
            outputs = class_probabilities(outputs)
        elif classes and getattr(metric, "sparse_y_pred", False) and not _counts_positives(metric):
            outputs = class_probabilities(outputs).argmax(axis=1)
        given = (
            in_form(truth, followed.form, outputs.shape[-1])
            if classes
            else truth[:, : outputs.shape[1]]
        )
        return _result(metric, *(tf.cast(each, tf.float32) for each in (given, outputs)))


def _result(metric: keras.Metric, truth: tf.Tensor, outputs: tf.Tensor) -> float:
    metric.reset_state()
    metric.update_state(truth, outputs)
    return float(np.mean(metric.result()))


def _counts_positives(metric: keras.Metric) -> bool:
    """Such a metric pools all units unless told otherwise, which turns Precision into accuracy."""
    picks_units = getattr(metric, "class_id", None) is not None or any(
        getattr(metric, name, None) for name in ("top_k", "multi_label")
    )
    has_cut = hasattr(metric, "thresholds") or getattr(metric, "threshold", None) is not None
    return has_cut and not picks_units
