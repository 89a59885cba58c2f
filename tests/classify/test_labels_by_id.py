import datetime
import uuid

import numpy as np
import pandas as pd
import pytest

import gemcore
from gemcore import StreamClassifier
from gemcore.data import waiting
from gemcore.problems import DriftingClasses

X, Y = DriftingClasses(period=2100, seed=0).take(6000)


@pytest.mark.parametrize("block", [1, 300])
@pytest.mark.parametrize("history", [False, True])
def test_labels_in_any_order_within_a_call_equal_partial_fit(block, history):
    by_id, plain = (StreamClassifier(seed=0, history=history) for _ in range(2))
    random = np.random.default_rng(0)
    for ids in np.arange(900).reshape(-1, block):
        assert by_id.remember(X[ids], ids).tolist() == plain.predict(X[ids]).tolist()
        plain.partial_fit(X[ids], Y[ids])
        ids = random.permutation(ids)
        by_id.label(ids, Y[ids])
    np.testing.assert_array_equal(by_id.predict_proba(X), plain.predict_proba(X))
    assert (by_id.rows_seen, by_id.id_counts) == (900, (0, 0, 0, 0))


def test_shuffled_labels_score_like_ordered_ones():
    def accuracy(due):
        model, right = StreamClassifier(seed=0), []
        for start in range(0, len(Y), 10):
            ids = np.arange(start, start + 10)
            right += (model.remember(X[ids], ids) == Y[ids]).tolist()
            (arrived,) = np.nonzero(due // 10 == start // 10)
            model.label(arrived, Y[arrived])
        return np.mean(right[1000:])

    rows = np.arange(len(Y))
    shuffled = accuracy(rows + np.random.default_rng(0).integers(0, 500, len(Y)))
    assert shuffled > max(0.7, accuracy(rows + 250) - 0.01)


def test_stray_ids_are_counted_and_teach_nothing(monkeypatch):
    monkeypatch.setattr(waiting, "MOST_ROWS", 4)
    model = StreamClassifier(seed=0)
    model.remember(X[:6], list("abcdee"))
    model.label(["a", "z", "b", "b", "c"], ["old", "odd", "yes", "twice", None])
    model.label("b", "again")
    assert model.id_counts._asdict() == {"waiting": 3, "unknown": 2, "repeated": 3, "expired": 1}
    assert (model.classes_.tolist(), model.rows_seen) == (["yes"], 1)


def test_wide_rows_expire_sooner(monkeypatch):
    monkeypatch.setattr(waiting, "MOST_BYTES", X[:10].nbytes)
    model = StreamClassifier(seed=0)
    model.remember(X[:25], range(25))
    assert model.id_counts == (10, 0, 0, 15)


def test_waiting_rows_survive_a_checkpoint_and_new_columns(tmp_path):
    ids = [uuid.UUID(int=1), ("pump", np.int64(2)), pd.Timestamp("2024-01-01"), 2.5]
    model = StreamClassifier(seed=0)
    model.remember([{"a": 1.0}, {"a": 2.0}], ids[:2])
    model.remember([{"a": 3.0, "b": "x"}, {"a": 4.0, "b": "y"}], ids[2:])
    model.save(tmp_path / "m.gem")
    resumed = gemcore.load(tmp_path / "m.gem")
    for each in (model, resumed):
        each.label([*ids[:2], datetime.datetime(2024, 1, 1), 2.5], [0, 0, 1, 1])
    assert resumed.id_counts == (0, 0, 0, 0)
    row = {"a": 3.5, "b": "x"}
    np.testing.assert_array_equal(resumed.predict_proba(row), model.predict_proba(row))


@pytest.mark.parametrize(
    ("ids", "message"),
    [([1], "1 ids for 2 rows"), ([1, None], "no value at row 1"), ([1, [2]], "an id must be")],
)
def test_bad_ids_change_nothing(ids, message):
    model = StreamClassifier(seed=0)
    with pytest.raises((TypeError, ValueError), match=message):
        model.remember(X[:2], ids)
    assert model.id_counts == (0, 0, 0, 0)
