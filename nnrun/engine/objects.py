"""Keras objects from the specs of a checked config."""

from __future__ import annotations

from typing import Any

import keras

from nnrun.config.keras_specs import nested_kind
from nnrun.engine.catalogue import MODULES
from nnrun.engine.internals import FUSED_OPTIMIZERS
from nnrun.engine.jobs import FitPlan, Spec


def make(kind: str, spec: Spec) -> Any:
    arguments = {name: _argument(name, value) for name, value in spec.items() if name != "type"}
    return getattr(MODULES[kind], spec["type"])(**arguments)


def _argument(name: str, value: Any) -> Any:
    if value is None or not (kind := nested_kind(name)):
        return value
    return [make(kind, item) for item in value] if isinstance(value, list) else make(kind, value)


def make_optimizer(plan: FitPlan, model: keras.Model) -> keras.Optimizer:
    rate = plan.learning_rate
    arguments = {name: value for name, value in plan.optimizer.items() if name != "type"}
    arguments["learning_rate"] = make("schedule", rate) if isinstance(rate, dict) else float(rate)
    name = plan.optimizer["type"]
    can_fuse = name in FUSED_OPTIMIZERS and not arguments.get("amsgrad")
    can_fuse &= all(variable.dtype == "float32" for variable in model.trainable_variables)
    optimizer: Any = (FUSED_OPTIMIZERS[name] if can_fuse else getattr(keras.optimizers, name))(
        **arguments
    )
    optimizer.build(model.trainable_variables)
    return optimizer
