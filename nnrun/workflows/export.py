"""A run's model for another runtime, checked there against Keras."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from nnrun.engine.client import Engine
from nnrun.errors import RunError, refusal
from nnrun.files import replacing
from nnrun.preprocess.features import CategoryFeature
from nnrun.preprocess.inputs import Feature, TableInputs
from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.preprocess.scaling import Scaling
from nnrun.preprocess.targets import ClassTarget
from nnrun.runs import folder
from nnrun.runs.folder import RunFolder
from nnrun.workflows.networks import (
    TOLERANCE,
    checked_onnx,
    disagreement,
    load_into,
    load_preprocessor,
    stored_sample,
)

MODEL_NAMES = {"onnx": "model.onnx", "savedmodel": "savedmodel", "tflite": "model.tflite"}


def export(run: RunFolder, format: str, output: Path, engine: Engine) -> dict[str, Any]:
    """Write the folder `output`, whole or not at all, and say how well it agrees with Keras."""
    preprocessor = load_preprocessor(run)
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise refusal(output, "This exists already. Name a new or empty folder with --output.")
    inputs = preprocessor.network_inputs(stored_sample(run))
    load_into(engine, run)
    with replacing(output.absolute()) as partial:
        partial.mkdir(parents=True)
        model = partial / MODEL_NAMES[format]
        try:
            if format == "onnx":
                content, _, gap = checked_onnx(engine, inputs)
                model.write_bytes(content)
            else:
                given = engine.call("export", format, model, inputs)
                if (gap := disagreement(given, engine.call("forward", inputs))) > TOLERANCE:
                    raise RunError(f"Its outputs differ from Keras's by {gap:.2g}.")
        except RunError as error:
            message = f"This model cannot be exported as {format}; try another format.\n{error}"
            raise RunError(message) from error
        (partial / folder.PREPROCESS).write_bytes(run.verified(folder.PREPROCESS))
        files: dict[str, Any] = {"inputs.json": describe_model(preprocessor)}
        if isinstance(preprocessor.target, ClassTarget):
            files["classes.json"] = preprocessor.target.classes
        for name, content in files.items():
            (partial / name).write_text(json.dumps(content, indent=1, ensure_ascii=False), "utf-8")
    return {"model": str(output / model.name), "rows_compared": len(inputs), "difference": gap}


def describe_model(preprocessor: Preprocessor) -> dict[str, Any]:
    """How to make the network's input from raw values, and how to read its output."""
    inputs, target = preprocessor.inputs, preprocessor.target
    description: dict[str, Any] = {
        "shape": [None, *inputs.shape],
        "dtype": "float32",
        "formula": "input = (value - center) / spread + shift",
    }
    if isinstance(inputs, TableInputs):
        description["inputs"] = [each for feature in inputs.features for each in _inputs(feature)]
    else:
        key = "pixels" if inputs.are_pixels else "along_last_axis"
        description[key] = [vars(scaling) for scaling in inputs.scalings]
        if inputs.white:
            description["value_of_a_16_bit_level"] = f"min(255, level * 255 / {inputs.white})"
    if isinstance(target, ClassTarget):
        meaning = "The probability of each class; a single output is that of the second."
        return description | {"output": meaning, "classes": target.classes}
    targets = {
        name: _scaled(each) for name, each in zip(target.names, target.scalings, strict=True)
    }
    return description | {"output": "target = output * spread + center", "targets": targets}


def _scaled(scaling: Scaling) -> dict[str, float]:
    return {"center": scaling.center, "spread": scaling.spread}


def _inputs(feature: Feature) -> list[dict[str, Any]]:
    column = {"column": feature.name}
    if isinstance(feature, CategoryFeature):
        slots = [column | {"one_if_equal_to": label} for label in feature.labels]
        return [*slots, column | {"one_if": "any other value"}]
    parts = [
        column | {"part": part, "if_missing": feature.fill} | vars(scaling)
        for part, scaling in feature.parts.items()
    ]
    return parts + [column | {"one_if": "missing"}] * feature.marks_filled
