"""Where trials are trained: on this machine's pool, or on a cluster (see `cluster`)."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from nnrun.engine.client import Engine
from nnrun.errors import missing_extra
from nnrun.studies.pool import Pool

if TYPE_CHECKING:
    from nnrun.data.examples import Dataset
    from nnrun.studies.trial import Ending, Trial


class Executor(Protocol):
    capacity: int
    """How many trials it should be given at once."""
    cores: int
    """For each trial."""

    def trains_with(self, versions: dict[str, str]) -> bool:
        """Whether a run that records these versions is what it would train today."""

    def check(self, trial: Trial, dataset: Dataset) -> Future[None]: ...

    def train(self, trial: Trial, dataset: Dataset, leftover: Path | None) -> Future[Ending]: ...


class LocalExecutor:
    def __init__(self, pool: Pool, cores: int | None) -> None:
        self.capacity = pool.jobs
        self._pool, self.cores = pool, pool.cores_for_each(cores)

    def trains_with(self, versions: dict[str, str]) -> bool:
        from nnrun.training import experiment

        return versions == experiment.versions()

    def check(self, trial: Trial, dataset: Dataset) -> Future[None]:
        from nnrun.studies.trial import check_trial

        return self._pool.submit(partial(check_trial, trial, dataset, self.cores))

    def train(self, trial: Trial, dataset: Dataset, leftover: Path | None) -> Future[Ending]:
        from nnrun.studies.trial import run_trial

        return self._pool.submit(partial(run_trial, trial, dataset, leftover, self.cores))


@contextmanager
def open_executor(
    engine: Engine,
    note: Callable[[str], None],
    jobs: int | None,
    scheduler: str | None,
    cores: int | None,
) -> Iterator[Executor]:
    """Local engines start before anything heavy is imported. Leaving ends all unfinished trials."""
    if scheduler is None:
        with Pool(jobs or 1, engine) as pool:
            yield LocalExecutor(pool, cores)
        return
    try:
        from nnrun.studies.cluster import Cluster
    except ModuleNotFoundError as error:
        raise missing_extra("--scheduler", "cluster", "distributed") from error
    with Cluster(scheduler, jobs, note) as cluster:
        yield cluster
