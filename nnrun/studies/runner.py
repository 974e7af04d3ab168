"""Takes trials to their end: reuses finished ones, continues interrupted ones, trains the rest."""

from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from nnrun.data.examples import Dataset
from nnrun.errors import InputError, Problems, RunError
from nnrun.runs.finding import runs_below
from nnrun.runs.folder import Metrics, RunFolder
from nnrun.runs.studies import StudyFolder, TrialEntry
from nnrun.studies.executor import Executor
from nnrun.studies.trial import Ending, ExecutorLost, Trial
from nnrun.training.observer import Observer


@dataclass(frozen=True, eq=False)
class Outcome:
    trial: Trial
    run: RunFolder | None
    error: str | None = None
    is_reused: bool = False

    @property
    def status(self) -> str:
        return "failed" if self.error or not self.run else self.run.record.status

    @cached_property
    def metrics(self) -> Metrics:
        return self.run.metrics if self.run and self.status == "complete" else {}

    def scores(self, part: str) -> dict[str, float]:
        return self.metrics.get(part, {})

    def summary(self) -> dict[str, Any]:
        """The trial as `--json` prints it."""
        nothing: dict[str, Any] = {
            "run": None,
            "epochs": 0,
            "parameters": 0,
            "seconds": {},
            "warnings": [],
        }
        scores: dict[str, Any] = {"metrics": {"train": {}, "validation": {}, "test": {}}}
        return (
            (self.run.summary() if self.run else nothing | scores)
            | {"status": self.status, "overrides": self.trial.overrides, "reused": self.is_reused}
            | ({"fold": self.trial.fold.number} if self.trial.fold else {})
            | ({"error": self.error} if self.error else {})
        )

    def entry(self, study: StudyFolder) -> TrialEntry:
        run, trial = self.run, self.trial
        return TrialEntry(
            run=study.relative(run) if run else None,
            status=self.status,
            error=self.error,
            settings=trial.settings,
            seed=trial.config.seed,
            fold=trial.fold.number if trial.fold else None,
            epochs=run.record.epochs if run else 0,
            seconds=run.record.seconds.get("fit") if run else None,
            metrics=self.metrics,
        )


class StudyObserver(Observer):
    """Is told everything on the caller's own thread."""

    def planned(self, study: StudyFolder, trials: int, metric: str) -> None:
        """Every trial has been checked, and the first is about to start."""

    def ended(self, outcome: Outcome) -> None:
        """A trial is complete, pruned or failed, now or from before."""

    def waiting(self) -> None:
        """Trials are under way."""


class Runner:
    def __init__(self, executor: Executor, observer: StudyObserver, fail_fast: bool) -> None:
        self._executor, self._observer, self._fail_fast = executor, observer, fail_fast
        self._earlier: dict[Path, dict[str | None, list[Path]]] = {}
        self._waiting: deque[tuple[Trial, Dataset]] = deque()
        self._under_way: dict[Future[Ending], Trial] = {}
        self._outcomes: dict[str, Outcome | None] = {}
        self._outdated: set[Path] = set()
        self._has_told_of_versions = False

    def check(self, trials: Iterable[tuple[Trial, Dataset]]) -> None:
        """Have Keras build the models that have no finished run, and raise all their problems."""
        unproven = [pair for pair in trials if not self._earlier_run(pair[0], "complete")]
        problems = Problems()
        for future in [self._executor.check(*pair) for pair in unproven]:
            # A crash is no fault of the input. It will show as the failure of that trial.
            with problems.gathering(), suppress(RunError):
                future.result()
        problems.raise_any()

    def add(self, trial: Trial, dataset: Dataset) -> None:
        if trial.id in self._outcomes:
            return
        self._outcomes[trial.id] = None
        if run := self._earlier_run(trial, "complete") or self._pruned_run(trial):
            self._conclude(Outcome(trial, run, is_reused=True))
        else:
            self._waiting.append((trial, dataset))

    def outcomes(self, trials: Sequence[Trial]) -> list[Outcome]:
        """Waits for trials that have been added. The others go on meanwhile."""
        outcomes = []
        for trial in trials:
            while (outcome := self._outcomes[trial.id]) is None:
                self._advance()
            outcomes.append(outcome)
        return outcomes

    def _advance(self) -> None:
        while self._waiting and len(self._under_way) < self._executor.capacity:
            trial, dataset = self._waiting.popleft()
            run = self._earlier_run(trial, "interrupted", "failed")
            self._under_way[self._executor.train(trial, dataset, run.path if run else None)] = trial
        self._observer.waiting()
        for future in wait(self._under_way, 1, FIRST_COMPLETED).done:
            trial = self._under_way.pop(future)
            try:
                ending = future.result()
            except ExecutorLost:
                raise
            except (InputError, RunError) as error:
                self._conclude(Outcome(trial, None, str(error)))
            else:
                run = RunFolder(ending.path) if ending.path else None
                self._conclude(Outcome(trial, run, ending.error))

    def _conclude(self, outcome: Outcome) -> None:
        self._outcomes[outcome.trial.id] = outcome
        self._observer.ended(outcome)
        if outcome.error and self._fail_fast:
            raise RunError("Stopped at the first failure. The same command goes on from here.")

    def _earlier_runs(self, trial: Trial) -> list[RunFolder]:
        if trial.home not in self._earlier:
            by_trial = self._earlier[trial.home] = {}
            for run in runs_below(trial.home, 1):
                with suppress(InputError):  # a damaged run is trained again
                    if self._executor.trains_with(run.record.versions):
                        by_trial.setdefault(run.record.trial, []).append(run.path)
                    elif run.record.trial:
                        self._outdated.add(trial.home)
        runs = [*map(RunFolder, self._earlier[trial.home].get(trial.id, ()))]
        if not runs and trial.home in self._outdated and not self._has_told_of_versions:
            self._has_told_of_versions = True
            self._observer.note(
                "Trials that another version of nnrun, Python or a library trained are not "
                "reused, so that all can be compared."
            )
        return runs

    def _earlier_run(self, trial: Trial, *statuses: str) -> RunFolder | None:
        for run in self._earlier_runs(trial):
            with suppress(InputError):
                if run.status in statuses and (run.status != "complete" or run.metrics):
                    return run
        return None

    def _pruned_run(self, trial: Trial) -> RunFolder | None:
        """A pruned run stands for a trial only where this trial's rule would prune it too."""
        rule = trial.pruning
        pruned = (run for run in self._earlier_runs(trial) if run.record.status == "pruned")
        return next((run for run in pruned if rule and rule.prunes(run.read_history())), None)
