"""A run's network as a function: on ONNX Runtime where that agrees with Keras, else on Keras."""

from __future__ import annotations

import io
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from nnrun.engine.client import Engine
from nnrun.errors import InputError, RunError
from nnrun.files import replacing
from nnrun.predictor import Forward, Predictor
from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.runs import folder
from nnrun.runs.folder import RunFolder, damaged
from nnrun.runs.record import UNREADABLE

# Float32 sums in another order differ by far less; a wrong conversion by far more.
TOLERANCE = 1e-4

_SAMPLE_ROWS, _SAMPLE_VALUES = 32, 200_000


@dataclass(frozen=True)
class Network:
    forward: Forward
    state: str
    """As `RunRecord.onnx`."""
    checksums: dict[str, str] = field(default_factory=dict)


def sample_rows(inputs: np.ndarray) -> np.ndarray:
    """A few real rows to keep, so that a conversion can be checked without the data."""
    count = min(len(inputs), _SAMPLE_ROWS, max(2, _SAMPLE_VALUES // inputs[0].size))
    return inputs[np.linspace(0, len(inputs) - 1, count).astype(int)]


def stored_sample(run: RunFolder) -> np.ndarray:
    return np.load(io.BytesIO(run.verified(folder.SAMPLE)), allow_pickle=False)


def disagreement(given: np.ndarray, expected: np.ndarray) -> float:
    """The largest difference, relative to the outputs where they are larger than 1."""
    if given.shape != expected.shape or not np.isfinite(given).all():
        return np.inf
    return float(np.abs(given - expected).max() / max(1, np.abs(expected).max()))


def onnx_forward(model: bytes, threads: int = 0) -> Forward:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = threads
    # Between batches, the cores are needed for parsing and writing.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    name = session.get_inputs()[0].name

    def forward(inputs: np.ndarray) -> np.ndarray:
        try:
            return session.run(None, {name: inputs})[0]
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise RunError(f"The network cannot take these rows: {str(error)[:200]}") from error

    return forward


def keras_forward(engine: Engine) -> Forward:
    return lambda inputs: engine.call("forward", inputs)


def checked_onnx(engine: Engine, inputs: np.ndarray) -> tuple[bytes, Forward, float]:
    """The engine's model as ONNX, with how far it is from Keras, in a batch and on a row alone."""
    model, expected = engine.call("to_onnx"), engine.call("forward", inputs)
    try:
        forward = onnx_forward(model)
        gap = max(disagreement(forward(inputs[:n]), expected[:n]) for n in (len(inputs), 1))
    except Exception as error:
        raise RunError(f"ONNX Runtime cannot run it: {str(error)[:200]}") from error
    if gap > TOLERANCE:
        raise RunError(f"Its outputs differ from Keras's by {gap:.2g}.")
    return model, forward, gap


def keep_onnx_copy(
    run: RunFolder,
    preprocessor: Preprocessor,
    sample: np.ndarray,
    engine: Engine,
    wanted: bool = True,
) -> Network:
    """Convert the engine's model. Whatever fails, Keras can still serve it."""
    if not wanted:
        return Network(keras_forward(engine), "pending")
    try:
        model, forward, _ = checked_onnx(engine, preprocessor.network_inputs(sample))
    except RunError as error:
        return Network(keras_forward(engine), f"not converted. {error}")
    with suppress(RunError):  # a read-only folder
        with replacing(run.path / folder.ONNX) as partial:
            partial.write_bytes(model)
        return Network(forward, "kept", {folder.ONNX: run.checksum(folder.ONNX)})
    return Network(forward, "pending")


def load_preprocessor(run: RunFolder) -> Preprocessor:
    run.require_complete()
    try:
        return Preprocessor.model_validate(run.preprocessing())
    except UNREADABLE as error:
        raise damaged(run.path, f"{folder.PREPROCESS} cannot be read") from error


def load_into(engine: Engine, run: RunFolder) -> None:
    run.verified(folder.MODEL)
    threads = run.record.settings["fit"]["threads"]
    engine.call("load", (run.path / folder.MODEL).absolute(), threads)


def open_predictor(run: RunFolder, engine: Engine, threshold: float | None = None) -> Predictor:
    """The engine is started only if there is no sound ONNX copy."""
    preprocessor = load_preprocessor(run)
    forward = _open_network(run, preprocessor, engine)
    return Predictor(preprocessor, forward, run.record.values_per_row, threshold)


def _open_network(run: RunFolder, preprocessor: Preprocessor, engine: Engine) -> Forward:
    if run.record.onnx == "kept":
        run.verified(folder.MODEL)  # or the copy would answer for a model that has been replaced
        with suppress(InputError):
            model = run.verified(folder.ONNX)
            try:
                return onnx_forward(model)
            except Exception as error:
                raise damaged(run.path, f"{folder.ONNX} cannot be run") from error
    load_into(engine, run)
    if run.record.onnx != "pending":
        return keras_forward(engine)
    network = keep_onnx_copy(run, preprocessor, stored_sample(run), engine)
    with suppress(RunError):
        run.update(onnx=network.state, checksums=run.record.checksums | network.checksums)
    return network.forward
