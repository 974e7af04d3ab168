"""Several epochs in one call, with their validation, where a call costs as much as an epoch."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from nnrun.engine.batches import Resident, Source
from nnrun.engine.jobs import FitPlan, TrainJob
from nnrun.engine.loop import CALL_SECONDS, CompiledLoop
from nnrun.engine.order import epoch_order, steps_per_epoch
from nnrun.limits import rows_per_batch

_MOST_STEPS, _FEWEST_EPOCHS = 32, 100
_NO_SAY_BETWEEN_EPOCHS: dict[str, Any] = {
    **dict.fromkeys(("steps_per_epoch", "validation_steps", "time_limit", "max_steps")),
    "validation_freq": 1,
    "callbacks": [],
}

# For training and then any validation: the rows, their total loss, and their outputs.
Passes = list[tuple[np.ndarray, float, np.ndarray]]


def are_short(plan: FitPlan, sources: Iterable[Source], rows: int) -> bool:
    """And many, and with nothing to decide or to look up between them."""
    is_plain = plan == replace(plan, **_NO_SAY_BETWEEN_EPOCHS)
    is_plain &= all(type(source) is Resident for source in sources)
    is_plain &= not (plan.optimizer.get("use_ema") or isinstance(plan.learning_rate, dict))
    return is_plain and steps_per_epoch(plan, rows) <= _MOST_STEPS and plan.epochs >= _FEWEST_EPOCHS


class ShortEpochs:
    """The steps are those of the two loops, so every number is as it would be epoch by epoch."""

    def __init__(self, job: TrainJob, passes: list[tuple[CompiledLoop, Source]]) -> None:
        self._job, self._passes = job, passes
        self._held_out = [np.arange(len(s.tensors[0]), dtype=np.int32) for _, s in passes[1:]]
        self._tensors = [tensor for _, source in passes for tensor in source.tensors]
        # With their numbers of rows, which the trace depends on.
        given = [
            tf.TensorSpec([None, None], tf.int32),
            *map(tf.TensorSpec.from_tensor, self._tensors),
        ]
        self._call = passes[0][0].traced_once(tuple(s.form for _, s in passes), self._run, given)
        rows = len(job.training) + sum(map(len, self._held_out))
        self._count, self._most = 1, rows_per_batch(2 * rows * passes[0][0].width)

    def next(self, first: int) -> Iterator[Passes]:
        """The epochs of one call, from this one."""
        job, started = self._job, time.perf_counter()
        epochs = range(first, min(first + self._count, job.fit.epochs))
        orders = [next(epoch_order(job.fit, len(job.training), job.seed, at)) for at in epochs]
        done = self._call([tf.constant(np.array(orders)), *self._tensors])
        affordable = len(epochs) * CALL_SECONDS / (time.perf_counter() - started)
        self._count = max(1, min(int(affordable), self._most))
        totals, outputs = ([each.numpy() for each in done[at::2]] for at in (0, 1))
        for at, order in enumerate(orders):
            parts = zip([order, *self._held_out], totals, outputs, strict=True)
            yield [(rows, float(total[at]), output[at]) for rows, total, output in parts]

    def _run(self, orders: tf.Tensor, *tensors: tf.Tensor) -> list[tf.Tensor]:
        count, zero = tf.shape(orders)[0], np.float64(0)

        def body(epoch: tf.Tensor, kept: list[tf.TensorArray]) -> Any:
            results, rest = [], tensors
            for (loop, source), rows in zip(
                self._passes, [orders[epoch], *self._held_out], strict=True
            ):
                own, rest = rest[: len(source.tensors)], rest[len(source.tensors) :]
                results += loop.steps(source, tf.convert_to_tensor(rows), tf.constant(zero), *own)
            return epoch + 1, [a.write(epoch, each) for a, each in zip(kept, results, strict=True)]

        kinds = (tf.float64, tf.float32) * len(self._passes)
        kept = [tf.TensorArray(kind, count) for kind in kinds]
        _, kept = tf.while_loop(lambda at, _: at < count, body, (0, kept), parallel_iterations=1)
        return [each.stack() for each in kept]
