import csv
import io
import json

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from nnrun.errors import InputError
from nnrun.tables.categories import category_key
from nnrun.tables.writing import write_tables

RESULTS = pa.table(
    {
        "row": [1, 2],
        "id": ["007", 'a,"b"'],
        "prediction": pa.array(["=猫", None]).dictionary_encode(),
        "p_=猫": pa.array([0.1, -2.5], pa.float32()),
        "truth": [float("nan"), 3.0],
    }
)


def written(batches, suffix):
    sink = io.BytesIO()
    assert write_tables(iter(batches), sink, suffix) == sum(map(len, batches))
    return sink.getvalue()


def defuse(text):
    """The cell as a reader of the CSV file gets it."""
    content = written([pa.table({"a": [text], "b": [1]})], ".csv").decode()
    return [*csv.reader(io.StringIO(content, newline=""))][1][0]


def test_csv_has_one_header_and_quotes_only_where_needed():
    assert written([RESULTS[:0], RESULTS[:1], RESULTS[1:]], ".csv").decode() == (
        'row,id,prediction,p_=猫,truth\n1,007,\'=猫,0.1,\n2,"a,""b""",,-2.5,3\n'
    )


def test_json_lines_are_valid_and_not_defused():
    lines = written([RESULTS[:1], RESULTS[1:]], ".jsonl").splitlines()
    assert list(map(json.loads, lines)) == [
        {"row": 1, "id": "007", "prediction": "=猫", "p_=猫": 0.1, "truth": None},
        {"row": 2, "id": 'a,"b"', "prediction": None, "p_=猫": -2.5, "truth": 3},
    ]


def test_parquet_keeps_types():
    table = RESULTS.drop_columns("truth")
    found = parquet.read_table(io.BytesIO(written([table[:1], table[1:]], ".PARQUET")))
    assert found.to_pylist() == table.to_pylist()


def test_unknown_suffix():
    with pytest.raises(InputError, match=r"\.csv, \.parquet, \.jsonl"):
        written([RESULTS], ".xlsx")


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+2", "@SUM(A1)", "\tx", " =1", "-"])
def test_formulas_are_defused_and_read_back_as_the_same_category(text):
    assert defuse(text) == "'" + text
    assert category_key(defuse(text)) == category_key(text)


@pytest.mark.parametrize("text", ["-1", "+2.5", "-1e-3", "a=b", "", "'quoted"])
def test_harmless_text_stays(text):
    assert defuse(text) == text


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.text("=+-@'\",;\\\t\r\n 1.aé", min_size=1, max_size=6))
def test_any_text_survives_as_header_and_cell(text):
    table = pa.table({text: [text]})
    rows = csv.reader(io.StringIO(written([table], ".csv").decode(), newline=""))
    header, cell = rows
    assert header == cell and cell[0] in (text, f"'{text}")
    assert json.loads(written([table], ".jsonl")) == {text: text}
