import numpy as np
import pytest

from gemcore.tables.arrays import from_texts
from gemcore.tables.times import (
    NO_TIME,
    is_stamp,
    may_repeat,
    parse_stamps,
    stamps_of_numbers,
    swap_day_and_month,
    usual_date,
)


def micro(*texts):
    return np.array(texts, "datetime64[us]").astype(np.int64)


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-25T14:05:09",
        "2024-03-25 14:05:09.000",
        "2024-03-25T14:05:09Z",
        "2024-03-25T15:05:09+01:00",
        "2024-03-25 19:35:09 +0530",
        "2024-03-25T09:05:09-05",
        "2024-03-25 16:05:09 CEST",
        "2024-03-25 22:05:09 GMT+8",
        "2024-03-25T15:05:09+01:00[Europe/Oslo]",
        "2024-03-25 14:05:09.000000000",
        "2024/3/25 14:05:09",
        "25.03.2024 14:05:09,0",
        "25/03/24 14:05:09",
        "3/25/2024 2:05:09 PM",
        "25-Mar-24 14:05:09",
        "25MAR2024:14:05:09",
        "March 25, 2024 2:05:09 pm",
        "Mon, 25 Mar 2024 14:05:09 GMT",
        "20240325T140509",
    ],
)
def test_one_moment_in_many_spellings(text):
    day_first, month_first, dated = parse_stamps(from_texts([text, "", "soon"]))
    assert np.maximum(day_first, month_first).tolist() == [
        *micro("2024-03-25T14:05:09"),
        NO_TIME,
        NO_TIME,
    ]
    assert dated
    assert is_stamp(text)


@pytest.mark.parametrize(
    "spelling", ["%d.%m.%Y %H:%M", "%d/%m/%y %I:%M:%S %p", "%d-%m-%Y %H:%M:%S.%f"]
)
def test_a_block_of_local_stamps(spelling):
    times = np.datetime64("2024-02-27", "us") + np.arange(500) * np.timedelta64(37, "m")
    stamps = parse_stamps(from_texts(f"{time:{spelling}}" for time in times.tolist()))
    assert stamps.day_first.tolist() == times.astype(np.int64).tolist()


def test_both_readings_are_kept_and_a_day_that_does_not_exist_is_no_time():
    stamps = parse_stamps(from_texts(["03/04/2024 12:00 AM", "30/02/2024", "2024-04-03"]))
    assert stamps.day_first.tolist() == micro("2024-04-03", "NaT", "2024-04-03").tolist()
    assert stamps.month_first.tolist() == micro("2024-03-04", "NaT", "2024-04-03").tolist()
    assert swap_day_and_month(micro("2024-04-03T05", "2024-04-13", "NaT")).tolist() == (
        micro("2024-03-04T05", "2024-04-13", "NaT").tolist()
    )


@pytest.mark.parametrize(
    "number", [45376.5, 20240325120000, 1711368000, 1711368000e3, 1711368000e9]
)
def test_dates_as_numbers(number):
    stamps = stamps_of_numbers(numbers := np.array([number, np.nan]), usual_date(numbers))
    assert stamps.day_first.tolist() == micro("2024-03-25T12", "NaT").tolist()
    assert not usual_date(np.array([0.0, 60.0]))


def test_the_hours_that_clocks_repeat():
    times = micro("2024-10-27T02:30", "2024-11-03T01:10", "2024-10-28T02:30", "2024-06-02T02:30")
    assert may_repeat(times).tolist() == [True, True, False, False]
