"""The forms in which rows, labels and options may come, and those that are refused."""

import copy
import datetime
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import accuracy_score

from gemcore import StreamClassifier
from gemcore.checks import factorized
from gemcore.problems import DriftingClasses
from gemcore.search import DGOA

X, Y = DriftingClasses(3, 2, seed=0).take(300)
NUMBERS = {"a": X[:, 0].tolist(), "b": X[:, 1].tolist(), "c": X[:, 2].tolist()}
MIXED = NUMBERS | {
    "b": [None if b > 3 else b for b in NUMBERS["b"]],
    "site": ["x", None, "y"] * 100,
}


def dict_rows(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def nested_lists(columns):
    return [list(row) for row in zip(*columns.values(), strict=True)]


def trained(rows, labels=Y):
    return StreamClassifier(seed=0).partial_fit(rows, labels).partial_fit(rows, labels)


@pytest.mark.parametrize("columns", [NUMBERS, MIXED])
@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.table, dict_rows, nested_lists])
def test_every_form_of_rows_gives_the_same_model(columns, form):
    expected, model = trained(columns), trained(form(columns))
    np.testing.assert_array_equal(
        model.predict_proba(form(columns)), expected.predict_proba(columns)
    )
    assert model.missing_values == 2 * sum(values.count(None) for values in columns.values())


@pytest.mark.parametrize("form", [pd.Series, pl.Series, pa.array, tuple, np.vstack])
def test_every_form_of_labels_gives_the_same_model(form):
    np.testing.assert_array_equal(trained(X, form(Y)).predict_proba(X), trained(X).predict_proba(X))


def test_columns_are_matched_by_name():
    frame = pd.DataFrame(NUMBERS)
    model = trained(frame)
    expected = model.predict_proba(frame)
    np.testing.assert_array_equal(model.predict_proba(frame[["c", "a", "b"]]), expected)
    np.testing.assert_array_equal(model.predict_proba(X), expected)
    np.testing.assert_array_equal(model.predict_proba(X[0]), expected[:1])


def test_a_category_dtype_is_categorical():
    codes = np.arange(300) % 7
    declared = StreamClassifier(categorical=["code"], seed=0).test_then_train({"code": codes}, Y)
    frame = pd.DataFrame({"code": pd.Categorical(codes)})
    np.testing.assert_array_equal(StreamClassifier(seed=0).test_then_train(frame, Y), declared)


def test_a_column_that_starts_empty_may_turn_out_to_be_text():
    model = StreamClassifier(seed=0).partial_fit({"a": [1.0], "site": [np.nan]}, ["p"])
    model.partial_fit({"a": [1.0] * 200, "site": ["p", "q"] * 100}, ["p", "q"] * 100)
    assert model.predict({"a": [1.0, 1.0], "site": ["q", "p"]}).tolist() == ["q", "p"]


@pytest.mark.parametrize(
    "classes",
    [
        ["down", "up"],
        [False, True],
        [-1, 2**70],
        [0.5, 1.5],
        [(1, 2), (1, 3)],
        [1, "1"],
        [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
    ],
)
def test_labels_come_back_as_they_were_given(classes):
    labels = [classes[int(x > 0)] for x in X[:, 0]]
    model = pickle.loads(pickle.dumps(trained(X, labels)))
    assert set(model.classes_.tolist()) == set(classes)
    answers = model.predict([[-2, 0, 0], [2, 0, 0]]).tolist()
    assert [(type(label), label) for label in answers] == [(type(c), c) for c in classes]


def test_probabilities_follow_the_sorted_classes():
    model = trained(X, np.where(X[:, 0] == X[0, 0], "z", np.where(Y, "m", "a")))
    assert model.classes_.tolist() == ["a", "m", "z"]
    np.testing.assert_array_equal(
        model.classes_[model.predict_proba(X).argmax(1)], model.predict(X)
    )


def test_cold_start():
    model = StreamClassifier()
    assert model.predict(X[:2]).tolist() == [None, None]
    assert model.predict_proba(X[:2]).shape == (2, 0)
    served, chances = model.test_then_train(X[:3], [None, "b", "a"], return_proba=True)
    assert served.tolist() == ["", "", "b"]
    assert chances.tolist() == [[0, 0], [0, 0], [0, 1]]


@pytest.mark.parametrize("classes", [[0, 1], [-2, 1], [0.0, 1.0], ["a", "b"]])
def test_answers_before_any_label_are_no_class_and_can_be_scored(classes):
    y = pd.Series(np.take(classes, X[:, 0] > 0))
    served = StreamClassifier(delay=2, seed=0).test_then_train(X, y)
    assert not set(served[:3].tolist()) & set(classes)
    assert (served == y).mean() > 0.8
    assert accuracy_score(y, served) > 0.8


def test_unlabelled_and_weightless_rows_teach_nothing():
    keep = np.arange(300) % 3 > 0
    models = [StreamClassifier(delay=0, seed=0) for _ in range(3)]
    models[0].partial_fit(X[keep], Y[keep])
    models[1].partial_fit(X, np.where(keep, Y, np.nan))
    models[2].partial_fit(X[1:], Y[1:], 5.0 * keep[1:])
    for model in models[1:]:
        np.testing.assert_array_equal(model.predict_proba(X), models[0].predict_proba(X))
    assert (models[1].rows_seen, models[1].rows_skipped) == (300, 100)


@pytest.mark.parametrize("empty", [X[:0], [], pd.DataFrame(NUMBERS)[:0]])
def test_no_rows(empty):
    model = trained(NUMBERS)
    assert model.partial_fit(empty, []).predict_proba(empty).shape == (0, 2)
    assert model.test_then_train(empty, []).shape == (0,)


ROW = {"a": 1.0, "b": 2.0, "c": 3.0}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ((X[:, :2], Y), "2 columns, but the model has 3"),
        ((X[None], Y), "shape"),
        (([[1, 2, 3], [1, 2]], [0, 1]), "different lengths"),
        ((X, Y[1:]), "299 labels for 300 rows"),
        ((X, None), "y is None"),
        ((X[:2], [[0], [1]]), "hashable"),
        ((X[:2], [0, np.inf]), "y is infinite at row 1"),
        ((X, np.eye(2)[Y]), "y has shape"),
        ((np.zeros((2000, 3)), np.arange(2000)), "limit is 1,000"),
        (([[1, 2, 3], [1, np.inf, 3]], [0, 5]), "X is infinite at row 1, column 'b'"),
        ((ROW | {"c": -np.inf}, 5), "X is infinite at row 0, column 'c'"),
        ((ROW | {"b": "n/a"}, 5), "X holds 'n/a' at row 0, column 'b'"),
        (({"a": [1], "b": [2]}, [5]), "no column 'c'"),
        ((pd.DataFrame([ROW | {"d": 0}]), [5]), "column 'd', which earlier rows did not have"),
        ((ROW | {"when": datetime.date(2020, 1, 1)}, 5), "X holds .* column 'when'"),
        ((dict.fromkeys(range(10_001), 1.0), 5), "limit is 10,000"),
        ((ROW | {"new": "text"}, 5, -1), "sample_weight is -1.0 at row 0"),
        ((X, Y, np.ones(3)), "sample_weight has shape"),
    ],
)
def test_a_bad_call_is_refused_and_changes_nothing(call, message):
    model = trained(NUMBERS)
    before = pickle.dumps(model)
    for method in (model.partial_fit, model.test_then_train):
        with pytest.raises((TypeError, ValueError), match=message):
            method(*call)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "goa"}, "method is 'goa'"),
        ({"delay": -1}, "delay is -1"),
        ({"hidden": ()}, "hidden layers is 0"),
        ({"hidden": (20, 0)}, "size is 0"),
        ({"batch_size": 501}, "batch_size is 501"),
        ({"class_weight": "auto"}, "class_weight is 'auto'"),
        ({"class_weight": {"a": -1}}, r"class_weight\['a'\]"),
        ({"searcher": DGOA([(0, 1)] * 2)}, "only by"),
        ({"method": "dgoa", "searcher": DGOA([(0, 5)] * 2, seed=0)}, "within the bounds"),
        ({"method": "dgoa", "searcher": DGOA}, "ask, tell and restart"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        StreamClassifier(**options)


def test_a_misspelt_categorical_column():
    with pytest.raises(ValueError, match="no column 'sight'"):
        StreamClassifier(categorical=["sight"]).partial_fit(MIXED, Y)


def test_a_row_of_a_frame_is_matched_by_name():
    frame = pd.DataFrame(NUMBERS)
    model, row = trained(frame), frame[["c", "a", "b"]].iloc[0]
    np.testing.assert_array_equal(model.predict_proba(row), model.predict_proba(frame[:1]))


def test_measurements_left_as_text_are_refused_unless_declared():
    text = {"a": X[:, 0].astype(str)}
    with pytest.raises(ValueError, match="column 'a' of X holds numbers as text"):
        StreamClassifier().partial_fit(text, Y)
    assert StreamClassifier(categorical="a").partial_fit(text, Y).rows_seen == 300


class Subclass(StreamClassifier):
    pass


def test_a_subclass_can_be_copied():
    model = Subclass(seed=0).partial_fit(X, Y)
    expected = model.predict_proba(X)
    np.testing.assert_array_equal(copy.deepcopy(model).predict_proba(X), expected)


def test_the_last_column_may_be_missing_for_many_calls(rng):
    X, y = rng.normal(size=(700, 3)), rng.integers(2, size=700)
    X[:600, -1] = np.nan
    whole, model = StreamClassifier(seed=0).test_then_train(X, y), StreamClassifier(seed=0)
    parts = [model.test_then_train(X[at : at + 10], y[at : at + 10]) for at in range(0, 700, 10)]
    assert np.concatenate(parts).tolist() == whole.tolist()


def test_memory_follows_the_rows_seen(rng):
    X = rng.normal(size=(3, 100))
    StreamClassifier(seed=0).partial_fit(X, [0, 1, 0])
    tracemalloc.start()
    model = StreamClassifier(seed=0).partial_fit(X, [0, 1, 0])
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert model.rows_seen == 3
    assert held < 800_000


@pytest.mark.parametrize("rows", [[{}] * 1200, np.full((1200, 2), np.nan)])
def test_rows_with_no_values_give_the_classes_shares(rng, rows):
    model = StreamClassifier(seed=0).partial_fit(rows, rng.random(1200) < 0.2)
    assert model.predict_proba(rows[:1])[0, 1] == pytest.approx(0.2, abs=0.1)


def test_values_are_factorized_by_equality_and_without_the_missing_ones(rng):
    pool = [None, float("nan"), 1, 1.0, (1, 2), *(f"c{k % 200}" for k in range(400))]
    values = [pool[at] for at in rng.integers(len(pool), size=5000)]
    found, codes = factorized("y", values)
    assert found == [v for v in dict.fromkeys(values) if v is not None and v == v]
    assert codes.tolist() == [found.index(v) if v in found else -1 for v in values]
