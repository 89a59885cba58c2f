"""Names, kinds of variable, constraints, limits and steps."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from gemcore import Categorical, InfeasibleError, Integer, StreamOptimizer
from plants import METHODS, OPTIMUM, bowl_rows, told

each_method = pytest.mark.parametrize("method", METHODS)
NAMED = dict.fromkeys("abc", (-5, 5))


@pytest.fixture(scope="module", params=METHODS)
def plant(request):
    X, y = bowl_rows(np.random.default_rng(0), 300)
    X[-1], y[-1] = 0, OPTIMUM @ OPTIMUM
    return told(X, y, NAMED, request.param, outcomes={"smoke": 10 + X[:, 0]})


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_tables_are_matched_by_name(rng, table):
    X, y = bowl_rows(rng, 60)
    columns = {"c": X[:, 2], "other": y, "a": X[:, 0], "b": X[:, 1]}
    optimizer = told(table(columns), y, NAMED)
    assert optimizer.recommend().settings == told(X, y, NAMED).recommend().settings
    with pytest.raises(ValueError, match="no column 'b'; it has 'a', 'c'"):
        optimizer.predict(table({"a": X[:, 0], "c": X[:, 2]}))


def test_a_first_table_gives_unnamed_settings_their_names(rng):
    X, y = bowl_rows(rng, 60)
    frame = pd.DataFrame(X, columns=list("abc"))
    optimizer = told(frame, y)
    np.testing.assert_array_equal(optimizer.predict(frame[list("cab")]), optimizer.predict(X))


@each_method
def test_integer_and_categorical_settings(rng, method):
    fuel = rng.choice(["gas", "oil", "coal"], 300)
    X = {"pumps": rng.integers(1, 9, 300), "fuel": fuel, "air": rng.uniform(0, 4, 300)}
    y = (X["pumps"] - 5.8) ** 2 + 6 * (fuel != "oil") + 2 * (X["air"] - 1) ** 2
    bounds = {"pumps": Integer(1, 8), "fuel": Categorical(["gas", "oil", "coal"]), "air": None}
    optimizer = told(X, y, bounds, method)
    best = optimizer.recommend()
    assert best.settings == {"pumps": 6, "fuel": "oil", "air": pytest.approx(1, abs=0.6)}
    assert type(best.settings["pumps"]) is int
    assert optimizer.predict(best.x)[0] == pytest.approx(best.predicted)
    held = optimizer.recommend(current={"fuel": "gas"}, max_step={"fuel": 0})
    assert held.settings["fuel"] == "gas"
    with pytest.raises(ValueError, match="'peat' at row 0, column 'fuel'"):
        optimizer.tell({"pumps": 1, "fuel": "peat", "air": 1}, 0)


@each_method
def test_a_new_category_in_mid_stream(rng, method):
    optimizer = StreamOptimizer(method=method, seed=0)
    for sign, choices in (-1, ["a", "b"]), (1, ["a", "b"]), (1, ["a", "b", "c"]):
        for _ in range(4):
            X = {"kind": rng.choice(choices, 50), "x": rng.uniform(-2, 2, 50)}
            y = (X["x"] - sign) ** 2 - 5 * (X["kind"] == "c")
            optimizer.tell(X, y, context={"shift": rng.choice(["day", "night"], 50)})
            best = optimizer.recommend(context={"shift": "day"})
    assert best.settings == {"kind": "c", "x": pytest.approx(1, abs=0.5)}


def test_a_choice_that_was_never_logged_is_not_recommended(rng):
    X = {"kind": rng.choice(["a", "b"], 100)}
    optimizer = told(X, 5 + (X["kind"] == "a"), {"kind": Categorical(["new", "a", "b"])})
    assert optimizer.recommend().settings == {"kind": "b"}


@pytest.mark.parametrize("rule", [lambda s: s["a"] + s["c"] - 1, lambda s: s["a"] + s["c"] <= 1])
def test_constraints_as_numbers_or_truths(plant, rule):
    best = plant.recommend(constraints=[rule])
    assert best.x[0] + best.x[2] <= 1
    np.testing.assert_allclose(best.x, [1, -3, 0], atol=0.3)


def test_an_error_in_a_constraint_comes_through(plant):
    with pytest.raises(KeyError, match="typo"):
        plant.recommend(constraints=lambda settings: settings["typo"])


def test_a_limit_on_another_outcome(plant):
    best = plant.recommend(limits={"smoke": (None, 10)})
    assert 9.9 < best.outcomes["smoke"] <= 10
    np.testing.assert_allclose(best.x, [0, -3, 1], atol=0.3)


def test_a_limit_far_out_in_a_skewed_outcome_is_easily_met(rng):
    X, y = bowl_rows(rng, 300)
    smoke = 1 / (0.1 + np.abs(rng.normal(1, 0.35, 300)))
    optimizer = told(X, y, NAMED, outcomes={"smoke": smoke})
    best = optimizer.recommend(limits={"smoke": (None, smoke.max())})
    np.testing.assert_allclose(best.x, OPTIMUM, atol=0.05)


def test_a_limit_that_only_unlogged_settings_meet_is_infeasible(rng):
    X = rng.uniform(0, 5, 200)[:, None] + rng.normal(0, 0.1, (200, 2))
    optimizer = told(X, X[:, 0], None, outcomes={"gap": X[:, 0] - X[:, 1]})
    with pytest.raises(InfeasibleError, match="unlike any logged row meet the limit on gap"):
        optimizer.recommend(limits={"gap": (2, None)})


def test_drift_in_a_limited_outcome_alone_is_followed(rng):
    optimizer = StreamOptimizer(NAMED, seed=0)
    for level in 10, 12:
        X, y = bowl_rows(rng, noise=0.5)
        update = optimizer.tell(X, y, outcomes={"smoke": rng.normal(level + X[:, 0], 0.1)})
    assert update.drifted
    assert -2.2 < optimizer.recommend(limits={"smoke": (None, 10)}).x[0] < -1.98


def test_a_largest_step(plant):
    np.testing.assert_allclose(plant.recommend(max_step=0.5).x, [0.5, -0.5, 0.5], atol=0.01)
    best = plant.recommend(current={"a": 5}, max_step={"a": 1})
    np.testing.assert_allclose(best.x, [4, -3, 1], atol=0.3)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"limits": {"smoke": (None, 1)}}, r"keep smoke safely below 1 \(the nearest is [45]"),
        ({"constraints": lambda settings: False}, "meet the constraints"),
        ({"constraints": lambda settings: np.nan}, "meet the constraints"),
        ({"current": {"a": 9}, "max_step": 1}, "'a' is now 9"),
    ],
)
def test_it_says_when_nothing_is_feasible(plant, request_, message):
    with pytest.raises(InfeasibleError, match=message):
        plant.recommend(**request_)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"limits": {"soot": (0, 1)}}, "outcomes given to tell are: 'smoke'"),
        ({"max_step": {"d": 1}}, "the settings are 'a', 'b', 'c'"),
        ({"max_step": -1}, "at least 0"),
        ({"context": [1]}, "first rows had none"),
    ],
)
def test_a_bad_request_is_named(plant, request_, message):
    with pytest.raises(ValueError, match=message):
        plant.recommend(**request_)


def test_context_cannot_be_left_out_once_it_was_given(rng):
    X, y = bowl_rows(rng, 20)
    with pytest.raises(ValueError, match=r"context is needed.*'heat'"):
        told(X, y, context={"heat": y}).tell(X, y)
