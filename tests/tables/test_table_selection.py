from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nnrun.errors import InputError
from nnrun.tables.categories import parse_categories
from nnrun.tables.inference import infer_type
from nnrun.tables.leaks import find_leaks
from nnrun.tables.parsing import ColumnType, parse_numbers
from nnrun.tables.raw import ReadOptions, from_frame
from nnrun.tables.reading import read_table
from nnrun.tables.selection import choose_features
from nnrun.tables.task import infer_task

SHARED = Path(__file__).parents[3] / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the public tables are not here")

ROWS = 300
A, B, NOISE = np.random.default_rng(0).normal(size=(3, ROWS)).round(4)
CLASSES = (A > 0).astype(int)
COUNTER = np.arange(ROWS)


def training_rows(count):
    return np.sort(np.random.default_rng(1).permutation(count)[: count * 2 // 3])


def left_out(columns, target=NOISE, kinds=None):
    picks = training_rows(len(target))
    table = from_frame(pd.DataFrame(columns)).take(picks)
    classification = target.dtype.kind == "i"
    chosen = choose_features(table, table.names, {"y": target[picks]}, classification, kinds or {})
    assert {*chosen.types, *chosen.left_out} == set(columns)
    return {name: omission.kind for name, omission in chosen.left_out.items()}


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("Unnamed: 0", COUNTER * 7, "id"),
        ("instant", COUNTER + 1, "id"),
        ("shuffled", COUNTER * 7 % ROWS + 5000, "id"),
        ("customerID", COUNTER * 977, "id"),
        ("order_id", [*map(str, range(ROWS - 9)), *"abcdefghi"], "id"),
        ("invoice_no", COUNTER * 977, "id"),
        ("token", [f"X{n}" for n in COUNTER], "id"),
        ("comment", [f"remark{n * 3 // 4}" for n in COUNTER], "text"),
        ("same", [5] * ROWS, "constant"),
        ("spelt", ["red", "Red "] * (ROWS // 2), "constant"),
        ("nothing", ["NA", None] * (ROWS // 2), "empty"),
        ("ticked", ["x", None] * (ROWS // 2), None),
        ("weight", B, None),
        ("pipe ID", np.abs(B), None),
        ("income", COUNTER * 977, None),
        ("price_index", COUNTER * 977, None),
        ("built", COUNTER + 1700, None),
        ("day", COUNTER + 1, None),
        ("when", pd.date_range("2020-01-01", periods=ROWS), None),
        ("store_id", COUNTER % 7, None),
        ("paid", COUNTER * 977, None),
    ],
)
def test_what_is_left_out(name, cells, kind):
    assert left_out({"a": A, name: cells}).get(name) == kind


def test_a_lone_counter_is_the_feature():
    assert left_out({"x": COUNTER + 1}) == {}


def test_a_rare_value_in_a_long_table_is_not_a_constant():
    rare = np.zeros(90_000)
    rare[training_rows(len(rare))[7]] = 1
    assert left_out({"rare": rare}, np.resize(NOISE, len(rare))) == {}


def test_names_that_repeat_in_a_long_table_are_a_category():
    shops = [f"shop {n}" for n in np.random.default_rng(0).integers(9_800, size=40_000)]
    assert left_out({"shop": shops}, np.resize(NOISE, len(shops))) == {}


def test_listed_kinds_are_never_left_out():
    columns = {"a": A, "id": COUNTER, "copy": NOISE}
    assert left_out(columns, kinds={"id": "category", "copy": "number"}) == {}


@pytest.mark.parametrize(
    ("extra", "target"),
    [
        ({"copy": NOISE}, NOISE),
        ({"in_cents": (NOISE * 100).round()}, NOISE),
        ({"logarithm": NOISE}, np.exp(3 * NOISE)),
        ({"p": B, "q": NOISE}, B + NOISE),
        ({"revenue": B, "cost": np.where(COUNTER % 9, NOISE, np.nan)}, B - NOISE),
        ({"recoded": np.where(CLASSES, "left", "stayed")}, CLASSES),
        ({"nearly": np.where(COUNTER == 0, 1 - CLASSES, CLASSES)}, CLASSES),
        ({"refund": np.where(CLASSES, B, np.nan)}, CLASSES),
    ],
)
def test_leaks(extra, target):
    assert left_out({"a": A, **extra}, target) == dict.fromkeys(extra, "leak")


@pytest.mark.parametrize(
    "target",
    [
        CLASSES,
        (A > 2).astype(int),
        np.where(A > 0, 10.0, 20.0),
        3 * A - 2 * B,
        A + B + 0.1 * NOISE,
        (COUNTER % 10 % 2),
    ],
)
def test_honest_causes_are_not_leaks(target):
    assert left_out({"a": A, "b": B, "digit": COUNTER % 10, "c": COUNTER % 7}, target) == {}


def test_tiny_tables_have_no_leaks():
    assert left_out({"a": A[:12], "b": CLASSES[:12]}, CLASSES[:12]) == {}


def test_leaks_are_kept_when_nothing_else_is_left_but_can_still_be_named():
    assert left_out({"a": A, "b": B}, A + B) == {}
    table = from_frame(pd.DataFrame({"a": A, "b": B}))
    leaks = find_leaks(table, dict.fromkeys("ab", ColumnType("number")), {"y": A + B}, False)
    assert leaks == dict.fromkeys("ab", "likely leak: a + b = y")


def test_problems_of_all_columns_come_together():
    junk = [*A[:150], *["oops"] * 4, *A[154:]]
    with pytest.raises(InputError, match=r'(?s)column "p".*column "q"'):
        left_out({"p": junk, "q": junk})


@pytest.mark.parametrize(
    ("cells", "task"),
    [
        (["human", "bot"], "classification"),
        ([1.5, 7.25, None], "classification"),
        (["1"] * 50 + ["other"], "classification"),
        (["a", "b", "c"], "classification"),
        (list(range(10)) * 5, "classification"),
        (list(range(26)) * 20, "classification"),
        ([-1, 0, 1] * 5, "classification"),
        ([3, 4, 5, 6, 7, 8] * 20, "regression"),
        (np.random.default_rng(0).poisson(6, 2000), "regression"),
        ([1, 2, 3, 4], "regression"),
        (A, "regression"),
    ],
)
def test_task(cells, task):
    assert infer_task(from_frame(pd.DataFrame({"y": cells})), "y") == task


@needs_shared
@pytest.mark.parametrize(
    ("file", "target", "classification", "expected"),
    [
        ("Advertising.csv", "sales", False, {"unnamed_1"}),
        ("penguins.csv", "species", True, set()),
        ("titanic.csv", "Survived", True, {"PassengerId", "Ticket", "Cabin"}),
        ("titanic.parquet", "Survived", True, {"PassengerId", "Ticket", "Cabin"}),
        ("Telco-Customer-Churn.csv", "Churn", True, {"customerID"}),
        ("bank.csv", "y", True, set()),
        ("winequality-red.csv", "quality", False, set()),
        ("housing.csv", "median_house_value", False, set()),
        ("ENB2012_data.csv", "Y1", False, set()),
        ("ENB2012_data.xlsx", "Y2", False, set()),
        ("concrete.csv", "strength", False, set()),
        ("bike_hour.csv", "cnt", False, {"instant", "casual", "registered"}),
        ("ames_train.csv", "SalePrice", False, {"Id"}),
    ],
)
def test_public_tables(file, target, classification, expected):
    whole = read_table(SHARED / file, ReadOptions(), [target])
    assert (infer_task(whole, target) == "classification") == classification
    table = whole.take(training_rows(len(whole)))
    if classification:
        truth = parse_categories(table, target).codes
    else:
        truth = parse_numbers(table, target, infer_type(table, target))
    candidates = [name for name in table.names if name != target]
    chosen = choose_features(table, candidates, {target: truth}, classification, {})
    assert set(chosen.left_out) == expected


@needs_shared
@pytest.mark.parametrize(
    ("first", "second", "same_rows"),
    [
        ("ENB2012_data.csv", "ENB2012_data.xlsx", True),
        ("titanic.csv", "titanic.parquet", True),
        ("ames_train.csv", "ames_test.csv", False),
    ],
)
def test_types_of_one_public_file_parse_its_twin(first, second, same_rows):
    trained, other = (read_table(SHARED / file, ReadOptions()) for file in (first, second))
    for name in other.names:
        column_type = infer_type(trained, name)
        if column_type.kind != "category":
            found = parse_numbers(other, name, column_type)
            assert np.isfinite(found).any()
            if same_rows:
                expected = parse_numbers(trained, name, column_type)
                np.testing.assert_allclose(found, expected, atol=0.0051)  # one file is rounded
