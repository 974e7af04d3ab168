"""Finishes an unfinished run, or continues a finished one in a new folder."""

from __future__ import annotations

import shutil
from dataclasses import replace

from nnrun.config.loading import load_config
from nnrun.config.schema import Config, Table
from nnrun.datasets.examples import Dataset
from nnrun.datasets.loading import load_dataset
from nnrun.engine.client import Engine
from nnrun.errors import refusal
from nnrun.files import replacing
from nnrun.runs import folder
from nnrun.runs.folder import RunFolder, damaged
from nnrun.runs.record import FORMAT
from nnrun.wording import listed
from nnrun.workflows.describe import describe_columns, row_fingerprints
from nnrun.workflows.experiment import Experiment, portable_settings, set_up, versions
from nnrun.workflows.observer import SILENT, Observer
from nnrun.workflows.prepare import Prepared
from nnrun.workflows.train import TrainOptions, create_run, finish

_UPGRADED = "If an earlier nnrun misread the data (see the changelog), train the run's config anew."


def resume(
    run: RunFolder, engine: Engine, options: TrainOptions, observer: Observer = SILENT
) -> RunFolder:
    """Ends with exactly the numbers of an unbroken run. A complete run is left as it is."""
    with run.held():
        run = RunFolder(run.path)  # as it is now that nobody else can change it
        if run.record.status == "complete":
            run.require_complete()
            observer.note("This run is complete already. To train it further, add --epochs N.")
            observer.concluded(run, [])
            return run
        if run.record.status == "pruned":
            raise refusal(run.path, f"A search gave this run up. Train from its {folder.CONFIG}.")
        engine.start()
        experiment = set_up(*reload_experiment(run, observer), engine, earlier=run.record)
        take_up(run, experiment, engine, options, observer)
    return run


def take_up(
    run: RunFolder,
    experiment: Experiment,
    engine: Engine,
    options: TrainOptions,
    observer: Observer,
) -> None:
    """Finish a held run that an earlier process began."""
    require_same_rows(run, experiment.prepared)
    for leftover in run.path.glob(".partial-*"):
        leftover.unlink(missing_ok=True)
    types = experiment.record().column_types
    run.update(status="running", error=None, format=FORMAT, column_types=types)
    finish(run, experiment, engine, options, observer)


def require_same_rows(run: RunFolder, prepared: Prepared) -> None:
    if row_fingerprints(prepared) != run.record.row_fingerprints:
        raise refusal(
            run.path,
            "Its config does not give the rows that it was trained on. If it is a fold, give its "
            f"`nnrun crossval` command again. {_UPGRADED}",
        )
    columns = zip(describe_columns(prepared), run.record.data.columns, strict=True)
    if changed := [f'"{now.name}"' for now, then in columns if now != then]:
        raise refusal(run.path, f"The cells of {listed(changed)} are read otherwise. {_UPGRADED}")


def extend(
    run: RunFolder, epochs: int, engine: Engine, options: TrainOptions, observer: Observer = SILENT
) -> RunFolder:
    """Train on until `epochs` in all, as if they had been asked for from the start."""
    run.require_complete()
    done = run.record.epochs
    if run.record.stopped_early:
        raise refusal(
            run.path,
            f"EarlyStopping ended this run at epoch {done}, so more epochs would change nothing. "
            "Train again with a larger `patience`.",
        )
    if epochs <= done:
        raise refusal("--epochs", f"This is the new total, and {done} are done. Give more.")
    if not (run.path / folder.CHECKPOINT).is_file():
        raise damaged(run.path, f"{folder.CHECKPOINT} is missing")
    engine.start()
    config, dataset = reload_experiment(run, observer)
    experiment = set_up(config.changed("fit", epochs=epochs), dataset, engine, earlier=run.record)
    require_same_rows(run, experiment.prepared)
    overrides = run.record.overrides | {"fit.epochs": epochs}
    longer = create_run(experiment, replace(options, overrides=overrides))
    with longer.held():
        with replacing(longer.path / folder.CHECKPOINT) as partial:
            shutil.copyfile(run.path / folder.CHECKPOINT, partial)
        finish(longer, experiment, engine, options, observer)
    return longer


def reload_experiment(run: RunFolder, observer: Observer = SILENT) -> tuple[Config, Dataset]:
    """A run's config and data, provided that neither has changed."""
    config = load_config(run.path / folder.CONFIG)
    settings = portable_settings(config)
    for section, then in run.record.settings.items():
        now = settings.get(section)
        if isinstance(then, dict) and isinstance(now, dict):
            now = {key: now.get(key) for key in then}  # a later nnrun may know more settings
        if now != then:
            raise refusal(
                config.place(section),
                "This has been edited since the run began. Undo that, or start a new run with "
                f"`nnrun train {run.path / folder.CONFIG}`.",
            )
    # The folder may be a stranger's, so nothing is downloaded on its word.
    has_url = isinstance(config.dataset, Table)
    dataset = load_dataset(config.changed("dataset", url=None) if has_url else config)
    if dataset.fingerprint != run.record.fingerprint:
        raise refusal(
            config.place("dataset.path"),
            "The data has changed since the run began. Point this path at the original, or start "
            f"a new run with `nnrun train {run.path / folder.CONFIG}`. {_UPGRADED}",
        )
    if changed := [
        name for name, then in run.record.versions.items() if versions().get(name) != then
    ]:
        observer.note(f"The version of {', '.join(changed)} has changed, so numbers may differ.")
    return config, dataset
