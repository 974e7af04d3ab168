"""What holds for every kind of head. A new kind needs an entry in `TARGETS`."""

import json
from dataclasses import FrozenInstanceError
from typing import get_args

import numpy as np
import pyarrow as pa
import pytest
from pydantic import TypeAdapter

from nnrun.config.fields import Task
from nnrun.config.keras_specs import OWN_METRICS
from nnrun.config.loading import load_config
from nnrun.data.examples import Dataset, Examples, table_of
from nnrun.data.splits import Split
from nnrun.heads import HEADS, AnyHead
from nnrun.heads.base import Output, dumped_numbers
from nnrun.scoring.metrics import HIGHER_IS_BETTER, ROW_SCORES, SCORERS
from nnrun.studies.ranking import sign_of

ROWS = 60
X = np.random.default_rng(0).normal(size=(ROWS, 2)).astype("f")
TRAIN, TEST = np.arange(1, 45), np.arange(45, ROWS)

# The task, and its target columns as a function of X. The first row gets no target.
TARGETS = {
    "two classes": ("classification", {"y": np.where(X[:, 0] > 0, "yes", "no")}),
    "three classes": (
        "classification",
        {"y": np.array(["=a", "b", "c"])[np.digitize(X[:, 0], [-0.4, 0.4])]},
    ),
    "a number": ("regression", {"y": 1e4 + 300 * X[:, 0]}),
    "two numbers": ("regression", {"y": 5 * X[:, 0], "z": X[:, 1] / 100}),
    "two labels": ("multilabel", {"y": (X[:, 0] > 0).astype(str), "z": (X[:, 1] > 0).astype(str)}),
}


def fit(task, columns):
    table = table_of("t", {name: [None, *each[1:]] for name, each in columns.items()}, ROWS)
    config = load_config({"dataset": {"path": "-", "target": [*columns]}})
    target = HEADS[task].read(config, Dataset(Examples(table), [*columns], "", task=task))
    config = HEADS[task].resolve(config, Output("model"))
    return config, table, target, *target.fit(config, Split(TRAIN, TRAIN[:0], TEST))


def test_every_kind_is_tried_and_can_be_asked_for():
    assert (
        {task for task, _ in TARGETS.values()} == set(HEADS) - {"forecast"} == set(get_args(Task))
    )
    assert {name for head in HEADS.values() for name in head.SCORES} == {*OWN_METRICS} == {*SCORERS}


@pytest.mark.parametrize("name", TARGETS)
def test_the_contract(name):
    config, table, target, fitted, truth = fit(*TARGETS[name])
    stored = TypeAdapter(AnyHead)
    head = stored.validate_json(stored.dump_json(fitted))
    assert head == fitted
    with pytest.raises(FrozenInstanceError):
        head.task = "other"
    np.testing.assert_array_equal(head.truth(table), truth)
    np.testing.assert_array_equal(head.truth(table.take([7])), truth[[7]])
    assert head.is_known(truth).tolist() == target.is_known.tolist() == [False] + [True] * 59

    # A network that gives just what it is asked for has perfect scores.
    table, truth = table.take(np.arange(1, ROWS)), truth[1:]
    _, objective = head.objective(config, Output("model"), truth)
    outputs, units = objective.targets(truth), head.output_layer["units"]
    if objective.classes:
        outputs = np.eye(objective.classes, dtype="f")[outputs][:, -units:]
    assert outputs.shape[1] == units and units in objective.widths
    predicted = head.decode(outputs)
    assert objective.predicted(outputs) == pytest.approx(predicted, rel=1e-5, abs=1e-5)
    scores = head.score(truth, predicted)
    assert {*scores} == {name for name in head.score_names(head.names) if "rmsle" not in name}
    assert {*head.FOLLOWED, *head.BY_ROW} <= {*head.SCORES} and {*head.BY_ROW} <= {*ROW_SCORES}
    for score in {*head.SCORES} - {"rmsle"}:  # which a log target adds
        assert scores[score] == pytest.approx(int(score in HIGHER_IS_BETTER), abs=1e-3)
        assert sign_of(score) == sign_of(f"{score}_of_a_target") == 1 - 2 * round(scores[score])

    dump = pa.table({k: v.cast("string") for k, v in head.dump(predicted, truth, table).items()})
    assert head.dumped_truth(dump) == pytest.approx(truth)
    assert dumped_numbers(dump, head.predicted_columns) == pytest.approx(predicted)
    assert not any("truth" in column for column in head.dump(predicted, None, table))
    assert json.loads(json.dumps(head.describe()))["output"]
    assert head.signals(truth, np.random.default_rng(0)).shape[0] == len(truth)

    guess, linear, _ = head.baselines(X[TRAIN], truth[TRAIN - 1], X[TEST], seed=0)
    losses = [
        head.score(truth[TEST - 1], each.predicted)[head.BY_ROW[0]] for each in (guess, linear)
    ]
    assert losses[1] < losses[0] / 1.5


@pytest.mark.parametrize("name", TARGETS)
def test_a_head_learns_nothing_from_the_test_rows(name):
    task, columns = TARGETS[name]
    changed = {
        key: np.r_[values[: TEST[0]], [values[1]] * len(TEST)] for key, values in columns.items()
    }
    assert fit(task, changed)[3] == fit(task, columns)[3]
