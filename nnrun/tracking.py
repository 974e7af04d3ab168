"""Copies ended runs to MLflow. The run folder is the record, so a tracker that fails costs none."""

import json
import logging
import math
import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from nnrun.errors import missing_extra
from nnrun.runs import folder, studies
from nnrun.runs.folder import RunFolder
from nnrun.runs.studies import StudyFolder
from nnrun.settings import setting_text

# By its own defaults, MLflow would wait minutes for a server that is down, and report its use.
_SETTINGS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ALLOW_FILE_STORE": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
_STATUSES = {"complete": "FINISHED", "failed": "FAILED"}
_IDENTITY, _PARENT, _LONGEST_VALUE = "nnrun.id", "mlflow.parentRunId", 500
_one_at_a_time = threading.Lock()


class Tracker:
    def __init__(self, uri: str, say: Callable[[str], None], confirms: bool = True) -> None:
        if not find_spec("mlflow"):
            raise missing_extra("--mlflow", "mlflow", "mlflow-skinny")
        self._uri, self._say, self._is_down = uri, say, False
        self._confirm: Callable[[str], None] = say if confirms else lambda _: None
        self._client: Any = None

    def log(self, ended: RunFolder | StudyFolder) -> None:
        """What has been logged before is not logged twice."""
        is_run = isinstance(ended, RunFolder)
        with _one_at_a_time:
            try:
                if not self._is_down:
                    self._connect()
                    self._log_run(ended) if isinstance(ended, RunFolder) else self._log_study(ended)
                    self._confirm(f"Logged to MLflow, as {ended.path.name}.")
                    return
                cause = "it failed a moment ago"
            except Exception as error:  # each kind of store fails in ways of its own
                self._is_down = True
                cause = re.sub(r"//[^/@\s]*@", "//", str(error))[:200].rstrip(".")
        again = f"nnrun resume {ended.path} --mlflow URI" if is_run else "the same command"
        self._say(f"Not logged to MLflow: {cause}.\nNothing is lost. To log it later, run {again}")

    def _connect(self) -> None:
        if not self._client:
            for name, value in _SETTINGS.items():
                os.environ.setdefault(name, value)
            from mlflow import MlflowClient

            logging.getLogger("mlflow").setLevel(logging.ERROR)
            self._client = MlflowClient(self._uri)

    def _log_study(self, study: StudyFolder) -> None:
        record = study.record
        scores, settings = {f"pooled_{k}": v for k, v in record.pooled_scores.items()}, {}
        for best in record.standings[:1]:
            parts = {"validation": best.validation, "test": best.test}
            scores = {f"{p}_{k}": v.mean for p, each in parts.items() for k, v in each.items()}
            settings = best.settings
        status = "complete" if record.model else "failed"
        parent = self._write(record.name, study.path, record.created, status, settings, scores, {})
        for run in study.runs():
            if (run.path / folder.RECORD).is_file():
                logged = self._log_run(run)
                if _PARENT not in self._client.get_run(logged).data.tags:  # a reused trial stays
                    self._client.set_tag(logged, _PARENT, parent)

    def _log_run(self, run: RunFolder) -> str:
        record, parts = run.record, run.metrics.items()
        scores = {f"{part}_{name}": value for part, each in parts for name, value in each.items()}
        settings, history = dict(_flattened(record.settings)), run.read_history()
        return self._write(
            record.name, run.path, record.created, run.status, settings, scores, history
        )

    def _write(
        self,
        name: str,
        path: Path,
        created: str,
        status: str,
        settings: Mapping[str, Any],
        scores: Mapping[str, float],
        history: Mapping[str, list[float]],
    ) -> str:
        from mlflow.entities import Metric, Param

        client, ending = self._client, _STATUSES.get(status, "KILLED")
        known = client.get_experiment_by_name(name)
        experiment = known.experiment_id if known else client.create_experiment(name)
        start = int(1000 * datetime.fromisoformat(created).timestamp())
        tags = {_IDENTITY: path.name, "nnrun.folder": str(path.absolute())}
        earlier = client.search_runs([experiment], f"tags.`{_IDENTITY}` = {json.dumps(path.name)}")
        run = earlier[0] if earlier else client.create_run(experiment, start, tags, path.name)
        if run.info.status != ending:
            epochs = history.get("epoch", [])
            metrics = [Metric(_key(key), value, start, 0) for key, value in scores.items()] + [
                Metric(_key(key), value, start, int(epoch))
                for key in history.keys() - {"epoch"}
                for epoch, value in zip(epochs, history[key], strict=True)
                if math.isfinite(value)
            ]
            params = [Param(_key(k), setting_text(v)[:_LONGEST_VALUE]) for k, v in settings.items()]
            client.log_batch(run.info.run_id, metrics, params, synchronous=True)
            for file in (folder.REPORT, folder.CONFIG, studies.BEST_CONFIG, studies.TRIALS):
                if (path / file).is_file():
                    client.log_artifact(run.info.run_id, path / file)
            end = int(1000 * max(each.stat().st_mtime for each in path.iterdir()))
            client.set_terminated(run.info.run_id, ending, end)
        return str(run.info.run_id)


def _flattened(settings: Mapping[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, dict) and not above:
            yield from _flattened(value, f"{above}{key}.")
        else:
            yield f"{above}{key}", value


def _key(name: str) -> str:
    """A target's or a column's name may have characters that MLflow refuses."""
    return re.sub(r"[^\w.\- ]|\.(?=\.)", "_", name)[:240]
