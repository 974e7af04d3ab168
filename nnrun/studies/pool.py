"""Threads that each own a warm engine. Imports nothing heavy, so that engines can start first."""

import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, Self

from nnrun.engine.client import Engine
from nnrun.limits import available_cores, require_memory

# TensorFlow does not give back all that a large model took, so a process that has grown by this
# much since its first task is replaced.
_GROWTH_BYTES = 200_000_000
_ENGINE_BYTES = 500_000_000
_SECONDS_TO_WIND_UP = 3.0


class Worker(Engine):
    """An engine that stays its size, and that another thread can stop for good.

    To the thread that uses it, stopping looks like Ctrl-C: the run is interrupted, not failed.
    """

    def __init__(self, engine: Engine | None = None) -> None:
        self._engine = engine or Engine()
        self._switch = threading.Lock()
        self._is_stopped = False
        self._first_size: tuple[int | None, int] = (None, 0)

    @property
    def pid(self) -> int | None:
        return self._engine.pid

    def start(self) -> Self:
        with self._switch:
            if self._is_stopped:
                raise KeyboardInterrupt
            self._engine.start()
        return self

    def close(self) -> None:
        with self._switch:
            self._engine.close()

    def stop(self) -> None:
        self._is_stopped = True
        self.close()

    def call(self, task: str, *args: Any, on_event: Callable[[Any], None] | None = None) -> Any:
        self.start()
        try:
            return self._engine.call(task, *args, on_event=on_event)
        finally:
            if self._is_stopped:
                self.close()  # it may have been started again in the instant before the call
                raise KeyboardInterrupt

    def renew_if_grown(self) -> None:
        import psutil

        if (pid := self.pid) is None:
            return
        with suppress(psutil.Error):  # it has died, and the next call starts another
            size = psutil.Process(pid).memory_info().rss
            if self._first_size[0] != pid:
                self._first_size = pid, size
            elif size - self._first_size[1] > _GROWTH_BYTES:
                self.close()


class Pool:
    """Runs `jobs` functions at a time. The caller's own engine is the first, and is left warm."""

    def __init__(self, jobs: int, engine: Engine) -> None:
        require_memory(jobs * _ENGINE_BYTES, "--jobs", f"{jobs:,} jobs at once", "Give fewer.")
        self.jobs = jobs
        self._workers = [Worker(engine), *(Worker() for _ in range(jobs - 1))]
        self._idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        self._threads = ThreadPoolExecutor(jobs, "trial")
        self._unfinished: set[Future[Any]] = set()
        for worker in self._workers:
            self._idle.put(worker.start())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def cores_for_each(self, cores: int | None) -> int:
        return max(1, (cores or available_cores()) // self.jobs)

    def submit[T](self, function: Callable[[Engine], T]) -> Future[T]:
        def work() -> T:
            with self._worker() as worker:
                return function(worker)

        self._unfinished.add(future := self._threads.submit(work))
        future.add_done_callback(self._unfinished.discard)
        return future

    def close(self) -> None:
        """Interrupts whatever is under way, and drops what is waiting."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        is_busy = not all(future.done() for future in self._unfinished.copy())
        for worker in self._workers if is_busy else self._workers[1:]:
            worker.stop()
        # Threads get to say their last words, but one deep in reading data is not waited for.
        winding_up = threading.Thread(target=self._threads.shutdown, daemon=True)
        winding_up.start()
        winding_up.join(_SECONDS_TO_WIND_UP)

    @contextmanager
    def _worker(self) -> Iterator[Worker]:
        worker = self._idle.get()
        try:
            worker.renew_if_grown()
            yield worker
        finally:
            self._idle.put(worker)
