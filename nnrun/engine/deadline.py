"""Tells, between two calls of the loop, whether one more would overrun `fit.time_limit`."""

import time

from nnrun.engine.loop import CALL_SECONDS

# Until an epoch's end has been timed: scoring a row takes about this share of training on it.
_SCORING_SHARE = 1 / 3


class Deadline:
    def __init__(self, seconds_left: float, validation_steps: float) -> None:
        self._last = time.perf_counter()
        self._end, self._validation_steps = self._last + seconds_left, validation_steps
        self._epoch_end: float | None = None
        self._is_warm = False

    def is_near(self, steps: int, ends_epoch: bool) -> bool:
        """After a call that took `steps`."""
        now = time.perf_counter()
        call, self._last = now - self._last, now
        # The first call also optimises the graph, and so says nothing about a step.
        step, self._is_warm = call / steps * self._is_warm, True
        closing = self._epoch_end or step * self._validation_steps * _SCORING_SHARE
        return now + min(call, max(CALL_SECONDS, step)) + closing * (1 + ends_epoch) > self._end

    def epoch_ended(self) -> None:
        now = time.perf_counter()
        self._epoch_end, self._last = now - self._last, now
