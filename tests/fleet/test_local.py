import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from gemcore import Fleet, StreamClassifier, StreamOptimizer, load


@pytest.fixture
def rows(rng):
    """Two machines on which the same readings mean the opposite."""
    X, by = rng.normal(size=(400, 2)), rng.choice(["pump", "fan"], 400)
    return X, np.where((X[:, 0] > 0) == (by == "fan"), "ok", "worn"), by


@pytest.mark.parametrize("frame", [None, dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_each_key_gets_what_a_model_of_its_own_would_give(rows, frame):
    X, y, by = rows
    table = frame({"a": X[:, 0], "b": X[:, 1]}) if frame else X
    served = Fleet(StreamClassifier(seed=1)).test_then_train(table, list(y), by=by)
    for key in ("pump", "fan"):
        own = by == key
        assert_array_equal(served[own], StreamClassifier(seed=1).test_then_train(X[own], y[own]))


def test_optimisers_find_their_own_best_settings(rows):
    X, _, by = rows
    fleet = Fleet(StreamOptimizer(seed=0))
    updates = fleet.tell(X, ((X - np.where(by == "fan", 1, -1)[:, None]) ** 2).sum(axis=1), by=by)
    fleet.tell([[0, 0]], [np.nan], by=["idle"])
    best = fleet.recommend()
    assert set(updates) == set(best) == {"pump", "fan"}
    assert best["fan"].x == pytest.approx([1, 1], abs=0.1)
    assert fleet.predict([[1, 1]] * 2, by=["pump", "fan"]) == pytest.approx([8, 0], abs=0.3)


def test_a_bad_row_in_one_stream_changes_no_stream(rows):
    X, y, by = rows
    fleet = Fleet(StreamClassifier(seed=0)).partial_fit(X, y, by=by)
    before = pickle.dumps(fleet)
    with pytest.raises(ValueError, match=r"in the stream 'fan'.*infinite"):
        fleet.partial_fit([[0, 1], [0, 1], [0, np.inf]], ["ok"] * 3, by=["pump", "new", "fan"])
    with pytest.raises(ValueError, match="X has 400 rows, but by has 2"):
        fleet.partial_fit(X, y, by=["pump", "fan"])
    with pytest.raises(ValueError, match="no model for it"):
        fleet.predict(X[:1], by=["new"])
    assert pickle.loads(pickle.dumps(fleet)).keys() == {"pump", "fan"}
    assert_array_equal(
        fleet["pump"].predict_proba(X), pickle.loads(before)["pump"].predict_proba(X)
    )


def test_a_fleet_is_saved_whole_and_missing_keys_share_a_model(rows, tmp_path):
    X, y, by = rows
    fleet = Fleet(StreamClassifier(seed=0)).partial_fit(X, y, by=[None, np.nan, *by[2:]])
    fleet.save(tmp_path / "fleet.gem")
    again = load(tmp_path / "fleet.gem")
    assert again[None].rows_seen == 2
    assert_array_equal(again.test_then_train(X, y, by=by), fleet.test_then_train(X, y, by=by))


@pytest.mark.parametrize(
    "series", [lambda keys: pd.Series(keys, dtype="Int64"), pl.Series, pa.array]
)
def test_long_serial_numbers_beside_a_gap_stay_apart(series):
    keys = [None, 2**60 + 1, 2**60 + 2]
    assert (
        list(Fleet(StreamClassifier()).partial_fit(np.eye(3), [0, 1, 0], by=series(keys))) == keys
    )
