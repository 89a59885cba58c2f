import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from gemcore.integrations.sklearn import StreamClassifier, StreamRegressor
from gemcore.problems import DriftingClasses

CANNOT_APPLY = {
    f"check_sample_weight_equivalence_on_{kind}_data": (
        "it shuffles the weighted rows, and the order of a stream matters"
    )
    for kind in ("dense", "sparse")
}


@parametrize_with_checks(
    [StreamClassifier(random_state=0), StreamRegressor(random_state=0)],
    expected_failed_checks=lambda _: CANNOT_APPLY,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_grid_search_over_a_pipeline():
    X, y = DriftingClasses(10, 3, drift="none", seed=0).take(1500)
    pipeline = make_pipeline(StandardScaler(), StreamClassifier(random_state=0))
    grid = {"streamclassifier__hidden": [(4,), (8, 8)]}
    search = GridSearchCV(pipeline, grid, cv=TimeSeriesSplit(2)).fit(X, y)
    assert search.best_score_ > 0.8


def test_text_columns_and_declared_classes(rng):
    frame = pd.DataFrame({"site": rng.choice(["a", "b"], 400), "x": rng.normal(size=400)})
    y = np.where(frame["site"] == "a", "low", "high")
    model = StreamClassifier(random_state=0).partial_fit(frame, y, classes=["high", "idle", "low"])
    assert model.classes_.tolist() == ["high", "idle", "low"]
    assert not model.predict_proba(frame)[:, 1].any()
    assert model.score(frame, y) == 1


def test_the_regressor_is_cross_validated_on_shuffled_rows(rng):
    X = rng.uniform(-2, 2, (1500, 3))
    y = X[:, 0] * X[:, 1] + np.abs(X[:, 2]) + rng.normal(0, 0.1, 1500)
    assert cross_val_score(StreamRegressor(random_state=0), X, y, cv=3).min() > 0.98


def test_a_numpy_integer_is_the_same_seed(rng):
    X = rng.normal(size=(50, 3))
    plain, other = (StreamRegressor(random_state=s).fit(X, X[:, 0] ** 2) for s in (3, np.int64(3)))
    assert (plain.predict(X) == other.predict(X)).all()
