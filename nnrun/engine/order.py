"""The order of the training rows: a function of seed and epoch, so a resume needs no state."""

import math
from collections.abc import Iterator

import numpy as np

from nnrun import limits, scratch
from nnrun.engine.jobs import FitPlan
from nnrun.seeds import Stream, generator

_BLOCKS_IN_A_WINDOW = 1_024


def steps_per_epoch(plan: FitPlan, rows: int) -> int:
    return plan.steps_per_epoch or math.ceil(rows / plan.batch_size)


def epoch_order(
    plan: FitPlan, rows: int, seed: int, epoch: int, row_bytes: int = 0
) -> Iterator[np.ndarray]:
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
            order = _shuffled(order, row_bytes, generator(seed, Stream.ORDER, number))
        yield order[first * plan.batch_size : last * plan.batch_size]
        step += last - first


def _shuffled(order: np.ndarray, row_bytes: int, random: np.random.Generator) -> np.ndarray:
    """A disk is slow at single rows. So large data comes in windows of blocks from all over it.

    This goes by the size alone, so that the order is the same however much memory there is.
    """
    if not scratch.is_large(len(order) * row_bytes):
        random.shuffle(order)
        return order
    block = max(1, limits.LARGE_BYTES // _BLOCKS_IN_A_WINDOW // row_bytes)
    blocks = np.split(order, range(random.integers(block) + 1, len(order), block))
    order = np.concatenate([blocks[at] for at in random.permutation(len(blocks))])
    # Of equal sizes, as a small last one would hold only a few blocks.
    for window in np.array_split(order, max(1, len(blocks) // _BLOCKS_IN_A_WINDOW)):
        random.shuffle(window)
    return order
