"""The compiled loop: many steps in one call, over the batches of a source."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from nnrun import scratch
from nnrun.engine.batches import Batch, Source
from nnrun.engine.execution import can_run_inline, executor
from nnrun.engine.internals import call_unchecked
from nnrun.engine.jobs import Objective
from nnrun.engine.kernels import quick_kernels
from nnrun.engine.loss import BatchLoss
from nnrun.engine.network import Network, packed
from nnrun.limits import rows_per_batch

# A call lasts about this long, so that progress stays live. Where it ends changes no number.
CALL_SECONDS = 0.25
_FIRST_CALL_STEPS = 8


class CompiledLoop:
    """Takes batches of rows through a model. Given an optimizer, it trains on them.

    With `keeps_logits`, each row of outputs is followed by what it was before the link.
    """

    def __init__(
        self,
        network: Network,
        objective: Objective,
        loss: BatchLoss,
        keeps_logits: bool,
        batch_size: int,
        prefers_inline: bool,
        optimizer: keras.Optimizer | None = None,
    ) -> None:
        self._network, self._objective = network, objective
        self._model, self._loss, self._optimizer = network.training, loss, optimizer
        self.batch_size, self._prefers_inline = batch_size, prefers_inline
        self._keeps_logits = keeps_logits
        self._width = self._model.output.shape[-1] * (1 + keeps_logits)
        self._most_steps = rows_per_batch(2 * batch_size * self._width)
        self._steps_per_call = min(_FIRST_CALL_STEPS, self._most_steps)
        self._zero = tf.constant(np.float64(0))
        self._traces: dict[tuple[str, ...], tuple[Any, bool]] = {}

    def trace(self, source: Source) -> tuple[Any, bool]:
        """The loop for rows of this form, traced once for any number, and whether it is inline."""
        if source.form not in self._traces:
            function = self._trace(source, self._prefers_inline)
            is_inline = self._prefers_inline and can_run_inline(function)
            if is_inline != self._prefers_inline:
                function = self._trace(source, is_inline)
            self._traces[source.form] = function, is_inline
        return self._traces[source.form]

    def _trace(self, source: Source, is_inline: bool) -> Any:
        def run(order: tf.Tensor, total: tf.Tensor, *tensors: tf.Tensor) -> Any:
            return self._run(order, total, partial(source.batch, tensors))

        with executor(is_inline), quick_kernels(self._model, self.batch_size):
            return tf.function(run, autograph=False).get_concrete_function(
                tf.TensorSpec([None], tf.int32),
                tf.TensorSpec([], tf.float64),
                *(tf.TensorSpec([None, *each.shape[1:]], each.dtype) for each in source.tensors),
            )

    def over(
        self, source: Source, order: np.ndarray, total: float = 0.0
    ) -> Iterator[tuple[float, np.ndarray]]:
        """After each call: `total` plus the loss of every row so far, and the call's outputs."""
        run, is_inline = self.trace(source)
        for rows, tensors in source.stages(order, self.batch_size):
            while len(rows):
                count = self._steps_per_call * self.batch_size
                piece, rows = rows[:count], rows[count:]
                started = time.perf_counter()
                arguments = [tf.constant(piece), self._as_tensor(total), *tensors]
                with executor(is_inline):
                    new_total, outputs = call_unchecked(run, arguments)
                total = float(new_total.numpy())
                steps_per_second = len(piece) / self.batch_size / (time.perf_counter() - started)
                self._steps_per_call = max(
                    1, min(int(steps_per_second * CALL_SECONDS), self._most_steps)
                )
                yield total, outputs.numpy()
                scratch.release()

    def _as_tensor(self, total: float) -> tf.Tensor:
        """Making a tensor takes as long as a small step, and most calls start from zero."""
        return tf.constant(np.float64(total)) if total else self._zero

    def room_for(self, rows: int) -> np.ndarray:
        """For the outputs of so many."""
        return scratch.zeros((rows, self._width), np.float32)

    def _run(
        self, order: tf.Tensor, total: tf.Tensor, batch_of: Callable[[tf.Tensor], Batch]
    ) -> Any:
        count = tf.size(order)
        steps = (count + self.batch_size - 1) // self.batch_size

        def body(step: tf.Tensor, total: tf.Tensor, outputs: tf.TensorArray) -> Any:
            start = step * self.batch_size
            chosen = order[start : start + self.batch_size]
            loss, output = self._step(batch_of(chosen))
            # Weighted by rows, as in Keras, so that a short last batch counts for less.
            total += tf.cast(loss, tf.float64) * tf.cast(tf.size(chosen), tf.float64)
            return step + 1, total, outputs.write(step, output)

        outputs = tf.TensorArray(
            tf.float32, steps, element_shape=[None, self._width], infer_shape=False
        )
        _, total, outputs = tf.while_loop(
            lambda step, *_: step < steps, body, (0, total, outputs), parallel_iterations=1
        )
        return total, outputs.concat()

    def _step(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor]:
        if self._optimizer is None:
            loss, output = self._forward(batch)
        else:
            with tf.GradientTape() as tape:
                loss, output = self._forward(batch)
                scaled = self._optimizer.scale_loss(loss)
            variables = self._model.trainable_weights
            self._optimizer.apply(tape.gradient(scaled, variables), variables)
        output = linked = tf.cast(output, tf.float32)
        if self._objective.link:
            linked = keras.activations.get(self._objective.link)(output)
        both = tf.concat([linked, output], axis=-1) if self._keeps_logits else linked
        return loss, self._network.answers(both, batch)

    def _forward(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor]:
        output = self._model(packed(batch.inputs), training=self._optimizer is not None)
        loss = self._loss(batch, output)
        for penalty in self._model.losses:
            loss += tf.reduce_sum(tf.cast(penalty, loss.dtype))
        return loss, output
