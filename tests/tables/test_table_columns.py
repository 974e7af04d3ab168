import csv
import dataclasses
import io
import json
from datetime import UTC, datetime
from math import inf, nan

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from nnrun.errors import InputError
from nnrun.tables.columns import (
    ColumnType,
    category_key,
    infer_type,
    parse_categories,
    parse_numbers,
)
from nnrun.tables.raw import ReadOptions, from_records
from nnrun.tables.reading import read_table

DATE = ColumnType("date")


def column(cells, beside="k", separator=",", **options):
    """A file with the cells in its column `x`."""
    rows = [("x", "other"), *((cell, beside) for cell in cells)]
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    return read_table(io.BytesIO(text.getvalue().encode()), ReadOptions(**options), ["x"])


def values(table, column_type=None):
    return parse_numbers(table, "x", column_type or infer_type(table, "x"))


def moment(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (
            ["1", " 2.5 ", "", " ", "NA", "n/a", "-1e-3", "+4"],
            [1, 2.5, nan, nan, nan, nan, -0.001, 4],
        ),
        (["inf", "-Infinity", "1"], [inf, -inf, 1]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["0,5", "1,234"], [0.5, 1.234]),
        (["0,5", "1.234", "1.234,5"], [0.5, 1234, 1234.5]),
        (["0.5", "1,234", "1,23,456"], [0.5, 1234, 123456]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1\N{NO-BREAK SPACE}234,5", "1'234"], [1234.5, 1234]),
        (["230,1", "44.5", "17.2"], [230.1, 44.5, 17.2]),
        (["$29.85", "-$1,000.50", "($2.00)", "3"], [29.85, -1000.5, -2, 3]),
        (["12,50 €", "3 €"], [12.5, 3]),
        (["12.3%", "7 %"], [0.123, 0.07]),
        (["3.5 kg", "4 kg", "12 kg"], [3.5, 4, 12]),
        (["\N{MINUS SIGN}2", "3-", "\N{FULLWIDTH DIGIT FOUR}"], [-2, -3, 4]),
        (["TRUE", "false", ""], [1, 0, nan]),
        (["Yes", " no", "NA"], [1, 0, nan]),
    ],
)
def test_numbers_as_people_write_them(cells, expected):
    assert_array_equal(values(column(cells)), expected)


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["human", "bot"], "category"),
        (["0", "1"], "number"),
        (["yes", "no", "maybe"], "category"),
        (["yes", "no", "None"], "category"),
        (["yes", "no"] * 20_000 + ["maybe"], "category"),
        (["01234", "90210"], "category"),
        (["12345678901234567890", "12345678901234567891"], "category"),
        (["0", "1", "2", "3+"] * 10, "category"),
        (["36 months", "60 months"] * 5, "category"),
        (["12A", "13A", "14A"], "category"),
        (["1st", "2nd", "3rd"], "category"),
        (["1.2.10", "1.3.11"], "category"),
        (["may", "oct"], "category"),
        (["NA"] * 30_000 + ["pool"], "category"),
        (["2024-01-31", "NA"], "date"),
    ],
)
def test_kinds(cells, kind):
    assert infer_type(column(cells), "x").kind == kind


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "oops", "4"], r'row 3, column "x"\n.*"oops".*dataset.missing.*dataset.columns'),
        ([*map(str, range(30)), *["?"] * 40], "In all, 40 cells"),
        (["1,234", "5"], "dataset.decimal"),
        (["1,234", "0.5", "0,5"], "dataset.decimal"),
        (["$1", "$2", "€3"], "is in €"),
        (["10%", "20%", "30"], "no % sign"),
        (["10", "20", "30%"], '"30%"'),
        (["1", "2", "5k"], '"5k"'),
        (["1", "2", "10²"], '"10²"'),
        (["03/04/2024", "05/06/2024"], "dataset.date_order"),
        (["2024-01-31", "2024-02-01", "2024-02-30"], '"2024-02-30" is not a date'),
    ],
)
def test_doubtful_columns_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        infer_type(column(cells), "x")


def test_one_junk_cell_in_a_long_column_is_found():
    with pytest.raises(InputError, match="row 70001,"):
        values(column(["1.5"] * 70_000 + ["oops"]))


def test_settings_or_the_rest_of_the_file_settle_ambiguity():
    assert values(column(["1,234"], decimal=",")) == [1.234]
    assert values(column(["1,234"], decimal=".")) == [1234]
    assert values(column(["1,234"], beside="0.5")) == [1234]
    assert values(column(["1.234"], beside="0,5", separator=";")) == [1234]
    assert values(column(["03/04/2024"], date_order="mdy")) == [moment(2024, 3, 4)]
    assert values(column(["03/04/2024"], beside="31/01/2024")) == [moment(2024, 4, 3)]
    with pytest.raises(InputError, match=r"dataset\.decimal"):
        infer_type(column(["1.234", "987"], separator=";"), "x")


def test_prediction_uses_the_cell_then_the_options_then_the_stored_type():
    german = ColumnType("number", decimal=",")
    assert_array_equal(values(column(["0.5", "0,5", "1.234"]), german), [0.5, 0.5, 1234])
    assert values(column(["1.234"], decimal="."), german) == [1.234]
    assert values(from_records([{"x": 1.234}], "request"), german) == [1.234]
    day_first = ColumnType("date", date_order="dmy")
    assert values(column(["03/04/2024"]), day_first) == [moment(2024, 4, 3)]
    assert values(column(["1/31/2024"]), day_first) == [moment(2024, 1, 31)]


@pytest.mark.parametrize(
    ("table", "stored"),
    [
        (column(["1,234", "0,5"]), ColumnType("number", decimal=".")),
        (column(["1.234", "0.5"]), ColumnType("number", decimal=",")),
        (column(["1.234"], beside="0,5", separator=";"), ColumnType("number", decimal=".")),
        (column(["03/04/2024", "01/31/2024"]), ColumnType("date", date_order="dmy")),
    ],
)
def test_a_stored_habit_is_not_forced_on_a_file_that_shows_the_other(table, stored):
    with pytest.raises(InputError, match="two ways"):
        values(table, stored)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *(
            (cell, moment(2024, 1, 31))
            for cell in (
                *("2024-01-31", "2024/1/31", "31.01.2024", "1/31/24", "20240131", "31-JAN-24"),
                *("January 31st, 2024", "Wed, 31 Jan 2024 00:00:00 GMT", "2024年1月31日"),
            )
        ),
        ("2024-01", moment(2024, 1, 1)),
        ("2024-01-31 08:30:15.5", moment(2024, 1, 31, 8, 30, 15, 500_000)),
        ("2024-01-31T08:30:00+02:00", moment(2024, 1, 31, 6, 30)),
        ("1/31/2024 12:30 AM", moment(2024, 1, 31, 0, 30)),
        ("1/31/2024 1:30 PM", moment(2024, 1, 31, 13, 30)),
    ],
)
def test_dates_alone_and_among_other_spellings(cell, expected):
    assert values(column([cell]), DATE)[0] == expected
    assert values(column([cell, "1 May 2020"]), DATE)[0] == expected


def test_missing_markers():
    table = column(["1", "?", "-999.00", "Unknown"], missing=("?", "-999", "unknown"))
    assert_array_equal(values(table), [1, nan, nan, nan])
    table = column(["2024-01-31", "9999-12-31"], missing=("9999-12-31",))
    assert_array_equal(values(table), [moment(2024, 1, 31), nan])
    table = column(["0,5", "-9,90"], missing=("-9,9",))
    assert_array_equal(values(table), [0.5, nan])


def test_booleans_in_another_spelling():
    table = from_records([{"x": each} for each in (True, 0, 1.0, "N", "yes")], "request")
    assert values(table, ColumnType("boolean")).tolist() == [1, 0, 1, 0, 1]


def test_forced_kinds():
    assert infer_type(column(["1", "2", "x"]), "x", "category").kind == "category"
    table = column(["007"])
    assert values(table, infer_type(table, "x", "number")) == [7]
    with pytest.raises(InputError, match="not a number"):
        infer_type(column(["red"]), "x", "number")


def test_types_round_trip_through_json():
    found = infer_type(column(["1,5 €"]), "x")
    assert found == ColumnType("number", decimal=",", unit="€")
    assert ColumnType(**json.loads(json.dumps(dataclasses.asdict(found)))) == found


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.text("0123456789.,-+e ", min_size=1, max_size=8), st.sampled_from([None, ".", ","]))
def test_a_cell_has_one_value_alone_and_in_a_batch(cell, decimal):
    def first(cells):
        try:
            table = from_records([{"x": each} for each in cells], "request")
            return values(table, ColumnType("number", decimal))[0]
        except InputError:
            return None

    assert_array_equal(first([cell]), first([cell, "(1)"]))  # the second takes the slow path


def test_categories_merge_spellings_and_keep_the_usual_one():
    cells = ["red", " Red", "Red", "Red", "NA", "None", "", "?", "1.0", "1", "1", "010", "10"]
    found = parse_categories(column(cells, missing=("?",)), "x")
    assert found.labels == ["Red", "NA", "None", "1", "010", "10"]
    assert found.keys == ["red", "na", "none", "1", "010", "10"]
    assert found.codes.tolist() == [0, 0, 0, 0, 1, 2, -1, -1, 3, 3, 3, 4, 5]


def test_category_keys():
    assert category_key("Zoë") == category_key("ZOE\N{COMBINING DIAERESIS} ")
    assert category_key("1.10") != category_key("1.1")
    assert category_key("1,000") != category_key("1")
