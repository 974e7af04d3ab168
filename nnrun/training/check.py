"""Every problem of a config and its data, without training."""

from __future__ import annotations

from nnrun.config.draft import Draft
from nnrun.config.loading import salvage
from nnrun.config.sweep import load_sweep
from nnrun.data.loading import load_dataset
from nnrun.engine.client import Engine
from nnrun.runs.record import RunRecord
from nnrun.training.experiment import set_up
from nnrun.training.observer import SILENT, Observer
from nnrun.training.prepare import prepare


def check(draft: Draft, engine: Engine, observer: Observer = SILENT) -> RunRecord:
    """The record that a run would start with. Bad settings are set aside to check the data too."""
    config, problems = salvage(draft)
    with problems.gathering():
        if "sweep" in draft.data:
            load_sweep(draft)
    with problems.gathering():
        if config:
            engine.start()
            dataset = load_dataset(config, observer.downloading)
            record = set_up(prepare(config, dataset), engine, only_check=True).record()
    problems.raise_any()
    return record
