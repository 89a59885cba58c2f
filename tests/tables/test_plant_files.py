"""What historians, instruments and spreadsheets write."""

import bz2
import datetime
import io
import lzma
import os
import pickle
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
import xlwt
from numpy.testing import assert_array_equal

from gemcore.tables import TableError, TableReader, read_table, workbook

NUMBERS = [20.5 + row * 7 % 31 for row in range(400)]


def read(content, columns=None, **options):
    content = content.encode() if isinstance(content, str) else content
    return read_table(io.BytesIO(content), columns, **options)


def column(cells):
    return "n,x\n" + "".join(f"{row % 7},{cell}\n" for row, cell in enumerate(cells))


def parquet(columns, **options):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pa.table(columns), file, **options)
    return file.getvalue()


@pytest.mark.parametrize("first", [1, 3, 600, 6000])
@pytest.mark.parametrize("word", ["Bad", "Shutdown", "I/O Timeout", "1.#QNAN", "Error 502", -9999])
def test_a_status_is_a_missing_number_however_many_come_first(word, first):
    rows = read(column([word] * first + NUMBERS + [word]))
    assert_array_equal(rows["x"], [np.nan] * first + NUMBERS + [np.nan])


@pytest.mark.parametrize("first", [0, 1, 600])
def test_any_other_word_among_numbers_is_missing_and_is_named(first):
    with TableReader(
        io.BytesIO(column(["Wartung"] * first + NUMBERS + ["Wartung"]).encode())
    ) as table:
        assert_array_equal(next(table.batches())["x"], [np.nan] * first + NUMBERS + [np.nan])
        assert table.notes == ["in the column 'x', 'Wartung' read as missing"]


def test_numbers_after_nothing_but_an_unknown_word_need_it_named():
    text = column(["Wartung"] * 6000 + NUMBERS)
    with pytest.raises(TableError, match="--missing 'Wartung'"):
        read(text)
    assert_array_equal(read(text, missing=["wartung"])["x"][6000:], NUMBERS)


def test_a_status_word_is_an_ordinary_category_among_words():
    assert read(column(["Bad"] * 9 + ["Good"]))["x"].tolist() == ["Bad"] * 9 + ["Good"]
    assert read(column(["timeout", "error"] * 50))["x"].tolist() == ["timeout", "error"] * 50


def test_bounds_and_codes():
    assert read(column([1.5, "<0.05", "> 9", 2]))["x"].tolist() == [1.5, 0.05, 9, 2]
    assert_array_equal(read(column([1, 777, "777.0"]), missing=[777])["x"], [1, np.nan, np.nan])
    assert read(column([-1200, -999, 30]))["x"].tolist() == [-1200, -999, 30]


@pytest.mark.parametrize("cell", ["≤5µm", "€", "“a”", "Größe"])
@pytest.mark.parametrize("before", [0, 300, 90_000])
def test_text_is_decoded_rightly_and_a_code_page_is_named(cell, before):
    text = column(["ok"] * before + [cell] * 2)
    assert read(text)["x"][-1] == cell
    with TableReader(io.BytesIO(text.replace("≤", "").encode("cp1252"))) as table:
        assert list(table.batches())[-1]["x"][-1] == cell.replace("≤", "")
        assert "cp1252, which is a guess (--encoding)" in table.notes[0]


def test_a_pipe_that_turns_out_not_to_be_utf_8_says_what_to_do():
    reading, writing = os.pipe()
    os.write(writing, column(["ok"] * 5).encode())
    with open(reading, "rb") as pipe, TableReader(pipe) as table:
        os.write(writing, "1,Größe\n".encode("cp1252"))
        os.close(writing)
        with pytest.raises(TableError, match=r"line 7: .*--encoding"):
            list(table.batches())


def test_typed_numbers_are_never_parsed_again():
    decimals = pa.array([Decimal("1.234"), Decimal("12.500")])
    nested = '{"x":1.234,"t":"1,5","n":{"a":1}}\n{"x":12.5,"t":"2,25","n":{"a":1}}\n'
    for content in (parquet({"x": decimals, "t": ["1,5", "2,25"]}), nested):
        assert [read(content)[name].tolist() for name in "xt"] == [[1.234, 12.5], [1.5, 2.25]]
    assert read('{"x":"1,5"}\n{"x":1.234}\n{"x":"2,5"}\n')["x"].tolist() == [1.5, 1.234, 2.5]


def test_no_row_vanishes_as_a_comment_or_into_a_quote():
    assert len(read("pump,x\n" + "A,1.5\nB,2\n# 2,3\n" * 50)["x"]) == 150
    with pytest.raises(TableError, match=r"line 3: a quote opens here.* up to line 24"):
        read('n,x,y\n1,a,2\n2,"b,2\n' + "3,c,2\n" * 20 + '4,2",2\n')


def arff(kind, rows):
    return read(f"@relation r\n@attribute x numeric\n@attribute c {kind}\n@data\n{rows}")[
        "c"
    ].tolist()


def test_arff_is_read_as_weka_reads_it():
    assert arff("{a,b}", "1,a % first\n2\tb\n") == ["a", "b"]
    assert arff("string", "1,'a\\tb'\n2,007\n") == ["a b", "007"]
    assert arff("{'?',b}", "1,'?'\n2,?\n") == ["?", None]
    assert arff("date yyyyMM", "1,202401\n") == ["202401"]
    for rows, cause in (("1,z\n", "'z' is not among"), ("1,a {5}\n", "weight")):
        with pytest.raises(TableError, match=f"line 5.*{cause}"):
            arff("{a,b}", rows)


def test_compressed_streams_and_parquet_pages_give_all_rows_or_an_error():
    first, second = b"x,y\n1,2\n", b"3,4\n"
    assert read(lzma.compress(first) + b"\0" * 4 + lzma.compress(second))["x"].tolist() == [1, 3]
    damaged = bytearray(bz2.compress(second))
    damaged[20] ^= 1
    options = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    pages = parquet({"x": [0.5, 2.5]}, write_page_checksum=True, **options)
    spoiled = pages.replace(np.float64(2.5).tobytes(), np.float64(3.5).tobytes())
    for content in (bz2.compress(first) + damaged, spoiled):
        with pytest.raises(TableError, match="damaged"):
            read(content)


def test_an_edit_of_any_old_parquet_row_is_found_and_a_bookmark_holds_no_unread_text():
    names = pa.array(["Ada Lovelace"] * 400).dictionary_encode()
    with TableReader(io.BytesIO(parquet({"x": NUMBERS, "operator": names}))) as table:
        list(table.batches(["x"]))
    assert b"Lovelace" not in pickle.dumps(table.bookmark())
    edited = parquet({"x": [*NUMBERS[:200], 0.0, *NUMBERS[201:]], "operator": names})
    with TableReader(io.BytesIO(edited)) as again, pytest.raises(TableError, match="changed"):
        again.resume(table.bookmark())


SHEET = [
    ["Pump 4"],
    [],
    ["time", "flow", "state"],
    ["", "l/s", ""],
    [datetime.datetime(2024, 3, 1, 8), 1.234, "two\nlines"],
    [datetime.datetime(2024, 3, 1, 9), "Bad", "ok"],
    [datetime.datetime(2024, 3, 1, 10), "2,5", "ok"],
    ["Total", 3.734],
]


def xlsx(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def xls():
    book, file = xlwt.Workbook(), io.BytesIO()
    sheet, date = book.add_sheet("log"), xlwt.easyxf(num_format_str="yyyy-mm-dd hh:mm")
    for row, cells in enumerate(SHEET):
        for place, cell in enumerate(cells):
            sheet.write(row, place, cell, *[date] * isinstance(cell, datetime.datetime))
    book.save(file)
    return file.getvalue()


def ods():
    def cell(value):
        if isinstance(value, str):
            text = f"<text:p>{value}</text:p>"
            return f'<table:table-cell office:value-type="string">{text}</table:table-cell>'
        if isinstance(value, float):
            return f'<table:table-cell office:value-type="float" office:value="{value}"/>'
        return (
            f'<table:table-cell office:value-type="date" office:date-value="{value.isoformat()}"/>'
        )

    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in SHEET)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="log">{rows}</table:table>')
    return file.getvalue()


@pytest.mark.parametrize("make", [lambda: xlsx(log=SHEET), xls, ods], ids=["xlsx", "xls", "ods"])
def test_a_workbook_is_read_as_its_csv_would_be(make):
    rows = read(make())
    assert_array_equal(rows["flow"], [1.234, np.nan, 2.5])
    assert rows["time"][2] == "2024-03-01 10:00:00"
    assert rows["state"].tolist() == ["two lines", "ok", "ok"]


def test_the_sheet_is_found_by_its_columns_or_named():
    content = xlsx(about=[["note", "by"]] + [["a", "b"]] * 50, log=SHEET, spare=[["flow"], [7]])
    assert read(content, ["flow", "state"])["flow"][0] == 1.234
    assert read(content, sheet="SPARE")["flow"].tolist() == [7]
    with pytest.raises(TableError, match=r"no sheet 'other'. Its sheets are .*about, log, spare"):
        read(content, sheet="other")


def test_a_workbook_names_its_own_rows_and_has_limits(monkeypatch):
    content = xlsx(log=[[], [], [None, "a", "b"], [None, 1, 2], [None, 3, 4], [None, "1..2", 3]])
    with pytest.raises(TableError, match="row 6, column 'a'"):
        read(content)
    for limit in ("MAX_CELLS", "MAX_BYTES"):
        monkeypatch.setattr(workbook, limit, 5)
        with pytest.raises(TableError, match="limit for a workbook"):
            read(content)
