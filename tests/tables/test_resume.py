import gzip
import io
import os
import threading

import pyarrow as pa
import pyarrow.parquet
import pytest

from gemcore.tables import OtherLogError, TableError, TableReader


def log(stop, start=0, header="x,y\n"):
    return (header + "".join(f"{row}.5,{'ab'[row % 2]}\n" for row in range(start, stop))).encode()


def parquet(stop, start=0):
    file = io.BytesIO()
    table = pa.table({"x": [row + 0.5 for row in range(start, stop)]})
    pyarrow.parquet.write_table(table, file, row_group_size=700)
    return file.getvalue()


def read(content, bookmark=None, **options):
    """The row numbers that follow the bookmark, and the new bookmark."""
    with TableReader(io.BytesIO(content)) as table:
        if bookmark:
            table.resume(bookmark, **options)
        rows = [int(x) for batch in table.batches(["x"], 300, growing=True) for x in batch["x"]]
        return rows, table.bookmark()


@pytest.mark.parametrize("write", [log, parquet, lambda stop: gzip.compress(log(stop))])
def test_a_log_that_has_grown_gives_only_its_new_rows(write):
    bookmark, done = None, 0
    for stop in (3, 3, 1000, 80_000, 80_001):
        rows, bookmark = read(write(stop), bookmark)
        assert rows == list(range(done, stop))
        done = stop


def test_a_log_cut_at_any_byte_loses_and_repeats_no_row():
    whole = log(9).replace(b"a", "é".encode()).replace(b"\n", b"\r\n")
    for cut in range(whole.index(b"1.5"), len(whole)):
        first, bookmark = read(whole[:cut])
        assert first + read(whole, bookmark)[0] == list(range(9))


def test_a_new_title_and_other_line_ends_leave_it_the_same_log():
    _, bookmark = read(b"Exported on Monday\n" + log(10))
    again = ("Exported again, on Tuesday, at ten\n" + log(12).decode()).replace("\n", "\r\n")
    assert read(again.encode("utf-16"), bookmark)[0] == [10, 11]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (log(2000), log(3000).replace(b"1500.5", b"1500.6")),
        (log(2000), log(1999)),
        (log(20), log(10)),
        (parquet(2000), parquet(1999)),
    ],
    ids=["edited", "shortened", "short", "parquet"],
)
def test_a_log_whose_old_rows_changed_is_refused_even_as_a_new_log(before, after):
    with pytest.raises(TableError, match="have since been changed"):
        read(after, read(before)[1], new_log=True)


@pytest.mark.parametrize("write", [log, parquet])
def test_another_log_is_read_only_on_request(write):
    _, bookmark = read(write(10))
    with pytest.raises(OtherLogError):
        read(write(15, start=10), bookmark)
    assert read(write(15, start=10), bookmark, new_log=True)[0] == list(range(10, 15))


def test_a_sequel_keeps_the_names_and_the_spelling_of_labels():
    with TableReader(io.BytesIO(log(4))) as table:
        list(table.batches())
    with TableReader(io.BytesIO(log(8, 4, header="").upper())) as sequel:
        sequel.resume(table.bookmark(), new_log=True)
        assert next(sequel.batches())["y"].tolist() == ["a", "b", "a", "b"]


@pytest.mark.parametrize(
    ("head", "row"),
    [
        ("A title\nx,y\nkW,-\n", "{}.5,a\r\n"),
        ("@relation r\n@attribute x real\n@data\n", "{}.5\n"),
        ("", '{{"x": {}.5}}\n'),
    ],
)
def test_a_live_pipe_gives_each_row_before_the_next_is_sent(head, row):
    reading, writing = os.pipe()
    answered = threading.Semaphore(0)
    in_time = []

    def produce():
        with open(writing, "wb", buffering=0) as pipe:
            pipe.write(head.encode())
            for number in range(4):
                pipe.write(row.format(number).encode())
                in_time.append(answered.acquire(timeout=10))

    producer = threading.Thread(target=produce)
    producer.start()
    with open(reading, "rb") as pipe, TableReader(pipe) as table:
        for number, batch in enumerate(table.batches()):
            assert batch["x"].tolist() == [number + 0.5]
            answered.release()
    producer.join()
    assert in_time == [True] * 4
