"""Tests go through the real command line, with one warm engine so that TensorFlow loads once."""

import csv
import gc
import io
import json
import shlex
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

from nnrun.cli.main import run
from nnrun.cli.session import Session
from nnrun.engine.client import Engine

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")


def pytest_collection_finish():
    """As the command's own process does."""
    gc.set_threshold(200_000, 20, 20)
    threadpool_limits(1, "blas")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", report.longrepr[-1]
    return report


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def json(self):
        (line,) = self.lines
        return line

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))

    @property
    def run(self):
        return Path(self.json["run"]).absolute()


def words(command):
    return shlex.split(command) if isinstance(command, str) else [*map(str, command)]


@pytest.fixture(scope="session")
def engine():
    with Engine() as warm:
        yield warm


@pytest.fixture(scope="session")
def command_line(engine):
    """Runs a command in this process, and asserts its exit status."""

    def call(command, status=0):
        out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
        code = run(words(command), Session(out, err, engine))
        out.flush()
        result = Result(code, out.buffer.getvalue().decode(), err.getvalue())
        assert code == status, result.err
        assert "A fault in nnrun" not in result.err
        return result

    return call


@pytest.fixture
def nnrun(command_line, tmp_path, monkeypatch):
    """`command_line` in an empty working directory."""
    monkeypatch.chdir(tmp_path)
    return command_line


@pytest.fixture
def spawn(tmp_path):
    """Starts a command as a process of its own, for signals, pipes and standard input."""
    processes = []

    def start(command, **options):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        # A test run in the background inherits a Ctrl-C that is ignored.
        options.setdefault("preexec_fn", lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        arguments = [sys.executable, "-m", "nnrun", *words(command)]
        processes.append(subprocess.Popen(arguments, cwd=tmp_path, text=True, **streams | options))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


@pytest.fixture(scope="session")
def configs():
    return ROOT / "configs"


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public tables of ../shared/data are not here")
    return folder


@pytest.fixture
def shop(tmp_path):
    """shop.csv in the working directory: `price` and `sold` follow from `size` and `colour`."""
    random = np.random.default_rng(0)
    size, colour = random.uniform(1, 9, 200).round(2), random.choice(["red", "blue", "green"], 200)
    price = 100 + 20 * size + 30 * (colour == "red") + random.normal(0, 8, 200)
    frame = pd.DataFrame(
        {
            "id": [f"{number:04}" for number in range(200)],
            "size": size,
            "colour": colour,
            "noise": random.normal(size=200).round(3),
            "price": price.round(1),
            "sold": np.where(price + random.normal(0, 15, 200) < 210, "yes", "no"),
        }
    )
    frame.to_csv(tmp_path / "shop.csv", index=False)
    return frame


@pytest.fixture
def config(tmp_path):
    """Writes a quick config for shop.csv. Keyword arguments replace or add whole sections."""

    def write(target="price", dataset=None, file="shop.yaml", **sections):
        output = {"type": "Dense", "units": 1} | (
            {"activation": "sigmoid"} if target == "sold" else {}
        )
        content = {
            "dataset": {"path": "shop.csv", "target": target}
            | (dataset or {"ignore": "price" if target == "sold" else "sold"}),
            "model": {"layers": [{"type": "Dense", "units": 8, "activation": "relu"}, output]},
            "fit": {"epochs": 20, "learning_rate": 0.03},
        } | sections
        kept = {name: section for name, section in content.items() if section is not None}
        (tmp_path / file).write_text(json.dumps(kept, indent=1, ensure_ascii=False), "utf-8")
        return file

    return write
