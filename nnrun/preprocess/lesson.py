"""The target of the training rows, in the folds from which inputs may be learnt."""

from functools import partial

import numpy as np

from nnrun.data.splits import Splitter
from nnrun.encoders.base import Lesson
from nnrun.heads.base import Head
from nnrun.scoring.uncertainty import blocks
from nnrun.seeds import Stream, generator

_FOLDS, _BLOCKS = 5, 16


def lesson_of(splitter: Splitter, rows: np.ndarray, head: Head, truth: np.ndarray) -> Lesson:
    split = splitter.config.split
    # Whatever the seed, so that a run that goes on from this one has the same signals.
    signals = partial(head.signals, truth, generator(0, Stream.MEMBERS, 1))
    by_output = partial(signals, head.output_layer["units"] + 1)
    if not split.is_ordered:
        return Lesson(signals(), splitter.folds(rows, _FOLDS), False, by_output)
    order = rows if split.hold_out == "last" else -rows
    moments = order if splitter.times is None else splitter.times[rows]
    return Lesson(signals(), blocks(moments, _BLOCKS), True, by_output)
