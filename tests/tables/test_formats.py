import bz2
import datetime
import gzip
import io
import json
import lzma
import os
import subprocess
import sys
import threading
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from gemcore.tables import TableError, TableReader, read_table

EXPECTED = {"x": [1.5, 0.0, np.nan], "site name": ["a b", "c", None], "y": ["no", "no", "yes"]}
CSV = b"x,site name,y\n1.5,a b,no\n0,c,no\n,,yes\n"
ARFF_HEADER = b"""% a comment
@RELATION 'plant: -C 1'

@attribute x numeric
@attribute 'site name' {c, 'a b'}
@attribute y{no,yes}

@data
"""
JSON_LINES = b"""{"x": 1.5, "site name": "a b", "y": "no"}
{"y": "no", "x": 0, "site name": "c"}
{"x": null, "y": "yes"}
"""


def parquet(columns, **options):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pa.table(columns), file, **options)
    return file.getvalue()


def zipped(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return file.getvalue()


FILES = {
    "csv": CSV,
    "dense arff": ARFF_HEADER + b"1.5,'a b',no\n% note\n0, c, no\n?,?,yes\n",
    "arff from moa": ARFF_HEADER + b"\n1.5,a b,no,\n\n0,c,no,\n?,?,yes,\n\n",
    "sparse arff": ARFF_HEADER + b"{0 1.5, 1 'a b'}\n{}\n{0 ?,1 ?,2 yes},\n",
    "json lines": JSON_LINES,
    "untidy json lines": JSON_LINES.replace(b'"x": 0', b'"X": "0"').replace(b"\n", b"\r\n\r\n"),
    "commented json lines": b"// exported\n" + JSON_LINES,
    "parquet": parquet(EXPECTED, row_group_size=2),
    "gzip": gzip.compress(CSV, mtime=0),
    "bzip2": bz2.compress(CSV),
    "xz": lzma.compress(JSON_LINES),
    "zstd": pa.compress(CSV, "zstd", asbytes=True),
    "lz4": pa.compress(CSV, "lz4", asbytes=True),
    "zip": zipped(log=CSV),
}


@pytest.mark.parametrize("content", FILES.values(), ids=FILES)
def test_every_format_gives_the_same_rows(content, tmp_path):
    (tmp_path / "log").write_bytes(content)
    rows = read_table(tmp_path / "log")
    assert list(rows) == list(EXPECTED)
    for name, values in EXPECTED.items():
        assert_array_equal(rows[name], values)


def test_declared_categories_are_categories_even_if_they_look_like_numbers():
    rows = read_table(io.BytesIO(b"@relation r\n@attribute day {1,2}\n@data\n2\n1\n"))
    assert rows["day"].tolist() == ["2", "1"]


def test_nested_records_give_dotted_names():
    records = [{"a": {"b": 1.5, "c": True}}, {"a": {"b": 2, "c": False}}]
    lines = "\n".join(map(json.dumps, records)).encode()
    for content in (lines, parquet(pa.Table.from_pylist(records))):
        rows = read_table(io.BytesIO(content))
        assert (rows["a.b"].tolist(), rows["a.c"].tolist()) == ([1.5, 2], ["true", "false"])


def test_a_key_that_first_comes_late_is_reported():
    with TableReader(io.BytesIO(b'{"a": 1.5}\n' * 2000 + b'{"a": 2, "b": 3}\n')) as table:
        assert sum(len(batch["a"]) for batch in table.batches()) == 2001
        assert "'b' is not in the first rows" in table.notes[0]


def test_parquet_types():
    columns = {
        "at": [datetime.datetime(2024, 1, 5, 10)],
        "small": pa.array([3], pa.int8()),
        "kind": pa.array(["a"]).dictionary_encode(),
        "list": [[1, 2]],
    }
    with TableReader(io.BytesIO(parquet(columns))) as table:
        assert [column.kind for column in table.columns] == ["text", "number", "category"]
        assert table.column("at").role == "time"
        assert "'list' holds lists" in table.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ARFF_HEADER + b"1,c,no\n1,c\n", "line 10: the row has 2 values"),
        (ARFF_HEADER + b"{7 1}\n", "line 9: '7 1' is not an index below 3"),
        (ARFF_HEADER + b"1x,c,no\n", "line 9, column 'x': '1x' is not a number"),
        (ARFF_HEADER[:-6], "no @data line"),
        (JSON_LINES + b'{"x": 1,\n', "line 4: the line is not one JSON object"),
        (JSON_LINES + b'{"x": "1.2.3"}\n', "line 4, column 'x': '1.2.3' is not a number"),
        (b'[{"x": 1}]', "one JSON array"),
        (b'{"x":' * 100_000 + b"\n", "nested too deeply"),
        (parquet({"x": [1.0, np.inf]}), "row 2, column 'x': the value is infinite"),
        (FILES["parquet"][:-9], "damaged Parquet"),
        (FILES["gzip"][:-9], "cut short"),
        (FILES["zstd"][:-9], "cut short"),
        (FILES["zstd"] + b"junk after the frame", "damaged"),
        (gzip.compress(b"0" * 30_000_000, 1), "longer than 1,000,000"),
        (zipped(a=CSV, b=CSV), "a zip of 2 files"),
        (zipped(**{"[Content_Types].xml": b""}), "the workbook cannot be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_their_cause(content, message):
    with pytest.raises(TableError, match=message):
        read_table(io.BytesIO(content))


def test_reading_does_not_import_pandas(tmp_path):
    for name, content in FILES.items():
        (tmp_path / name).write_bytes(content)
    script = (
        "import os, sys; from gemcore.tables import read_table\n"
        "for name in os.listdir(): read_table(name)\n"
        "sys.exit('pandas' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


PIECES = [
    *(piece.encode() for piece in ",;\t |\"'\n\n\n\r#%{}[]:\\.-\0é?"),
    *(b"1", b"2.5", b"3,5", b"1e999", b"a", b"NA", b"Total", b"\xff", b"\xff\xfe", b"\\ud800"),
    *(b'{"a":', b"@data\n", b"@attribute a ", b"numeric", b"2024-01-01", b"# "),
]
JUNK = st.lists(st.sampled_from(PIECES), max_size=40).map(b"".join) | st.binary(max_size=60)


@st.composite
def damaged_files(draw):
    content = draw(st.sampled_from([b"", *FILES.values()]))
    start = draw(st.integers(0, len(content)))
    return content[:start] + draw(JUNK) + content[start + draw(st.integers(0, 20)) :]


@settings(max_examples=400)
@given(damaged_files())
def test_any_bytes_give_rows_or_a_clear_error(content):
    try:
        rows = read_table(io.BytesIO(content))
    except TableError as error:
        assert str(error).startswith("the input")  # noqa: PT017
    else:
        assert len({len(column) for column in rows.values()}) == 1
        assert not any(np.isinf(cells).any() for cells in rows.values() if cells.dtype == float)


@pytest.mark.skipif(os.name != "posix", reason="only POSIX can poll a pipe")
@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress])
def test_a_compressed_pipe_gives_its_rows_as_they_arrive(pack):
    reading, writing = os.pipe()
    os.write(writing, pack(b"x,y\n1,2\n3,4\n"))
    (closer := threading.Timer(5, os.close, [writing])).start()
    with open(reading, "rb") as pipe, TableReader(pipe) as table:
        assert next(table.batches())["x"].tolist() == [1, 3]
    closer.cancel()
    os.close(writing)  # which fails if the rows came only once the timer had closed it
