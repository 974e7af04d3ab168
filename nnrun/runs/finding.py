"""Finds runs by folder or by a config's name."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path

from nnrun.errors import InputError, refusal, suggest
from nnrun.runs import OUTPUTS
from nnrun.runs.folder import CONFIG, MODEL, RECORD, RunFolder, name_of
from nnrun.runs.studies import StudyFolder, is_study, studies_in

_DEEPEST = 4
# Folders are named in local time, and time zones show up to three dates at one moment. Only the
# runs of the last three need their records read.
_DAYS_AT_ONCE = 3


def runs_below(folder: Path, depth: int = _DEEPEST) -> Iterator[RunFolder]:
    """The run folders at or below a folder, in the order of their paths."""
    if (folder / RECORD).is_file():
        yield RunFolder(folder)
    elif depth and folder.is_dir():
        for name in sorted(os.listdir(folder)):  # noqa: PTH208 - names sort faster than paths
            if not name.startswith("."):
                yield from runs_below(folder / name, depth - 1)


def find_run(reference: str | Path, out: Path = OUTPUTS, unfinished: bool = False) -> RunFolder:
    """A run folder, a study's model, or a config's newest complete run or study.

    `unfinished` prefers a run that is not complete.
    """
    path = Path(reference)
    if is_study(path):
        return _model_of(StudyFolder(path))
    if any((path / name).is_file() for name in (RECORD, MODEL, CONFIG)):
        return RunFolder(path)
    name = name_of(path)
    runs = list(runs_below(out / name, 1)) or list(runs_below(path, 1))
    if not runs:
        names = sorted(folder.name for folder in out.glob("[!.]*/"))
        advice = suggest(name, names) or "Train one with `nnrun train CONFIG`."
        raise refusal(reference, f"This is not a run folder, nor a name in {out}/. {advice}")
    # A damaged newest run is reported, not passed over for an older model.
    last_days = sorted({_day(run) for run in runs})[-_DAYS_AT_ONCE:]
    runs.sort(key=lambda run: (_start(run) if _day(run) in last_days else "", run.path.name))
    runs.reverse()
    wanted = ("running", "interrupted", "failed") if unfinished else ("complete",)
    studies = [] if unfinished else [s for s in studies_in(runs[0].path.parent) if s.record.model]
    study = max(studies, key=lambda each: each.record.created, default=None)
    last_trial = None
    for run in takewhile(lambda run: not study or _start(run) > study.record.created, runs):
        if run.record.status in wanted:
            if unfinished or not run.record.trial:
                return run
            last_trial = last_trial or run  # of a study that has not ended
    return _model_of(study) if study else last_trial or runs[0]


def cross_validated_scores(run: RunFolder) -> dict[str, float]:
    """If it is the final model of a cross-validation, and so has no test rows of its own."""
    studies = studies_in(run.path.resolve().parent) if run.record.trial else []
    own = [
        each.record
        for each in studies
        if each.record.pooled_scores and each.record.model == f"../{run.path.resolve().name}"
    ]
    return max(own, key=lambda record: record.created).pooled_scores if own else {}


def _model_of(study: StudyFolder) -> RunFolder:
    if not study.record.model:
        raise refusal(study.path, "This study has no model, as its trials failed. Run it again.")
    return study.run(study.record.model)


def _day(run: RunFolder) -> str:
    return run.path.name.partition("-")[0]


def _start(run: RunFolder) -> str:
    """In UTC. A damaged record can only tell when it was last written."""
    try:
        return run.record.created
    except InputError:
        return datetime.fromtimestamp((run.path / RECORD).stat().st_mtime, UTC).isoformat()
