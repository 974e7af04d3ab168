"""`model.keras`: saved for stock Keras, and loaded without running anyone's code unasked."""

import io
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np

from nnrun.config.keras_specs import catalogue
from nnrun.engine import own_code
from nnrun.engine.failures import gist
from nnrun.engine.internals import forget_optimizer
from nnrun.engine.jobs import CodeNeeded
from nnrun.engine.stack import rebuild
from nnrun.errors import InputError, refusal
from nnrun.files import replacing

_CONFIG, _RECIPE, _WEIGHTS = "config.json", "nnrun_recipe.json", "nnrun_weights.npz"
_STRUCTURE = ("Functional", "InputLayer", "DTypePolicy", "__keras_tensor__", "__tuple__")
_CONSTANTS = ("__numpy__", "__tensor__", "__slice__", "__ellipsis__")


def save_model(model: keras.Model, path: Path, recipe: dict[str, Any] | None) -> None:
    """Keras can store own layers only if they are written for that. A recipe needs nothing."""
    forget_optimizer(model)  # the checkpoint has it, and its class is not Keras's
    with replacing(path) as partial:
        try:
            model.save(partial)
        except NotImplementedError, TypeError, ValueError:
            if not recipe:
                raise
            partial.unlink(missing_ok=True)
        if recipe:
            with zipfile.ZipFile(partial, "a") as archive:
                archive.writestr(_RECIPE, json.dumps(recipe))
                with archive.open(_WEIGHTS, "w", force_zip64=True) as file:
                    np.savez(file, *model.get_weights())


def load_model(path: Path, code: dict[str, bytes]) -> keras.Model:
    """`code` is run only if the model needs it."""
    try:
        with zipfile.ZipFile(path) as archive:
            foreign: str | None = "layers of its own"
            if _CONFIG in archive.namelist() or _RECIPE not in archive.namelist():
                foreign = next(_foreign_parts(json.loads(archive.read(_CONFIG))), None)
            if not foreign:
                return keras.saving.load_model(path, compile=False, safe_mode=True)
            if not code:
                raise CodeNeeded(
                    f"This model holds {foreign}, which nnrun never writes and which could run "
                    "code or read files, so it was not loaded. Train it again from its config."
                )
            keras.utils.clear_session(free_memory=False)
            own_code.use(code)
            model = rebuild(json.loads(archive.read(_RECIPE)))
            with np.load(io.BytesIO(archive.read(_WEIGHTS)), allow_pickle=False) as weights:
                model.set_weights([*weights.values()])
            return model
    except InputError, CodeNeeded:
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
