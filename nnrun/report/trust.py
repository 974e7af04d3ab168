"""How far the answers hold: the coverage of intervals, and the segments that fare worse."""

from contextlib import suppress

import numpy as np

from nnrun.errors import InputError
from nnrun.inference.evaluation import segments_of
from nnrun.inference.guides import Guides
from nnrun.inference.intervals import Intervals
from nnrun.limits import rows_per_batch
from nnrun.preprocess.prepared import Prepared
from nnrun.preprocess.units import Units
from nnrun.report.analysis import Coverage
from nnrun.report.evidence import Scored
from nnrun.scoring.segments import OTHERS, Segment, grouping
from nnrun.seeds import sample_positions
from nnrun.tables.parsing import MEDIA

_LEVEL = 0.9
_MOST_ROWS, _MOST_COLUMNS, _SEGMENTS_SHOWN = 10_000, 100, 8


def coverage(prepared: Prepared, scored: Scored, guides: Guides) -> Coverage | None:
    if scored.part != "test" or "errors" not in guides.arrays:
        return None
    part = prepared.parts["test"]
    truth, predicted = part.by_input(scored.truth), part.by_input(scored.predicted)
    with suppress(InputError):  # too few validation rows
        intervals = Intervals.of(prepared.preprocessor.head, guides, _LEVEL)
        lower, upper = intervals.bounds(part.inputs, predicted)
        is_inside = ((lower <= truth) & (truth <= upper))[np.isfinite(truth)]
        return Coverage(level=_LEVEL, covered=is_inside.mean())
    return None


def weak_segments(prepared: Prepared, scored: Scored, units: Units | None) -> list[Segment] | None:
    head, types = prepared.preprocessor.head, prepared.preprocessor.required
    names = [name for name, each in types.items() if each.kind not in (*MEDIA, "tags")]
    if scored.part == "train" or not names:
        return None
    most = min(_MOST_ROWS, rows_per_batch(scored.predicted.shape[1]))
    rows = sample_positions(len(scored.truth), most)
    table = prepared.rows_of(scored.part).examples.table.take(rows)
    groupings = {name: grouping(table, name, types[name]) for name in names[:_MOST_COLUMNS]}
    codes = units.codes[rows] if units else None
    found = segments_of(head, groupings, scored.truth[rows], scored.predicted[rows], codes)
    worse = [each for each in found if each.is_worse and each.value != OTHERS]
    worse.sort(key=lambda each: -abs(each.score / each.overall - 1) * each.rows**0.5)
    return worse[:_SEGMENTS_SHOWN]
