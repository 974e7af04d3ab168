"""Draws settings with Optuna, in a way that repeats whatever order the trials finish in.

Draw n knows the results of the draws up to n - `parallel`, and no later ones. So a search that is
run again makes the same draws, finds their runs, and goes on where it was interrupted.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import optuna
from optuna.trial import TrialState

from nnrun.config.sweep import Range, Search
from nnrun.studies.pruning import MedianRule, best_so_far
from nnrun.studies.ranking import sign_of
from nnrun.studies.runner import Outcome, Runner
from nnrun.studies.trial import Trial

_DIGITS = 4  # a drawn value should be easy to read and to type again

Launch = Callable[[dict[str, Any], MedianRule | None], list[Trial]]
"""Adds the trials of some drawn values to the runner."""


@dataclass
class Searcher:
    search: Search
    seed: int
    metric: str
    is_one_loss: bool
    _column: str | None = None
    _curves: dict[str, np.ndarray] = field(default_factory=dict)

    def run(self, launch: Launch, runner: Runner) -> list[list[Trial]]:
        """The trials of each draw. The last of them may still be under way."""
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        search, samplers = self.search, optuna.samplers
        sampler = samplers.TPESampler if search.method == "tpe" else samplers.RandomSampler
        study = optuna.create_study(sampler=sampler(seed=self.seed))
        learns = search.method == "tpe" or search.prune
        untold: deque[tuple[optuna.Trial, list[Trial]]] = deque()
        draws = []
        for _ in range(search.trials):
            if learns and len(untold) == search.parallel:
                oldest, trials = untold.popleft()
                self._tell(study, oldest, runner.outcomes(trials))
            draw = study.ask()
            values = {key: _draw(draw, key, space) for key, space in search.ranges.items()}
            draws.append(launch(values, self._rule()))
            untold.append((draw, draws[-1]))
        return draws

    @property
    def _sign(self) -> int:
        return sign_of((self._column or "").removeprefix("val_"))

    def _rule(self) -> MedianRule | None:
        curves = list(self._curves.values())
        return MedianRule.of(curves, self._column, self._sign) if self._column else None

    def _tell(self, study: optuna.Study, draw: optuna.Trial, outcomes: list[Outcome]) -> None:
        runs = [each.run for each in outcomes if each.run and each.status == "complete"]
        scores = [run.metrics["validation"].get(self.metric, np.nan) for run in runs]
        if not outcomes or len(runs) < len(outcomes) or np.isnan(scores).any():
            # Optuna learns nothing from a failure, but keeps away from what was pruned.
            study.tell(draw, state=TrialState.PRUNED)
            return
        study.tell(draw, sign_of(self.metric) * float(np.mean(scores)))
        for run in runs if self.search.prune else ():
            history = run.read_history()
            followed = (f"val_{self.metric}", *(["val_loss"] if self.is_one_loss else []))
            self._column = self._column or next((c for c in followed if c in history), None)
            if self._column and self._column in history:
                self._curves[run.path.name] = best_so_far(history, self._column, self._sign)


def _draw(draw: optuna.Trial, key: str, space: Range | list[Any]) -> Any:
    if isinstance(space, list):  # by position, since Optuna takes no lists or mappings as choices
        return space[draw.suggest_categorical(key, range(len(space)))]
    if space.is_whole:
        step = int(space.step or 1)
        return draw.suggest_int(key, int(space.low), int(space.high), step=step, log=space.log)
    value = draw.suggest_float(key, space.low, space.high, step=space.step, log=space.log)
    digits = 12 if space.step else _DIGITS
    return min(max(float(f"{value:.{digits}g}"), space.low), space.high)
