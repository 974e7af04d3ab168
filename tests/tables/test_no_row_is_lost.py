"""Every row that was written is read, refused, or counted."""

import csv
import io
import re

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnrun.errors import InputError
from nnrun.tables import delimited, reading
from nnrun.tables.parsing import ColumnType, parse_numbers
from nnrun.tables.raw import ReadOptions
from nnrun.tables.reading import read_table, stream_table


def read(content, wanted=("y",), **options):
    data = content.encode() if isinstance(content, str) else content
    return read_table(io.BytesIO(data), ReadOptions(**options), wanted)


def texts(table, name):
    return table.text(name).to_pylist()


def written(rows, separator=","):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    return text.getvalue()


def sheet(rows, merged=(), top=0):
    book = openpyxl.Workbook()
    for row in [[]] * top + rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


@pytest.fixture(params=[False, True], ids=["one block", "many blocks"])
def blocks(request, monkeypatch):
    if request.param:
        monkeypatch.setattr(reading, "_HEAD_BYTES", 300)
        monkeypatch.setattr(delimited, "BLOCK_BYTES", 200)


@pytest.mark.parametrize("separator", [",", ";", "\t", ", "])
@pytest.mark.parametrize("position", [0, 1, 2])
@pytest.mark.parametrize("gap", [1, 2, 280])
@pytest.mark.parametrize("closing", ['tagged "A7" today', '12"', '"quoted"', "no quote"])
def test_a_stray_quote_is_refused_with_its_line(blocks, separator, position, gap, closing):
    notes = {20: '"big one', 20 + gap: closing}
    rows = [[str(n % 17), str(n % 5)] for n in range(400)]
    for number, row in enumerate(rows):
        row.insert(position, notes.get(number, "ok"))
    header = ["x", "y"]
    header.insert(position, "note")
    with pytest.raises(InputError, match=r":22\n.*quote"):
        read("".join(separator.join(row) + "\n" for row in [header, *rows]))


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ('x,y,"note\n' + "1,2,a\n" * 9 + '3,4,12"\n' + "5,6,b\n" * 9, 1),
        ('y,note\n1,a\n2,"open\n', 3),
        ('y,note\n1,a\n2,"open', 3),
        ('y,note\nAnn,"a\n' + "".join(f"name {n},text {n}\n" for n in range(30)) + 'Bo,5"\n', 2),
    ],
    ids=["header", "last line", "no line end", "only text"],
)
def test_stray_quotes_in_other_places(content, line):
    with pytest.raises(InputError, match=rf":{line}\n.*quote"):
        read(content)


def test_a_stray_quote_in_a_file_that_is_sorted_by_label(blocks):
    lines = [f"remark {n} here,label {chr(97 + n // 30)}" for n in range(700)]
    lines[400], lines[500] = f'"{lines[400]}', lines[500].replace(",", '",')
    with pytest.raises(InputError, match=r":402\n.*quote"):
        read("text,y\n" + "\n".join(lines))


def test_inch_marks_beside_quoted_line_breaks_are_read_whole(blocks):
    lines = [f'{n},"one, two\nthree"' if n % 50 else f'{n},5" disk' for n in range(1000)]
    table = read("y,note\n" + "\n".join(lines))
    assert texts(table, "y") == [*map(str, range(1000))]
    assert set(texts(table, "note")) == {"one, two\nthree", '5" disk'}
    assert not table.notes


def test_prose_that_could_be_rows_by_chance_is_kept_and_named():
    rows = [(n % 5, "Fine.\nReally, truly, fine.") if n % 2 else (3, "ok") for n in range(40)]
    table = read(written([("y", "text"), *rows, (1, "It cost\n1,000 dollars")]))
    assert len(table) == 41
    assert "lines 62 to 63" in table.notes[0]


CELLS = st.sampled_from(
    ["ok", "ok", "ok", "", "7", "3.5", "Total", "y", '"open', 'shut"', '5" disk', 'a "b" c', '"q"']
)


@settings(max_examples=600)
@given(
    st.integers(1, 4).flatmap(
        lambda width: st.lists(st.lists(CELLS, min_size=width, max_size=width), min_size=1)
    ),
    st.sampled_from(",;\t"),
    st.booleans(),
    st.sampled_from([20, 1 << 20]),
)
def test_fewer_rows_than_were_written_never_go_unsaid(rows, separator, is_careful, block_bytes):
    rows = [["y", "p", "q", "r"][: len(rows[0])], *rows]
    careless = "".join(separator.join(row) + "\n" for row in rows)
    content = written(rows, separator) if is_careful else careless
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "_HEAD_BYTES", block_bytes)
        patch.setattr(delimited, "BLOCK_BYTES", block_bytes)
        notes = []
        try:
            source = io.BytesIO(content.encode())
            count = sum(map(len, stream_table(source, ReadOptions(), ["y"], note=notes.append)))
        except InputError as error:
            assert not is_careful or re.search("no data rows|further header", str(error))
            return
    left_out = sum(int(found[1]) for note in notes if (found := re.match(r"Left out (\d+)", note)))
    is_joined = any(note.startswith("Quotes join") for note in notes)
    assert count + left_out == len(rows) - 1 or (is_joined and not is_careful)


def ledger(label, groups=3, size=8, above=False, total=None, number=str):
    """The rows of a report, and the values of `y` in those that are data."""
    random, rows, data = np.random.default_rng(0), [["region", "units", "y"]], []
    for group in range(groups):
        part = np.c_[random.integers(1, 90, size), random.uniform(5, 5000, size).round(2)]
        data += part.tolist()
        block = [[f"r{group}", *row] for row in part.tolist()]
        if label is not None:
            summary = [label.format(f"r{group}"), *part.sum(axis=0).round(2).tolist()]
            block.insert(0 if above else size, summary)
        rows += block
    if total is not None:
        rows.append([total, *np.sum(data, axis=0).round(2).tolist()])
    return [rows[0], *([row[0], *map(number, row[1:])] for row in rows[1:])], [y for _, y in data]


@pytest.mark.parametrize(
    "report",
    [
        {"label": "{} Total"},
        {"label": "Subtotal", "total": "Grand Total"},
        {"label": "Total {}", "above": True},
        {"label": "Zwischensumme", "total": "Gesamt"},
        {"label": "小计", "total": "合计"},
        {"label": "", "total": ""},
        {"label": "Σ {}", "total": "Σ"},
        {"label": "Sum", "groups": 2, "size": 2500, "above": True},
        {"label": None, "total": "Total"},
        {"label": None, "total": "Everything"},
        {"label": "Sum", "groups": 2, "size": 3000, "total": "All"},
        {"label": "{} total", "number": "${:,.2f}".format},
    ],
)
@pytest.mark.parametrize("form", ["csv", "excel"])
def test_sums_are_left_out_and_counted(report, form):
    rows, expected = ledger(**{"number": str if form == "csv" else float} | report)
    table = read(written(rows) if form == "csv" else sheet(rows))
    assert parse_numbers(table, "y", ColumnType("number", ".")).tolist() == expected
    assert re.match(f"Left out {len(rows) - 1 - len(expected)} rows? of totals", table.notes[0])
    assert [rows[number][0][0] for number in table.rows] == ["r"] * len(expected)


def test_sums_beside_statistics_and_rows_of_a_suspicious_name():
    rows, expected = ledger("Total")
    rows[2][0] = rows[13][0] = "All Bran"
    assert len(read(written(rows))) == len(expected)

    rows, expected = ledger(None, number=float)
    report = rows[:1]
    for part in (rows[1:9], rows[9:17], rows[17:]):
        numbers = np.array([row[1:] for row in part])
        report += [*part, ["Average", *numbers.mean(axis=0).round(2)]]
    assert len(read(written(report))) == len(expected)
    numbers = np.array([row[1:] for row in rows[1:]])
    footer = [[name, *getattr(numbers, name)(axis=0)] for name in ("sum", "mean", "max")]
    assert len(read(written(rows + footer))) == len(expected)


def test_a_last_mean_and_a_total_that_is_out_of_date_are_left_out():
    rows, expected = ledger(None)
    means = np.array([row[1:] for row in rows[1:]], float).mean(axis=0).round(2)
    table = read(written([*rows, ["Total", 9999, 999_999], ["Average", *means]]))
    assert len(table) == len(expected)


def test_rows_that_only_look_like_sums_stay():
    for seed in range(120):
        assert_all_stay(seed)


def assert_all_stay(seed):
    random = np.random.default_rng(seed)
    count, labels = random.choice([6, 30, 300]), ["Shell", "Total", "", "", "average"]
    numbers = random.integers(*[(0, 2), (1, 6), (-3, 4)][seed % 3], (count, 1 + seed % 4))
    rows = [[random.choice(labels), *row] for row in numbers.tolist()]
    header = ["brand", *"yabc"[: numbers.shape[1]]]
    assert len(read(written([header, *rows]))) == count, seed


def test_the_smallest_total():
    assert texts(read("a,y\nx,1\nz,2\nTotal,3\n"), "y") == ["1", "2"]


def test_a_total_below_a_brand_of_that_name():
    rows, expected = ledger(None, total="Total")
    for row in rows[1:-1:3]:
        row[0] = "Total"
    assert len(read(written(rows))) == len(expected)


def test_merged_cells_give_each_row_their_value():
    rows = [
        ["Sales by region"],
        ["region", "sizes", None, "y"],
        [None, "a", "b", None],
        ["north", 1, 2, 10],
        [None, 3, None, 11],
        ["south", 4, 5, 12],
        [None, None, None, None],
        ["west", 6, 7, 13],
    ]
    merged = ["A3:D3", "A4:A5", "B4:C4", "D4:D5", "A6:A7", "B7:C7", "A8:A9", "D8:D9"]
    table = read(sheet(rows, merged, top=2))
    assert {name: texts(table, name) for name in table.names} == {
        "region": ["north", "north", "south", "west"],
        "a": ["1", "3", "4", "6"],
        "b": ["2", "3", "5", "7"],
        "y": ["10", "11", "12", "13"],
    }
    assert not table.notes


@pytest.mark.parametrize(
    ("upper", "lower", "merged", "names"),
    [
        (["id", "w", "h", "y"], [None, "kg", "cm", None], ["A1:A2", "D1:D2"], "id,w,h,y"),
        (
            [2020, None, 2021, None, None],
            [*"whwhy"],
            ["A1:B1", "C1:D1"],
            "2020 w,2020 h,2021 w,2021 h,y",
        ),
    ],
)
def test_headers_of_two_rows(upper, lower, merged, names):
    table = read(sheet([upper, lower, *[[*range(len(upper))]] * 3], merged))
    assert (",".join(table.names), len(table)) == (names, 3)


@pytest.mark.parametrize(
    "first", ["(120),(35),a", "1.2M,85K,a", "inf,inf,b", "unknown,unknown,c", "12 €,3 kg,b"]
)
def test_an_unusual_first_row_is_no_header(first):
    assert len(read(f"x,y,z\n{first}\n" + "1,2,a\n" * 20)) == 21


@pytest.mark.parametrize("row", ["Quick?,Polite?,Again?", "Response,Response,Response"])
def test_a_further_header_above_answers_in_words(row):
    with pytest.raises(InputError, match="skip_rows"):
        read(f"a,b,y\n{row}\n" + "agree,neutral,yes\nneutral,agree,no\n" * 9)


def test_a_row_of_dashes_below_the_header_is_no_data():
    assert read("x,y,z\n-,,--\n" + "1,2,a\n" * 20).rows[0] == 2


def test_text_cells_follow_one_rule_in_every_format():
    rows = [["length", "y"], ["41,6", "3.950"], ["38,2", "4.200"]]
    for content in (sheet(rows), written(rows), written(rows, ";")):
        with pytest.raises(InputError, match="two ways"):
            parse_numbers(read(content), "y", ColumnType("number", "."))
        assert parse_numbers(read(content), "y", ColumnType("number", ",")).tolist() == [3950, 4200]


def test_empty_rows_and_repeated_headers_are_counted(blocks):
    body = "1,2\n" * 90
    table = read(f"x,y\n{body},\n\n\ufeffx,y\n{body}")
    assert len(table) == 180
    assert [note.split(" of ")[0] for note in table.notes] == [
        "Left out 1 row",
        "Left out 1 empty row",
    ]
    assert read("y\n1\n\n2\n").notes == ("Left out 1 empty row of standard input.",)


def test_skip_rows_passes_over_lines_of_any_shape():
    content = "x,y\n(cm)\n" + "1,2\n" * 9 + "Source: us\n"
    with pytest.raises(InputError, match=re.escape("--set 'dataset.skip_rows=[1, 11]'")):
        read(content)
    assert read(content, skip_rows=(1, 11)).rows.tolist() == [*range(2, 11)]
