import csv
import io
import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gemcore.cli.run.cells import Csv, JsonLines, Lines

NAMES = ["row", "text", "number", "p"]
ROWS = st.lists(
    st.tuples(
        st.none() | st.text('aé😀 ,"\n%'),
        st.just(np.nan) | st.floats(allow_nan=False, allow_infinity=False),
        st.just(np.nan) | st.floats(0, 1),
    ),
    min_size=1,
)


def written(style, rows):
    """Each row twice, since repeated text takes another way."""
    texts, numbers, chances = zip(*rows * 2, strict=True)
    columns = [np.arange(len(texts)), np.array(texts, object), np.array(numbers)]
    return (style.header(NAMES) + style.text(NAMES, Lines(columns, np.array([chances])))).decode()


def meant(rows):
    return [
        [
            row,
            text or None,
            None if np.isnan(x) else x,
            None if np.isnan(p) else round(p * 1e6) / 1e6,
        ]
        for row, (text, x, p) in enumerate(rows * 2)
    ]


@given(ROWS)
def test_csv_reads_back_as_it_was_meant(rows):
    header, *lines = csv.reader(io.StringIO(written(Csv(), rows)))
    kinds = int, str, float, float
    found = [
        [kind(c) if c else None for kind, c in zip(kinds, line, strict=True)] for line in lines
    ]
    assert (header, found) == (NAMES, meant(rows))


@given(ROWS)
def test_json_lines_read_back_as_they_were_meant(rows):
    lines = written(JsonLines(), rows).splitlines()
    found = [json.loads(line, parse_int=float) for line in lines]
    assert found == [dict(zip(NAMES, row, strict=True)) for row in meant(rows)]


def test_a_terminal_gets_six_digits():
    lines = Lines([np.array([1234567]), np.array([1 / 3]), np.array([2 / 3], object)])
    assert Csv(short=True).text(NAMES, lines) == b"1234567,0.333333,0.666667\n"
