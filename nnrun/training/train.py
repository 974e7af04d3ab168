"""Config, data, split, fitted preprocessing, arrays, trained model, run folder."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from nnrun import scratch
from nnrun.config.dumping import dump_config
from nnrun.config.schema import Config
from nnrun.data.examples import Dataset
from nnrun.data.loading import load_dataset
from nnrun.data.splits import Split
from nnrun.engine.client import Engine
from nnrun.engine.jobs import EpochDone, Event, Fitted
from nnrun.errors import RunError
from nnrun.files import replacing, write_text
from nnrun.inference.guides import Guides
from nnrun.inference.held_out import save_predictions, save_row_scores
from nnrun.inference.onnx_copy import keep_onnx_copy, sample_rows, save_sample
from nnrun.preprocess.prepared import Prepared
from nnrun.runs import OUTPUTS, PARTS, folder
from nnrun.runs.folder import Metrics, RunFolder, new_folder
from nnrun.training.describe import seen_rows
from nnrun.training.experiment import Experiment, prober, set_up
from nnrun.training.observer import SILENT, Observer, Pruned
from nnrun.training.prepare import prepare
from nnrun.training.reporter import Reporter, warm_up
from nnrun.training.start import with_start
from nnrun.wording import Note


@dataclass(frozen=True)
class TrainOptions:
    out: Path = OUTPUTS
    """The run goes to `<out>/<name>/<time>-<id>`."""
    overrides: dict[str, Any] = field(default_factory=dict)
    """For the record; the config has them applied already."""
    report: bool = True
    onnx: bool = True
    """Without it, the ONNX copy waits for the first prediction."""
    cores: int | None = None
    trial: str | None = None
    allow_code: bool = False
    """For a stored run. A config has been allowed its code, or refused, when it was loaded."""
    started: float = field(default_factory=time.perf_counter)


class RunFailed(RunError):
    """Training began and could not finish. The folder says so."""

    def __init__(self, message: str, run: RunFolder) -> None:
        super().__init__(message, run)
        self.run = run

    def __str__(self) -> str:
        return f"{self.run.path}\n  {self.args[0]}"


def train(
    config: Config,
    engine: Engine,
    options: TrainOptions,
    observer: Observer = SILENT,
    dataset: Dataset | None = None,
    split: Split | None = None,
) -> RunFolder:
    """Bad input raises `InputError` before anything is written."""
    engine.start()
    if not dataset:  # or else a study has done both
        config = with_start(config, options.out)
        dataset = load_dataset(config, observer.downloading)
    prepared = prepare(config, dataset, split, probe=prober(engine, options.cores))
    meanwhile = warm_up if options.report else None
    experiment = set_up(prepared, engine, options.cores, meanwhile=meanwhile)
    run = create_run(experiment, options)
    with run.held():
        finish(run, experiment, engine, options, observer)
    return run


def create_run(experiment: Experiment, options: TrainOptions) -> RunFolder:
    config = experiment.prepared.config
    path = new_folder(options.out / config.name)
    record = experiment.record(overrides=options.overrides, trial=options.trial)
    seen = seen_rows(experiment.prepared, experiment.decisions.folds)
    files = experiment.decisions.files() | config.files | {folder.SEEN: seen.content()}
    return RunFolder.create(path, record, dump_config(config, path), files)


def finish(
    run: RunFolder,
    experiment: Experiment,
    engine: Engine,
    options: TrainOptions,
    observer: Observer,
) -> None:
    """Take a held run from its checkpoint, or from its start, to complete."""
    try:
        observer.started(run)
        scratch.trim()
        reporter = Reporter(experiment.prepared) if options.report else None
        fitted = _fit(run, experiment, engine, observer)
        _pin_the_end(run, experiment.prepared.config, fitted)
        verdict = _keep(run, experiment.prepared, fitted, engine, options, reporter, observer)
        seconds = {"fit": fitted.seconds, "total": time.perf_counter() - options.started}
        run.update(status="complete", seconds={k: round(v, 3) for k, v in seconds.items()})
        # A checkpoint is five times its model, and a default model is quickly trained again.
        if fitted.stopped_early or "model" not in run.record.settings:
            (run.path / folder.CHECKPOINT).unlink(missing_ok=True)
    except Pruned:
        run.mark_ended("pruned")
        return
    except RunError as error:
        run.mark_ended("failed", str(error))
        raise RunFailed(str(error), run) from error
    observer.concluded(run, verdict)


def _fit(run: RunFolder, experiment: Experiment, engine: Engine, observer: Observer) -> Fitted:
    with run.history_writer(experiment.facts.history_columns) as write_row:

        def on_event(event: Event) -> None:
            if isinstance(event, EpochDone):
                write_row({"epoch": event.epoch} | event.logs)
            observer.progress(event)

        return engine.fit(run.path / folder.CHECKPOINT, on_event)


def _pin_the_end(run: RunFolder, config: Config, fitted: Fitted) -> None:
    """A time limit would end another run elsewhere, so the config gets the step instead."""
    if config.fit.time_limit is None:
        return
    steps = fitted.steps_in_time or config.fit.max_steps
    pinned = config.changed("fit", time_limit=None, max_steps=steps)
    write_text(run.path / folder.CONFIG, dump_config(pinned, run.path))
    fit = run.record.settings["fit"] | ({"max_steps": steps} if steps else {})
    changes = {"settings": run.record.settings | {"fit": fit}}
    run.record = run.record.model_copy(update=changes | {"out_of_time": bool(fitted.steps_in_time)})


def _keep(
    run: RunFolder,
    prepared: Prepared,
    fitted: Fitted,
    engine: Engine,
    options: TrainOptions,
    reporter: Reporter | None,
    observer: Observer,
) -> list[str]:
    """Write the results. The engine saves and converts on one core while the other draws."""
    prepared, tuned = _with_tuned_head(run, prepared, fitted)
    predicted = {
        k: prepared.as_scored(k, prepared.preprocessor.head.decode(v))
        for k, v in fitted.outputs.items()
    }
    predicted = {name: scratch.put_away(each) for name, each in predicted.items()}
    held_out = next(name for name in ("test", "validation", "train") if name in prepared.parts)
    sample = sample_rows(prepared.parts[held_out].inputs)
    background = ThreadPoolExecutor(1)
    saved = background.submit(engine.save, run.path / folder.MODEL)
    # Later, a network with code of its own could not be converted without running that again.
    converts = options.onnx or bool(prepared.config.model and prepared.config.code)
    network = background.submit(
        keep_onnx_copy, run, prepared.preprocessor, sample, engine, converts
    )
    background.shutdown(wait=False)

    write_text(
        run.path / folder.METRICS, json.dumps(_scores(prepared, fitted, predicted), indent=1)
    )
    samples = save_sample(run, sample)
    if prepared.is_out_of_fold:
        with replacing(run.path / folder.OUT_OF_FOLD) as partial:
            np.save(partial, predicted["validation"])
    save_predictions(run, prepared, held_out, predicted[held_out])
    run.record = run.record.model_copy(
        update={
            "epochs": len(fitted.history),
            "kept_epoch": fitted.kept_epoch,
            "stopped_early": fitted.stopped_early,
            "seconds": {"fit": fitted.seconds},
        }
    )

    save_row_scores(run, prepared, predicted)
    (guides := Guides.of(prepared, predicted.get("validation"))).save(run)

    verdict, failures = [], []
    if reporter:
        try:
            verdict = reporter.write(
                run, predicted, guides, lambda inputs: network.result().forward(inputs)
            )
        except Exception as error:  # whatever went wrong, the trained model must not be lost
            message = f"The report failed ({error}). Try `nnrun report {run.path}`."
            failures.append(Note("report", message))
    saved.result()
    onnx = network.result()
    if onnx.state not in ("kept", "pending"):
        message = f"Predicting will wait for TensorFlow to load. ONNX copy: {onnx.state}"
        failures.append(Note("onnx", message))
    for failure in failures:
        observer.note(failure.message)
    kept = [folder.MODEL, folder.GUIDES, *samples, *tuned]
    checksums = run.record.checksums | {name: run.checksum(name) for name in kept} | onnx.checksums
    warnings = (reporter.warnings if reporter else []) + failures
    changes = {"onnx": onnx.state, "checksums": checksums, "warnings": warnings}
    run.record = run.record.model_copy(update=changes)
    return verdict


def _with_tuned_head(
    run: RunFolder, prepared: Prepared, fitted: Fitted
) -> tuple[Prepared, list[str]]:
    """And the file that keeps it, since the rest of the preprocessing was stored at the start."""
    head, outputs = prepared.preprocessor.head, fitted.outputs.get("validation")
    if (
        outputs is None
        or (tuned := head.tuned(prepared.rows_of("validation").truth, outputs)) is head
    ):
        return prepared, []
    preprocessor = prepared.preprocessor.model_copy(update={"head": tuned})
    write_text(
        run.path / folder.HEAD,
        json.dumps(preprocessor.model_dump(mode="json", include={"head"})["head"], indent=1),
    )
    return replace(prepared, preprocessor=preprocessor), [folder.HEAD]


def _scores(prepared: Prepared, fitted: Fitted, predicted: dict[str, np.ndarray]) -> Metrics:
    metrics: Metrics = {}
    head = prepared.preprocessor.head
    for name in filter(predicted.__contains__, PARTS):
        truth = prepared.rows_of(name).truth
        loss = {} if head.is_foreign(truth).any() else {"loss": fitted.losses[name]}
        metrics[name] = loss | head.score(truth, predicted[name])
    return metrics
