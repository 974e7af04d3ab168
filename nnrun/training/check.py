"""Every problem of a config and its data, without training."""

from pathlib import Path

from nnrun.config.draft import Draft
from nnrun.config.loading import salvage
from nnrun.config.sweep import load_sweep
from nnrun.data.loading import load_dataset
from nnrun.engine.client import Engine
from nnrun.runs.record import RunRecord
from nnrun.training.experiment import prober, set_up
from nnrun.training.observer import SILENT, Observer
from nnrun.training.prepare import prepare
from nnrun.training.start import with_start


def check(draft: Draft, engine: Engine, out: Path, observer: Observer = SILENT) -> RunRecord:
    """The record that a run would start with. Bad settings are set aside to check the data too."""
    config, problems = salvage(draft)
    with problems.gathering():
        if "sweep" in draft.data:
            load_sweep(draft)
    with problems.gathering():
        if config:
            config = with_start(config, out)
            dataset = load_dataset(config, observer.downloading)
            if draft.data.get("model") and not config.model:  # the default would prove nothing
                prepare(config, dataset)
            else:
                prepared = prepare(config, dataset, probe=prober(engine))
                record = set_up(prepared, engine, only_check=True).record()
    problems.raise_any()
    return record
