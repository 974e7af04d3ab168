"""Which runs may go to free the disk, and their removal."""

import json
import secrets
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from nnrun.errors import InputError
from nnrun.files import writing
from nnrun.runs import folder, studies
from nnrun.runs.finding import find_run
from nnrun.runs.folder import RunFolder
from nnrun.runs.record import UNREADABLE

_OWN_FILES = (
    *(folder.CONFIG, folder.RECORD, folder.ONNX, folder.HISTORY, folder.METRICS),
    *(folder.PREDICTIONS, folder.CHECKPOINT, folder.OUT_OF_FOLD, folder.ROW_SCORES),
    *(folder.PLOTS, folder.REPORT, folder.ANALYSIS, folder.MODEL, folder.GUIDES, folder.HEAD),
    *("sample.npy", "sample_[0-9]*.npy", ".lock", ".partial-*", ".DS_Store", "__pycache__"),
)


@dataclass(frozen=True)
class Fate:
    run: RunFolder
    kept_as: str | None
    """Why it stays. None if it may go."""

    @property
    def size(self) -> int:
        walk = self.run.path.walk()
        return sum((above / name).lstat().st_size for above, _, names in walk for name in names)


def fates(home: Path, keep: int) -> list[Fate]:
    """Of the runs of one name, oldest first. Links are not followed."""
    runs = sorted(_runs_in(home), key=lambda run: run.record.created)
    reasons: dict[Path, str] = {}
    complete = [run for run in runs if run.status == "complete" and not run.record.trial]
    newest = complete[-keep:] if keep else []
    if newest:
        later = runs[runs.index(newest[-1]) + 1 :]
        reasons |= {run.path: "can be resumed" for run in later if run.status == "interrupted"}
        reasons |= dict.fromkeys([run.path for run in newest], "among the newest")
        reasons[find_run(home.name, home.parent).path] = "what the name stands for"
    ended = studies.studies_in(home)
    begun = [*home.glob("sweep-*/"), *home.glob("crossval-*/")]
    if not all(map(studies.is_study, begun)) or any(run.status == "running" for run in runs):
        listed = {run.path for study in ended for run in study.runs()}
        is_live = any(run.status == "running" and run.record.trial for run in runs)
        trials = (run for run in runs if run.record.trial and (is_live or run.path not in listed))
        reasons |= {run.path: "of a study that has not ended" for run in trials}
    for study in ended:
        if model := study.record.model:
            role = "winner of" if study.record.kind == "sweep" else "final model of"
            reasons[study.run(model).path] = f"{role} {study.path.name}"
        runs += [run for each in _folders_in(study.path) for run in _runs_in(each)]
    return [Fate(run, _protected(run) or reasons.get(run.path)) for run in runs]


def homes_in(out: Path) -> list[Path]:
    return [each for each in _folders_in(out) if next(_runs_in(each), None)]


def remove(run: RunFolder) -> None:
    """It vanishes at once, so that no half of a run is ever seen."""
    aside = run.path.with_name(f".partial-{secrets.token_hex(4)}")
    with run.held(), writing(run.path):
        run.path.rename(aside)
    shutil.rmtree(aside)


def _folders_in(path: Path) -> list[Path]:
    return sorted(each for each in path.glob("[!.]*/") if not each.is_symlink())


def _runs_in(home: Path) -> Iterator[RunFolder]:
    for run in map(RunFolder, _folders_in(home)):
        try:
            if run.record:
                yield run
        except InputError:  # damaged, or something else altogether
            continue


def _protected(run: RunFolder) -> str | None:
    if run.status == "running":
        return "running"
    if not fnmatch(run.path.name, "[0-9]" * 8 + "-" + "[0-9]" * 6 + "-????"):
        return "renamed by hand"
    logs = (each.get("log_dir", "") for each in run.record.settings["fit"].get("callbacks", ()))
    own = {*run.record.checksums, folder.PREPROCESS, *logs}
    own = {part for name in own for part in Path(name).parts[:1]}
    own |= {f"{folder.PLOTS}/{name}.png" for name in _plot_names(run)}
    for path in sorted([*run.path.iterdir(), *run.path.glob(f"{folder.PLOTS}/[!.]*")]):
        name = path.relative_to(run.path).as_posix()
        if name not in own and not any(fnmatch(name, each) for each in _OWN_FILES):
            return f"holds {name}, which nnrun did not write"
    return None


def _plot_names(run: RunFolder) -> list[str]:
    try:
        plots = json.loads((run.path / folder.ANALYSIS).read_bytes())["plots"]
        return [plot["name"] for plot in plots]
    except UNREADABLE:
        return ["history"]
