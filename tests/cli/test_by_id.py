"""Labels that come on later rows."""

import json
from pathlib import Path

import numpy as np
import pytest

from gemcore import StreamClassifier, StreamRegressor

HEADER = "order,site,a,b,y\n"


def events(rows, command, repeats_features=False):
    """Each row, and up to 40 rows later its label. Also as (id, features or None, label)."""
    rng, found = np.random.default_rng(0), []
    for row, (a, b) in enumerate(rng.uniform(-1, 1, (rows, 2)).round(3).tolist()):
        y = round(a - b, 3) if command == "regress" else ["low", "high"][a > b]
        cells = f"{'NS'[row % 2]},{a},{b}"
        found.append((row, f"k{row},{cells},\n", (f"k{row}", {"a": a, "b": b}, None)))
        line = f"k{row},{cells if repeats_features else ',,'},{y}\n"
        found.append((row + rng.uniform(0, 40), line, (f"k{row}", None, y)))
    _, lines, meant = zip(*sorted(found), strict=True)
    return lines, meant


def by_id(command, options=" --ignore site"):
    return f"{command} log.csv --target y --id order --json" + options


@pytest.mark.parametrize("repeats_features", [False, True])
@pytest.mark.parametrize(
    ("command", "kind"), [("regress", StreamRegressor), ("classify", StreamClassifier)]
)
def test_it_gives_what_remember_and_label_give(gemcore, command, kind, repeats_features):
    (lines, meant), model, expected = events(300, command, repeats_features), kind(seed=0), []
    for key, row, y in meant:
        expected += model.remember(row, key).tolist() if row else model.label(key, y) and []
    found = gemcore(by_id(command) + " -o out.jsonl", HEADER + "".join(lines)).json
    out = list(map(json.loads, Path("out.jsonl").read_text().splitlines()))
    assert [line["order"] for line in out] == [f"k{row}" for row in range(300)]
    assert [line["predicted"] for line in out] == [p if p == p else None for p in expected]
    assert found["ids"] == {"matched": 300, "waiting": 0, "unknown": 0, "repeated": 0, "expired": 0}
    assert (found["data"]["cells"], found["data"]["left_out"]) == ({}, {})
    truth = {key: y for key, row, y in meant if not row}
    pairs = [(line["predicted"], truth[line["order"]]) for line in out]
    if command == "regress":
        assert found["mae"] == pytest.approx(
            np.mean([abs(p - y) for p, y in pairs if p is not None])
        )
    else:
        assert found["accuracy"] == pytest.approx(np.mean([p == y for p, y in pairs]))


@pytest.mark.parametrize("command", ["regress", "classify"])
def test_rows_wait_in_the_state_and_a_label_finds_its_stream(gemcore, command):
    lines, _ = events(800, command)
    expected = gemcore(by_id(command, " --by site -o plain.csv"), HEADER + "".join(lines)).json
    assert [own["rows"] for own in expected["by"].values()] == [400, 400]
    for start, stop in ((0, 1050), (1000, 1300), (1300, 1600)):
        options = " --by site -o out.csv --state s.gem --new-log"
        found = gemcore(by_id(command, options), HEADER + "".join(lines[start:stop])).json
    assert found == expected
    assert Path("out.csv").read_text() == Path("plain.csv").read_text()


def test_every_kind_of_row_is_counted(gemcore):
    text = """\
a,N,1,1,
b,N,2,1,
,N,3,1,7
a,,,,5
a,N,1,1,6
nobody,,,,5
c,N,4,1,8
b,N,5,1,
"""
    found = gemcore(by_id("regress") + " -o out.csv", HEADER + text).json
    assert found["ids"] == {"matched": 3, "waiting": 1, "unknown": 1, "repeated": 2, "expired": 0}
    assert [line[0] for line in Path("out.csv").read_text().splitlines()[1:]] == list("12378")


def test_where_keeps_the_labels_of_the_rows_that_it_keeps(gemcore):
    lines, meant = events(100, "regress")
    ids = gemcore(by_id("regress") + " --where a>0", HEADER + "".join(lines)).json["ids"]
    kept = sum(row["a"] > 0 for _, row, _ in meant if row)
    assert (ids["matched"], ids["unknown"], ids["waiting"]) == (kept, 100 - kept, 0)


def test_a_label_that_repeats_its_rows_time_is_not_moved_up_to_it(gemcore):
    lines, meant = events(300, "regress")
    expected = gemcore(by_id("regress"), HEADER + "".join(lines)).json["mae"]
    times = [
        np.datetime64("2024-01-01T00:00") + np.timedelta64(int(key[1:]), "m") for key, *_ in meant
    ]
    text = "time," + HEADER + "".join(f"{t},{line}" for t, line in zip(times, lines, strict=True))
    assert gemcore(by_id("regress"), text).json["mae"] == expected


def test_a_delay_as_well_is_refused(gemcore):
    assert "drop --delay" in gemcore(by_id("classify") + " --delay 3", HEADER, code=2).err
