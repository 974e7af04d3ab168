"""Compares runs: the settings that differ, scores over seeds, and whether a gap is noise."""

import copy
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nnrun.config.schema import START
from nnrun.data.examples import fingerprint
from nnrun.errors import Problems, refusal
from nnrun.inference.held_out import stored_answers
from nnrun.inference.networks import load_preprocessor
from nnrun.runs.finding import find_run
from nnrun.runs.folder import RECORD, RunFolder
from nnrun.runs.studies import Spread
from nnrun.settings import setting_text
from nnrun.studies import ranking
from nnrun.studies.listing import runs_at
from nnrun.studies.pairing import Gap, row_gap
from nnrun.wording import counted, listed

_SPREAD_RATIO = 1.5


@dataclass(eq=False)
class Group:
    """Runs that differ by their seeds alone."""

    runs: list[RunFolder]
    settings: dict[str, Any]
    """Those in which the groups differ."""
    validation: dict[str, Spread]
    test: dict[str, Spread]
    has_same_rows: bool = True
    """Whether it was scored on the same rows as the best group."""
    seed_gap: Gap | None = None
    """On the validation rows, against the noise of seeds."""
    row_gap: Gap | None = None
    """On the test rows, against the noise of which rows they happen to be."""

    def rows(self, part: str) -> set[str | None]:
        return {run.record.row_fingerprints.get(part) for run in self.runs}


@dataclass(frozen=True)
class Comparison:
    metric: str
    groups: list[Group]
    """Best first, on validation scores."""
    notes: list[str]


def gather_runs(references: Sequence[str], out: Path) -> list[RunFolder]:
    """A name stands for its newest run, or, if it is all that is given, for all its runs."""
    problems, runs = Problems(), []
    for reference in references:
        path = Path(reference)
        holds_runs = path.is_dir() and not (path / RECORD).is_file() and not (out / path).is_dir()
        with problems.gathering():
            if holds_runs or (len(references) == 1 and not (path / RECORD).is_file()):
                runs += [run for run in runs_at(reference, out) if _is_complete(run)]
            else:
                runs.append(find_run(reference, out))
                runs[-1].require_complete()
    problems.raise_any()
    runs = list({run.path.resolve(): run for run in runs}.values())
    if len(runs) < 2:
        found = counted(len(runs), "complete run")
        message = f"Found {found}. Give two or more, as `nnrun runs` lists them."
        raise refusal(" ".join(references), message)
    return runs


def _is_complete(run: RunFolder) -> bool:
    with Problems().gathering():
        return run.status == "complete"
    return False


def compare(runs: Sequence[RunFolder], metric: str | None = None) -> Comparison:
    data = runs[0].record.data
    for run in runs:
        if not _predict_the_same(run, runs[0]):
            raise refusal(
                run.path,
                f"This run predicts something else than {runs[0].path}, or in other units, so "
                "their scores cannot be compared. List both with `nnrun runs`.",
            )
    is_one_loss = ranking.share_a_loss(run.record.settings for run in runs)
    metric = ranking.choose_metric(metric, "--metric", data.task, data.targets, is_one_loss)
    positives = {[*run.record.data.classes][1] for run in runs if len(run.record.data.classes) == 2}
    if metric == "f1" and len(positives) > 1:
        message = f"The f1 of these runs is about different classes: {listed(sorted(positives))}."
        raise refusal("--metric", f"{message} Choose another, or give them one `dataset.positive`.")
    groups = sorted(_groups(runs), key=lambda group: ranking.cost(group.validation, metric))
    for group in groups[1:]:
        _measure(group, groups[0], metric)

    notes = []
    if repeats := len(runs) - sum(len(group.runs) for group in groups):
        notes.append(f"Left out {counted(repeats, 'run')} with another's settings and seed.")
    if any(metric not in group.validation for group in groups):
        notes.append(f"Runs with no validation {metric} come last, whatever their test score.")
    if any(len(group.rows("validation")) > 1 for group in groups):
        notes.append("Seeds were scored on different rows, so their spread includes the split's.")
    return Comparison(metric, groups, notes)


def _predict_the_same(one: RunFolder, other: RunFolder) -> bool:
    ours, theirs = one.record, other.record
    if (ours.data.task, ours.data.targets) != (theirs.data.task, theirs.data.targets):
        return False
    if len({run.settings.get("forecast", {}).get("horizon") for run in (ours, theirs)}) > 1:
        return False
    if ours.fingerprint == theirs.fingerprint:
        return True
    low, high = sorted(map(_spread, (one, other)))
    is_like = load_preprocessor(one).head.is_like(load_preprocessor(other).head)
    return is_like and not (low and (high > _SPREAD_RATIO * low or _are_rescaled(one, other)))


def _are_rescaled(*runs: RunFolder) -> bool:
    """Whether the test rows are the same ones, with their target in other units."""
    if any("test" not in run.record.data.rows for run in runs):
        return False
    ours, theirs = (stored_answers(run, load_preprocessor(run).head)[0][:, 0] for run in runs)
    if len(ours) != len(theirs) or len(ours) < 5 or not (ours.std() and theirs.std()):
        return False
    is_in_step = np.corrcoef(ours, theirs)[0, 1] > 0.9999
    return bool(is_in_step and np.abs(ours - theirs).mean() > 0.02 * ours.std())


def _spread(run: RunFolder) -> float:
    """The standard deviation of a number target, which hints at its unit. Else 0."""
    scores = run.metrics["train"]
    return scores["rmse"] / math.sqrt(1 - scores["r2"]) if scores.get("r2", 1) < 1 else 0


def _groups(runs: Sequence[RunFolder]) -> list[Group]:
    by_settings: dict[str, dict[str, RunFolder]] = {}
    for run in sorted(runs, key=lambda run: run.record.created):
        record = run.record
        repeat = f"{record.settings['seed']} {record.row_fingerprints}"
        by_settings.setdefault(json.dumps(_recipe(run), sort_keys=True), {})[repeat] = run
    members = [list(repeats.values()) for repeats in by_settings.values()]
    differing = dict(_differences([_recipe(group[0]) for group in members]))
    if any(key.startswith("dataset.") for key in differing):
        differing.pop("data", None)  # the settings have said so already
    return [
        Group(
            group,
            {key: values[index] for key, values in differing.items()},
            ranking.spreads([run.metrics.get("validation", {}) for run in group]),
            ranking.spreads([run.metrics.get("test", {}) for run in group]),
        )
        for index, group in enumerate(members)
    ]


def _recipe(run: RunFolder) -> dict[str, Any]:
    """What makes a run other than a repeat."""
    settings = copy.deepcopy(run.record.settings)
    del settings["name"], settings["seed"]
    for section, key in (("split", "seed"), ("fit", "verbose"), ("fit", "threads")):
        settings[section].pop(key, None)
    checksums = run.record.checksums
    code = [checksums[name] for name in sorted(checksums) if name.endswith(".py")]
    contents = {"code": code and fingerprint(*code), "start": checksums.get(START)}
    contents["data"] = run.record.fingerprint
    return settings | {name: content[:8] for name, content in contents.items() if content}


def _differences(values: list[Any], key: str = "") -> Iterator[tuple[str, list[Any]]]:
    """The dotted keys at which the values differ. Things of different kinds differ as wholes."""
    if all(value == values[0] for value in values):
        return
    if len({_kind(value) for value in values}) > 1 or _kind(values[0]) is None:
        yield key, values
    elif isinstance(values[0], list):
        for index, items in enumerate(zip(*values, strict=True)):
            yield from _differences(list(items), f"{key}.{index}")
    else:
        for name in dict.fromkeys(name for value in values for name in value):
            yield from _differences(
                [value.get(name) for value in values], f"{key}.{name}".lstrip(".")
            )


def _kind(value: Any) -> str | None:
    if isinstance(value, dict):
        return str(value.get("type", "mapping"))
    is_stack = isinstance(value, list) and value and all(isinstance(each, dict) for each in value)
    return setting_text([*map(_kind, value)]) if is_stack else None


def _measure(group: Group, best: Group, metric: str) -> None:
    group.has_same_rows = all(group.rows(p) == best.rows(p) for p in ("validation", "test"))
    if metric in group.validation and metric in best.validation:
        ours, theirs = group.validation[metric], best.validation[metric]
        group.seed_gap = Gap(
            metric, abs(ours.mean - theirs.mean), ranking.seed_margin(ours, theirs)
        )
    group.row_gap = row_gap(group.runs, best.runs, "test", metric)


def plot_curves(comparison: Comparison, path: Path) -> None:
    """Of the ranking score if every history follows it, else of another that they all do."""
    from nnrun.report import study_plots

    curves = {}
    for rank, group in enumerate(comparison.groups, 1):
        values = (setting_text(value) for value in group.settings.values() if value is not None)
        curves[f"#{rank} {', '.join(values)}"] = [run.read_history() for run in group.runs]
    histories = [history for group in curves.values() for history in group]
    wanted = (
        comparison.metric,
        ranking.default_metric(comparison.groups[0].runs[0].record.data.task),
    )
    score = next((name for name in wanted if all(name in each for each in histories)), "loss")
    study_plots.plot_curves(curves, score, path)
