"""With very many classes, a run's own dump keeps two probabilities of a row, and not all."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from nnrun import scratch
from nnrun.heads.base import dumped_numbers
from nnrun.scoring.metrics import NOT_KEPT, of_class

MOST_CLASSES_KEPT = 1_000
# Each is the probability of the class that another column names.
_KEPT = {"prediction_probability": "prediction", "truth_probability": "truth"}

# A dump's column of labels as positions among the classes.
Codes = Callable[[pa.ChunkedArray], np.ndarray]


def is_brief(dump: pa.Table, columns: list[str]) -> bool:
    """`columns` are those of all the probabilities."""
    names = {*dump.column_names}
    return names >= {*_KEPT} and names.isdisjoint(columns)


def shortened(dump: pa.Table, columns: list[str], codes_of: Codes) -> pa.Table:
    given, brief = dumped_numbers(dump, columns).astype(np.float32), dump.drop_columns(columns)
    for name, labels in _KEPT.items():
        shares = pa.array(of_class(given, codes_of(dump[labels]))).cast(dump[columns[0]].type)
        brief = brief.add_column(brief.column_names.index("flags"), name, shares)
    return brief


def probabilities(dump: pa.Table, classes: int, codes_of: Codes) -> np.ndarray:
    answers = scratch.zeros((len(dump), classes), np.float32)
    answers[:] = NOT_KEPT
    for name, labels in _KEPT.items():
        rows = np.flatnonzero((codes := codes_of(dump[labels])) >= 0)
        answers[rows, codes[rows]] = dumped_numbers(dump, [name])[rows, 0]
    return answers
