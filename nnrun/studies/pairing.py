"""Whether one group of runs is behind another by more than the luck of the held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nnrun.errors import InputError, RunError
from nnrun.heads import HEADS
from nnrun.inference.held_out import RowScores, stored_answers, stored_row_scores
from nnrun.inference.networks import load_preprocessor
from nnrun.preprocess.units import units_of
from nnrun.runs.folder import RunFolder
from nnrun.scoring.metrics import ROW_SCORES
from nnrun.scoring.uncertainty import paired_test
from nnrun.studies.ranking import sign_of
from nnrun.training.reload import prepare_again, reload_experiment


@dataclass(frozen=True)
class Gap:
    """How far a group is behind the best, and how large a gap noise alone would make."""

    metric: str
    size: float
    noise: float | None

    @property
    def is_beyond_noise(self) -> bool | None:
        return None if self.noise is None else abs(self.size) > self.noise


def row_gap(
    runs: Sequence[RunFolder], best: Sequence[RunFolder], part: str, metric: str
) -> Gap | None:
    """By the verdict's own test, on each row's mean over seeds. None on different rows."""
    if len({run.record.row_fingerprints.get(part) for run in (*runs, *best)}) > 1:
        return None
    by_row = HEADS[best[0].record.data.task].BY_ROW
    metric = metric if metric in by_row else by_row[0]
    found = [[_row_scores(run, part, metric) for run in group] for group in (runs, best)]
    ours, theirs = ([each for each in group if each] for group in found)
    if len(ours + theirs) < len(runs) + len(best) or len(ours[0].values) < 2:
        return None
    # One run may know of groups that the other was not told of.
    units = next((each.units for each in ours + theirs if each.units is not None), None)
    means = [sign_of(metric) * np.mean([s.values for s in each], axis=0) for each in (ours, theirs)]
    noise = paired_test(means[0], means[1], units).noise
    return Gap(metric, float(np.mean(means[0] - means[1])), noise)


def _row_scores(run: RunFolder, part: str, metric: str) -> RowScores | None:
    if stored := stored_row_scores(run, part, metric):
        return stored
    if part != "test" or part not in run.record.data.rows:
        return None
    # Format 1 has the test rows' predictions, and only its data tells which belong together.
    values = ROW_SCORES[metric](*stored_answers(run, load_preprocessor(run).head))
    if not run.record.rows_belong_together:
        return RowScores(values, None)
    try:
        units = units_of(prepare_again(run, *reload_experiment(run, allow_code=True))[0], part)
    except InputError, RunError:
        return None
    return RowScores(values, units.codes if units else None)
