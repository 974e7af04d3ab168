"""A run's model for another runtime, checked there against Keras."""

import json
import shutil
from pathlib import Path
from typing import Any

from nnrun.engine.client import Engine
from nnrun.errors import RunError, refusal
from nnrun.files import replacing
from nnrun.inference.networks import load_into, load_preprocessor
from nnrun.inference.onnx_copy import TOLERANCE, checked_onnx, disagreement, stored_sample
from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.runs import folder
from nnrun.runs.folder import RunFolder

MODEL_NAMES = {"onnx": "model.onnx", "savedmodel": "savedmodel", "tflite": "model.tflite"}


def export(
    run: RunFolder, format: str, output: Path, engine: Engine, allow_code: bool = False
) -> dict[str, Any]:
    """Write the folder `output`, whole or not at all, and say how well it agrees with Keras."""
    preprocessor = load_preprocessor(run)
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise refusal(output, "This exists already. Name a new or empty folder with --output.")
    inputs = preprocessor.network_inputs(stored_sample(run, preprocessor))
    load_into(engine, run, allow_code)
    with replacing(output.absolute()) as partial:
        partial.mkdir(parents=True)
        model = partial / MODEL_NAMES[format]
        try:
            if format == "onnx":
                content, _, gap = checked_onnx(engine, inputs)
                model.write_bytes(content)
            else:
                given = engine.export(format, model, inputs)
                if (gap := disagreement(given, engine.forward(inputs))) > TOLERANCE:
                    raise RunError(f"Its outputs differ from Keras's by {gap:.2g}.")
        except RunError as error:
            message = f"This model cannot be exported as {format}; try another format.\n{error}"
            raise RunError(message) from error
        (partial / folder.PREPROCESS).write_bytes(run.verified(folder.PREPROCESS))
        for name, encoder in preprocessor.models.items():
            shutil.copytree(encoder.folder, partial / name)
        files: dict[str, Any] = {"inputs.json": describe_model(preprocessor)}
        if labels := preprocessor.head.labels:
            files["classes.json"] = labels
        for name, content in files.items():
            (partial / name).write_text(json.dumps(content, indent=1, ensure_ascii=False), "utf-8")
    return {"model": str(output / model.name), "rows_compared": inputs.rows, "difference": gap}


def describe_model(preprocessor: Preprocessor) -> dict[str, Any]:
    """How to make the network's input from raw values, and how to read its output."""
    described = {
        each.name: {"shape": [None, *each.shape]} | each.describe()
        for each in preprocessor.encoders
    }
    inputs = {"in_order": described} if len(described) > 1 else described.popitem()[1]
    general = {"dtype": "float32", "formula": "input = (value - center) / spread + shift"}
    return general | inputs | preprocessor.head.describe()
