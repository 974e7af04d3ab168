"""The loss of a batch, with the truth in the form that the loss takes."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import tensorflow as tf

from nnrun.config.code import is_own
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
_CLASSES_TRIED = 3

# How classes are given: one-hot, as numbers, or as a column of numbers.
Form = Literal["one_hot", "codes", "column"]
_FORMS: tuple[Form, ...] = ("one_hot", "codes", "column")


class BatchLoss:
    def __init__(self, job: TrainJob, network: Network) -> None:
        spec, units = job.fit.loss, network.training.output.shape[-1]
        self._network, self._objective = network, job.objective
        self._loss, self._is_own = make("loss", spec), is_own(spec["type"])
        self._form: Form = "codes" if spec["type"] in _TAKE_CODES else "one_hot"
        # If so, rows may be scored in batches of any size.
        self.is_mean_of_rows = not (
            self._is_own or "reduction" in spec or spec["type"] in _BOUND_TO_THE_BATCH
        )
        if self._is_own:
            if job.objective.classes:
                self._form = form_for(self._loss.call, units)
            is_weighted = job.training.weights is not None or job.training.members is not None
            truth, output = _trial_batch(units, self._form)
            if is_weighted and np.shape(self._loss.call(truth, output))[:1] != (len(truth),):
                raise Misused(
                    "This loss gives one number for a whole batch, so rows cannot be weighted, "
                    "or left out as the default model does. Return one for each row: `axis=-1`."
                )

    def __call__(self, batch: Batch, output: tf.Tensor) -> tf.Tensor:
        targets, weights, units = batch.targets, batch.weights, output.shape[-1]
        if self._objective.classes:
            targets = in_form(targets, self._form, units)
        if self._objective.are_origins:  # a missing step is no error
            targets = tf.where(tf.math.is_nan(targets), tf.stop_gradient(output), targets)
        targets = self._network.targets(targets)
        if self._is_own:
            link = self._objective.link
            targets, output, weights = self._network.for_own_code(targets, output, weights, link)
            targets, output = map(self._objective.unscaled, (targets, output))
        return self._loss(targets, output, weights)


def in_form(codes: Any, form: Form, units: int) -> tf.Tensor:
    if form == "codes":
        return codes
    is_column = form == "column" or units == 1
    return tf.cast(codes[:, None], tf.float32) if is_column else tf.one_hot(codes, units)


def form_for(measure: Callable[[Any, Any], Any], units: int) -> Form:
    """Own code is written for one form, but often runs on the others too.

    It gets the one under which right answers score otherwise than wrong ones.
    """
    shifts, tells, failure = range(min(units, _CLASSES_TRIED)), {}, None
    for form in _FORMS if units > 1 else ():
        try:
            right, *wrong = (np.mean(measure(*_trial_batch(units, form, s))) for s in shifts)
        except Exception as error:
            failure = failure or error
        else:
            tells[form] = abs(np.sign(np.nan_to_num(right - np.array(wrong)).round(5)).sum())
    if failure and not tells:
        raise failure
    return max(tells, key=tells.__getitem__, default="one_hot")


def _trial_batch(units: int, form: Form, shift: int = 0) -> tuple[tf.Tensor, tf.Tensor]:
    """Balanced and not square, so that a truth of the wrong form fails or tells nothing."""
    classes = min(max(units, 2), _CLASSES_TRIED)
    codes = np.arange(12 if units == 6 else 6) % classes
    output = 0.8 * ((codes[:, None] + shift) % classes == np.arange(units)) + 0.1 / units
    return tf.cast(in_form(codes, form, units), tf.float32), tf.constant(output, tf.float32)
