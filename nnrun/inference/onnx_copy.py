"""A run's ONNX copy: made, checked against Keras on a few kept rows, and run."""

import io
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from nnrun.engine.client import Engine
from nnrun.errors import RunError
from nnrun.files import replacing
from nnrun.inference.predictor import Forward
from nnrun.inputs import Inputs
from nnrun.limits import available_cores
from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.runs import folder
from nnrun.runs.folder import RunFolder

# Float32 sums in another order differ by far less; a wrong conversion by far more.
TOLERANCE = 1e-4
_SAMPLE_ROWS, _SAMPLE_VALUES = 32, 200_000


@dataclass(frozen=True)
class Network:
    forward: Forward
    state: str
    """As `RunRecord.onnx`."""
    checksums: dict[str, str] = field(default_factory=dict)


def sample_rows(inputs: Inputs) -> Inputs:
    """A few real rows to keep, so that a conversion can be checked without the data."""
    count = min(inputs.rows, _SAMPLE_ROWS, max(2, _SAMPLE_VALUES // inputs.width))
    return inputs.take(np.linspace(0, inputs.rows - 1, count).astype(int))


def save_sample(run: RunFolder, sample: Inputs) -> list[str]:
    """Returns the names of its files, one for each input."""
    names = [*map(_sample_file, range(len(sample)))]
    for name, array in zip(names, sample.values(), strict=True):
        with replacing(run.path / name) as partial:
            np.save(partial, array)
    return names


def stored_sample(run: RunFolder, preprocessor: Preprocessor) -> Inputs:
    return Inputs(
        (encoder.name, np.load(io.BytesIO(run.verified(_sample_file(at))), allow_pickle=False))
        for at, encoder in enumerate(preprocessor.encoders)
    )


def _sample_file(position: int) -> str:
    return folder.SAMPLE.replace(".", f"_{position}.") if position else folder.SAMPLE


def disagreement(given: np.ndarray, expected: np.ndarray) -> float:
    """The largest difference, relative to the outputs where they are larger than 1."""
    if given.shape != expected.shape or not np.isfinite(given).all():
        return np.inf
    return float(np.abs(given - expected).max() / max(1, np.abs(expected).max()))


def onnx_forward(model: bytes) -> Forward:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = available_cores()
    # Between batches, the cores are needed for parsing and writing.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]

    def forward(inputs: Inputs) -> np.ndarray:
        try:
            return session.run(None, dict(zip(names, inputs.values(), strict=True)))[0]
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise RunError(f"The network cannot take these rows: {str(error)[:200]}") from error

    return forward


def checked_onnx(engine: Engine, inputs: Inputs) -> tuple[bytes, Forward, float]:
    """The engine's model as ONNX, with how far it is from Keras, in a batch and on a row alone."""
    model, expected = engine.to_onnx(), engine.forward(inputs)
    try:
        forward = onnx_forward(model)
        rows = (slice(None), slice(1))
        gap = max(disagreement(forward(inputs.take(each)), expected[each]) for each in rows)
    except Exception as error:
        raise RunError(
            f"ONNX Runtime cannot run it: {str(error).rpartition(' : ')[2][:120]}"
        ) from error
    if gap > TOLERANCE:
        raise RunError(f"Its outputs differ from Keras's by {gap:.2g}.")
    return model, forward, gap


def keep_onnx_copy(
    run: RunFolder,
    preprocessor: Preprocessor,
    sample: Inputs,
    engine: Engine,
    wanted: bool = True,
) -> Network:
    """Convert the engine's model. Whatever fails, Keras can still serve it."""
    if not wanted:
        return Network(engine.forward, "pending")
    try:
        model, forward, _ = checked_onnx(engine, preprocessor.network_inputs(sample))
    except RunError as error:
        return Network(engine.forward, f"not converted. {error}")
    with suppress(RunError):  # a read-only folder
        with replacing(run.path / folder.ONNX) as partial:
            partial.write_bytes(model)
        return Network(forward, "kept", {folder.ONNX: run.checksum(folder.ONNX)})
    return Network(forward, "pending")
