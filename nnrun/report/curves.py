"""Reads the learning curves: what they show, the evidence, and one step to take next."""

from __future__ import annotations

import numpy as np

from nnrun.report.analysis import Estimate, Pattern, Reading
from nnrun.report.trends import FEWEST_EPOCHS, Trend, trend
from nnrun.runs.record import RunRecord
from nnrun.scoring.baselines import CONSTANT, LINEAR
from nnrun.wording import number

# Layers that hinder the network in training alone, and so put validation loss below its own.
_HANDICAPS = ("Dropout", "Noise", "Random")

_CLASS_LOSS_FLOOR, _NUMBER_LOSS_FLOOR = 0.2, 0.01
_CLEAR_CHANGE, _CLEAR_GAP, _CLEAR_REBOUND, _BLOW_UP = 0.06, 0.1, 0.15, 0.5
_USUAL_RATES = (1e-4, 0.03)


def read_curves(
    history: dict[str, list[float]], record: RunRecord, score: Estimate | None
) -> Reading | None:
    """None where the evidence is weak: few epochs, no validation, or noise."""
    validated = np.flatnonzero(np.isfinite(history.get("val_loss", [])))
    if len(validated) < FEWEST_EPOCHS:
        return None
    epochs, losses, held_out = (
        np.array(history[name])[validated] for name in ("epoch", "loss", "val_loss")
    )
    floor = _CLASS_LOSS_FLOOR
    if not record.data.classes:
        floor = _NUMBER_LOSS_FLOOR * (min(abs(losses[0]), 1) or 1)
    training, validation = trend(epochs, losses, floor), trend(epochs, held_out, floor)
    has_handicap = any(word in layer.type for layer in record.layers for word in _HANDICAPS)
    pattern = _pattern(training, validation, floor, has_handicap)
    if pattern == "converged" and score:
        has_learnt = losses[0] - training.end > _CLEAR_GAP * abs(losses[0])
        pattern = _settled(score, has_learnt)
    if pattern is None:
        return None
    evidence = _evidence(pattern, training, validation)
    if has_handicap and validation.end < training.end and pattern != "diverging":
        evidence += " Validation is the lower since dropout or noise acts in training alone."
    return Reading(
        pattern=pattern, evidence=evidence, next_step=_next_step(pattern, validation, record, score)
    )


def _pattern(
    training: Trend, validation: Trend, floor: float, has_handicap: bool
) -> Pattern | None:
    if (training.rises and validation.rises) or min(
        training.rebound, validation.rebound
    ) > _BLOW_UP:
        return "diverging"
    if training.falls and validation.falls:
        return "still learning"
    gap = (validation.end - training.end) / max(abs(validation.end), floor)
    has_turned = validation.rebound > _CLEAR_REBOUND and training.rebound < _CLEAR_CHANGE
    lags = validation.change - validation.error > training.change * 2 / 3
    # In the first epochs, the training average falls fast merely because it began so high.
    is_under_way = training.first_epoch > FEWEST_EPOCHS
    pulls_away = is_under_way and training.falls and training.change < -_CLEAR_CHANGE and lags
    if gap > _CLEAR_GAP and not validation.falls and (has_turned or pulls_away):
        return "overfitting"
    if training.is_flat and validation.falls:
        if validation.change > min(-_CLEAR_CHANGE, 4 * training.change):
            return None  # the two merely lie on either side of the line between flat and falling
        return "still learning" if has_handicap else "check the data"
    return "converged" if training.is_flat and validation.is_flat else None


def _settled(score: Estimate, has_learnt: bool) -> Pattern | None:
    """Flat curves are good or bad news, by how the network fares against the baselines."""
    constant, linear = score.outcome(CONSTANT), score.outcome(LINEAR)
    if "worse" in (constant, linear) or (constant == "unclear" and not has_learnt):
        return "stuck"
    return "converged" if constant == "better" else None


def _evidence(pattern: Pattern, training: Trend, validation: Trend) -> str:
    if pattern == "diverging":
        return (
            f"Training loss rose from {number(training.lowest)} at epoch {training.lowest_epoch:,} "
            f"to {number(training.end)}, and validation loss from {number(validation.lowest)} to "
            f"{number(validation.end)}."
        )
    if pattern == "overfitting":
        since = f"was lowest at epoch {validation.lowest_epoch:,} ({number(validation.lowest)})"
        if validation.lowest_epoch < validation.last_epoch:
            return (
                f"Validation loss {since} and ended at {number(validation.end)}, while training "
                f"loss fell to {number(training.end)}."
            )
    moves = [
        f"stayed near {'zero' if each.is_near_zero else number(each.end)}"
        if each.is_flat
        else f"went from {number(each.start)} to {number(each.end)}"
        for each in (training, validation)
    ]
    return (
        f"Over epochs {training.first_epoch:,} to {training.last_epoch:,}, training loss "
        f"{moves[0]} and validation loss {moves[1]}."
    )


def _next_step(
    pattern: Pattern, validation: Trend, record: RunRecord, score: Estimate | None
) -> str:
    rate = record.settings["fit"]["learning_rate"]
    is_flawless = score is not None and score.metric == "accuracy" and score.value == 1
    match pattern:
        case "still learning" if is_flawless:
            return "Use the model. No held-out row is wrong, so more epochs only add confidence."
        case "still learning" if record.stopped_early:
            return "Give EarlyStopping a larger `patience`."
        case "still learning" if record.out_of_time:
            limit = record.settings["fit"].get("time_limit", record.seconds["fit"])
            return f"Give it longer: `--set fit.time_limit={2 * limit:g}`."
        case "still learning" if steps := record.settings["fit"].get("max_steps"):
            return f"Train for longer: `--set fit.max_steps={2 * steps}`, with epochs to match."
        case "still learning":
            return f"Train for longer: `--set fit.epochs={2 * record.epochs}`."
        case "overfitting" if record.kept_epoch < record.epochs:
            remedy = "more Dropout or more rows" if "model" in record.settings else "more rows"
            return (
                f"Early stopping already kept epoch {record.kept_epoch:,}. To gain, add {remedy}."
            )
        case "overfitting":
            return (
                f"Keep the weights of about epoch {validation.lowest_epoch:,}: "
                "`--set 'fit.callbacks=[EarlyStopping]'`."
            )
        case "check the data":
            return "Check that the validation rows are like the training rows, and not easier."
        case "diverging" if isinstance(rate, dict):
            return "Lower the rates of the schedule in `fit.learning_rate` tenfold."
        case "diverging":
            return f"Take smaller steps: `--set fit.learning_rate={rate / 10:g}`."
        case "stuck":
            return _way_out(record)
    if score and score.outcome(LINEAR) == "unclear":
        return "More epochs will not help. Add more telling inputs, or settle for a linear model."
    return "More epochs will not help. Use the model, or try more inputs or a wider network."


def _way_out(record: RunRecord) -> str:
    settings = record.settings
    rate, layers = settings["fit"]["learning_rate"], settings.get("model", {}).get("layers", [])
    if not isinstance(rate, dict) and not _USUAL_RATES[0] <= rate <= _USUAL_RATES[1]:
        return f"A rate of {rate:g} is unusual. Try `--set fit.learning_rate=0.001`."
    takes_raw = any(layer["type"] in ("Embedding", "Rescaling") for layer in layers)
    if settings["preprocess"]["scale"] in ("none", "minmax") and not takes_raw:
        return "Centre the inputs: `--set preprocess.scale=standard`."
    if layers and not any("activation" in layer for layer in layers[:-1]):
        return "Add a hidden layer, such as `{type: Dense, units: 64, activation: relu}`."
    return "The inputs may not show the target in this form. Add or recode some."
