"""The caller's handle on an engine process.

TensorFlow lives in a child process, so that it loads while the caller reads data, its chatter
and global state stay out of the caller, a crash costs one run only, and Ctrl-C acts at once.
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Self

from nnrun.errors import RunError

if TYPE_CHECKING:
    import numpy as np

    from nnrun.engine.jobs import Event, Fitted, NetworkFacts, Service, Sketch, TrainJob, Traits
    from nnrun.inputs import Inputs

CANCEL = "cancel"

_SECONDS_TO_DIE = 10
_LINES_SHOWN = 12

# Otherwise the first engine takes all of a GPU's memory. The user may say otherwise.
_UNLESS_SET = {"TF_FORCE_GPU_ALLOW_GROWTH": "true"}
_ENVIRONMENT = {
    "KERAS_BACKEND": "tensorflow",
    "TF_CPP_MIN_LOG_LEVEL": "2",
    # Twice as fast on convolutions and no slower elsewhere, but TensorFlow's default only on
    # some processors.
    "TF_ENABLE_ONEDNN_OPTS": "1",
    # NumPy does no heavy work there, and its idle threads would spin on the caller's core.
    "OPENBLAS_NUM_THREADS": "1",
}


class Engine:
    """A `jobs.Service` in another process, which does a task at a time and stays warm between."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._log: IO[bytes] | None = None
        self._turn = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def start(self) -> Self:
        """Begin to load TensorFlow, without waiting for it."""
        if self._process is None or self._process.poll() is not None:
            self.close()
            self._log = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the process
            self._process = subprocess.Popen(
                # -P: a keras.py in the working directory must not stand in for Keras.
                [sys.executable, "-P", "-m", "nnrun.engine.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=_UNLESS_SET | os.environ | _ENVIRONMENT,
                # Ctrl-C goes to the caller alone. The child ends when its input closes.
                start_new_session=True,
            )
        return self

    def close(self) -> None:
        """End the process at once. The next call starts another."""
        process, log, self._process, self._log = self._process, self._log, None, None
        if process:
            process.kill()
            for stream in filter(None, (process.stdin, process.stdout, log)):
                with suppress(OSError):
                    stream.close()
            process.wait()

    def probe(self, sketch: Sketch) -> Traits:
        return self.call("probe", sketch)

    def set_up(self, job: TrainJob) -> NetworkFacts:
        return self.call("set_up", job)

    def fit(self, checkpoint: Path, report: Callable[[Event], None]) -> Fitted:
        return self.call("fit", checkpoint.absolute(), on_event=report)

    def save(self, path: Path) -> None:
        self.call("save", path.absolute())

    def load(self, path: Path, threads: int, code: dict[str, bytes]) -> None:
        self.call("load", path.absolute(), threads, code)

    def forward(self, inputs: Inputs) -> np.ndarray:
        return self.call("forward", inputs)

    def to_onnx(self) -> bytes:
        return self.call("to_onnx")

    def export(self, format: str, path: Path, inputs: Inputs) -> np.ndarray:
        return self.call("export", format, path.absolute(), inputs)

    def call(self, task: str, *args: Any, on_event: Callable[[Any], None] | None = None) -> Any:
        """Run a task. An exception from `on_event` cancels it, and is then raised here."""
        with self._turn:
            self.start()
            process, log = self._process, self._log
            assert process and process.stdin and process.stdout and log
            request = task, args, on_event is not None
            try:
                result, error = _converse(process.stdin, process.stdout, request, on_event)
            except (EOFError, OSError, ValueError, pickle.UnpicklingError) as broken:
                raise RunError(_obituary(process, log)) from broken
            except BaseException:
                self.close()
                raise
        if error:
            raise error
        return result


if TYPE_CHECKING:
    _checked_against_the_service: Service = Engine()


def send(stream: IO[bytes], message: Any) -> None:
    _Pickler(stream, protocol=5).dump(message)
    stream.flush()


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        if (
            type(value).__name__ != "ndarray"
        ):  # by name, so that NumPy loads after the engine starts
            return NotImplemented
        from nnrun import scratch

        return scratch.reference(value)


def _converse(
    requests: IO[bytes], replies: IO[bytes], request: Any, on_event: Callable[[Any], None] | None
) -> tuple[Any, Exception | None]:
    send(requests, request)
    objection = None
    while (reply := pickle.load(replies))[0] == "event":
        try:
            if on_event and not objection:
                on_event(reply[1])
        except Exception as error:
            objection = error
            send(requests, CANCEL)
    kind, value = reply
    return value, objection or (value if kind == "error" else None)


def _obituary(process: subprocess.Popen[bytes], log: IO[bytes]) -> str:
    try:
        # Its pipe closes before it has ended, and a kill now would hide how it did.
        status = process.wait(_SECONDS_TO_DIE)
    except subprocess.TimeoutExpired:
        process.kill()
        ending = "stopped answering"
    else:
        if status == -9:
            return (
                "The training process was killed, perhaps for lack of memory. Try a smaller "
                "`fit.batch_size` or model, or fewer jobs at once."
            )
        ending = f"ended with status {status}"
        ending += f" ({signal.strsignal(-status)})" if status < 0 else ""
    log.seek(0)
    last_words = log.read().decode(errors="replace").strip().splitlines()[-_LINES_SHOWN:]
    return "\n".join([f"TensorFlow's process {ending}.", *last_words])
