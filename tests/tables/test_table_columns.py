import csv
import io
import json
from dataclasses import asdict, replace
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from math import inf, nan

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pydantic import TypeAdapter

from nnrun.data.examples import table_of
from nnrun.errors import InputError
from nnrun.tables.categories import category_key, parse_categories
from nnrun.tables.inference import infer_type
from nnrun.tables.parsing import ColumnType, parse_column, parse_numbers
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
        (["1", "?", "2", "-", " -- ", ".", "\N{EM DASH}", "#DIV/0!"], [1, nan, 2, *[nan] * 5]),
        (["0", "1", "?"] * 9, [0, 1, nan] * 9),
        (["$5.00", "$ -"], [5, 0]),
        (["850k", "1.2M", "3bn", "12"], [850e3, 1.2e6, 3e9, 12]),
        (["$850K", "$1.25 million", "-$2K"], [850e3, 1.25e6, -2e3]),
        (["1,2 Mio. €", "850k €"], [1.2e6, 850e3]),
        (["900", "1.1k", "14.3k"], [900, 1100, 14300]),
        (["5m", "12m", "7.5m"], [5, 12, 7.5]),
        (["850k", "90k", "7k"], [850, 90, 7]),
        (["500+", "10,000+"] * 9, [500, 10_000] * 9),
        (["1k+", "5M+", "10+"], [1e3, 5e6, 10]),
        ([*map(str, range(20)), *["90+"] * 9], [*range(20), *[90] * 9]),
        (["510000000000000000", "473999999999999936"], [5.1e17, 473999999999999936]),
        (["1h 25m", "45m", "2h", "1 hr 5 mins", "30s", "0"], [5100, 2700, 7200, 3900, 30, 0]),
        (["PT1H25M", "P1DT1S", "1h25", "-1.5h"], [5100, 86_401, 5100, -5400]),
        (["0 days 01:25:00", "1 day, 0:00:01", "-1 days +23:00:00"], [5100, 86_401, -3600]),
        (["22:45", "03:08:30", "7:05", "?"], [81_900, 11_310, 25_500, nan]),
        (["12:30 AM", "10:45 pm", "7 p.m."], [1800, 81_900, 68_400]),
        (["59:30", "1:02:10", "48:00"], [3570, 3730, 2880]),
        (["22:45", "08:15", "25:10", "00:30:15"], [81_900, 29_700, 90_600, 1815]),
        (["5.45am", "9.30pm"], [20_700, 77_400]),
        (["1,440 min", "9 h", "1.5 h"], [86_400, 32_400, 5400]),
        (["850k", "1.2m"] * 2, [850e3, 1.2e6] * 2),
        (["1 year", "3 years", "12 years", "7 years"], [1, 3, 12, 7]),
        (["45:10", "21:00"], [2710, 1260]),
        (["1:02.5", "0:58.25"], [62.5, 58.25]),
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
        (["-", "+", "++"], "category"),
        (["$", "$$", "$$$"], "category"),
        (["1", "-"] * 9, "category"),
        (["yes", "no", "?"] * 9, "category"),
        (["400m", "800m", "5k", "10k"] * 9, "category"),
        (["3M", "6M", "2T", "3T"] * 9, "category"),
        (["2K", "4K", "8K"] * 9, "category"),
        (["16:9", "4:3"], "category"),
        (["2D", "3D"], "category"),
        (["38S", "40M", "42S", "44M"], "category"),
        (["8M", "9M", "7B"] * 2, "category"),
        (["7d", "30d", "3m", "6m"] * 2, "category"),
        (["NA"] * 30_000 + ["pool"], "category"),
        (["2024-01-31", "NA"], "date"),
    ],
)
def test_kinds(cells, kind):
    assert infer_type(column(cells), "x").kind == kind


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "oops", "4"], r'(?s)row 3, column "x"\n.*"oops".*dataset.missing'),
        ([*map(str, range(30)), *["tbd"] * 40], "In all, 40 cells"),
        (["1,234", "5"], "dataset.decimal"),
        (["1,234", "0.5", "0,5"], "dataset.decimal"),
        (["$1", "$2", "€3"], "is in €"),
        (["10%", "20%", "30"], "no % sign"),
        (["10", "20", "30%"], '"30%"'),
        (["1,200 hours", "1 hour", "20 hours"], "two ways"),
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


def test_a_column_with_one_unit_converts_what_it_can():
    assert values(column(["1.2M", "850k"]), ColumnType("number", unit="k")).tolist() == [1200, 850]
    minutes = ColumnType("number", unit="min")
    assert values(column(["1h 5m", "7 min", "3"]), minutes).tolist() == [65, 7, 3]
    for cells, stored in (
        (["850k", "900"], ColumnType("number", unit="k")),
        (["300"], ColumnType("duration")),
        (["1h 5m"], ColumnType("number")),
    ):
        with pytest.raises(InputError, match=cells[-1]):
            values(column(cells), stored)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_stored_times_are_seconds_whatever_their_tick(unit):
    clock = pa.time32(unit) if unit in ("s", "ms") else pa.time64(unit)
    for stored in (
        pa.array([timedelta(minutes=85), None], pa.duration(unit)),
        pa.array([time(1, 25), None], clock),
    ):
        table = table_of("t", {"x": stored}, 2)
        assert infer_type(table, "x").kind == "duration"
        assert_array_equal(values(table), [5100, nan])
        with pytest.raises(InputError, match="is not a"):
            values(table, ColumnType("number"))


@pytest.mark.parametrize("stored", ["float16", "float32", "float64"])
def test_a_marker_is_found_in_fewer_bits(stored):
    narrow = np.array([-999.9, 1], "float16" if stored == "float16" else "float32")
    table = table_of("t", {"x": narrow.astype(stored)}, 2)
    assert_array_equal(values(replace(table, options=ReadOptions(missing=("-999.9",)))), [nan, 1])


def test_stored_decimals_and_large_floats():
    decimals = pa.array([Decimal(0), Decimal(10), Decimal("1.5")], pa.decimal128(38, 10))
    large = (5 + np.random.default_rng(0).normal(size=3)) * 1e17
    table = table_of("t", {"x": large, "code": decimals}, 3)
    assert parse_categories(table, "code").labels[:2] == ["0", "10"]
    assert_array_equal(values(table), large)


@pytest.mark.parametrize(
    "years",
    [
        (1940, 1999),
        (1955, 2008),
        (2015, 2031),
        (1995, 2005),
        (1941, 1949),
        (1925, 2012),
        (2026, 2055),
    ],
)
def test_two_digit_years_stay_together(years):
    cells = [f"12/31/{year % 100:02}" for year in range(years[0], years[1] + 1)]
    found = infer_type(column([*cells, "01/01/1900", "12/31/9999"]), "x")
    assert [*values(column(cells), found)[[0, -1]]] == [moment(year, 12, 31) for year in years]
    assert values(column(cells[:1]), found) == [moment(years[0], 12, 31)]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["AA"] * 60 + ["Aa"] * 30 + [" Aa", "aa"], ["AA", "Aa", "aa"]),
        (["mW", "MW", "kW"] * 20 + ["KW"], ["mW", "MW", "kW"]),
        (["M", "M", "m", "F", "F", "f"] * 20, ["M", "F"]),
        (["NY"] * 200 + ["ny"] * 6, ["NY"]),
        (["Male", "Male", "male", "F", "F", "f"] * 20, ["Male", "F"]),
    ],
)
def test_letter_case_tells_common_codes_apart_but_not_slips_or_words(cells, labels):
    table = column(cells)
    assert parse_column(table, "x", infer_type(table, "x")).labels == labels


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
    assert TypeAdapter(ColumnType).validate_json(json.dumps(asdict(found))) == found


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
