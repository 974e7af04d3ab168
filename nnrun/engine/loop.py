"""The compiled loop: many steps in one call, over the batches of a source."""

import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from nnrun import scratch
from nnrun.engine.batches import Batch, Source
from nnrun.engine.execution import gains_inline, traced
from nnrun.engine.jobs import NetworkFacts, Objective
from nnrun.engine.kernels import quick_kernels
from nnrun.engine.loss import BatchLoss
from nnrun.engine.network import Network, packed
from nnrun.limits import rows_per_batch

# A call lasts about this long, so that progress stays live. Where it ends changes no number.
CALL_SECONDS = 0.25
_FIRST_CALL_STEPS, _COPIES_OF_OUTPUTS = 8, 4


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
        facts: NetworkFacts,
        optimizer: keras.Optimizer | None = None,
    ) -> None:
        self._network, self._objective = network, objective
        self._model, self._loss, self._optimizer = network.training, loss, optimizer
        self.batch_size, self._prefers_inline = batch_size, gains_inline(facts)
        self._is_halved = facts.is_halved
        self._keeps_logits = keeps_logits
        self.width = self._model.output.shape[-1] * (1 + keeps_logits)
        self._most_steps = rows_per_batch(_COPIES_OF_OUTPUTS * batch_size * self.width)
        self._steps_per_call = min(_FIRST_CALL_STEPS, self._most_steps)
        self._zero = tf.constant(np.float64(0))
        self._traces: dict[Hashable, Any] = {}

    def trace(self, source: Source) -> Callable[[Sequence[tf.Tensor]], Any]:
        """The loop for rows of this form, traced once for any number."""
        arguments = [tf.TensorSpec([None], tf.int32), tf.TensorSpec([], tf.float64)]
        arguments += (tf.TensorSpec([None, *t.shape[1:]], t.dtype) for t in source.tensors)
        return self.traced_once(source.form, partial(self.steps, source), arguments)

    def traced_once(
        self, forms: Hashable, function: Callable[..., Any], arguments: list[tf.TensorSpec]
    ) -> Callable[[Sequence[tf.Tensor]], Any]:
        if (key := (forms, *arguments)) not in self._traces:
            self._traces[key] = traced(function, arguments, self._prefers_inline)
        return self._traces[key]

    def over(
        self, source: Source, order: np.ndarray, total: float = 0.0
    ) -> Iterator[tuple[float, np.ndarray]]:
        """After each call: `total` plus the loss of every row so far, and the call's outputs."""
        run = self.trace(source)
        for rows, tensors in source.stages(order, self.batch_size):
            while len(rows):
                count = self._steps_per_call * self.batch_size
                piece, rows = rows[:count], rows[count:]
                started = time.perf_counter()
                new_total, outputs = run([tf.constant(piece), self._as_tensor(total), *tensors])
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
        return scratch.zeros((rows, self.width), np.float32)

    def steps(self, source: Source, order: tf.Tensor, total: tf.Tensor, *tensors: tf.Tensor) -> Any:
        """The graph of one call."""
        count = tf.size(order)
        steps = (count + self.batch_size - 1) // self.batch_size

        def body(step: tf.Tensor, total: tf.Tensor, outputs: tf.TensorArray) -> Any:
            start = step * self.batch_size
            chosen = order[start : start + self.batch_size]
            loss, output = self._step(source.batch(tensors, chosen))
            # Weighted by rows, as in Keras, so that a short last batch counts for less.
            total += tf.cast(loss, tf.float64) * tf.cast(tf.size(chosen), tf.float64)
            return step + 1, total, outputs.write(step, output)

        outputs = tf.TensorArray(
            tf.float32, steps, element_shape=[None, self.width], infer_shape=False
        )
        with quick_kernels(self._model, self.batch_size):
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
        model = partial(self._model, training=self._optimizer is not None)
        output = _in_halves(model, batch.inputs) if self._is_halved else model(packed(batch.inputs))
        loss = self._loss(batch, output)
        for penalty in self._model.losses:
            loss += tf.reduce_sum(tf.cast(penalty, loss.dtype))
        return loss, output


def _in_halves(model: Callable[[Any], tf.Tensor], inputs: list[tf.Tensor]) -> tf.Tensor:
    """Neither waits for the other, so TensorFlow runs them and their gradients side by side."""
    count = tf.shape(inputs[0])[0]
    # Kernels refuse an empty batch, so a single row goes through both, and counts once.
    cuts = slice(tf.maximum(count // 2, 1)), slice(count // 2, None)
    return tf.concat([model(packed([each[cut] for each in inputs])) for cut in cuts], 0)[:count]
