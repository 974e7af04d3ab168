"""Which columns matter: to the network, and to the target on their own."""

import numpy as np

from nnrun.encoders.base import Column
from nnrun.heads.base import Head
from nnrun.inputs import Inputs
from nnrun.report.analysis import Importance
from nnrun.report.evidence import Predict, Sample
from nnrun.scoring.metrics import HIGHER_IS_BETTER, SCORERS
from nnrun.seeds import Stream, generator

_MULTIPLICATIONS = 3e9  # for all shuffled copies together
_FEWEST_ROWS, _MOST_REPEATS, _MOST_COLUMNS = 50, 5, 200
_ROWS_PER_BIN, _MOST_BINS = 10, 10


def relatedness(column: Column, truth: np.ndarray) -> float:
    """The share of the target's variance between the column's bins, beyond that of chance."""
    bins = np.nan_to_num(column.values, nan=np.inf)
    if column.kind != "category":
        count = min(max(len(bins) // _ROWS_PER_BIN, 2), _MOST_BINS)
        bins = np.searchsorted(np.sort(bins)[np.arange(1, count) * len(bins) // count], bins)
    _, codes, sizes = np.unique(bins, return_inverse=True, return_counts=True)
    centred = truth - truth.mean()
    if not (total := np.square(centred).sum()) or len(sizes) == len(bins):
        return 0.0
    within = 1 - (np.square(np.bincount(codes, centred)) / sizes).sum() / total
    return float(1 - within * (len(bins) - 1) / (len(bins) - len(sizes)))


def most_related(columns: list[Column], truth: np.ndarray, count: int) -> list[Column]:
    return sorted(columns, key=lambda column: -relatedness(column, truth))[:count]


def permutation_importance(
    sample: Sample, head: Head, predict: Predict, parameters: int
) -> Importance:
    """All inputs that come from one column are shuffled together."""
    columns, truth = sample.columns, sample.truth
    if len(columns) > _MOST_COLUMNS:
        columns = most_related(columns, truth.reshape(len(truth), -1)[:, 0], _MOST_COLUMNS)
    affordable = max(_FEWEST_ROWS, int(_MULTIPLICATIONS / (max(parameters, 1) * len(columns))))
    inputs, truth = sample.inputs.take(slice(affordable)), truth[:affordable]
    repeats, metric = min(affordable // len(truth), _MOST_REPEATS), head.sensitive_score(truth)

    random, again = generator(0, Stream.REPORT), np.tile(np.arange(len(truth)), repeats)
    donors = np.concatenate([random.permutation(len(truth)) for _ in range(repeats)])
    copies, truths = inputs.take(again), truth[again]
    intact = SCORERS[metric](truth, predict(inputs))

    def harm(column: Column) -> float:
        shuffled = Inputs(copies | {column.input: copies[column.input].copy()})
        shuffled[column.input][:, column.span] = inputs[column.input][donors, column.span]
        change = float(np.nan_to_num(SCORERS[metric](truths, predict(shuffled)) - intact))
        return -change if metric in HIGHER_IS_BETTER else change

    harms = sorted(((column.name, harm(column)) for column in columns), key=lambda pair: -pair[1])
    return Importance(part=sample.part, rows=len(truth), metric=metric, by_column=dict(harms))
