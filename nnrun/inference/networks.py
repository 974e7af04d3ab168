"""A run's network as a function: on ONNX Runtime where that agrees with Keras, else on Keras."""

import json
from contextlib import suppress

from nnrun.config.code import not_allowed
from nnrun.engine.client import Engine
from nnrun.engine.jobs import CodeNeeded
from nnrun.errors import InputError, RunError, refusal
from nnrun.inference.onnx_copy import keep_onnx_copy, onnx_forward, stored_sample
from nnrun.inference.predictor import Forward, Predictor
from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.runs import folder
from nnrun.runs.folder import RunFolder, damaged
from nnrun.runs.record import UNREADABLE


def load_preprocessor(run: RunFolder) -> Preprocessor:
    run.require_complete()
    try:
        tuned = (
            {"head": json.loads(run.verified(folder.HEAD))}
            if folder.HEAD in run.record.checksums
            else {}
        )
        return Preprocessor.model_validate(run.preprocessing() | tuned)
    except UNREADABLE as error:
        raise damaged(run.path, f"{folder.PREPROCESS} cannot be read") from error


def load_into(engine: Engine, run: RunFolder, allow_code: bool) -> None:
    run.verified(folder.MODEL)
    code, path = run.code(), run.path / folder.MODEL
    try:
        engine.load(path, run.record.settings["fit"]["threads"], code if allow_code else {})
    except CodeNeeded as needed:
        files = " and ".join(str(run.path / name) for name in code)
        raise (not_allowed(path, files) if code else refusal(path, str(needed))) from needed


def open_predictor(run: RunFolder, engine: Engine, allow_code: bool = False) -> Predictor:
    """The engine is started only if there is no sound ONNX copy."""
    preprocessor = load_preprocessor(run)
    forward = _open_network(run, preprocessor, engine, allow_code)
    return Predictor(preprocessor, forward, run.record.values_per_row)


def _open_network(
    run: RunFolder, preprocessor: Preprocessor, engine: Engine, allow_code: bool
) -> Forward:
    if run.record.onnx == "kept":
        run.verified(folder.MODEL)  # or the copy would answer for a model that has been replaced
        with suppress(InputError):
            model = run.verified(folder.ONNX)
            try:
                return onnx_forward(model)
            except Exception as error:
                raise damaged(run.path, f"{folder.ONNX} cannot be run") from error
    load_into(engine, run, allow_code)
    if run.record.onnx != "pending":
        return engine.forward
    network = keep_onnx_copy(run, preprocessor, stored_sample(run, preprocessor), engine)
    with suppress(RunError):
        run.update(onnx=network.state, checksums=run.record.checksums | network.checksums)
    return network.forward
