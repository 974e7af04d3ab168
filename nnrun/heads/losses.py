"""Checks a network's output against the task and the loss, and chooses a loss if none is given."""

from typing import TYPE_CHECKING

import numpy as np

from nnrun.config.code import is_own
from nnrun.errors import refusal

if TYPE_CHECKING:
    from nnrun.config.schema import Config, KerasSpec
    from nnrun.engine.jobs import Link
    from nnrun.heads.base import Output

_RANGES = {
    **dict.fromkeys(("sigmoid", "hard_sigmoid", "softmax", "sparse_sigmoid"), (0, 1)),
    **dict.fromkeys(("tanh", "hard_tanh", "softsign"), (-1, 1)),
    **dict.fromkeys(("relu", "softplus", "exponential", "squareplus"), (0, np.inf)),
    **dict.fromkeys(("elu", "celu", "selu", "gelu", "silu", "swish", "mish"), (-1, np.inf)),
    "relu6": (0, 6),
}
# These depend on the error alone, so shifting and stretching the target keeps their meaning.
_ERROR_LOSSES = ("MeanSquaredError", "MeanAbsoluteError", "Huber", "LogCosh")
_LOGARITHMIC_LOSSES = ("Poisson", "MeanSquaredLogarithmicError", "KLDivergence")
_MARGIN_LOSSES = ("Hinge", "SquaredHinge", "CategoricalHinge")
_SURE_LOGIT = 2  # an output that cannot reach this could never be sure of a class


def _named(output: Output) -> str:
    return "This network's ending" if output.bounds else f"`{output.activation}`"


def can_standardise(config: Config, output: Output) -> bool:
    """A loss of the user's own is handed the target's own units in any case."""
    name = (config.fit.loss or {}).get("type")
    return output.activation == "linear" and (not name or name in _ERROR_LOSSES or is_own(name))


def for_numbers(config: Config, output: Output, truth: np.ndarray) -> KerasSpec:
    loss = config.fit.loss or {"type": "MeanSquaredError"}
    if output.is_settled:
        return loss
    activation, name = output.activation, "" if is_own(loss["type"]) else loss["type"]
    is_for_classes = "Categorical" in name or "Hinge" in name
    if is_for_classes or ("Binary" in name and activation != "sigmoid"):
        raise refusal(
            config.place("fit.loss"),
            f"{loss['type']} is a loss for classes, but the target is taken as a number. Use "
            "`mse`, or set `dataset.task: classification`.",
        )
    if config.preprocess.scale_target and not can_standardise(config, output):
        raise refusal(
            config.place("preprocess.scale_target"),
            "A standardised target is negative half of the time, which this loss or output "
            "activation cannot take. Remove this setting.",
        )
    if loss["type"] in _LOGARITHMIC_LOSSES and truth.min() < 0:
        message = f"{loss['type']} needs a target of 0 or more, and this has {truth.min():g}."
        raise refusal(config.place("fit.loss"), f"{message} Use `mse` or `mae`.")
    low, high = output.bounds or _RANGES.get(activation, (-np.inf, np.inf))
    if activation == "softmax" and truth.shape[1] == 1:
        raise refusal(
            output.place,
            "The target is taken as a number, which softmax cannot give. Remove the activation, "
            "or set `dataset.task: classification`.",
        )
    if truth.min() < low or truth.max() > high:
        raise refusal(
            output.place,
            f"{_named(output)} gives values from {low:g} to {high:g}, but the target runs from "
            f"{truth.min():g} to {truth.max():g}. Remove the activation.",
        )
    return loss


def for_classes(config: Config, output: Output, classes: int) -> tuple[KerasSpec, Link | None]:
    """The loss, and the activation to add to the saved model if the stack ends in logits."""
    activation = output.activation
    if output.bounds and output.bounds[0] < -_SURE_LOGIT and output.bounds[1] > _SURE_LOGIT:
        activation = "linear"
    is_one_unit = classes == 2 and output.units in (None, 1)
    link: Link = "sigmoid" if is_one_unit else "softmax"
    given = config.fit.loss
    if output.is_settled and given and not is_own(given["type"]):
        return given, link if given.get("from_logits") or given["type"] in _MARGIN_LOSSES else None
    if activation not in ("linear", link):
        if activation == "softmax":
            cause = "Softmax over one unit is always 1, so every prediction would be the same."
        else:
            cause = f"{_named(output)} does not give the probabilities of {classes} classes."
        ending = "units: 1, activation: sigmoid"
        ending = ending if classes == 2 else f"units: {classes}, activation: softmax"
        raise refusal(output.place, f"{cause} End with {{type: Dense, {ending}}}.")
    return _class_loss(config, activation, link, classes)


def for_labels(config: Config, output: Output, labels: int) -> tuple[KerasSpec, Link | None]:
    if output.activation not in ("linear", "sigmoid"):
        cause = f"{_named(output)} does not give each label a probability of its own."
        raise refusal(
            output.place, f"{cause} End with {{type: Dense, units: {labels}, activation: sigmoid}}."
        )
    return _class_loss(config, output.activation, "sigmoid", labels)


def _class_loss(
    config: Config, activation: str, link: Link, classes: int
) -> tuple[KerasSpec, Link | None]:
    gives_logits, is_one_unit = activation == "linear", link == "sigmoid"
    default = "binary_crossentropy" if is_one_unit else "sparse_categorical_crossentropy"
    loss = config.fit.loss or {"type": default.title().replace("_", "")}
    name, place = loss["type"], config.place("fit.loss")
    if is_own(name):
        return loss, link if gives_logits else None
    is_binary_loss = "Binary" in name or name in ("Hinge", "SquaredHinge")
    if (is_binary_loss and not is_one_unit) or ("Categorical" in name and is_one_unit):
        outputs = "one output unit" if is_one_unit else f"{classes} classes, each with a unit"
        outputs += " for each label" * (getattr(config.dataset, "task", None) == "multilabel")
        raise refusal(place, f"{name} does not suit {outputs}. Use `{default}`, or set no loss.")
    if "Crossentropy" in name:
        if loss.get("from_logits", gives_logits) != gives_logits:
            gives = "logits" if gives_logits else "probabilities"
            raise refusal(place, f"The output layer gives {gives}. Remove `from_logits`.")
        loss = loss | ({"from_logits": True} if gives_logits else {})
    elif gives_logits != (name in _MARGIN_LOSSES):
        remedy = f"Add `activation: {link}` to" if gives_logits else "Remove the activation of"
        remedy = f"{remedy} the last layer" if config.model else "Give `model.layers`, or no loss"
        raise refusal(place, f"{name} does not suit this output. {remedy}.")
    return loss, link if gives_logits else None
