"""Fills in the model and the `fit` settings, and makes the engine's job of them."""

import math
from dataclasses import dataclass, fields, replace
from pathlib import PurePath
from typing import Any

from nnrun.config.keras_specs import catalogue
from nnrun.config.schema import Config, KerasSpec
from nnrun.engine.jobs import FitPlan, Rows, Start, TrainJob
from nnrun.errors import Problems, refusal
from nnrun.heads.base import Head
from nnrun.models import choose_model
from nnrun.models.base import Model, Needs
from nnrun.preprocess.prepared import Prepared
from nnrun.runs.decisions import UNDECIDED, Decisions
from nnrun.scoring.metrics import SCORERS

_CALLBACK_DEFAULTS: dict[str, KerasSpec] = {
    "EarlyStopping": {"restore_best_weights": True},
    "TensorBoard": {"log_dir": "tensorboard"},
}


@dataclass(frozen=True)
class Plan:
    config: Config
    """Fully resolved."""
    job: TrainJob
    decisions: Decisions


def make_plan(
    prepared: Prepared, cores: int, earlier: Decisions = UNDECIDED, only_check: bool = False
) -> Plan:
    model = choose_model(prepared.config, prepared.dataset, Needs.of(prepared.preprocessor))
    head = prepared.preprocessor.head
    config, train, problems = model.complete(prepared), prepared.parts["train"], Problems()
    is_begun = earlier.data is not None
    with problems.gathering():
        output = replace(model.output(config, prepared.traits), is_settled=is_begun)
        loss, objective = head.objective(config, output, train.truth)
    with problems.gathering():
        by_class = head.row_weights(config, train.truth)
    _check_names(config, head, problems)
    problems.raise_any()

    config = _resolve_fit(config.changed("fit", loss=loss), model, prepared, is_begun)
    draw = model.rough_blueprint if only_check else model.blueprint
    blueprint = draw(config, prepared, earlier)
    parts = {
        name: Rows(p.inputs, p.origins.rows if p.origins else p.truth, p.weights)
        for name, p in prepared.parts.items()
    }
    training = parts["train"]
    if by_class is not None:  # as in Keras, these do not weigh on validation
        weights = by_class if train.weights is None else by_class * train.weights
        training = replace(training, weights=weights)
    start = None
    if origin := prepared.origin:
        origin.require_allowed(config)
        start = Start(origin.model, origin.code, head == origin.facts.preprocessor.head)
    job = TrainJob(
        seed=config.seed,
        design=blueprint.design,
        objective=objective,
        fit=FitPlan(**{field.name: getattr(config.fit, field.name) for field in fields(FitPlan)}),
        training=training,
        parts=parts,
        rescalings=prepared.preprocessor.rescalings,
        cores=cores,
        code=config.code,
        start=start,
        is_begun=is_begun,
    )
    decisions = Decisions(
        vars(prepared.split),
        blueprint.folds,
        preprocessing=prepared.preprocessor.model_dump(mode="json"),
        design=blueprint.stored,
    )
    return Plan(config, model.arrange(job, blueprint), decisions)


def _resolve_fit(config: Config, model: Model, prepared: Prepared, is_begun: bool) -> Config:
    fit, rows = config.fit, prepared.parts["train"].inputs.rows
    metrics = [{"type": name} for name in prepared.preprocessor.head.FOLLOWED]
    given = {name: value for name, value in fit if value is not None}
    defaults = model.defaults(prepared)
    settings: dict[str, Any] = defaults | {"metrics": metrics} | given
    if fit.optimizer and not is_begun:  # the model's own arguments suit any optimizer
        settings["optimizer"] = defaults["optimizer"] | fit.optimizer
    # The model's rate is for Adam, and suits the optimizers to which Keras gives Adam's.
    rates = catalogue()["learning_rates"]
    if fit.learning_rate is None and rates[settings["optimizer"]["type"]] != rates["Adam"]:
        settings["learning_rate"] = rates[settings["optimizer"]["type"]]
    # A stack that is given its epochs runs them all, as in Keras.
    runs_all_epochs = fit.epochs and not model.always_stops_early
    if fit.callbacks is None and (runs_all_epochs or not prepared.is_validated):
        settings["callbacks"] = []
    if fit.callbacks is None and isinstance(fit.learning_rate, dict):
        settings["callbacks"] = [
            c for c in settings["callbacks"] if c["type"] != "ReduceLROnPlateau"
        ]
    settings["callbacks"] = [
        {"type": spec["type"]} | _CALLBACK_DEFAULTS.get(spec["type"], {}) | spec
        for spec in settings["callbacks"]
    ]
    rate = settings["learning_rate"]
    if isinstance(rate, dict):
        # The model's own schedule, as a run's config has it, ends with the epochs however many.
        if {k: v for k, v in rate.items() if k != "decay_steps"} == defaults["learning_rate"]:
            rate = defaults["learning_rate"]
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


def _check_names(config: Config, head: Head, problems: Problems) -> None:
    if (config.fit.loss or {}).get("reduction", "") in (None, "none"):
        problems.add(
            config.place("fit.loss.reduction"),
            "Training needs one loss for each batch. Remove `reduction`.",
        )
    for index, metric in enumerate(config.fit.metrics or []):
        if metric["type"] in SCORERS and metric["type"] not in head.SCORES:
            problems.add(
                config.place(f"fit.metrics.{index}"),
                f"`{metric['type']}` is not a score of {head.task}. Choose from "
                f"{', '.join(head.SCORES)}, or set `dataset.task`.",
            )
    for index, callback in enumerate(config.fit.callbacks or []):
        folder = PurePath(str(callback.get("log_dir", "")))
        if folder.is_absolute() or ".." in folder.parts or ":" in str(folder):
            problems.add(
                config.place(f"fit.callbacks.{index}.log_dir"),
                "Logs go inside the run folder. Give a plain name, such as `tensorboard`.",
            )
