"""Finishes an unfinished run, or continues a finished one in a new folder."""

from __future__ import annotations

import shutil
from dataclasses import replace

from nnrun.config.loading import load_config
from nnrun.config.schema import Config, Table
from nnrun.data.examples import Dataset
from nnrun.data.loading import load_dataset
from nnrun.data.splits import Split
from nnrun.engine.client import Engine
from nnrun.errors import refusal
from nnrun.files import replacing
from nnrun.preprocess.prepared import Prepared
from nnrun.runs import folder
from nnrun.runs.decisions import Decisions
from nnrun.runs.folder import RunFolder, damaged
from nnrun.training.describe import describe_columns, row_fingerprints
from nnrun.training.experiment import portable_settings, set_up, versions
from nnrun.training.observer import SILENT, Observer
from nnrun.training.prepare import prepare
from nnrun.training.train import TrainOptions, create_run, finish
from nnrun.wording import listed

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
        take_up(run, *reload_experiment(run, observer), engine, options, observer)
    return run


def take_up(
    run: RunFolder,
    config: Config,
    dataset: Dataset,
    engine: Engine,
    options: TrainOptions,
    observer: Observer,
    split: Split | None = None,
) -> None:
    """Finish a held run that an earlier process began."""
    prepared, earlier = prepare_again(run, config, dataset, split)
    experiment = set_up(prepared, engine, options.cores, earlier)
    run.reopen(experiment.decisions.files())
    finish(run, experiment, engine, options, observer)


def prepare_again(
    run: RunFolder, config: Config, dataset: Dataset, split: Split | None = None
) -> tuple[Prepared, Decisions]:
    """The rows as the run had them. `split` is for a fold of format 1, which did not store it."""
    prepared = prepare(config, dataset, split, earlier := Decisions.of(run))
    if row_fingerprints(prepared) != run.record.row_fingerprints:
        raise refusal(
            run.path,
            "Its config does not give the rows that it was trained on. If it is a fold, give its "
            f"`nnrun crossval` command again. {_UPGRADED}",
        )
    columns = zip(describe_columns(prepared), run.record.data.columns, strict=True)
    if changed := [f'"{now.name}"' for now, then in columns if now != then]:
        raise refusal(run.path, f"The cells of {listed(changed)} are read otherwise. {_UPGRADED}")
    return prepared, earlier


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
    prepared, earlier = prepare_again(run, config.changed("fit", epochs=epochs), dataset)
    experiment = set_up(prepared, engine, earlier=earlier)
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
