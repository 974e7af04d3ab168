"""A network with its optimizer and traced loops, which may serve a later job too."""

from collections import deque
from dataclasses import replace
from functools import partial
from typing import Any

import keras

from nnrun.engine.execution import is_plain, traced
from nnrun.engine.failures import blaming
from nnrun.engine.internals import swap_averages
from nnrun.engine.jobs import EnsembleDesign, NetworkFacts, StackDesign, TrainJob
from nnrun.engine.loop import CompiledLoop
from nnrun.engine.loss import BatchLoss
from nnrun.engine.network import Network
from nnrun.engine.objects import make_optimizer

# Scoring takes batches of this many numbers: large enough to be quick, small enough for cache.
_SCORING_VALUES = 1_000_000
_MOST_KEPT, _MOST_PARAMETERS_KEPT = 6, 1_000_000


class Compiled:
    def __init__(
        self, job: TrainJob, network: Network, facts: NetworkFacts, keeps_logits: bool
    ) -> None:
        self.network, model = network, network.training
        with blaming("fit.optimizer", "Check its arguments and `fit.learning_rate`."):
            self.optimizer = make_optimizer(job.fit, model)
        with blaming("fit.loss", "A loss takes y_true and y_pred, and then its arguments."):
            loss = BatchLoss(job, network)
        batch_size = min(job.fit.batch_size, max(map(len, job.parts.values())))
        scoring_size = max(
            batch_size, _SCORING_VALUES // facts.values_per_row if loss.is_mean_of_rows else 0
        )
        loop = partial(CompiledLoop, network, job.objective, loss, keeps_logits)
        self.train = loop(batch_size, facts, self.optimizer)
        self.score = loop(scoring_size, facts)
        swap = partial(swap_averages, self.optimizer, model.trainable_weights)
        self.swap = traced(swap, [], prefers_inline=True) if self.optimizer.use_ema else None
        self.graph_settings = _graph_settings(job, facts, batch_size)

    @property
    def variables(self) -> list[keras.Variable]:
        """All that training changes, random state and learning rate included."""
        return [*self.network.training.variables, *self.optimizer.variables]


def _graph_settings(job: TrainJob, facts: NetworkFacts, batch_size: int) -> tuple[Any, ...] | None:
    """All of a job but what variables hold and Python alone reads. None if a graph holds more."""
    # For a raw target, the ensemble takes constants from the rows.
    is_designed = isinstance(job.design, StackDesign) or (
        isinstance(job.design, EnsembleDesign) and not job.objective.is_raw
    )
    is_small = facts.parameters <= _MOST_PARAMETERS_KEPT
    if job.code or not (is_designed and is_small and is_plain(facts)):
        return None
    plan = replace(job.fit, epochs=0, callbacks=[], threads=None)  # `facts` has the threads
    if not isinstance(plan.learning_rate, dict):  # unlike a schedule, a number is a variable
        plan = replace(plan, learning_rate=0)
    objective = replace(job.objective, scaling=None, floors=0)
    return job.design, [*job.shapes.items()], job.rescalings, plan, objective, facts, batch_size


class Reusable:
    """Tracing takes as long as a small fit, and many trials differ only in rate, seed or rows."""

    def __init__(self) -> None:
        self._kept: deque[Compiled] = deque(maxlen=_MOST_KEPT)

    def instead_of(self, new: Compiled) -> Compiled:
        """One that is traced already and now holds the same values, or else the new one."""
        if new.graph_settings is None:
            return new
        for kept in self._kept:
            if kept.graph_settings == new.graph_settings:
                for variable, value in zip(kept.variables, new.variables, strict=True):
                    variable.assign(value)
                return kept
        self._kept.append(new)
        return new
