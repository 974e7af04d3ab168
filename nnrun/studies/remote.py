"""What runs on a cluster's worker, which shares no files with the caller."""

import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from nnrun.data.examples import Dataset
from nnrun.errors import InputError, RunError
from nnrun.studies.pool import Worker
from nnrun.studies.trial import Trial, check_trial, run_trial

# A worker's thread stands for one core. `fit.threads` asks for more.
CORES = 1

_guard = threading.Lock()
_idle: list[Worker] = []
_busy: dict[Worker, str] = {}  # with the caller that each works for


@dataclass(frozen=True)
class Parcel:
    """A run folder on its way between machines."""

    name: str
    files: dict[str, bytes]

    @classmethod
    def of(cls, path: Path) -> Parcel:
        files = (file for file in path.rglob("[!.]*") if file.is_file())
        return cls(path.name, {f.relative_to(path).as_posix(): f.read_bytes() for f in files})

    def unpack(self, path: Path) -> Path:
        for name, content in self.files.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(content)
        return path


def check(caller: str, trial: Trial, dataset: Dataset) -> InputError | RunError | None:
    """Returns its error, which Dask would log as a fault of the worker if it were raised."""
    try:
        with _engine_for(caller) as engine:
            check_trial(trial, dataset, CORES, engine)
    except (InputError, RunError) as error:
        return error
    except OSError as error:
        return RunError(_own_failure(error))
    return None


def train(
    caller: str, trial: Trial, leftover: Parcel | None, dataset: Dataset
) -> tuple[Parcel | None, str | None]:
    """The run's folder and its error."""
    try:
        with tempfile.TemporaryDirectory(prefix="nnrun-") as scratch, _engine_for(caller) as engine:
            trial = replace(trial, out=Path(scratch))
            path = leftover.unpack(trial.home / leftover.name) if leftover else None
            ending = run_trial(trial, dataset, path, CORES, engine)
            return Parcel.of(ending.path) if ending.path else None, ending.error
    except OSError as error:
        return None, _own_failure(error)


def _own_failure(error: OSError) -> str:
    """Raised, it would look to the caller like a broken connection."""
    return f"The worker on {socket.gethostname()} failed: {error}. Check its disk and its limits."


def release(caller: str) -> None:
    """End the caller's trials, and the engines that nobody is using."""
    with _guard:
        for worker in [*_idle, *(worker for worker, user in _busy.items() if user == caller)]:
            _busy.pop(worker, None)
            worker.stop()
        _idle.clear()


@contextmanager
def _engine_for(caller: str) -> Iterator[Worker]:
    with _guard:
        worker = _idle.pop() if _idle else Worker()
        _busy[worker] = caller
    try:
        worker.renew_if_grown()
        yield worker
    except KeyboardInterrupt as error:  # Dask would take it as an order to shut down
        raise RunError("The trial was called off.") from error
    finally:
        with _guard:
            if _busy.pop(worker, None):
                _idle.append(worker)
