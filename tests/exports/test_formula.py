import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gemcore.exports import Formula
from gemcore.tables import TableReader

TEXT = b"""time,kwh,load,Flow (m3/h),a-b,fuel
2024-03-01 08:00,6,3,1,5,gas
2024-03-02 08:00,8,0,-2,6,Oil
2024-03-03 08:00,,4,3,7,
"""
NAN = np.nan


def worked_out(text):
    with TableReader(io.BytesIO(TEXT)) as table:
        return Formula(text, table)(next(table.batches()))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("kwh/load", [2, NAN, NAN]),
        ("abs(LOAD - 3.5) * 2e0", [1, 7, 1]),
        ("-load^2 + 1", [-8, 1, -15]),
        ("max(kwh, load, 7)", [7, 8, NAN]),
        ("2*flow (m3/h)+a-b", [7, 2, 13]),
        ("flow*load", [3, 0, 12]),
        ("`a-b`-load", [2, 6, 3]),
        ("0 < load <= 3", [1, 0, 0]),
        ("kwh>7 or load>3", [0, 1, 1]),
        ("kwh>0 AND load>0", [1, 0, NAN]),
        ("not kwh=6", [0, 1, NAN]),
        ("fuel=='oil'", [0, 1, 0]),
        ('fuel != "load"', [1, 1, 1]),
        ("time >= '2024-03-02'", [0, 1, 1]),
        ("load + 9**9**9", [NAN] * 3),
    ],
)
def test_values(text, values):
    assert_array_equal(worked_out(text), values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kwh/lod", "no column 'lod' .did you mean 'load'"),
        ("kwh/", "neither a column nor a formula"),
        ("1+2", "names no column"),
        ("fuel*2", "text is used as a number"),
        ("sqrt(kwh, load)", "wrong number of arguments"),
        ("time>'01/02/2024'", "not a time like"),
        ("open('made', 'w')+kwh", "'open' is not one of the functions"),
        ("kwh.__class__+1", "no column|neither"),
        ("[kwh][0]+1", "more than a formula can"),
        ("kwh+'a'*99999999999", "text is used as a number"),
        ("abs(kwh)(1)", "more than a formula can"),
        ("kwh" + "+1" * 600, "limit"),
        ("-" * 900 + "kwh", "formula"),
    ],
    ids=range(13),
)
def test_what_is_no_formula_is_refused_and_never_run(text, message):
    with pytest.raises(ValueError, match=message):
        worked_out(text)
