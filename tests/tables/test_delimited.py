import io
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gemcore.tables import TableError, TableReader, read_table

ROWS = 40
LOAD = [1000.25 + 37.5 * (row * 7 % 11) for row in range(ROWS)]
TEMP = [np.nan if row == 5 else -2.5 + row * 3 % 13 for row in range(ROWS)]
STATE = ["Störung" if row % 3 == 0 else "ok" for row in range(ROWS)]
BODY = "".join(
    f"{load},{'' if np.isnan(temp) else temp},{state}\n"
    for load, temp, state in zip(LOAD, TEMP, STATE, strict=True)
)
HEADER = "load,temp,state\n"
CLEAN = HEADER + BODY


def read(content, columns=None, **options):
    return read_table(
        io.BytesIO(content.encode() if isinstance(content, str) else content), columns, **options
    )


def each_line(change, text=CLEAN):
    return "".join(change(line) + "\n" for line in text.splitlines())


def numbered(header):
    return header + "".join(f'"{n}",{line}\n' for n, line in enumerate(BODY.splitlines(), 1))


def after_row(row, line):
    lines = CLEAN.splitlines(keepends=True)
    return "".join([*lines[: row + 1], line, *lines[row + 1 :]])


EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
FILLED = CLEAN.replace(",,", ",NA,")
SAME_AS_CLEAN = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "runs of spaces": each_line(lambda line: "  " + line.replace(",", "   ") + " ", FILLED),
    "spaces and decimal commas": FILLED.replace(",", " ").replace(".", ","),
    "spaces and quotes": FILLED.replace(",", "  ").replace("ok", '"ok"'),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": each_line(lambda line: f'"{line}"', EUROPEAN).replace(";", '","'),
    "thousands commas": re.sub(r"(?m)^1(\d+\.\d+)", r'"1,\1"', CLEAN),
    "thousands points": re.sub(r"(?m)^1", "1.", EUROPEAN),
    "thousands spaces": re.sub(r"(?m)^1", "1\u202f", EUROPEAN),
    "minus signs": CLEAN.replace("-", "−"),
    "units in cells": re.sub(r"(?m)^([\d.]+)", r"\1 kW", CLEAN),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no mark": CLEAN.encode("utf-16-be"),
    "cp1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr cr lf": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN[:-1],
    "blank rows": "\n" + after_row(3, "\n  \n,,\n") + ",,\n\n",
    "title": "Turbine 4 in March,,\n,,\n" + CLEAN,
    "export details": "# Exported: 2024-03-01\nSerial,4711\nSite: Oslo, hall 2\n\n" + CLEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "group names": "Measured,,Judged\n" + CLEAN,
    "units row": after_row(0, "kW,°C,-\n"),
    "row of dashes": after_row(0, "-,-,\n"),
    "header as a comment": "# " + CLEAN,
    "comments": after_row(7, "# pump changed, twice\n#again\n"),
    "repeated header": after_row(20, HEADER),
    "repeated header in capitals": after_row(20, HEADER.upper()),
    "indented totals": CLEAN + "  Total,12.5,\n",
    "totals": CLEAN + "Total,12.5,\n",
    "write.csv": numbered('"",' + HEADER),
    "write.table": numbered(HEADER),
    "spaces after commas": CLEAN.replace(",", ", ").replace("ok", '"ok"'),
    "trailing commas": each_line(lambda line: line + ","),
    "trailing commas on rows": HEADER + each_line(lambda line: line + ",", BODY),
    "name case and spaces": " LOAD ,Te mp,State\n" + BODY,
    "full stops": CLEAN[:100] + CLEAN[100:].replace("ok", "ok."),
    "label case and spaces": CLEAN[:100] + CLEAN[100:].replace("ok", " OK").replace("ö", "o\u0308"),
    **{
        f"missing as {spelling}": CLEAN.replace(",,", f",{spelling},")
        for spelling in ("NA", "n/a", "NaN", "null", "None", "?", "-", "#N/A", "#DIV/0!", " ")
    },
}


@pytest.mark.parametrize("content", SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_a_file_as_people_save_it_gives_the_clean_values(content):
    rows = read(content, ["load", "temp", "state"])
    assert_array_equal(rows["load"], LOAD)
    assert_array_equal(rows["temp"], TEMP)
    assert rows["state"].tolist() == STATE
    with TableReader(
        io.BytesIO(content.encode() if isinstance(content, str) else content)
    ) as table:
        kinds = [column.kind for column in table.columns if not column.role]
        assert kinds == ["number", "number", "category"]
        assert sum(len(batch["load"]) for batch in table.batches(["load"], rows=3)) == ROWS


@pytest.mark.parametrize("title", ["", "Turbine 4\n"])
def test_columns_with_no_header_are_named_by_position(title):
    rows = read(title + BODY)
    assert list(rows) == ["1", "2", "3"]
    assert_array_equal(rows["1"], LOAD)


def test_a_table_of_text_alone_has_a_header_only_if_its_first_row_is_unlike_the_rest():
    body = "red,round,yes\nblue,flat,no\nred,flat,yes\nblue,round,no\n"
    assert list(read("colour,shape,ripe\n" + body)) == ["colour", "shape", "ripe"]
    assert read(body)["1"].tolist() == ["red", "blue"] * 2


def test_names_that_are_numbers():
    body = "0.5,0.25,0.125\n" * 5
    assert list(read("0,1,2\n" + body)) == ["0", "1", "2"]
    assert list(read("400,410,420\n" + body, header_line=1)) == ["400", "410", "420"]
    assert len(read("400,410,y\n" + "0.5,0.25,a\n" * 5, ["y"])["y"]) == 5


def test_whole_numbers_that_turn_to_fractions_after_100000_rows_keep_their_fractions():
    assert read("a,b\n" + "1,7\n3,2\n" * 60_000 + "0.4,2\n")["a"][-1] == 0.4
    assert read("a;b\n" + "1;7\n3;2\n" * 70_000 + "0,4;2\n")["a"][-1] == 0.4


def test_an_accent_far_into_a_file_decides_its_encoding():
    text = "a,b\n" + "1.5,ok\n" * 200_000 + "2.5,Störung\n"
    for encoding in ("utf-8", "cp1252"):
        assert read(text.encode(encoding))["b"][-1] == "Störung"
    assert read("a,b\n1,Сбой\n".encode("cp1251"), encoding="cp1251")["b"][0] == "Сбой"


@pytest.mark.parametrize("rows", [1, 2, 1000])
def test_a_quoted_cell_may_hold_line_ends_wherever_a_batch_ends(rows):
    content = b"a,note\n" + b'1,"two\nor\nthree, ""lines"""\n2,5" pipe\n' * 3
    with TableReader(io.BytesIO(content)) as table:
        notes = [note for batch in table.batches(rows=rows) for note in batch["note"]]
    assert notes == ['two or three, "lines"', '5" pipe'] * 3


def test_values_that_look_like_totals_or_comments_are_kept():
    assert len(read("grade,x\n" + "Good,1\n" * 400 + "Average,2\n")["x"]) == 401
    assert len(read("kind,x\n" + "Total,1\nPart,2\n" * 9)["x"]) == 18
    assert read("pump,x\n# 1,5\n# 2,6\n")["pump"].tolist() == ["# 1", "# 2"]


def test_units_in_brackets_are_not_the_header():
    assert list(read("t;T;n\n[s];[°C];[1/min]\n1;2,5;3\n")) == ["t", "T", "n"]


def test_none_and_minus_are_categories_but_not_numbers():
    assert read("x,fault\n1,none\n2,-\n3,+\n4,NA\n")["fault"].tolist() == ["none", "-", "+", None]


def test_a_column_that_is_empty_at_first_takes_the_kind_of_its_first_value():
    rows = read("x,remark,lab\n" + "1.5,,\n" * 100_000 + "2.5,seal changed,7\n")
    assert rows["remark"][[0, -1]].tolist() == [None, "seal changed"]
    assert_array_equal(rows["lab"][[0, -1]], [np.nan, 7])


def test_numeric_labels_have_one_spelling():
    with TableReader(io.BytesIO(b"x,y\n5,1\n2,1.0\n3,0.00\n4,-1\n5,1e0\n6,None\n")) as table:
        table.column("y").kind = "category"
        assert next(table.batches())["y"].tolist() == ["1", "1", "0", "-1", "1", None]


def test_time_stamps_and_identifiers_are_marked():
    columns = {
        "at": lambda n: f"2024-01-05T10:{n:02}:00Z",
        "day": lambda n: f"{1 + n % 28} Jan 2024",
        "Time": lambda n: 45292 + n / 24,
        "logged": lambda n: 1_700_000_000 + 60 * n,
        "n": lambda n: n + 1,
        "machineId": lambda n: n % 3,
        "serial": lambda n: f"A{n * 7919}",
        "cycle time": lambda n: 30 + n % 7,
        "ID fan": lambda n: n % 5,
        "site": lambda n: f"Separator {n % 2}",
    }
    rows = [columns, *([str(make(n)) for make in columns.values()] for n in range(50))]
    with TableReader(io.BytesIO("\n".join(map(",".join, rows)).encode())) as table:
        assert [column.role for column in table.columns] == ["time"] * 4 + ["id"] * 3 + [""] * 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (after_row(9, "\n1.5,2O,ok\n"), "line 12, column 'temp': '2O' is not a number"),
        (after_row(0, "about 1,2,ok\n"), "line 2, column 'load': 'about 1' is not a number"),
        (after_row(2, "1,-inf,ok\n"), "line 4, column 'temp': the value is infinite"),
        (after_row(2, '1,"2,5",ok\n'), "line 4, column 'temp': '2,5' does not have the column's"),
        (after_row(3, "1,2\n"), "line 5: the table has 3 columns, and this row has 2"),
        (after_row(3, "1,2,5,ok\n"), "line 5: the table has 3 columns, and this row has 4"),
        (after_row(38, '1,2,"ok\n'), "line 40: a quote opens here and is never closed"),
        (after_row(30, '1,2,"ok\n1,2,"ok\n'), "line 32: its quotes do not pair up"),
        (HEADER + BODY.replace(".", ","), "line 1: the header has 3 names, and the rows have 5"),
        ("a;b\n1,234;2\n5,678;3\n", "line 2, column 'a': '1,234' can be read with a decimal"),
        ("a;b\n987;2\n5.678;3\n", "line 3, column 'a': '5.678' can be read with a decimal"),
        ("", "it is empty"),
        ("a,b\n" + "1," * 600_000, "line 2: the line is longer than 1,000,000 characters"),
        ("a," * 20_000 + "b\n", "more than 10,000 columns"),
        (CLEAN.encode() * 1000 + b"1,2,\xff\n", "line 41001: the text is not utf-8"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "bytes",
)
def test_an_error_gives_line_column_and_cause(content, message):
    with pytest.raises(TableError, match=re.escape(message)):
        read(content)


def test_the_decimal_mark_can_be_given():
    content = "a;b\n1,234;2\n5,678;3\n"
    assert read(content, decimal=",")["a"].tolist() == [1.234, 5.678]
    assert read(content, decimal=".")["a"].tolist() == [1234, 5678]


def test_a_wrong_name_gets_the_file_and_its_columns(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text(CLEAN, encoding="utf-8")
    with pytest.raises(TableError, match=r"log.csv has no column 'tmp'.*'temp'.*load, temp, state"):
        read_table(path, ["tmp"])
    with pytest.raises(TableError, match=re.escape("did you mean 'Chiller Energy (kWh)'")):
        read("Chiller Energy (kWh),x\n1,2\n", ["energy"])


def test_names_that_repeat_are_told_apart():
    assert list(read("t,T,x,x\n1,2,3,4\n")) == ["t", "T", "x#3", "x#4"]


def test_a_header_alone_gives_empty_columns():
    assert {name: len(cells) for name, cells in read("a,b\n").items()} == {"a": 0, "b": 0}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("size", [7, 64, 301])
def test_a_read_may_end_within_a_line_a_line_end_or_a_character(monkeypatch, encoding, size):
    monkeypatch.setattr("gemcore.tables.source.CHUNK_BYTES", size)
    content = (CLEAN + BODY * 40).replace("\n", "\r\n").encode(encoding)
    rows = read(content, encoding=encoding)
    assert_array_equal([rows["load"], rows["temp"]], np.tile([LOAD, TEMP], 41))
    assert rows["state"].tolist() == STATE * 41


def test_gaps_in_every_column_are_no_reason_to_parse_row_by_row(monkeypatch):
    monkeypatch.setattr("gemcore.tables.delimited.Delimited._parse_by_row", pytest.fail)
    rows = read("a,b,c\n" + "1,,3\n,2,3\n1,2,\n4,,\n" * 5)
    assert_array_equal(rows["b"], [np.nan, 2, 2, np.nan] * 5)


def test_odd_cells_in_some_columns_leave_the_others_as_they_are():
    rows = read("a,b,c,d\n" + "1.5, 2 ,3,4\n2.5, 3 ,NA,5.\n3.5, 4 ,Error 7,<6\n" * 9)
    expected = [[1.5, 2.5, 3.5], [2, 3, 4], [3, np.nan, np.nan], [4, 5, 6]]
    assert_array_equal(list(rows.values()), np.tile(expected, 9))


def test_a_character_may_be_cut_by_the_read_that_first_meets_one(monkeypatch):
    monkeypatch.setattr("gemcore.tables.source.CHUNK_BYTES", len("a,b\n1,ok\n2,St") + 1)
    assert read("a,b\n1,ok\n2,Störung\n")["b"].tolist() == ["ok", "Störung"]


def test_a_line_that_is_too_long_is_refused_wherever_it_lies():
    with pytest.raises(TableError, match="line 300002: the line is longer"):
        read("a,b\n" + "1,2\n" * 300_000 + "1," + "2" * 1_000_000 + "\n3,4\n")


def test_one_column_may_have_blank_rows_and_its_header_again():
    assert read("x\n1\n2\n \n3\n")["x"].tolist() == [1, 2, 3]
    assert read("x\n1\n2\nx\n3\n")["x"].tolist() == [1, 2, 3]
