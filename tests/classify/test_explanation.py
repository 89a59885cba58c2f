import pickle

import numpy as np
import pytest

from gemcore import StreamClassifier


def test_importance_and_drift_events_follow_the_columns_that_matter(rng):
    X = {name: rng.normal(size=8000) for name in "abcd"}
    y, model = np.append(X["a"][:4100], X["c"][4100:]) > 0, StreamClassifier(seed=0)
    for part, name in ((slice(4000), "a"), (slice(4000, None), "c")):
        model.test_then_train({column: cells[part] for column, cells in X.items()}, y[part])
        before, importance = pickle.dumps(model), model.explain().importance
        assert pickle.dumps(model) == before
        assert next(iter(importance.items())) == (name, pytest.approx(1, abs=0.05))
    (event,) = pickle.loads(pickle.dumps(model)).drift_events
    rows, _ = event
    assert (rows, set(event.columns)) == (4500, {"a", "c"})


@pytest.mark.parametrize("levels", [5, 300])
def test_a_categorical_column_counts_as_one(rng, levels):
    shop, town = rng.integers(levels, size=(2, 5000))
    X = {"x": rng.normal(size=5000), "town": town, "shop": shop}
    model = StreamClassifier(categorical=["shop", "town"], seed=0).partial_fit(X, shop % 2)
    assert model.explain().importance["shop"] > 0.9


def test_nothing_matters_before_there_are_two_classes():
    model = StreamClassifier()
    assert model.explain().importance == {}
    assert model.partial_fit({"a": [1, 2]}, [0, 0]).explain().importance == {"a": 0}
