"""What must hold for any table: sound splits, round trips, and nothing fitted on test rows."""

from datetime import date

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from nnrun.config.loading import load_config
from nnrun.data.examples import Dataset, Examples, table_of
from nnrun.data.splits import Splitter
from nnrun.errors import InputError
from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.tables.raw import from_records
from nnrun.training.prepare import prepare

CODES = st.lists(st.integers(0, 9), min_size=12, max_size=80).map(np.array)
SIZES = st.sampled_from([0, 0.1, 0.3, 3])
ROW = st.fixed_dictionaries(
    {
        "amount": st.none() | st.floats(-1e12, 1e12),
        "kind": st.none() | st.sampled_from(["a", "A ", "b", "NA", "é", "=1"]),
        "day": st.none() | st.dates(date(1000, 1, 1)).map(str),
        "y": st.floats(-1e6, 1e6),
    }
)
TABLES = st.lists(ROW, min_size=10, max_size=20)
SCALES = st.sampled_from(["standard", "minmax", "robust", "none"])


def config_with(**sections):
    columns = {"amount": "number", "kind": "category", "day": "date"}
    dataset = {"path": "-", "target": "y", "columns": columns}
    return load_config({"dataset": dataset, **sections})


@given(CODES, st.sampled_from(["classes", "groups", "times"]), SIZES, SIZES, st.integers(0, 99))
def test_splits_are_disjoint_complete_and_keep_their_promise(codes, role, test, validation, seed):
    splitter, rows = Splitter(config_with(seed=seed), **{role: codes}), np.arange(len(codes))
    try:
        split = splitter.split(rows, test, validation)
    except InputError:
        assume(role == "classes")  # too few groups or moments
        raise
    parts = [split.train, split.validation, split.test]
    assert sorted(np.concatenate(parts)) == list(rows)
    assert (len(split.test) > 0, len(split.validation) > 0) == (test > 0, validation > 0)
    values = [set(codes[part]) for part in parts]
    if role == "classes":
        assert len(values[0]) == min(len(set(codes)), len(split.train))
    else:
        assert sum(map(len, values)) == len(set(codes))
    if role == "times":
        assert [time for part in values for time in sorted(part)] == sorted(set(codes))
    if role == "groups":
        assert len(set(zip(codes, splitter.folds(rows, 4), strict=True))) == len(set(codes))


def prepared(rows, scale):
    rows = [rows[0] | {"y": rows[1]["y"] + 1}, *rows[1:]]  # a constant target is refused
    dataset = Dataset(Examples(from_records(rows, "t")), ["y"], "", task="regression")
    split = {"shuffle": False, "test": 3, "validation": 0, "keep_copies_together": False}
    return prepare(config_with(split=split, preprocess={"scale": scale}), dataset)


@given(TABLES, SCALES)
def test_preprocessing_survives_json_and_treats_a_row_alike_alone_or_in_a_batch(rows, scale):
    original = prepared(rows, scale)
    restored = Preprocessor.model_validate_json(original.preprocessor.model_dump_json())
    assert restored.model_dump() == original.preprocessor.model_dump()
    expected = np.concatenate([part.inputs["table"] for part in original.parts.values()])
    alone = [restored.encode(Examples(from_records([row], "t")))[0]["table"] for row in rows]
    assert np.isfinite(expected).all()
    np.testing.assert_array_equal(np.concatenate(alone), expected)

    truth, (scaling,) = original.parts["train"].truth, restored.head.scalings
    decoded = restored.head.decode(scaling.apply(truth))
    assert decoded == pytest.approx(truth, abs=1e-6 * scaling.spread, rel=1e-9)


def assert_fitted_alike(before, after):
    assert before.preprocessor.model_dump() == after.preprocessor.model_dump()
    assert before.columns == after.columns
    np.testing.assert_array_equal(
        *(each.parts["train"].inputs["table"] for each in (before, after))
    )


@given(TABLES, st.lists(ROW, min_size=3, max_size=3), SCALES)
def test_changing_the_test_rows_changes_nothing_fitted(rows, others, scale):
    assert_fitted_alike(prepared(rows, scale), prepared(rows[:-3] + others, scale))


@given(st.integers(0, 999), st.sampled_from(["still", "copy", "code", "flag", "gene", "born", "y"]))
def test_changing_the_test_rows_changes_no_choice_of_columns(seed, changed):
    random, count = np.random.default_rng(seed), 100
    y = random.normal(size=count).round(3)
    columns = {
        "x": random.normal(size=count),
        "still": np.ones(count),
        "copy": y,
        "code": np.array([f"c{n}" for n in range(count)]),
        "flag": random.choice(["yes", "no"], count),
        "gene": random.choice(["AA", "bb"], count),
        "born": np.array([f"31.01.{n}" for n in random.integers(40, 60, count)]),
        "y": y,
    }
    # Each would change its column's fate, if the choice could see the test rows.
    others = {"code": "same", "flag": "1", "gene": "Aa", "born": "31.01.80"}
    test_rows = [others[changed]] * 60 if changed in others else random.normal(size=60)

    def chosen(columns):
        config = load_config(
            {
                "dataset": {"path": "-", "target": "y"},
                "split": {"shuffle": False, "test": 60, "validation": 0},
            }
        )
        return prepare(config, Dataset(Examples(table_of("t", columns, count)), ["y"], ""))

    before = chosen(columns)
    assert {*before.columns.left_out} == {"still", "copy", "code"}
    assert_fitted_alike(
        before, chosen(columns | {changed: np.r_[columns[changed][:40], test_rows]})
    )
