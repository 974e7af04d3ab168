"""The compiled loop: many steps in one call, over rows that stay resident as tensors."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from nnrun.engine.execution import can_run_inline, executor
from nnrun.engine.jobs import Rows, TrainJob

Resident = dict[str, tf.Tensor]

# A call lasts about this long, so that progress stays live. Where it ends changes no number.
_CALL_SECONDS = 0.25
_FIRST_CALL_STEPS = 8
_SPARSE_LOSSES = (
    "SparseCategoricalCrossentropy",
    "SparseCategoricalFocalCrossentropy",
    "Circle",
    "CategoricalGeneralizedCrossEntropy",
)


def make_resident(rows: Rows, job: TrainJob, copies: dict[int, tf.Tensor]) -> Resident:
    """Rows that share their inputs share one tensor, through `copies`."""
    if id(rows.inputs) not in copies:
        copies[id(rows.inputs)] = tf.constant(rows.inputs)
    if job.target_scaling is not None:
        center, spread = job.target_scaling
        targets = ((rows.truth - center) / spread).astype(np.float32)
    else:
        targets = np.maximum(rows.truth, 0).astype(np.int32)
    arrays = {"targets": targets}
    weights = rows.weights
    if rows.members is not None:
        # Each row then counts once, shared among its members.
        arrays["members"] = share = rows.members / rows.members.mean(axis=1, keepdims=True)
        weights = share if weights is None else share * weights[:, None]
    if weights is not None:
        arrays["weights"] = weights.astype(np.float32)
    tensors = {name: tf.constant(array) for name, array in arrays.items()}
    return tensors | {"inputs": copies[id(rows.inputs)]}


class CompiledLoop:
    """Takes batches of rows through a model. Given an optimizer, it trains on them."""

    def __init__(
        self,
        job: TrainJob,
        model: keras.Model,
        loss: keras.Loss,
        batch_size: int,
        prefers_inline: bool,
        optimizer: keras.Optimizer | None = None,
    ) -> None:
        self._job, self._model, self._loss, self._optimizer = job, model, loss, optimizer
        self.batch_size, self._prefers_inline = batch_size, prefers_inline
        self._steps_per_call = _FIRST_CALL_STEPS
        self._traces: dict[tuple[str, ...], tuple[Any, bool]] = {}

    def trace(self, rows: Resident) -> tuple[Any, bool]:
        """The loop for rows of this form, traced once for any number, and whether it is inline."""
        if (names := tuple(rows)) not in self._traces:
            function = self._trace(rows, self._prefers_inline)
            is_inline = self._prefers_inline and can_run_inline(function)
            if is_inline != self._prefers_inline:
                function = self._trace(rows, is_inline)
            self._traces[names] = function, is_inline
        return self._traces[names]

    def _trace(self, rows: Resident, is_inline: bool) -> Any:
        names = tuple(rows)

        def run(order: tf.Tensor, total: tf.Tensor, *tensors: tf.Tensor) -> Any:
            return self._run(order, total, dict(zip(names, tensors, strict=True)))

        with executor(is_inline):
            return tf.function(run, autograph=False).get_concrete_function(
                tf.TensorSpec([None], tf.int32),
                tf.TensorSpec([], tf.float64),
                *(tf.TensorSpec([None, *each.shape[1:]], each.dtype) for each in rows.values()),
            )

    def over(
        self, rows: Resident, order: np.ndarray, total: float = 0.0
    ) -> Iterator[tuple[float, np.ndarray]]:
        """After each call: `total` plus the loss of every row so far, and the call's outputs."""
        run, is_inline = self.trace(rows)
        done = 0
        while done < len(order):
            piece = order[done : done + self._steps_per_call * self.batch_size]
            started = time.perf_counter()
            # Calling `run` itself would check the arguments, which takes longer than a small epoch.
            arguments = [tf.constant(piece), tf.constant(np.float64(total)), *rows.values()]
            with executor(is_inline):
                new_total, outputs = run._call_flat(arguments, run.captured_inputs)
            total, done = float(new_total.numpy()), done + len(piece)
            steps_per_second = len(piece) / self.batch_size / (time.perf_counter() - started)
            self._steps_per_call = max(1, int(steps_per_second * _CALL_SECONDS))
            yield total, outputs.numpy()

    def _run(self, order: tf.Tensor, total: tf.Tensor, rows: Resident) -> Any:
        count = tf.size(order)
        steps = (count + self.batch_size - 1) // self.batch_size

        def body(step: tf.Tensor, total: tf.Tensor, outputs: tf.TensorArray) -> Any:
            start = step * self.batch_size
            chosen = order[start : start + self.batch_size]
            loss, output = self._step({name: tf.gather(rows[name], chosen) for name in rows})
            # Weighted by rows, as in Keras, so that a short last batch counts for less.
            total += tf.cast(loss, tf.float64) * tf.cast(tf.size(chosen), tf.float64)
            return step + 1, total, outputs.write(step, output)

        outputs = tf.TensorArray(
            tf.float32, steps, element_shape=[None, self._model.output.shape[-1]], infer_shape=False
        )
        _, total, outputs = tf.while_loop(
            lambda step, *_: step < steps, body, (0, total, outputs), parallel_iterations=1
        )
        return total, outputs.concat()

    def _step(self, batch: Resident) -> tuple[tf.Tensor, tf.Tensor]:
        if self._optimizer is None:
            loss, output = self._forward(batch)
        else:
            with tf.GradientTape() as tape:
                loss, output = self._forward(batch)
                scaled = self._optimizer.scale_loss(loss)
            variables = self._model.trainable_weights
            self._optimizer.apply(tape.gradient(scaled, variables), variables)
        output = tf.cast(output, tf.float32)
        if self._job.link:
            output = keras.activations.get(self._job.link)(output)
        if "members" in batch:
            output = tf.reduce_mean(output * batch["members"][:, :, None], axis=1)
        return loss, output

    def _forward(self, batch: Resident) -> tuple[tf.Tensor, tf.Tensor]:
        inputs = tf.cast(batch["inputs"], tf.float32)
        if self._job.pixel_scaling:
            factor, offset = self._job.pixel_scaling
            inputs = inputs * factor + offset
        output = self._model(inputs, training=self._optimizer is not None)
        loss = self._loss(self._targets(batch["targets"], output), output, batch.get("weights"))
        for penalty in self._model.losses:
            loss += tf.reduce_sum(tf.cast(penalty, loss.dtype))
        return loss, output

    def _targets(self, targets: tf.Tensor, output: tf.Tensor) -> tf.Tensor:
        """Class codes in the form that the loss expects, repeated for each ensemble member."""
        if self._job.classes and type(self._loss).__name__ not in _SPARSE_LOSSES:
            units = output.shape[-1]
            is_binary = units == 1
            targets = (
                tf.cast(targets[:, None], tf.float32) if is_binary else tf.one_hot(targets, units)
            )
        if output.shape.rank == 3:
            targets = tf.repeat(targets[:, None], output.shape[1], axis=1)
        return targets
