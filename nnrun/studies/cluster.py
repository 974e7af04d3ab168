"""Sends trials to a Dask cluster, and brings their run folders back."""

import logging
import pickle
import secrets
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import distributed
import yaml

from nnrun.config.dumping import dump_config, dump_yaml
from nnrun.config.schema import ENCODER_KEYS
from nnrun.data.examples import Dataset
from nnrun.errors import InputError, RunError, refusal
from nnrun.files import replacing
from nnrun.runs import folder
from nnrun.runs.folder import RunFolder, new_folder
from nnrun.studies import remote
from nnrun.studies.remote import Parcel
from nnrun.studies.trial import Ending, ExecutorLost, Trial
from nnrun.training.experiment import versions

_SECONDS_TO_CONNECT = 10
# Enough of a backlog for a cluster that grows with its load.
_CAPACITY = 1_000
_INSTALL = "Install the same version of nnrun on the scheduler and on every worker."


class Cluster:
    """An `Executor`. When a worker dies, the scheduler gives its trials to another."""

    def __init__(self, address: str, jobs: int | None, note: Callable[[str], None]) -> None:
        self.capacity, self.cores = jobs or _CAPACITY, remote.CORES
        self._versions = [versions()]
        self._address, self._note = address, note
        self._caller = secrets.token_hex(8)
        self._datasets: dict[Dataset, distributed.Future] = {}
        self._tasks: set[distributed.Future] = set()
        for name in ("distributed", "distributed.client"):  # failures are explained here instead
            logging.getLogger(name).setLevel(logging.CRITICAL)
        try:
            self._client = distributed.Client(
                address, timeout=_SECONDS_TO_CONNECT, set_as_default=False
            )
        except (OSError, ValueError, TypeError) as error:
            raise refusal(
                f"--scheduler {address}",
                f"No Dask scheduler answers there ({error}). Start one with `dask scheduler`, and "
                "give its address, such as tcp://127.0.0.1:8786.",
            ) from error

    def __enter__(self) -> Self:
        try:
            self._require_this_python()
            found = self._client.run(versions)
        except InputError:
            self._client.close()
            raise
        except Exception as error:  # whatever the worker raised
            self._client.close()
            message = f"A worker cannot run nnrun ({error}). {_INSTALL}"
            raise refusal(f"--scheduler {self._address}", message) from error
        self._versions = [*found.values()] or self._versions
        if not found:
            self._note("The cluster has no workers yet. Trials start when one joins.")
        ours = versions().items()
        if other := {name for theirs in found.values() for name, _ in ours - theirs.items()}:
            names = ", ".join(sorted(other))
            self._note(f"Workers have another version of {names}, so numbers may differ.")
        return self

    def _require_this_python(self) -> None:
        """Dask cannot send work between two minor releases, and fails as if nnrun were missing."""
        found: Any = self._client.get_versions()
        others = {"the scheduler": found["scheduler"]} | found["workers"]
        ours = ".".join(map(str, sys.version_info[:2]))
        for name, theirs in others.items():
            if not (python := theirs["host"]["python"]).startswith(f"{ours}."):
                release = ".".join(python.split(".")[:2])
                raise refusal(
                    f"--scheduler {self._address}",
                    f"This is Python {ours}, but {name} runs Python {release}, and Dask cannot "
                    "send work between them. Use one release everywhere.",
                )

    def trains_with(self, versions: dict[str, str]) -> bool:
        return versions in self._versions

    def __exit__(self, *_: object) -> None:
        with suppress(Exception):  # a cluster that has gone needs no tidying
            if self._client.status == "running":
                self._client.cancel(list(self._tasks.copy()))
                self._client.run(remote.release, self._caller, on_error="ignore")
        with suppress(Exception):
            self._client.close(timeout=_SECONDS_TO_CONNECT)

    def check(self, trial: Trial, dataset: Dataset) -> Future[None]:
        def receive(error: Exception | None) -> None:
            if error:
                raise error

        return self._submit(partial(remote.check, self._caller, trial), dataset, receive)

    def train(self, trial: Trial, dataset: Dataset, leftover: Path | None) -> Future[Ending]:
        def receive(answer: tuple[Parcel | None, str | None]) -> Ending:
            parcel, error = answer
            return Ending(_deliver(parcel, trial, leftover) if parcel else None, error)

        sent = Parcel.of(leftover) if leftover else None
        return self._submit(partial(remote.train, self._caller, trial, sent), dataset, receive)

    def _submit[T](
        self, work: Callable[[Dataset], Any], dataset: Dataset, receive: Callable[[Any], T]
    ) -> Future[T]:
        if self._client.status != "running":
            raise ExecutorLost(self._lost())
        answer: Future[T] = Future()

        def relay(task: distributed.Future) -> None:
            try:
                answer.set_result(receive(self._result(task)))
            except Exception as error:
                answer.set_exception(error)
            finally:
                self._tasks.discard(task)
                task.release()

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            if dataset not in self._datasets:
                # A task, not `scatter`: the scheduler can make it again when its worker dies.
                content = pickle.dumps(dataset.packed())
                self._datasets[dataset] = self._client.submit(pickle.loads, content, pure=False)
            task = self._client.submit(work, self._datasets[dataset], pure=False)
        self._tasks.add(task)
        task.add_done_callback(relay)
        return answer

    def _result(self, task: distributed.Future) -> Any:
        try:
            return task.result()
        except distributed.KilledWorker as error:
            raise RunError(
                "Each worker that tried this trial died, perhaps for lack of memory. Give the "
                "workers more, or try a smaller `fit.batch_size` or model."
            ) from error
        except (CancelledError, OSError) as error:
            raise ExecutorLost(self._lost()) from error
        except Exception as error:
            raise RunError(
                f"A worker failed ({type(error).__name__}: {error}). {_INSTALL}"
            ) from error

    def _lost(self) -> str:
        return f"The cluster at {self._address} is lost. The same command finishes what is missing."


def _deliver(parcel: Parcel, trial: Trial, leftover: Path | None) -> Path:
    """Write a run that has come back: over the leftover that it continued, or as a new folder."""
    is_continued = leftover is not None and leftover.name == parcel.name
    path = trial.home / parcel.name if is_continued else new_folder(trial.home)
    files = parcel.files | {folder.CONFIG: _with_callers_paths(parcel, trial, path).encode()}
    if not is_continued:
        with replacing(path) as unfinished:
            replace(parcel, files=files).unpack(unfinished)
        return path
    with RunFolder(path).held():
        for name in sorted(files, key=lambda name: name == folder.RECORD):  # marked complete last
            with replacing(path / name) as unfinished:
                unfinished.parent.mkdir(parents=True, exist_ok=True)
                unfinished.write_bytes(files[name])
    return path


def _with_callers_paths(parcel: Parcel, trial: Trial, path: Path) -> str:
    resolved = yaml.safe_load(parcel.files[folder.CONFIG])
    own = yaml.safe_load(dump_config(trial.config, path))
    for section, keys in (("dataset", ("path", "test_path")), ("preprocess", ENCODER_KEYS)):
        resolved[section] |= {key: own[section][key] for key in keys if key in own[section]}
    return dump_yaml(resolved)
