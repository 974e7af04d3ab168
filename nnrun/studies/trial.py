"""One trial: what identifies it, and how it is trained wherever an engine is."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from nnrun.config.schema import Config
from nnrun.data.examples import Dataset, fingerprint
from nnrun.data.splits import Split
from nnrun.engine.client import Engine
from nnrun.engine.jobs import EpochDone, Event
from nnrun.errors import InputError, RunError
from nnrun.runs import folder
from nnrun.runs.folder import RunFolder
from nnrun.studies.folds import Fold
from nnrun.studies.pruning import MedianRule
from nnrun.training.experiment import portable_settings, prober, set_up
from nnrun.training.observer import Observer, Pruned
from nnrun.training.prepare import prepare
from nnrun.training.resume import take_up
from nnrun.training.train import TrainOptions, train


@dataclass(frozen=True, eq=False)
class Trial:
    config: Config
    out: Path
    """As `TrainOptions.out`."""
    overrides: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    """The overrides that a sweep varies, without the seed."""
    data_fingerprint: str = ""
    fold: Fold | None = None
    pruning: MedianRule | None = None

    @cached_property
    def id(self) -> str:
        """From all that shapes the numbers, however it was spelt and wherever the data lies."""
        settings = portable_settings(self.config)
        del settings["name"], settings["fit"]["verbose"]
        fold = f"{self.fold.number} of {self.fold.plan.method}" if self.fold else None
        files = (np.frombuffer(each, np.uint8) for _, each in sorted(self.config.files.items()))
        text = json.dumps(settings, sort_keys=True)
        return fingerprint(text, self.data_fingerprint, fold, *files)

    @property
    def home(self) -> Path:
        """The folder that holds its run."""
        return self.out / self.config.name

    def split(self) -> Split | None:
        return self.fold.split() if self.fold else None


@dataclass(frozen=True)
class Ending:
    """A trial that is complete or pruned has no error; one that failed early has no folder."""

    path: Path | None
    error: str | None = None


class ExecutorLost(RunError):
    """No further trial can be trained, through no fault of this one."""


class _Watcher(Observer):
    def __init__(self, pruning: MedianRule | None) -> None:
        self.run: RunFolder | None = None
        self.epochs = 0
        self._is_behind = pruning.judge() if pruning else None

    def started(self, run: RunFolder) -> None:
        self.run = run

    def progress(self, event: Event) -> None:
        if self._is_behind and isinstance(event, EpochDone):
            self.epochs = event.epoch
            if self._is_behind(event.epoch, event.logs):
                raise Pruned


def check_trial(trial: Trial, dataset: Dataset, cores: int, engine: Engine) -> None:
    """Raises what only Keras can find wrong with the trial's model."""
    prepared = prepare(trial.config, dataset, trial.split(), probe=prober(engine, cores))
    set_up(prepared, engine, cores, only_check=True)


def run_trial(
    trial: Trial, dataset: Dataset, leftover: Path | None, cores: int, engine: Engine
) -> Ending:
    """Train, going on from the `leftover` of an earlier attempt if there is one."""
    options = TrainOptions(
        trial.out, trial.overrides, report=False, onnx=False, cores=cores, trial=trial.id
    )
    watcher = _Watcher(trial.pruning)
    try:
        if not (
            leftover and _finished(RunFolder(leftover), trial, dataset, engine, options, watcher)
        ):
            train(trial.config, engine, options, watcher, dataset, trial.split())
        run = watcher.run
        assert run
        if run.record.status == "pruned":
            run.update(epochs=watcher.epochs)
            (run.path / folder.CHECKPOINT).unlink(missing_ok=True)
        return Ending(run.path)
    except (InputError, RunError) as error:
        if watcher.run:
            return Ending(watcher.run.path, watcher.run.record.error or str(error))
        return Ending(None, str(error))


def _finished(
    run: RunFolder,
    trial: Trial,
    dataset: Dataset,
    engine: Engine,
    options: TrainOptions,
    observer: Observer,
) -> bool:
    """As `resume`, but on the data in hand, which a remote worker needs."""
    try:
        with run.held():
            if run.record.status == "complete":  # by another sweep, since this one looked
                observer.started(run)
                return True
            config = trial.config.changed("fit", threads=run.record.settings["fit"]["threads"])
            take_up(run, config, dataset, engine, options, observer)
    except InputError:  # it is damaged or taken, and a new run will do as well
        return False
    return True
