"""The order of the training rows: a function of seed and epoch, so a resume needs no state."""

import math
from collections.abc import Iterator

import numpy as np

from nnrun.engine.jobs import FitPlan
from nnrun.seeds import Stream, generator


def steps_per_epoch(plan: FitPlan, rows: int) -> int:
    return plan.steps_per_epoch or math.ceil(rows / plan.batch_size)


def epoch_order(plan: FitPlan, rows: int, seed: int, epoch: int) -> Iterator[np.ndarray]:
    """The rows of an epoch (from 0), in stretches that each lie within one pass over the data.

    With `steps_per_epoch`, an epoch takes up the pass where the last one left it. A pass may
    end in a short batch.
    """
    steps_per_pass = math.ceil(rows / plan.batch_size)
    step = epoch * steps_per_epoch(plan, rows)
    end = step + steps_per_epoch(plan, rows)
    end = min(end, plan.max_steps or end)
    while step < end:
        number, first = divmod(step, steps_per_pass)
        last = min(steps_per_pass, first + end - step)
        order = np.arange(rows, dtype=np.int32)
        if plan.shuffle:
            generator(seed, Stream.ORDER, number).shuffle(order)
        yield order[first * plan.batch_size : last * plan.batch_size]
        step += last - first
