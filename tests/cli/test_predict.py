from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gemcore import Fleet, StreamClassifier, StreamOptimizer, StreamRegressor, load
from gemcore.cli.predict.job import PredictJob
from gemcore.evaluate import RegressionScores
from logs import CLASSIFY, FEATURES, OPTIMIZE, REGRESS, frame_of, log

PREDICT = "predict m.gem new.csv"


@pytest.fixture
def rows(gemcore):
    """The first 600 are for learning. The rest are in new.csv, in another order of columns."""
    rows = frame_of(log(700))
    rows[600:][["time", *FEATURES[::-1]]].to_csv("new.csv", index=False)
    return rows


@pytest.mark.parametrize("command", [CLASSIFY, CLASSIFY + " --history", REGRESS + " --delay 9"])
def test_a_state_answers_as_in_python_and_does_not_change(gemcore, rows, command, monkeypatch):
    gemcore(command + " --state m.gem", log(600))
    before = Path("m.gem").read_bytes()
    monkeypatch.setattr(PredictJob, "block_rows", lambda _: 7)
    out = frame_of(gemcore(PREDICT).out)
    assert out.predicted.tolist() == load("m.gem").predict(rows[600:][FEATURES]).tolist()
    assert Path("m.gem").read_bytes() == before


def test_a_regressor_goes_on_through_many_blocks(gemcore, rng, monkeypatch):
    X = rng.normal(size=(4000, 2))
    y = np.roll(X[:, 0], 9) + rng.normal(0, 0.1, 4000).cumsum()
    model = StreamRegressor(seed=0).partial_fit(X[:1000], y[:1000])
    model.save("m.gem")
    pd.DataFrame(X[1000:], columns=["a", "b"]).to_csv("new.csv", index=False)
    monkeypatch.setattr(PredictJob, "block_rows", lambda _: 700)
    result = gemcore(PREDICT)
    np.testing.assert_allclose(frame_of(result.out).predicted, model.predict(X[1000:]), atol=1e-9)
    assert "were read from: a, b" in result.err


def test_a_model_fitted_on_arrays_needs_its_columns_named(gemcore, rows):
    X = rows[["speed", "air"]].to_numpy()
    model = StreamClassifier(seed=0).partial_fit(X[:600], rows.state[:600] == "worn")
    model.save("m.gem")
    assert "--features" in gemcore(PREDICT, code=2).err
    out = frame_of(gemcore(PREDICT + " --features speed,air").out)
    assert out.predicted.tolist() == model.predict(X[600:]).tolist()
    np.testing.assert_allclose(out.p_True, model.predict_proba(X[600:])[:, 1], atol=1e-6)


def test_categories_and_keys_are_known_however_they_were_typed(gemcore, rows):
    X = pd.DataFrame({"gear": rows.gear.astype("category"), "Fuel": rows.fuel.str.upper()})
    fleet = Fleet(StreamRegressor(history=False, seed=0))
    fleet.partial_fit(X[:600], rows.gear[:600] + (rows.fuel[:600] == "oil"), by=[1, 2] * 300)
    fleet.save("m.gem")
    rows[600:].assign(line=[1.0, 2.0, 3.0, 1.0] * 25).to_csv("new.csv", index=False)
    assert "--by" in gemcore(PREDICT, code=2).err
    result = gemcore(PREDICT + " --by line")
    out, new = frame_of(result.out), X[600:].reset_index(drop=True)
    known = out.line != 3
    assert out.predicted[known].tolist() == fleet.predict(new[known], by=out.line[known]).tolist()
    assert out.predicted[~known].isna().all()
    assert "25 whose line has no model" in result.err


def test_rows_that_do_not_depend_on_each_other_keep_the_files_order(gemcore, rows):
    gemcore(CLASSIFY + " --state m.gem", log(600))
    rows[:600:-1].to_csv("new.csv", index=False)
    assert frame_of(gemcore(PREDICT).out).time.tolist() == rows.time[:600:-1].tolist()


def test_an_optimiser_gives_set_points_within_the_states_limit(gemcore):
    command = OPTIMIZE + ",fuel --context air,gear --categorical gear --batch 400 --state m.gem"
    gemcore(command + " --limit smoke<=4.5", log(400))
    Path("new.csv").write_text("air,gear\n0.5,2\n1.9,2\n,2\n1,9\n20,2\n")
    low, high, blank, unknown, far = gemcore(PREDICT).lines
    assert (float(low["speed"]), low["fuel"]) == (pytest.approx(3.5, abs=0.1), "gas")
    assert float(high["speed"]) == pytest.approx(4.5, abs=0.1)
    assert (blank["speed"], blank["note"]) == ("", "it has no air")
    assert (unknown["speed"], "'9'" in unknown["note"]) == ("", True)
    assert (high["note"], far["note"]) == ("", "no logged row is near this air")
    freed = gemcore(PREDICT + " --limit smoke<=9").lines[1]
    assert float(freed["speed"]) == pytest.approx(4.9, abs=0.1)
    assert gemcore(PREDICT + " --limit smoke<=-5", code=3).lines[0]["speed"] == ""


def test_the_files_settings_are_where_a_step_starts(gemcore, rows):
    model = StreamOptimizer(seed=0)
    model.tell(rows[["speed"]], (rows.speed - 3 - rows.air) ** 2, rows[["air"]])
    model.save("m.gem")
    out = frame_of(gemcore(PREDICT + " --max-step speed=0.5").out)
    assert np.abs(out.speed - rows.speed[600:].to_numpy()).max() == pytest.approx(0.5)


def test_what_cannot_be_answered_is_named(gemcore, rows):
    StreamRegressor().save("m.gem")
    assert "no model that has learned" in gemcore(PREDICT, code=1).err
    StreamRegressor().partial_fit({"sped": [1.0]}, [2.0]).save("m.gem")
    assert "no column 'sped' (did you mean 'speed'?)" in gemcore(PREDICT, code=1).err
    StreamRegressor().partial_fit({"a": [1.0], "air": [1.0], "b": [1.0]}, [2.0]).save("m.gem")
    assert "lacks columns that the model reads: a, b." in gemcore(PREDICT, code=1).err
    assert "are the same file" in gemcore(PREDICT + " -o m.gem", code=2).err
    (scores := RegressionScores()).update([1.0], [1.0])
    scores.save("m.gem")
    assert "no model that has learned" in gemcore(PREDICT, code=1).err
    assert "not a gemcore checkpoint" in gemcore("predict new.csv m.gem", code=1).err
