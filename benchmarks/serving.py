"""A run's server, and clients that keep it busy."""

import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection

import numpy as np

from benchmarks.measure import NNRUN, Bench

_LOAD_SECONDS = 3


@contextmanager
def serving(bench: Bench, run: str) -> Iterator[int]:
    """Yields the port."""
    command = [*NNRUN, "serve", run, "--port", "0"]
    with subprocess.Popen(command, cwd=bench.folder, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            yield int(next(line for line in server.stderr if "http:" in line).rpartition(":")[2])
        finally:
            server.terminate()


def waits(port: int, body: str, clients: int = 1) -> tuple[float, np.ndarray]:
    """The requests in a second, and the milliseconds of each."""

    def ask(_: int) -> list[float]:
        connection, seconds = HTTPConnection("127.0.0.1", port), []
        end = time.perf_counter() + _LOAD_SECONDS
        while (started := time.perf_counter()) < end:
            connection.request("POST", "/predict", body.encode())
            response = connection.getresponse()
            assert response.status == 200 and response.read()
            seconds.append(time.perf_counter() - started)
        connection.close()
        return seconds

    with ThreadPoolExecutor(clients) as pool:
        seconds = np.concatenate([*pool.map(ask, range(clients))])
    return len(seconds) / _LOAD_SECONDS, seconds * 1000
