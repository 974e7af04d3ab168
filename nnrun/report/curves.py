"""Reads the learning curves: what they show, and the evidence."""

import numpy as np

from nnrun.report.advice import next_step
from nnrun.report.analysis import Estimate, Pattern, Reading
from nnrun.report.trends import FEWEST_EPOCHS, Trend, trend
from nnrun.runs.record import RunRecord
from nnrun.scoring.baselines import CONSTANT, LINEAR
from nnrun.wording import number

# Layers that hinder the network in training alone, and so put validation loss below its own.
_HANDICAPS = ("Dropout", "Noise", "Random")

_CLASS_LOSS_FLOOR, _NUMBER_LOSS_FLOOR = 0.2, 0.01
_CLEAR_CHANGE, _CLEAR_GAP, _CLEAR_REBOUND, _BLOW_UP = 0.06, 0.1, 0.15, 0.5
_WIDE_GAP = 2 / 3  # validation loss is three times the training loss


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
    pattern = _pattern(training, validation, floor, has_handicap, record.stopped_early)
    if pattern == "converged" and score:
        has_learnt = losses[0] - training.end > _CLEAR_GAP * abs(losses[0])
        pattern = _settled(score, has_learnt)
    if pattern is None:
        return None
    evidence = _evidence(pattern, training, validation)
    if has_handicap and validation.end < training.end and pattern != "diverging":
        evidence += " Validation is the lower since dropout or noise acts in training alone."
    return Reading(
        pattern=pattern, evidence=evidence, next_step=next_step(pattern, validation, record, score)
    )


def _pattern(
    training: Trend, validation: Trend, floor: float, has_handicap: bool, has_stopped: bool
) -> Pattern | None:
    if (training.rises and validation.rises) or min(
        training.rebound, validation.rebound
    ) > _BLOW_UP:
        return "diverging"
    gap = (validation.end - training.end) / max(abs(validation.end), floor)
    # Early stopping has seen that validation loss no longer falls, whatever its slope.
    if gap > _WIDE_GAP and (has_stopped or validation.is_flat):
        return "overfitting"
    if training.falls and validation.falls:
        return "still learning"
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
