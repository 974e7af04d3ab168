"""`model.keras`: saved for stock Keras, and loaded without running anyone's code unasked."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras

from nnrun.config.keras_specs import catalogue
from nnrun.engine import own_code
from nnrun.engine.failures import blaming, gist
from nnrun.engine.internals import forget_optimizer
from nnrun.engine.jobs import CodeNeeded
from nnrun.errors import InputError, refusal
from nnrun.files import replacing

_STRUCTURE = ("Functional", "InputLayer", "DTypePolicy", "__keras_tensor__", "__tuple__")
_CONSTANTS = ("__numpy__", "__tensor__", "__slice__", "__ellipsis__")


def save_model(model: keras.Model, path: Path) -> None:
    forget_optimizer(model)  # the checkpoint has it, and its class is not Keras's
    with replacing(path) as partial:
        model.save(partial)


def load_model(path: Path, code: dict[str, bytes]) -> keras.Model:
    """`code` is run only if the model needs it."""
    try:
        with zipfile.ZipFile(path) as archive:
            foreign = next(_foreign_parts(json.loads(archive.read("config.json"))), None)
        if not foreign:
            return keras.saving.load_model(path, compile=False, safe_mode=True)
        if not code:
            raise CodeNeeded(
                f"This model holds {foreign}, which nnrun never writes and which could run code "
                "or read files, so it was not loaded. Train it again from its config."
            )
        own_code.use(code)
        with blaming(str(path), "Check that all that its code needs is installed."):
            objects = own_code.custom_objects()
            return keras.saving.load_model(path, objects, compile=False, safe_mode=False)
    except (InputError, CodeNeeded):
        raise
    except Exception as error:
        message = f"This model is damaged: {gist(error)} Copy the run folder again, or retrain."
        raise refusal(path, message) from error


def _foreign_parts(node: Any) -> Iterator[str]:
    """Stricter than Keras's safe mode: only what a config could have asked for may appear."""
    if isinstance(node, dict):
        if "class_name" in node and not _is_stock(node):
            yield f'"{str(node["class_name"])[:60]}"'
        if isinstance(node.get("vocabulary"), str):
            yield "a vocabulary file"
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _foreign_parts(child)


def _is_stock(node: dict[str, Any]) -> bool:
    name, module = node["class_name"], node.get("module") or "keras"
    kinds = ("layer", "initializer", "regularizer", "constraint")
    is_listed = name in _STRUCTURE + _CONSTANTS or any(name in catalogue()[k] for k in kinds)
    is_operation = module in ("keras.src.ops.numpy", "keras.src.ops.nn") and name != "function"
    return module.partition(".")[0] == "keras" and (is_listed or is_operation)
