"""Times whole processes, with the peak memory of all that they start."""

import json
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import psutil

ROOT = Path(__file__).resolve().parent.parent
NNRUN = [sys.executable, "-m", "nnrun"]

_SAMPLING_SECONDS = 0.1


def peer(script: str, is_apart: bool = False) -> list[str]:
    python = str(ROOT / ".venv/peers/bin/python") if is_apart else sys.executable
    return [python, str(ROOT / "benchmarks" / "peers" / f"{script}.py")]


@dataclass(frozen=True)
class Timed:
    seconds: float
    megabytes: float
    output: str

    @property
    def result(self) -> dict[str, Any]:
        return json.loads(self.output.splitlines()[-1])


@dataclass(frozen=True)
class Bench:
    folder: Path
    data: Path
    repeats: int
    only: tuple[str, ...]

    def wants(self, case: str, table: str | None = None) -> bool:
        if self.only and case not in self.only:
            return False
        if table and not (self.data / table).is_file():
            print(f"Skipping {case}: {table} is not in {self.data}.", file=sys.stderr)
            return False
        return True

    def write(self, name: str, content: dict[str, Any]) -> Path:
        (self.folder / name).write_text(json.dumps(content, default=str))
        return self.folder / name

    def time(self, *command: object, status: int = 0, **options: Any) -> Timed:
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            started = time.perf_counter()
            process = subprocess.Popen(
                [*map(str, command)], cwd=self.folder, stdout=out, stderr=err, **options
            )
            peaks, ended = [0], threading.Event()
            threading.Thread(target=_watch, args=(process.pid, peaks, ended), daemon=True).start()
            code = process.wait()
            seconds = time.perf_counter() - started
            ended.set()
            out.seek(0)
            err.seek(0)
            if code != status:
                raise SystemExit(f"{command} ended with {code}:\n{err.read()[-2000:]}")
            return Timed(seconds, max(peaks) / 1e6, err.read() if status else out.read())

    def median(self, *command: object) -> Timed:
        return middle([self.time(*command) for _ in range(self.repeats)])


def _watch(pid: int, peaks: list[int], ended: threading.Event) -> None:
    while not ended.wait(_SAMPLING_SECONDS):
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            family = [process, *process.children(recursive=True)]
            peaks.append(sum(member.memory_info().rss for member in family))


def middle(runs: Sequence[Timed]) -> Timed:
    seconds, megabytes = (median(getattr(r, key) for r in runs) for key in ("seconds", "megabytes"))
    return Timed(seconds, megabytes, runs[0].output)


def heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def against(value: float, target: float | None, unit: str = "x", at_most: bool = False) -> str:
    """A figure with its target, which is called out where it is missed."""
    shown = f"{value:.3g}{unit}"
    if target is None:
        return shown
    is_met = value <= target if at_most else value >= target
    return f"{shown} ({'target' if is_met else 'MISSES'} {target:g}{unit})"
