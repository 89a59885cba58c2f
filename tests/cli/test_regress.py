import json
from pathlib import Path

import numpy as np
import pytest

from gemcore import StreamRegressor, load
from logs import FEATURES, REGRESS, frame_of, log, with_cell


def test_it_gives_what_python_gives_beside_the_last_value(gemcore):
    found = gemcore(REGRESS + " --delay 5 -o out.csv --json", log(1200)).json
    rows, out = frame_of(log(1200)), frame_of(Path("out.csv").read_text())
    model = StreamRegressor(delay=5, seed=0)
    mean, std = model.test_then_train(rows[FEATURES], rows.cost, return_std=True)
    assert list(out) == ["row", "time", "cost", "predicted", "std", "low", "high"]
    np.testing.assert_array_equal(out[["predicted", "std"]].T, [mean, std])
    assert (found["rows"], found["scored_rows"], found["features"]) == (1200, 1194, FEATURES)
    assert found["mae"] == pytest.approx((rows.cost - mean).abs().mean())
    assert found["last_value_mae"] == pytest.approx(rows.cost.diff(6).abs().mean())
    assert found["coverage"] == pytest.approx(out.cost.between(out.low, out.high)[6:].mean())
    assert found["mae"] < 0.2 * found["last_value_mae"]


def test_each_stream_gets_what_it_would_alone(gemcore):
    together = gemcore(REGRESS + " --by machine --json", log(400)).json["by"]["B"]
    alone = gemcore(REGRESS + ",machine --where machine=='B' --json").json
    assert together == {name: alone[name] for name in together}


def test_a_formula_keeps_its_columns_out_of_the_features(gemcore):
    found = gemcore("regress log.csv --target cost/speed --ignore smoke --json", log(50)).json
    assert not {"cost", "speed"}.intersection(found["features"])


def test_labels_are_sent_to_classify(gemcore):
    assert "gemcore classify" in gemcore("regress log.csv --target state", log(50), code=1).err


def test_a_resumed_run_equals_a_single_one(gemcore):
    command = REGRESS + " --by machine --delay 4 --json"
    expected = gemcore(command + " -o plain.jsonl", log(1500)).json
    for rows in (30, 1100, 1500):
        found = gemcore(command + " --state s.gem -o out.jsonl", log(rows)).json
    assert found == expected
    lines = Path("out.jsonl").read_text()
    assert lines == Path("plain.jsonl").read_text()
    assert json.loads(lines.splitlines()[0])["predicted"] is None
    assert isinstance(load("s.gem")["A"], StreamRegressor)


def test_what_the_model_refuses_is_placed_in_the_log(gemcore):
    assert "in rows 1 to 50: " in gemcore(REGRESS, with_cell(log(50), 9, "cost", "1e308"), 1).err
