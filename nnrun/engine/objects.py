"""Keras objects from the specs of a checked config."""

import inspect
from typing import Any

import keras
import numpy as np

from nnrun.config.code import is_own
from nnrun.config.keras_specs import nested_kind
from nnrun.engine import own_code
from nnrun.engine.catalogue import MODULES
from nnrun.engine.internals import FUSED_OPTIMIZERS, loss_of_function
from nnrun.engine.jobs import FitPlan, Spec

_RATES = ("initial_learning_rate", "end_learning_rate", "warmup_target", "values")


def make(kind: str, spec: Spec) -> Any:
    arguments = {name: value for name, value in spec.items() if name != "type"}
    if is_own(spec["type"]):
        return _make_own(kind, spec["type"], arguments)
    arguments = {name: _argument(name, value) for name, value in arguments.items()}
    return getattr(MODULES[kind], spec["type"])(**arguments)


def _make_own(kind: str, reference: str, arguments: dict[str, Any]) -> Any:
    found, base = own_code.named(reference), getattr(keras, kind.title())
    own_code.check_switches(found, arguments)
    if kind == "layer" or inspect.isclass(found):
        if not isinstance(made := found(**arguments), base):
            raise own_code.Misused(f"{reference} is no {kind}. Extend keras.{base.__name__}.")
        return made
    if kind == "loss":
        return loss_of_function(found, **arguments)
    return keras.metrics.MeanMetricWrapper(found, **{"name": reference.split(":")[-1]} | arguments)


def _argument(name: str, value: Any) -> Any:
    if value is None or not (kind := nested_kind(name)):
        return value
    return [make(kind, item) for item in value] if isinstance(value, list) else make(kind, value)


def _schedule(spec: Spec) -> keras.optimizers.schedules.LearningRateSchedule:
    """Keras does a schedule's maths in the type of its rates, and YAML reads `1` as an integer."""
    rates = {
        name: np.asarray(value, float).tolist()
        for name, value in spec.items()
        if name in _RATES and value is not None
    }
    return make("schedule", spec | rates)


def make_optimizer(plan: FitPlan, model: keras.Model) -> keras.Optimizer:
    rate = plan.learning_rate
    arguments = {name: value for name, value in plan.optimizer.items() if name != "type"}
    arguments["learning_rate"] = _schedule(rate) if isinstance(rate, dict) else float(rate)
    name = plan.optimizer["type"]
    can_fuse = name in FUSED_OPTIMIZERS and not arguments.get("amsgrad")
    can_fuse &= all(variable.dtype == "float32" for variable in model.trainable_variables)
    optimizer: Any = (FUSED_OPTIMIZERS[name] if can_fuse else getattr(keras.optimizers, name))(
        **arguments
    )
    optimizer.build(model.trainable_variables)
    return optimizer
