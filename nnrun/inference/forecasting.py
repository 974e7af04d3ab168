"""A table of series to their next steps, or to forecasts of the rows that training never saw."""

from collections.abc import Callable

import numpy as np

from nnrun.data.examples import Examples
from nnrun.encoders.base import Flags
from nnrun.errors import refusal
from nnrun.heads.forecast import ForecastHead
from nnrun.inputs import Inputs
from nnrun.preprocess.forecasting import flags_for, part_of, table_for
from nnrun.preprocess.prepared import Part
from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.tables.raw import RawTable

Standardised = Callable[[Inputs], np.ndarray]


def next_steps(
    preprocessor: Preprocessor, predict: Standardised, examples: Examples
) -> tuple[RawTable, Inputs, np.ndarray, Flags]:
    window, head = preprocessor.window, preprocessor.head
    assert window and isinstance(head, ForecastHead)
    history = window.history(examples)
    ends = history.panel.newest
    origins = history.origins(ends, np.zeros(len(history.panel)))
    where = np.nonzero(np.ones((len(ends), window.horizon)))
    predicted = head.by_step(origins, predict(inputs := history.inputs(ends)))
    return table_for(history, ends, where), inputs, predicted, flags_for(history, ends, where)


def later_steps(
    preprocessor: Preprocessor, predict: Standardised, examples: Examples
) -> tuple[Part, np.ndarray]:
    """The rows and their forecasts, from rolling origins."""
    window, head = preprocessor.window, preprocessor.head
    assert window and isinstance(head, ForecastHead)
    history = window.history(examples)
    slots = history.panel.slots
    is_later = np.isfinite(history.targets) & (history.panel.steps > window.last_fitted)
    earliest = history.panel.firsts.min() + history.panel.margin
    is_later &= history.panel.steps >= earliest + window.lookback // 2
    rows = np.flatnonzero((slots >= 0) & is_later[slots])
    if not (len(rows) and (part := part_of(history, rows, is_training=False)) and part.origins):
        (last,) = window.step.written(np.array([window.last_fitted]))
        raise refusal(
            examples.table.source,
            f"The model has learnt from rows up to {last}. Give later ones, with the "
            f"{window.lookback:,} steps before them.",
        )
    return part, head.by_step(part.origins.rows, predict(part.inputs))
