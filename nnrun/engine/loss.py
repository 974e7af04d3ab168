"""The loss of a batch, with the truth in the form that the loss takes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from nnrun.config.keras_specs import is_own
from nnrun.engine.batches import Batch
from nnrun.engine.jobs import TrainJob
from nnrun.engine.network import Network
from nnrun.engine.objects import make
from nnrun.engine.own_code import Misused

_TAKE_CODES = (
    "SparseCategoricalCrossentropy",
    "SparseCategoricalFocalCrossentropy",
    "Circle",
    "CategoricalGeneralizedCrossEntropy",
)
_BOUND_TO_THE_BATCH = ("Circle", "Dice", "Tversky")


class BatchLoss:
    def __init__(self, job: TrainJob, network: Network) -> None:
        spec, units = job.fit.loss, network.training.output.shape[-1]
        self._network, self._objective = network, job.objective
        self._loss, self._is_own = make("loss", spec), is_own(spec["type"])
        self._takes_codes = spec["type"] in _TAKE_CODES
        # If so, rows may be scored in batches of any size.
        self.is_mean_of_rows = not (
            self._is_own or "reduction" in spec or spec["type"] in _BOUND_TO_THE_BATCH
        )
        if self._is_own:
            self._takes_codes = bool(job.objective.classes) and takes_codes(self._loss.call, units)
            is_weighted = job.training.weights is not None or job.training.members is not None
            truth, output = _trial_batch(units, self._takes_codes)
            if is_weighted and np.shape(self._loss.call(truth, output))[:1] != (len(truth),):
                raise Misused(
                    "This loss gives one number for a whole batch, so rows cannot be weighted, "
                    "or left out as the default model does. Return one for each row: `axis=-1`."
                )

    def __call__(self, batch: Batch, output: tf.Tensor) -> tf.Tensor:
        targets, weights, units = batch.targets, batch.weights, output.shape[-1]
        if self._objective.classes and not self._takes_codes:
            is_one = units == 1
            targets = (
                tf.cast(targets[:, None], tf.float32) if is_one else tf.one_hot(targets, units)
            )
        targets = self._network.targets(targets)
        if self._is_own:
            link = self._objective.link
            targets, output, weights = self._network.for_own_code(targets, output, weights, link)
            targets, output = map(self._objective.in_own_units, (targets, output))
        return self._loss(targets, output, weights)


def takes_codes(measure: Callable[[Any, Any], Any], units: int) -> bool:
    """Own code gets classes one-hot, unless it fails on that and runs on their numbers."""
    try:
        measure(*_trial_batch(units, as_codes=False))
    except Exception:
        measure(*_trial_batch(units, as_codes=True))
        return True
    return False


def _trial_batch(units: int, as_codes: bool) -> tuple[tf.Tensor, tf.Tensor]:
    """It is not square, so that a truth of the wrong form does not broadcast."""
    codes = np.arange(7 if units == 5 else 5) % units
    truth = codes if as_codes else codes[:, None] == np.arange(units)
    return tf.constant(truth.astype(np.float32)), tf.fill([len(codes), units], 0.9 / units)
