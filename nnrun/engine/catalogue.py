"""Lists the installed Keras's names and arguments, for configs to be checked against."""

import inspect
import json
from typing import Any

import keras

from nnrun.config.keras_specs import CATALOGUE_FILE
from nnrun.engine.internals import LAYER_FAMILIES

MODULES = {
    "layer": keras.layers,
    "optimizer": keras.optimizers,
    "schedule": keras.optimizers.schedules,
    "loss": keras.losses,
    "metric": keras.metrics,
    "callback": keras.callbacks,
    "initializer": keras.initializers,
    "regularizer": keras.regularizers,
    "constraint": keras.constraints,
}
_REFUSED = {
    **dict.fromkeys(
        ["Lambda", "TFSMLayer", "TorchModuleWrapper", "JaxLayer", "FlaxLayer"],
        "This layer runs code. Write it as a class in a file: `{type: mine.py:Name}`.",
    ),
    **dict.fromkeys(["Input", "InputLayer"], "The input shape comes from the data. Remove it."),
    **dict.fromkeys(
        ["StringLookup", "TextVectorization"],
        "This layer takes text, but the network gets numbers: categories arrive one-hot.",
    ),
    **dict.fromkeys(
        ["MixUp", "CutMix"],
        "This layer must also mix the labels, which a stack cannot pass to it. Remove it.",
    ),
}
# Base classes, and wrappers that take Python objects.
_UNUSABLE = {
    *["Layer", "InputSpec", "Wrapper", "Optimizer", "LossScaleOptimizer", "MultiOptimizer"],
    *["OptimizerMap", "LearningRateSchedule", "Loss", "Reduction", "Metric", "MeanMetricWrapper"],
    *["Mean", "Sum", "Initializer", "Regularizer", "Constraint"],
}
# Keras would learn these from the data through `adapt`, and without them the layer does nothing.
_ADAPTED = {"Normalization": ["mean", "variance"], "IntegerLookup": ["vocabulary"]}
_CALLBACKS = ("EarlyStopping", "ReduceLROnPlateau", "TensorBoard")
# TensorBoard's other arguments act on single batches, which never leave the compiled loop.
_TENSORBOARD = ["log_dir", "histogram_freq", "write_graph", "write_images"]
_ALIASES = {
    "loss": {
        "mse": "MeanSquaredError",
        "mae": "MeanAbsoluteError",
        "mape": "MeanAbsolutePercentageError",
        "msle": "MeanSquaredLogarithmicError",
        "kld": "KLDivergence",
        "bce": "BinaryCrossentropy",
        "cce": "CategoricalCrossentropy",
    },
    "metric": {"mape": "MeanAbsolutePercentageError", "msle": "MeanSquaredLogarithmicError"},
}


def _parameters(cls: type) -> dict[str, inspect.Parameter]:
    """The constructor's named parameters, and those that its `**kwargs` hands to a parent."""
    found: dict[str, inspect.Parameter] = {}
    for owner in cls.__mro__[:-1]:
        if "__init__" not in vars(owner):
            continue
        given = list(inspect.signature(vars(owner)["__init__"]).parameters.values())[1:]
        inherited = bool(found)
        for parameter in given:
            is_named = parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
            if is_named and parameter.name not in found:
                found[parameter.name] = parameter.replace(default=None) if inherited else parameter
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in given):
            break
    return found


def build_catalogue() -> dict[str, Any]:
    catalogue: dict[str, Any] = {"keras": keras.__version__, "refused": _REFUSED}
    switches, not_switches = {"trainable"}, set()
    for kind, module in MODULES.items():
        catalogue[kind] = {}
        for name, cls in sorted(vars(module).items()):
            is_offered = inspect.isclass(cls) and name[0].isupper()
            is_offered &= name not in _UNUSABLE and name not in _REFUSED
            if not is_offered or (kind == "callback" and name not in _CALLBACKS):
                continue
            parameters = _parameters(cls)
            for argument, parameter in parameters.items():
                if isinstance(parameter.default, bool):
                    switches.add(argument)
                elif parameter.default is not None:
                    not_switches.add(argument)
            required = [key for key, value in parameters.items() if value.default is value.empty]
            required += _ADAPTED.get(name, [])
            catalogue[kind][name] = {
                "arguments": _TENSORBOARD if name == "TensorBoard" else list(parameters),
                # Left out, a decay spans the whole run.
                "required": [argument for argument in required if argument != "decay_steps"],
            }
    catalogue["learning_rates"] = {
        name: _parameters(getattr(keras.optimizers, name))["learning_rate"].default
        for name in catalogue["optimizer"]
    }
    catalogue["aliases"] = {kind: _ALIASES.get(kind, {}) for kind in MODULES}
    catalogue["families"] = {
        family: [
            name for name in catalogue["layer"] if issubclass(getattr(keras.layers, name), bases)
        ]
        for family, bases in LAYER_FAMILIES.items()
    }
    catalogue["switches"] = sorted(switches - not_switches)
    catalogue["activation"] = sorted(
        name
        for name, function in vars(keras.activations).items()
        if inspect.isfunction(function) and name not in ("get", "serialize", "deserialize")
    )
    return catalogue


def catalogue_text() -> str:
    """JSON with a line for each class, so that a new Keras makes a readable diff."""

    def lines(value: Any) -> str:
        if not isinstance(value, dict):
            return json.dumps(value)
        entries = (f"  {json.dumps(key)}: {json.dumps(item)}" for key, item in value.items())
        return "{\n" + ",\n".join(entries) + "\n}"

    sections = (f'"{name}": {lines(value)}' for name, value in build_catalogue().items())
    return "{\n" + ",\n".join(sections) + "\n}\n"


if __name__ == "__main__":
    CATALOGUE_FILE.write_text(catalogue_text(), encoding="utf-8")
