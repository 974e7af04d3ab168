"""Finishes an unfinished run, or continues a finished one in a new folder."""

import shutil
from dataclasses import replace

from nnrun.config.schema import Config
from nnrun.data.examples import Dataset
from nnrun.engine.client import Engine
from nnrun.errors import refusal
from nnrun.files import replacing
from nnrun.runs import folder
from nnrun.runs.folder import RunFolder
from nnrun.training.experiment import prober, set_up
from nnrun.training.observer import SILENT, Observer
from nnrun.training.reload import prepare_again, reload_experiment
from nnrun.training.train import TrainOptions, create_run, finish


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
        take_up(
            run, *reload_experiment(run, observer, options.allow_code), engine, options, observer
        )
    return run


def take_up(
    run: RunFolder,
    config: Config,
    dataset: Dataset,
    engine: Engine,
    options: TrainOptions,
    observer: Observer,
) -> None:
    """Finish a held run that an earlier process began."""
    prepared, earlier = prepare_again(run, config, dataset, prober(engine, options.cores))
    experiment = set_up(prepared, engine, options.cores, earlier)
    run.reopen(experiment.decisions.files())
    finish(run, experiment, engine, options, observer)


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
    # A run that was cut short goes on from an earlier, whole epoch, or else from its start.
    is_cut, checkpoint = "max_steps" in run.record.settings["fit"], run.path / folder.CHECKPOINT
    if epochs <= done - is_cut:
        message = f"This is the new total, and the run already has {done}. Give a larger number."
        raise refusal("--epochs", message)
    engine.start()
    config, dataset = reload_experiment(run, observer, options.allow_code)
    config = config.changed("fit", epochs=epochs, max_steps=None)
    prepared, earlier = prepare_again(run, config, dataset, prober(engine, options.cores))
    experiment = set_up(prepared, engine, options.cores, earlier)
    # The default model's schedule stretches, so that its first epochs change too.
    has_same_rates = experiment.prepared.config.fit.learning_rate == config.fit.learning_rate
    if not (goes_on := checkpoint.is_file() and has_same_rates):
        observer.note(
            "This run has no checkpoint to go on from. Its first epochs are trained again."
        )
    overrides = run.record.overrides | {"fit.epochs": epochs}
    longer = create_run(experiment, replace(options, overrides=overrides))
    with longer.held():
        if goes_on:
            with replacing(longer.path / folder.CHECKPOINT) as partial:
                shutil.copyfile(checkpoint, partial)
        finish(longer, experiment, engine, options, observer)
    return longer
