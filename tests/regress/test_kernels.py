"""The long memory's kernels against plain NumPy, on every level."""

import numpy as np
import pytest
from numpy.polynomial.chebyshev import chebvander

from gemcore.regress.memory.basis import Basis, Roles, choose_terms
from gemcore.regress.memory.changes import forgetting
from gemcore.regress.models.mean_function import MeanFunction, Series
from plants import delayed

TERMS = np.array([[1, 0], [2, 0], [8, 0], [9 + 3, 9], [2, 9 + 1]])


def features(u):
    table = np.hstack([chebvander(column, 8) for column in u.T])
    return table[:, TERMS[:, 0]] * table[:, TERMS[:, 1]]


def test_a_series_with_its_standard_error(core, rng):
    u, weights, doubt = rng.uniform(-1, 1, (40, 2)), rng.normal(size=5), rng.normal(size=(3, 5))
    function = MeanFunction.of(
        np.zeros(2), np.ones(2), 7.0, series=Series(TERMS, weights, doubt, 2)
    )
    expected = 7 + features(u) @ weights + 2 * np.linalg.norm(features(u) @ doubt.T, axis=1)
    np.testing.assert_allclose(core.evaluate_functions([function], u, 1)[0], expected)


def test_features_pass_through_dead_time_and_lag_in_any_pieces(core, rng):
    u, time, lags = rng.uniform(-1, 1, (60, 2)), np.arange(60.0), np.array([4, 4, 0, 2, 4.0])
    late = features(np.column_stack([delayed(u[:, 0], 3, 0), u[:, 1]]))
    expected = np.column_stack([delayed(f, 0, lag) for f, lag in zip(late.T, lags, strict=True)])
    filters = TERMS, np.array([3.0, 0]), lags
    np.testing.assert_allclose(core.lagged_features(u, time, 0, *filters, np.empty(0)), expected)
    np.testing.assert_allclose(
        core.lagged_features(u, time, 25, *filters, expected[24]), expected[25:]
    )


def test_whitening_is_generalised_least_squares_with_an_unknown_level(core, rng):
    time, rows = rng.exponential(2, 40).cumsum(), rng.normal(size=(40, 3))
    white, lingering, retention, walk = noise = 0.3, 0.7, 0.8, 0.05
    covariance = lingering / (1 - retention**2) * retention ** np.abs(time[:, None] - time)
    covariance += white * np.eye(40) + walk * np.minimum(time[:, None], time)
    contrasts = np.diff(np.eye(40), axis=0)
    factor = np.linalg.cholesky(contrasts @ covariance @ contrasts.T)
    expected, state, total = (
        np.linalg.solve(factor, contrasts @ rows),
        (np.empty((0, 0)), np.zeros(4)),
        0,
    )
    for part in (slice(15), slice(15, None)):
        log_sum, *state = core.whiten(rows[part], time[part], noise, *state)
        total += log_sum
    np.testing.assert_allclose(rows, np.vstack([np.zeros(3), expected]), atol=1e-10)
    assert total == pytest.approx(np.log(factor.diagonal()).sum())


def test_the_posterior_and_what_it_explains(core, rng):
    rows, variances, columns = (
        rng.normal(size=(30, 7)),
        rng.uniform(0.1, 3, 7),
        rng.normal(size=(4, 7)),
    )
    precision = rows.T @ rows
    expected = np.linalg.inv(precision + np.diag(1 / variances))
    covariance, shrinkage = core.posterior_covariance(precision, variances, 1)
    np.testing.assert_allclose(covariance, expected, atol=1e-12)
    assert shrinkage == pytest.approx(np.log(variances).sum() - np.linalg.slogdet(expected)[1])
    np.testing.assert_allclose(
        core.explained(precision, variances, columns), columns @ expected @ columns.T
    )
    np.testing.assert_allclose(
        (root := core.covariance_root(expected)).T @ root, expected, atol=1e-12
    )


def test_forgetting_adds_to_the_covariance_and_keeps_the_weights(rng):
    rows, moves = rng.normal(size=(50, 5)), np.array([0, 2.0, 0, 0.1])
    before, after = rows.T @ rows, forgetting(rows.T @ rows, moves)
    old, new = (np.linalg.inv(sums[:-1, :-1]) for sums in (before, after))
    np.testing.assert_allclose(new, old + np.diag(moves), atol=1e-9)
    np.testing.assert_allclose(new @ after[-1, :-1], old @ before[-1, :-1])


def test_a_wider_basis_is_a_linear_map_of_the_old_one(rng):
    roles = Roles(np.array([True, False]), np.arange(2), np.zeros(2, bool), *np.zeros((2, 2)))
    old = Basis(choose_terms(roles), np.array([0, 5.0]), np.array([1, 9.0]), roles.is_setting)
    new, x = (
        old.grown(roles, np.array([[-2, 6], [1.5, 20]])),
        rng.uniform(old.low, old.high, (30, 2)),
    )
    np.testing.assert_allclose(
        np.ptp(old.features(x) @ new.in_terms_of(old) - new.features(x), axis=0), 0, atol=1e-7
    )
    terms, matrix = new.in_context(x[0])
    x[:, 1], reduced = x[0, 1], Basis(terms, new.low, new.high, roles.is_setting)
    np.testing.assert_allclose(reduced.features(x) @ matrix, new.features(x), atol=1e-12)


def test_threads_change_no_sum_of_products(core, rng):
    rows = rng.normal(size=(1000, 203))
    np.testing.assert_allclose(core.gram(rows), rows.T @ rows, atol=1e-9)
    assert (core.gram(rows, 3) == core.gram(rows)).all()


def test_features_are_the_same_in_every_task_and_the_outcome_comes_last(core, rng):
    u, y, time = rng.uniform(-1, 1, (3000, 2)), rng.normal(size=3000), np.arange(3000.0)
    terms, dead_time = np.array([[2, core.DEGREES + 1]]), np.array([0.0, 5])
    rows = core.lagged_features(u, time, 5, terms, dead_time, np.zeros(1), np.empty(0), y, 2)
    np.testing.assert_allclose(rows.T, [(2 * u[5:, 0] ** 2 - 1) * u[:-5, 1], y[5:]], atol=1e-15)


def test_sums_under_several_dynamics_are_those_of_the_filters_in_turn(core, rng):
    u, time, y = rng.uniform(-1, 1, (900, 2)), np.arange(900.0), rng.normal(size=900)
    used = np.flatnonzero((rng.random(900) < 0.8) & (np.abs(time - 400) > 150))
    scales, noise = rng.uniform(0.5, 2, len(used)), (0.3, 0.7, 0.8, 0.05)
    dead_times, lags = np.array([[0, 0], [3, 1.0]]), np.array([[0] * 5, [4, 4, 0, 2, 4.0]])
    found = core.whitened_sums(u, time, y, used, scales, TERMS, dead_times, lags, noise, 2)
    for sums, *filters in zip(found, dead_times, lags, strict=True):
        rows = core.lagged_features(u, time, 0, TERMS, *filters, np.empty(0), y)[used]
        core.whiten(rows, time[used], noise, np.empty((0, 0)), np.zeros(4))
        np.testing.assert_allclose(sums, rows.T * scales**2 @ rows, atol=1e-9)
        np.testing.assert_allclose(core.weighted_sums(rows[:, 1:], y[:5]), rows[:, 1:] @ y[:5])
