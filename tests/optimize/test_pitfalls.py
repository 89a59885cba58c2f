"""Logs as plants really write them."""

import pickle

import numpy as np
import pandas as pd
import pytest

from gemcore import StreamOptimizer
from plants import BOUNDS, METHODS, OPTIMUM, bowl_rows, told

each_method = pytest.mark.parametrize("method", METHODS)


@each_method
def test_missing_values_are_counted_and_do_no_lasting_harm(rng, method):
    X, y = bowl_rows(rng, 300)
    X[[3, 150, 299], [0, 1, 2]], y[[7, 250]] = np.nan, np.nan
    optimizer = StreamOptimizer(BOUNDS, method=method, seed=0)
    update = optimizer.tell(X, y)
    assert (update.imputed, update.skipped, update.drifted) == (3, 2, False)
    assert optimizer.rows_seen == 298
    np.testing.assert_allclose(optimizer.recommend().x, OPTIMUM, atol=0.4)
    assert np.isfinite(optimizer.predict(X)).all()


def test_a_row_with_no_outcome_still_tells_the_current_settings(rng):
    optimizer = told(*bowl_rows(rng))
    assert optimizer.tell([[1, 2, 3], [4, np.nan, 0]], [np.nan, None]).skipped == 2
    assert optimizer.tell([], []).skipped == 0
    assert optimizer.rows_seen == 200
    assert optimizer.recommend(max_step=0).x.tolist() == [4, 2, 0]


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (np.ones((2, 4)), [1, 2], "X has 4 columns, but the model has 3"),
        (np.ones((2, 3)), [1, 2, 3], "X has 2 rows, but y has 3"),
        (np.ones((2, 3, 1)), [1, 2], r"X has shape \(2, 3, 1\)"),
        ([[1, 2, 3], [1, 2]], [1, 2], "X has rows of different lengths"),
        ([[1, 2, 3], [1, np.inf, 3]], [1, 2], "X is infinite at row 1, column 1"),
        (np.full((2, 3), 1e200), [1, 2], "row 0, column 0; the limit"),
        ([[1, 2, "high"]], [1], "X holds 'high' at row 0, column 2"),
        (np.ones((2, 3)), [1, -np.inf], "y is infinite at row 1"),
        (np.ones((2, 3)), np.ones((2, 2)), "one value per row"),
    ],
)
def test_a_bad_batch_is_named_and_changes_nothing(rng, X, y, message):
    optimizer = told(*bowl_rows(rng, 50))
    before = pickle.dumps(optimizer)
    with pytest.raises(ValueError, match=message):
        optimizer.tell(X, y)
    assert pickle.dumps(optimizer) == before


@each_method
@pytest.mark.parametrize("nudge", [0, 1e-9])
def test_two_readings_of_one_point_are_noise(rng, method, nudge):
    X, y = bowl_rows(rng, 100)
    order = rng.permutation(200)
    both = np.vstack([X, X + nudge])[order], np.append(y + 1, y - 1)[order]
    optimizer = told(*both, method=method)
    mean, std = optimizer.predict(X, return_std=True)
    assert np.abs(mean - y).mean() < (0.3 if method == "auto" else 1)
    assert 0.4 < np.median(std) < 2


@each_method
def test_constant_columns_and_equal_bounds_are_held(rng, method):
    X, y = bowl_rows(rng)
    X = np.column_stack([X, np.full(200, 0.1), rng.normal(size=200)])
    best = told(X, y, [*BOUNDS, None, (2, 2)], method).recommend()
    assert best.x[3:].tolist() == [0.1, 2]
    np.testing.assert_allclose(best.x[:3], OPTIMUM, atol=0.7)


def test_a_setting_that_never_moved_stays_put(rng):
    X, y = bowl_rows(rng)
    assert told(np.column_stack([X, np.ones(200)]), y, [(-5, 5)] * 4).recommend().x[3] == 1


@each_method
def test_a_constant_outcome(rng, method):
    best = told(bowl_rows(rng)[0], np.zeros(200), method=method).recommend()
    assert best.predicted == pytest.approx(0)
    assert best.std < 1e-6


@pytest.mark.parametrize("dimension", [2, 8])
def test_tied_settings_stay_tied(rng, dimension):
    optimum = np.full(dimension, 1.5)
    X, y = bowl_rows(rng, 300, optimum, noise=0.1)
    X = np.column_stack([X, X[:, 0] - 2 * X[:, 1]])
    optimizer = told(X, y, None)
    best = optimizer.recommend()
    assert best.x[-1] == pytest.approx(best.x[0] - 2 * best.x[1], abs=0.01)
    np.testing.assert_allclose(best.x[:-1], optimum, atol=0.3)
    assert np.abs(optimizer.predict(X + np.eye(dimension + 1)[-1] * 1e-3) - y).max() < 1


def test_a_tie_to_the_context_is_kept(rng):
    load, free = rng.uniform(0, 10, 300), rng.uniform(-5, 5, 300)
    X = np.column_stack([2 * load + rng.normal(0, 0.05, 300), free])
    optimizer = told(X, X[:, 0] + (free - 2) ** 2, None, context=load)
    for now in (2, 9):
        np.testing.assert_allclose(optimizer.recommend(context=now).x, [2 * now, 2], atol=0.3)


@pytest.mark.parametrize("shape", ["corner", "ring", "clusters"])
def test_it_stays_where_the_rows_are(rng, shape):
    X = rng.uniform(-5, 5, (3000, 2))
    radius = np.linalg.norm(X, axis=1)
    kept = {
        "corner": X.min(axis=1) > 2,
        "ring": abs(radius - 4) < 0.5,
        "clusters": abs(X[:, 0]) > 3,
    }
    X = X[kept[shape]][:300]
    optimizer = told(X, (X**2).sum(axis=1), BOUNDS[:2])
    assert np.linalg.norm(X - optimizer.recommend().x, axis=1).min() < 0.3
    assert np.linalg.norm(optimizer.recommend(extrapolate=True).x) < 0.5


@each_method
def test_units_and_offsets_change_nothing(rng, method):
    X, y = bowl_rows(rng, 300, noise=2)
    scale, shift = np.array([1e-6, 1, 1e6]), np.array([1, -1e7, 1e9])
    bounds = np.array(BOUNDS) * scale[:, None] + shift[:, None]
    plain = told(X, y, method=method).recommend()
    other = told(X * scale + shift, 1e-4 * y + 1e5, bounds, method).recommend()
    np.testing.assert_allclose((other.x - shift) / scale, plain.x, atol=0.03)
    assert other.std * 1e4 == pytest.approx(plain.std, rel=0.1)


def test_a_nearly_constant_column_that_moves_a_little(rng):
    X, y = bowl_rows(rng, noise=1)
    optimizer = told(X, y, context=1 + rng.normal(0, 1e-12, 200))
    assert np.abs(optimizer.predict(X, context=[1.001]) - y).max() < 10


@each_method
@pytest.mark.parametrize("row", [0, 120, 299])
@pytest.mark.parametrize("wild", [-1e9, -200, 1e4])
def test_one_wild_reading_moves_nothing(rng, method, row, wild):
    X, y = bowl_rows(rng, 300, noise=1)
    y[row] = wild
    optimizer = StreamOptimizer(BOUNDS, method=method, seed=0)
    assert not optimizer.tell(X, y).drifted
    best = optimizer.recommend()
    np.testing.assert_allclose(best.x, OPTIMUM, atol=0.1 if method == "auto" else 0.4)
    assert best.std < 4


def test_one_wild_setting_moves_nothing(rng):
    X, y = bowl_rows(rng, 300, noise=1)
    X[200, 1] = -9999
    np.testing.assert_allclose(told(X, y, None).recommend().x, OPTIMUM, atol=0.1)


def test_a_number_column_with_a_stray_word_is_not_taken_for_categories():
    with pytest.raises(ValueError, match="'err' at row 1, column 'a'"):
        told(pd.DataFrame({"a": ["1.5", "err"]}), [1, 2], None)
