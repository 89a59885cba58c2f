"""What the classifier may know when it predicts, and what may not change its answers."""

import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gemcore import StreamClassifier, load
from gemcore.problems import DriftingClasses

OPTIONS = [
    {},
    {"delay": 30},
    {"history": True, "class_weight": "balanced"},
    {"delay": 3, "class_weight": {1: 3.0}, "hidden": (5, 4), "batch_size": 3},
    {"method": "dgoa", "hidden": 4, "batch_size": 8},
]
ROWS = 450


def awkward_stream():
    """Gaps in features and labels, and a class and categories that come late."""
    rng = np.random.default_rng(0)
    X, y = DriftingClasses(3, 3, seed=0).take(ROWS)
    X[rng.random(X.shape) < 0.05] = np.nan
    sites = np.array([f"site {rng.integers(1 + row // 90)}" for row in range(ROWS)])
    labels = np.where(rng.random(ROWS) < 0.1, None, y)
    labels[[210, 300]] = 7
    columns = {"a": X[:, 0], "b": X[:, 1], "site": sites, "c": X[:, 2]}
    return columns, labels, rng.integers(0, 8, ROWS) / 2


def part(columns, start, stop):
    return {name: values[start:stop] for name, values in columns.items()}


def new_model(options, **more):
    return StreamClassifier(window=100, seed=0, **options, **more)


def by_class(model, probabilities):
    """Rows of probabilities that can be compared while the set of classes differs."""
    classes = model.classes_.tolist()
    return [{c: p for c, p in zip(classes, row, strict=True) if p} for row in probabilities]


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("row", [0, 1, 64, 99, 100, 211])
@pytest.mark.parametrize("label", [1, 2, 99])
def test_a_label_changes_no_prediction_up_to_its_row(options, row, label):
    X, y, _ = awkward_stream()
    changed, served = y.copy(), []
    changed[row] = label
    for labels in (y, changed):
        model = new_model(options)
        served.append(by_class(model, model.test_then_train(X, labels, return_proba=True)[1]))
    due = row + options.get("delay", 0) + 1
    assert served[0][:due] == served[1][:due]
    assert (served[0][due:] != served[1][due:]) == (y[row] != label)


@pytest.mark.parametrize("options", OPTIONS)
@settings(max_examples=6)
@given(cuts=st.lists(st.integers(0, ROWS), max_size=12))
def test_splitting_into_calls_changes_nothing(options, cuts):
    X, y, weights = awkward_stream()
    options = {"delay": 0} | options
    whole, split, fitted, fitted_split = (new_model(options) for _ in range(4))
    expected = by_class(whole, whole.test_then_train(X, y, weights, return_proba=True)[1])
    fitted.partial_fit(X, y, weights)
    served, edges = [], [0, *sorted(cuts), ROWS]
    for start, stop in itertools.pairwise(edges):
        call = part(X, start, stop), y[start:stop], weights[start:stop]
        served += by_class(split, split.test_then_train(*call, return_proba=True)[1])
        fitted_split.partial_fit(*call)
    assert served == expected
    np.testing.assert_array_equal(split.predict_proba(X), whole.predict_proba(X))
    np.testing.assert_array_equal(fitted_split.predict_proba(X), fitted.predict_proba(X))


@pytest.mark.parametrize("delay", [0, 1, 40])
def test_test_then_train_equals_a_loop_over_dict_rows(delay):
    X, y, _ = awkward_stream()
    batch, model = new_model({"delay": delay}), new_model({"delay": delay})
    expected = by_class(batch, batch.test_then_train(X, y, return_proba=True)[1])
    rows = [{name: values[row] for name, values in X.items()} for row in range(ROWS)]
    for row, x in enumerate(rows):
        assert by_class(model, model.predict_proba(x)) == [expected[row]]
        if row >= delay:
            model.partial_fit(rows[row - delay], y[row - delay])


@pytest.mark.parametrize("options", OPTIONS)
def test_one_row_at_a_time_equals_one_call(options):
    X, y = DriftingClasses(3, 3, seed=0).take(ROWS)
    weights = np.arange(ROWS) % 4 / 2
    whole, single = new_model(options), new_model(options)
    calls = zip(X[:, None], y[:, None], weights[:, None], strict=True)
    served = np.concatenate([single.test_then_train(*call) for call in calls])
    np.testing.assert_array_equal(served[5:], whole.test_then_train(X, y, weights)[5:])
    np.testing.assert_array_equal(single.predict_proba(X), whole.predict_proba(X))


def test_partial_fit_first_learns_the_labels_that_were_waiting():
    X, y, _ = awkward_stream()
    mixed, plain = new_model({"delay": 50}), new_model({"delay": 50})
    mixed.test_then_train(part(X, 0, 200), y[:200])
    mixed.partial_fit(part(X, 200, ROWS), y[200:])
    np.testing.assert_array_equal(mixed.predict_proba(X), plain.partial_fit(X, y).predict_proba(X))


@pytest.mark.parametrize("options", OPTIONS)
def test_reads_change_nothing_and_a_checkpoint_resumes_exactly(options, tmp_path):
    X, y, _ = awkward_stream()
    model = new_model(options)
    model.test_then_train(part(X, 0, 150), y[:150])
    before = pickle.dumps(model)
    model.predict(X)
    model.predict_proba({"a": 1.0, "site": "unheard of", "new key": 3})
    model.trace["error"][:] = model.classes_[:] = 0
    assert pickle.dumps(model) == before
    model.save(tmp_path / "model.gem")
    rest = part(X, 150, ROWS), y[150:]
    resumed = load(tmp_path / "model.gem").test_then_train(*rest, return_proba=True)[1]
    np.testing.assert_array_equal(resumed, model.test_then_train(*rest, return_proba=True)[1])


@pytest.mark.parametrize(("method", "features"), [("auto", 40), ("auto", 600), ("dgoa", 40)])
def test_threads_change_nothing(method, features):
    X, y = DriftingClasses(features, 4, seed=0).take(1100)
    one, two = (
        StreamClassifier(method=method, seed=0, threads=count).test_then_train(X, y, None, True)[1]
        for count in (1, 2)
    )
    np.testing.assert_array_equal(one, two)
