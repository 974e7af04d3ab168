"""A sweep or a cross-validation on disk: a folder beside the runs that it is about."""

from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from nnrun.errors import refusal
from nnrun.files import write_text, writing
from nnrun.runs import OUTPUTS
from nnrun.runs.folder import Metrics, RunFolder, name_of
from nnrun.runs.record import UNREADABLE, read_versioned

FORMAT = 1

STUDY = "study.json"
TRIALS = "trials.csv"
LEADERBOARD = "leaderboard.csv"
BEST_CONFIG = "best.yaml"
OUT_OF_FOLD = "predictions.csv"
SETTINGS_PLOT = "plots/settings.png"
FOLDS_PLOT = "plots/folds.png"

Kind = Literal["sweep", "crossval"]


class Spread(BaseModel):
    """A score over seeds or folds."""

    mean: float
    deviation: float | None
    """The sample standard deviation. None for a single value."""
    count: int


class TrialEntry(BaseModel):
    run: str | None
    """Relative to the study's folder. None for a trial that failed before it had a folder."""
    status: str
    error: str | None = None
    settings: dict[str, Any] = {}
    """The values of the swept keys."""
    seed: int
    fold: int | None = None
    """From 1. A fold's own rows are its `test` part."""
    epochs: int = 0
    seconds: float | None = None
    metrics: Metrics = {}


class Standing(BaseModel):
    """One combination of settings, over its seeds."""

    settings: dict[str, Any]
    validation: dict[str, Spread]
    test: dict[str, Spread] = {}
    """For the winner alone, so that nothing is chosen on test rows."""
    run: str
    """The seed with the best validation score, relative to the study's folder."""


class StudyRecord(BaseModel):
    format: int = FORMAT
    kind: Kind
    name: str
    created: str
    """ISO 8601, in UTC."""
    metric: str
    """What a sweep ranks on, or a cross-validation's headline score."""
    trials: list[TrialEntry]
    model: str | None = None
    """The run to predict with, relative to the study's folder: the winner, or the final model."""
    verdict: list[str] = []
    """Sentences on what the figures do and do not show."""

    keys: list[str] = []
    """Of a sweep: the settings that it varies."""
    standings: list[Standing] = []
    """Of a sweep: best first. Only combinations whose seeds are all complete."""

    method: str = ""
    """Of a cross-validation: how the folds were made, such as `5 stratified folds`."""
    fold_scores: dict[str, Spread] = {}
    """Of a cross-validation. Empty where each fold is a single row."""
    pooled_scores: dict[str, float] = {}
    """Of a cross-validation: the scores of all out-of-fold predictions together."""


class StudyFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def record(self) -> StudyRecord:
        try:
            return StudyRecord.model_validate(read_versioned(self.path / STUDY, FORMAT))
        except UNREADABLE as error:
            raise refusal(
                self.path,
                f"This study is damaged: {STUDY} cannot be read. Give its command again, which "
                "reuses the finished runs.",
            ) from error

    def create(self) -> None:
        with writing(self.path):
            (self.path / SETTINGS_PLOT).parent.mkdir(parents=True, exist_ok=True)

    def save(self, record: StudyRecord) -> None:
        write_text(self.path / STUDY, record.model_dump_json(indent=1))
        self.record = record

    def relative(self, run: RunFolder) -> str:
        """How the record names a run, which lies inside the study or beside it."""
        if run.path.is_relative_to(self.path):
            return run.path.relative_to(self.path).as_posix()
        return f"../{run.path.name}"

    def run(self, relative: str) -> RunFolder:
        beside = relative.removeprefix("../")
        # The parent of "." is not in its name.
        parent = self.path.parent if self.path.name else Path("..")
        return RunFolder(self.path / relative if beside == relative else parent / beside)

    def runs(self) -> list[RunFolder]:
        return [self.run(trial.run) for trial in self.record.trials if trial.run]


def study_folder(out: Path, name: str, kind: Kind, identity: str) -> StudyFolder:
    """The same study always has the same folder, so that running it again adds no second one."""
    return StudyFolder(out / name / f"{kind}-{identity[:8]}")


def is_study(path: Path) -> bool:
    return (path / STUDY).is_file()


def studies_in(folder: Path) -> list[StudyFolder]:
    return [StudyFolder(file.parent) for file in folder.glob(f"*/{STUDY}")]


def find_study(reference: str | Path, out: Path = OUTPUTS) -> StudyFolder | None:
    """A study's folder, or the newest study of a config's name, if there is one."""
    path = Path(reference)
    if is_study(path):
        return StudyFolder(path)
    return max(
        studies_in(out / name_of(path)), key=lambda study: study.record.created, default=None
    )
