"""Fills in the model and the `fit` settings, and makes the engine's job of them."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from pathlib import PurePath
from typing import Any

import numpy as np

from nnrun.config.keras_specs import OWN_METRICS, catalogue
from nnrun.config.schema import Config, KerasSpec, Model
from nnrun.engine.jobs import FitPlan, Link, Rows, TrainJob
from nnrun.errors import Problems, refusal, suggest
from nnrun.preprocess.features import NumberFeature
from nnrun.preprocess.inputs import TableInputs
from nnrun.preprocess.targets import ClassTarget, NumberTarget
from nnrun.scores import SCORERS
from nnrun.workflows import default_models
from nnrun.workflows.ensemble_design import design_ensemble, ensemble_settings
from nnrun.workflows.output_layer import classification_loss, regression_loss
from nnrun.workflows.prepare import Prepared, uses_ensemble

_DEFAULT_METRICS = {"classification": ("accuracy", "f1"), "regression": ("rmse",)}
_CALLBACK_DEFAULTS: dict[str, KerasSpec] = {
    "EarlyStopping": {"restore_best_weights": True},
    "TensorBoard": {"log_dir": "tensorboard"},
}


@dataclass(frozen=True)
class Plan:
    config: Config
    """Fully resolved."""
    job: TrainJob


def make_plan(prepared: Prepared, cores: int) -> Plan:
    config, target = prepared.config, prepared.preprocessor.target
    train = prepared.parts["train"]
    classes = len(target.classes) if isinstance(target, ClassTarget) else 0
    is_ensemble = uses_ensemble(config, prepared.dataset)
    if is_ensemble:
        defaults = ensemble_settings(len(train.truth), config.fit)
    elif config.model:
        defaults = default_models.STACK_SETTINGS
    else:
        defaults = default_models.CONVOLUTION_SETTINGS
        units = len(target.names) if not classes else 1 if classes == 2 else classes
        layers = default_models.convolution_layers(prepared.preprocessor, units)
        config = config.model_copy(update={"model": Model.model_construct(layers=layers)})

    problems = Problems()
    link: Link | None = None
    loss = class_weights = None
    with problems.gathering():
        if classes:
            loss, link = classification_loss(config, classes)
        else:
            loss = regression_loss(config, train.truth)
    with problems.gathering():
        class_weights = _class_weights(config, target, train.truth)
    _check_names(config, target.task, problems)
    problems.raise_any()

    is_validated = is_ensemble or "validation" in prepared.parts
    metrics = [{"type": name} for name in _DEFAULT_METRICS[target.task]]
    config = _resolve_fit(config, defaults | {"metrics": metrics}, len(train.truth), is_validated)
    config = config.changed("fit", loss=loss)
    design = folds = None
    if is_ensemble:
        design = design_ensemble(
            train.encoded.inputs, train.truth, _number_inputs(prepared), config.seed
        )
        if "validation" not in prepared.parts:
            folds = _member_folds(prepared, design.members)
    job = TrainJob(
        seed=config.seed,
        layers=config.model.layers if config.model else None,
        fit=FitPlan(**{field.name: getattr(config.fit, field.name) for field in fields(FitPlan)}),
        parts={
            name: Rows(part.encoded.inputs, part.truth, part.weights)
            for name, part in prepared.parts.items()
        },
        classes=classes,
        link=link,
        class_weights=class_weights,
        is_target_raw=config.preprocess.scale_target is False,
        pixel_scaling=prepared.preprocessor.pixel_scaling,
        target_scaling=target.centers_and_spreads if isinstance(target, NumberTarget) else None,
        ensemble=design,
        folds=folds,
        cores=cores,
    )
    return Plan(config, job)


def _resolve_fit(config: Config, defaults: dict[str, Any], rows: int, is_validated: bool) -> Config:
    fit = config.fit
    settings = defaults | {name: value for name, value in fit if value is not None}
    if fit.learning_rate is None and fit.optimizer and fit.optimizer["type"] != "Adam":
        settings["learning_rate"] = catalogue()["learning_rates"][fit.optimizer["type"]]
    # A stack that is given its epochs runs them all, as in Keras.
    runs_all_epochs = fit.epochs and config.model is not None
    if fit.callbacks is None and (runs_all_epochs or not is_validated):
        settings["callbacks"] = []
    settings["callbacks"] = [
        {"type": spec["type"]} | _CALLBACK_DEFAULTS.get(spec["type"], {}) | spec
        for spec in settings["callbacks"]
    ]
    rate = settings["learning_rate"]
    if isinstance(rate, dict):
        if "decay_steps" in catalogue()["schedule"][rate["type"]]["arguments"]:
            steps = settings["epochs"] * (
                fit.steps_per_epoch or math.ceil(rows / settings["batch_size"])
            )
            warmup = rate.get("warmup_steps") if isinstance(rate.get("warmup_steps"), int) else 0
            settings["learning_rate"] = rate | {"decay_steps": max(1, steps - warmup)} | rate
        if any(spec["type"] == "ReduceLROnPlateau" for spec in settings["callbacks"]):
            raise refusal(
                config.place("fit.callbacks"),
                "ReduceLROnPlateau cannot change a schedule. Set `fit.learning_rate` to a number.",
            )
    return config.changed("fit", **settings)


def _check_names(config: Config, task: str, problems: Problems) -> None:
    if config.model is None and (config.fit.optimizer or {}).get("type") == "Adafactor":
        message = "The default model's loss becomes NaN under Adafactor. Choose another optimizer."
        problems.add(config.place("fit.optimizer"), message)
    if (config.fit.loss or {}).get("reduction", "") in (None, "none"):
        problems.add(config.place("fit.loss.reduction"), "Training needs one number. Remove this.")
    for index, metric in enumerate(config.fit.metrics or []):
        if metric["type"] in SCORERS and metric["type"] not in OWN_METRICS[task]:
            problems.add(
                config.place(f"fit.metrics.{index}"),
                f"`{metric['type']}` is not a score of {task}. Choose from "
                f"{', '.join(OWN_METRICS[task])}, or set `dataset.task`.",
            )
    for index, callback in enumerate(config.fit.callbacks or []):
        folder = PurePath(str(callback.get("log_dir", "")))
        if folder.is_absolute() or ".." in folder.parts or ":" in str(folder):
            problems.add(
                config.place(f"fit.callbacks.{index}.log_dir"),
                "Logs go inside the run folder. Give a plain name, such as `tensorboard`.",
            )


def _class_weights(
    config: Config, target: ClassTarget | NumberTarget, truth: np.ndarray
) -> np.ndarray | None:
    given, place = config.fit.class_weight, config.place("fit.class_weight")
    if given is None:
        return None
    if not isinstance(target, ClassTarget):
        raise refusal(place, "A regression has no classes. Use `sample_weight`, or remove this.")
    counts = np.bincount(truth, minlength=len(target.classes))
    if given == "balanced":
        return len(truth) / (np.count_nonzero(counts) * np.maximum(counts, 1))
    weights = np.ones(len(counts))
    for label, weight in given.items():
        if (code := target.code_of(label)) is None:
            raise refusal(place, f'There is no class "{label}". {suggest(label, target.classes)}')
        weights[code] = weight
    if not weights.any():
        raise refusal(place, "With every weight 0, nothing is learnt. Give some class more.")
    return weights


def _number_inputs(prepared: Prepared) -> list[int]:
    inputs = prepared.preprocessor.inputs
    if not isinstance(inputs, TableInputs):
        return [*range(inputs.shape[-1])]
    spans = inputs.spans
    return [
        spans[feature.name].start + part
        for feature in inputs.features
        if isinstance(feature, NumberFeature) and feature.type.kind != "boolean"
        for part in range(len(feature.parts))
    ]


def _member_folds(prepared: Prepared, count: int) -> np.ndarray:
    folds = prepared.splitter.folds(prepared.split.train, count)
    if not folds.any():
        raise refusal(
            prepared.config.place("split.group"),
            "The training rows are all of one group, so none can be validated on. Choose a "
            "column with more groups.",
        )
    return folds
