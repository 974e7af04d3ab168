import csv
import datetime
import gzip
import io
import json
import subprocess
import sys
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from nnrun.errors import InputError
from nnrun.tables import delimited, json_lines, reading
from nnrun.tables.parsing import ColumnType, parse_numbers
from nnrun.tables.raw import ReadOptions, from_frame, from_records
from nnrun.tables.reading import read_table, stream_table

CLEAN = "id,city,price\n007,Köln,1.5\n1e5,Oslo,2\n9,Rome,-3\n"
CELLS = {"id": ["007", "1e5", "9"], "city": ["Köln", "Oslo", "Rome"], "price": ["1.5", "2", "-3"]}


class Pipe(io.BytesIO):
    def seekable(self):
        return False

    def seek(self, *_):
        raise io.UnsupportedOperation


def read(content, wanted=(), **options):
    data = content.encode() if isinstance(content, str) else content
    return read_table(Pipe(data), ReadOptions(**options), wanted)


def cells(table):
    return {name: table.text(name).to_pylist() for name in table.names}


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def parquet_file(table):
    parquet.write_table(table, saved := io.BytesIO())
    return saved.getvalue()


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(reading, "_HEAD_BYTES", 200)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 100)
    monkeypatch.setattr(json_lines, "_BLOCK_BYTES", 100)


FORMS = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": ' id   city   price\n007   "Köln"  1.5\n1e5\tOslo   2  \n  9   Rome  -3\n',
    "aligned, no quotes": CLEAN.replace(",", "   "),
    "padded": CLEAN.replace(",", ", "),
    "padded quotes": CLEAN.replace(",", ", ").replace("Oslo", '"Oslo"'),
    "sep line": "sep=:\n" + CLEAN.replace(",", ":"),
    "title": "Prices, by city\n\n" + CLEAN,
    "title from a sheet": "Prices,,\n,,\n" + CLEAN,
    "export details": "Exported,2024-01-31,\nBy,Ann,\n" + CLEAN,
    "blank rows": CLEAN.replace("\n9", "\n\n  \n,,\n9") + ",,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": CLEAN.replace("price", "price,"),
    "trailing separator in the rows": CLEAN.replace("\n", ",\n").replace("price,", "price"),
    "empty columns": "".join(f",{line.replace(',', ',,')}\n" for line in CLEAN.splitlines()),
    "gzip": gzip.compress(CLEAN.encode()),
    "parquet": parquet_file(pa.table(CELLS | {"price": [1.5, 2.0, -3.0]})),
    "json lines": '{"id":"007","city":"Köln","price":1.5}\n\n{"price":2,"id":1e5,"city":"Oslo"}\n'
    '{"id":9,"City":"Rome","price":"-3"}',
    "json list": json.dumps(pa.table(CELLS).to_pylist(), indent=2),
    "excel": workbook(
        notes=[["Read me"]],
        data=[
            ["Prices"],
            [],
            [*CELLS],
            ["007", "Köln", 1.5],
            [],
            ["1e5", "Oslo", 2.0],
            [9.0, "Rome", -3],
        ],
    ),
}


@pytest.mark.parametrize("wanted", [(), ("PRICE",), ("misspelt",)])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_table(form, wanted):
    table = read(FORMS[form], wanted)
    assert cells(table) == CELLS
    assert table.rows.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a;b\n1,5;2,5\n", {"a": ["1,5"], "b": ["2,5"]}),
        ("a, kg;b\n1,5;2\n", {"a, kg": ["1,5"], "b": ["2"]}),
        (",x\n0,5\n1,6\n", {"unnamed_1": ["0", "1"], "x": ["5", "6"]}),
        ("name\nAnn Lee\nBo Ek\n", {"name": ["Ann Lee", "Bo Ek"]}),
        ("land,2019,2020\nPeru,1,2\n", {"land": ["Peru"], "2019": ["1"], "2020": ["2"]}),
        ("0,1\n5,6\n", {"0": ["5"], "1": ["6"]}),
        ("400.5,y\n5,6\n", {"400.5": ["5"], "y": ["6"]}),
        ('a,b\n5" disk,1\n"x\ny",\n', {"a": ['5" disk', "x\ny"], "b": ["1", None]}),
        ("a,b\nx,\ny,\n", {"a": ["x", "y"], "b": [None, None]}),
        ("a,b,\nx,y,\nx,y,z\n", {"a": ["x", "x"], "b": ["y", "y"], "unnamed_1": [None, "z"]}),
    ],
)
def test_awkward_tables(content, expected):
    assert cells(read(content)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("a,b\n", "no data rows"),
        ("a,b,a\n1,2,3\n", '2 columns are named "a"'),
        ("a,b\n1,2\n\n1,2,3\n4,5\n", r":4\n.*3 fields.*2 columns"),
        ("a,b\nx,y\nx,y,z\n", r":3\n.*3 fields"),
        ("a,b\n1,5,2,5\n1,5,2,6\n", r":2\n.*4 fields"),
        ("a,b,c\n1,2,3\n1,2\n4,5,6\n", r":3\n.*2 fields"),
        ("a,b,c\n1,2,3\n1,230,1,\n4,5,6\n", r":3\n.*4 fields"),
        ('a,b\n1,2\n3,"x\n5,y\n', r":3\n.*never closed"),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", "dataset.names"),
        (CLEAN.encode("cp1252"), r":2\n.*dataset.encoding"),
        (CLEAN.encode("utf-16"), "dataset.encoding"),
        (bytes(range(256)) * 4, "binary|dataset.encoding"),
        (gzip.compress(CLEAN.encode())[:-12], "gzip file is damaged"),
        (b"PAR1 and no more", "Parquet file is damaged"),
        (b"PK\x03\x04 and no more", "Excel workbook"),
        (workbook(), "Every sheet is empty"),
        ('{"a": 1}\n{"a": }\n', r":2\n.*not valid JSON"),
        ('{"a": 1}\n[1]\n', r":2\n.*not a JSON object"),
        ('{"a": "\\ud83d"}\n', "half of a Unicode character"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_refusals(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_paths_that_are_not_files(tmp_path):
    with pytest.raises(InputError, match="folder"):
        read_table(tmp_path, ReadOptions())
    with pytest.raises(InputError, match="no such file"):
        read_table(tmp_path / "absent.csv", ReadOptions())


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8"])
def test_given_encoding(encoding):
    assert cells(read(CLEAN.encode(encoding), encoding=encoding)) == CELLS


@pytest.mark.parametrize("setting", [{"encoding": "klingon"}, {"separator": "::"}])
def test_bad_settings_are_named(setting):
    with pytest.raises(InputError, match=f"dataset.{next(iter(setting))}"):
        read(CLEAN, **setting)


def test_given_separator():
    assert cells(read("a\n1,5\n", separator="tab")) == {"a": ["1,5"]}


def test_names_serve_with_and_without_a_header():
    assert cells(read(CLEAN.partition("\n")[2], names=tuple(CELLS))) == CELLS
    assert cells(read("price,id\n1,x\n", names=tuple(CELLS))) == {"price": ["1"], "id": ["x"]}
    with pytest.raises(InputError, match="3 fields"):
        read("1,2,3\n4,5,6\n", names=("a", "b"))


def test_wanted_names_find_a_header_that_looks_like_any_row():
    assert read("Report,final\nx,y\na,b\n", ["y"]).names == ["x", "y"]


def test_sheet_by_content_name_or_number():
    book = workbook(first=[["a", "b"], [1, 2]], second=[["c", "d"], [3, 4]])
    assert read(book).names == ["a", "b"]
    assert read(book, ["d"]).names == read(book, sheet="Second").names == ["c", "d"]
    assert read(book, sheet=3).names == ["c", "d"]  # after the empty default sheet
    with pytest.raises(InputError, match='Did you mean "second"'):
        read(book, sheet="secnd")


def test_stored_numbers_ignore_the_decimal_setting():
    table = read(workbook(data=[["x", "y"], [1.234, 1], ["1.234", 1], ["0,5", 1]]), decimal=",")
    assert parse_numbers(table, "x", ColumnType("number")).tolist() == [1.234, 1234, 0.5]


def test_typed_columns_as_text():
    columns = {
        "float": [12345678901234.0, float("nan")],
        "moment": [datetime.datetime(2024, 1, 31), datetime.datetime(2024, 1, 31, 8, 30)],
        "zoned": pa.array([0, None], pa.timestamp("ms", "Asia/Tokyo")),
        "decimal": [Decimal("1.50"), None],
        "coded": pa.array(["a", None]).dictionary_encode(),
        "list": [[1], None],
    }
    assert cells(read(parquet_file(pa.table(columns)))) == {
        "float": ["12345678901234", None],
        "moment": ["2024-01-31", "2024-01-31 08:30:00"],
        "zoned": ["1970-01-01 00:00:00Z", None],
        "decimal": ["1.50", None],
        "coded": ["a", None],
        "list": ["[1]", None],
    }


def test_streamed_batches_are_numbered_and_report_progress(tmp_path, small_blocks):
    path = tmp_path / "long.csv"
    path.write_text("a,b\n" + "".join(f'{n},"one\ntwo"\n' for n in range(5000)))
    shares = []
    batches = list(stream_table(path, ReadOptions(), ["a"], shares.append))
    assert max(map(len, batches)) < 50
    assert [row for batch in batches for row in batch.rows] == list(range(1, 5001))
    assert {text for batch in batches for text in cells(batch)["b"]} == {"one\ntwo"}
    assert shares == sorted(shares) and shares[0] < shares[-1] == 1


def test_line_of_a_bad_row_in_a_later_block(small_blocks):
    with pytest.raises(InputError, match=":203\n"):
        read("Title\na,b\n" + '1,"x\ny"\n' * 100 + "1,2,3\n")


def test_json_keys_that_come_and_go(small_blocks):
    table = read('{"a": 1}\n' * 50 + '{"b": 12345678901234567890123}\n' * 50)
    assert cells(table)["a"] == ["1"] * 50 + [None] * 50
    assert cells(table)["b"] == [None] * 50 + ["12345678901234567890123"] * 50


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.lists(st.text('ab1,;"\n\té', min_size=1), min_size=2, max_size=2), min_size=1),
    st.sampled_from(",;\t"),
)
def test_reads_what_the_csv_module_writes(rows, separator):
    rows = [["x", *row] for row in rows]
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([["p", "q", "r"], *rows])
    assert list(map(list, zip(*cells(read(text.getvalue(), ["r"])).values(), strict=True))) == rows


def test_finding_and_requiring_columns():
    table = read("Age ,a,A,Größe\n1,2,3,4\n")
    assert table.require([" age", "A", "GRÖSSE"]) == ["Age", "A", "Größe"]
    assert table.find(" a") is None
    with pytest.raises(InputError, match='Did you mean "Age"') as caught:
        table.require(["agee", "height"])
    assert len(caught.value.problems) == 2


def test_taken_rows_keep_their_numbers():
    table = read(CLEAN).take([2, 0])
    assert cells(table)["id"] == ["9", "007"]
    assert table.place(0, "PRICE") == 'standard input  row 3, column "price"'


def test_records_and_frames():
    table = from_records([{"a": 7.0, "b": True}, {}, {"a": "x"}], "request")
    assert cells(table) == {"a": ["7", None, "x"], "b": ["true", None, None]}
    frame = pd.DataFrame({"a": [7.0, None, "x"], 0: [1.5, None, 2], "c": ["p", None, "q"]})
    assert cells(from_frame(frame)) == {
        "a": ["7", None, "x"],
        "0": ["1.5", None, "2"],
        "c": ["p", None, "q"],
    }


def test_csv_needs_no_heavy_library():
    script = """
import io, sys

class Absent:
    def find_spec(self, name, *_):
        if name in ("pandas", "sklearn", "python_calamine", "pyarrow.parquet"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Absent())
from nnrun.tables import categories, parsing, raw, reading, writing
table = reading.read_table(io.BytesIO(b"a,b\\n1,x\\nNA,y\\n"), raw.ReadOptions())
assert parsing.parse_numbers(table, "a", parsing.ColumnType("number"))[0] == 1
assert categories.parse_categories(table, "b").labels == ["x", "y"]
assert writing.write_tables([table.cells], io.BytesIO(), ".csv") == 2
"""
    subprocess.run([sys.executable, "-c", script], check=True)
