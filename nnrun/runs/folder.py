"""One run on disk."""

import csv
import hashlib
import json
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nnrun.errors import InputError, RunError, refusal
from nnrun.files import replacing, write_text, writing
from nnrun.runs import format_1
from nnrun.runs.record import FORMAT, UNREADABLE, RunRecord, read_versioned

if TYPE_CHECKING:
    from filelock import BaseFileLock

CONFIG = "config.yaml"
RECORD = "run.json"
MODEL = "model.keras"
ONNX = "model.onnx"
PREPROCESS = "preprocess.json"
HEAD = "head.json"
ROWS = "rows.npz"
ROW_SCORES = "row_scores.npz"
SEEN = "seen.npz"
NETWORK = "network.json"
HISTORY = "history.csv"
METRICS = "metrics.json"
PREDICTIONS = "predictions.csv"
CHECKPOINT = "checkpoint.npz"
SAMPLE = "sample.npy"
OUT_OF_FOLD = "out_of_fold.npy"
GUIDES = "guides.npz"
PLOTS = "plots"
REPORT = "report.html"
ANALYSIS = "analysis.json"
_LOCK = ".lock"

_NEEDED_WHEN_COMPLETE = (MODEL, PREPROCESS, METRICS)
_ID_LETTERS = "23456789abcdefghjkmnpqrstuvwxyz"

Metrics = dict[str, dict[str, float]]


def new_folder(parent: Path) -> Path:
    """A path `<time>-<id>` that nothing else has."""
    suffix = "".join(secrets.choice(_ID_LETTERS) for _ in range(4))
    path = parent / f"{datetime.now():%Y%m%d-%H%M%S}-{suffix}"
    return new_folder(parent) if path.exists() else path


def name_of(reference: Path) -> str:
    """The name under which runs are kept, given as it is or by its config."""
    if reference.suffix not in (".yaml", ".yml"):
        return str(reference)
    from nnrun.config.draft import read_draft

    with suppress(InputError):
        return str(read_draft(reference).data.get("name", reference.stem))
    return reference.stem


def damaged(path: Path, cause: str) -> InputError:
    return refusal(
        path, f"This run folder is damaged: {cause}. Copy it again, or train from its {CONFIG}."
    )


def _checksums(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}


def _is_locked(path: Path) -> bool:
    try:
        import fcntl

        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (ImportError, OSError) as error:
        return isinstance(error, BlockingIOError)
    return False


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def create(
        cls, path: Path, record: RunRecord, config_text: str, decisions: Mapping[str, bytes]
    ) -> RunFolder:
        """The folder appears together with all that a resume needs."""
        record = record.model_copy(update={"checksums": _checksums(decisions)})
        texts = {CONFIG: config_text.encode(), RECORD: record.model_dump_json(indent=1).encode()}
        with replacing(path) as partial:
            partial.mkdir(parents=True)
            for name, content in (texts | dict(decisions)).items():
                (partial / name).write_bytes(content)
        return cls(path)

    def reopen(self, decisions: Mapping[str, bytes]) -> None:
        """Mark an unfinished run as running. One of an older format now gets today's."""
        for leftover in self.path.glob(".partial-*"):
            leftover.unlink(missing_ok=True)
        added = {
            name: each for name, each in decisions.items() if name not in self.record.checksums
        }
        for name, content in added.items():
            with replacing(self.path / name) as partial:
                partial.write_bytes(content)
        checksums = self.record.checksums | _checksums(added)
        self.update(status="running", error=None, format=FORMAT, checksums=checksums)

    @cached_property
    def record(self) -> RunRecord:
        try:
            return RunRecord.model_validate(read_versioned(self.path / RECORD, FORMAT))
        except UNREADABLE as error:
            raise damaged(self.path, f"{RECORD} cannot be read") from error

    def update(self, **changes: Any) -> None:
        record = self.record.model_copy(update=changes)
        write_text(self.path / RECORD, record.model_dump_json(indent=1))
        self.record = record

    @property
    def status(self) -> str:
        """The record's status, unless the folder shows that it is no longer true."""
        status = self.record.status
        if status == "running" and not self._is_held():
            del self.record  # the run may have ended since it was read
            status = "interrupted" if self.record.status == "running" else self.record.status
        if status == "complete" and self._absent_files():
            return "damaged"
        return status

    def require_complete(self) -> None:
        if (status := self.status) == "damaged":
            raise damaged(self.path, f"{self._absent_files()[0]} is missing")
        if status != "complete":
            remedy = {
                "running": "Wait for it to finish.",
                "pruned": f"A sweep gave it up. To finish it, train from its {CONFIG}.",
                "failed": f"It ended with: {self.record.error}",
            }.get(status, f"Finish it with `nnrun resume {self.path}`.")
            raise refusal(self.path, f"This run is not complete: its status is {status}. {remedy}")

    @contextmanager
    def held(self) -> Iterator[None]:
        """Work on the run. The lock dies with its process, which tells killed from running."""
        lock = self._lock()
        with writing(self.path):
            try:
                lock.acquire(timeout=0.5)  # a listing may be probing it
            except TimeoutError as error:
                message = "This run is still going. Wait for it, or stop it first."
                raise refusal(self.path, message) from error
        try:
            yield
        finally:
            lock.release()

    def _is_held(self) -> bool:
        try:
            with self._lock().acquire(timeout=0):
                return False
        except TimeoutError:
            return True
        except OSError:  # taking the lock needs the right to write, and looking at it does not
            return _is_locked(self.path / _LOCK)

    def _lock(self) -> BaseFileLock:
        from filelock import FileLock

        return FileLock(self.path / _LOCK)

    def _absent_files(self) -> list[str]:
        return [name for name in _NEEDED_WHEN_COMPLETE if not (self.path / name).is_file()]

    def checksum(self, name: str) -> str:
        return hashlib.sha256((self.path / name).read_bytes()).hexdigest()

    def verified(self, name: str) -> bytes:
        """A file's content, provided that it is what training wrote."""
        try:
            content = (self.path / name).read_bytes()
        except OSError as error:
            raise damaged(self.path, f"{name} cannot be read ({error.strerror})") from error
        if hashlib.sha256(content).hexdigest() != self.record.checksums.get(name):
            raise damaged(self.path, f"{name} has changed since training")
        return content

    def code(self) -> dict[str, bytes]:
        """Its copies of the user's Python files, which are only read here."""
        return {name: self.verified(name) for name in self.record.checksums if name.endswith(".py")}

    def preprocessing(self) -> Any:
        """The content of `PREPROCESS`, in today's format. Damage raises one of `UNREADABLE`."""
        content = json.loads(self.verified(PREPROCESS))
        return format_1.preprocessing(content) if self.record.format == 1 else content

    @property
    def metrics(self) -> Metrics:
        """The scores by part, or none for a run that has not got so far."""
        try:
            return json.loads((self.path / METRICS).read_bytes())
        except FileNotFoundError:
            return {}
        except (OSError, ValueError) as error:
            raise damaged(self.path, f"{METRICS} cannot be read") from error

    def read_history(self) -> dict[str, list[float]]:
        """Each column by epoch, with NaN for the epochs that were not validated."""
        try:
            text = (self.path / HISTORY).read_text(encoding="utf-8")
            # A kill may have cut the last line short.
            header, *rows = csv.reader(text[: text.rfind("\n") + 1].splitlines())
            return {name: [float(row[i] or "nan") for row in rows] for i, name in enumerate(header)}
        except (OSError, ValueError, IndexError) as error:
            if self.record.status != "complete":
                return {}
            raise damaged(self.path, f"{HISTORY} cannot be read") from error

    @contextmanager
    def history_writer(self, columns: Sequence[str]) -> Iterator[Callable[[dict[str, Any]], None]]:
        """Starts the history anew. Each row reaches the file at once."""
        path = self.path / HISTORY
        with writing(path), path.open("w", buffering=1, encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, ["epoch", *columns], lineterminator="\n")
            writer.writeheader()
            yield writer.writerow

    def mark_ended(self, status: str, error: str | None = None) -> None:
        """On a full disk this cannot be written, and the run then reads as interrupted."""
        with suppress(RunError):
            self.update(status=status, error=error)

    def summary(self) -> dict[str, Any]:
        """The run as `--json` prints it."""
        status, record = self.status, self.record
        return {
            "run": str(self.path),
            "status": status,
            "epochs": record.epochs,
            "parameters": record.parameters,
            "overrides": record.overrides,
            "metrics": {"train": {}, "validation": {}, "test": {}} | self.metrics,
            "seconds": record.seconds,
            "warnings": record.all_warnings(),
        } | {name: value for name in ("error", "out_of_time") if (value := getattr(record, name))}
