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


def innovations(rows, time, white, lingering, retention, walk):
    """Of the rows' differences; and half the logarithm of their covariance's determinant."""
    covariance = lingering / (1 - retention**2) * retention ** np.abs(time[:, None] - time)
    covariance += white * np.eye(len(time)) + walk * np.minimum(time[:, None], time)
    contrasts = np.diff(np.eye(len(time)), axis=0)
    factor = np.linalg.cholesky(contrasts @ covariance @ contrasts.T)
    return np.linalg.solve(factor, contrasts @ rows), np.log(factor.diagonal()).sum()


def test_whitening_is_generalised_least_squares_with_an_unknown_level(core, rng):
    time, rows = rng.exponential(2, 40).cumsum(), rng.normal(size=(40, 3))
    noise, state = (0.3, 0.7, 0.8, 0.05), (np.empty((0, 0)), np.zeros(4))
    expected, _ = innovations(rows, time, *noise)
    for part in (slice(15), slice(15, None)):
        state = core.whiten(rows[part], time[part], noise, *state)
    np.testing.assert_allclose(rows, np.vstack([np.zeros(3), expected]), atol=1e-10)


def test_noises_are_judged_by_their_likelihood(core, rng):
    time, (residuals, weights) = rng.exponential(2, 40).cumsum(), rng.uniform(0.5, 2, (2, 40))
    noises = [(*rng.uniform(0.1, 0.9, 3), walk) for walk in np.linspace(0, 1, 11)]
    found = core.noise_misfits(residuals, time, weights, noises)
    for misfit, noise in zip(found, noises, strict=True):
        white, log_sum = innovations(residuals, time, *noise)
        assert misfit == pytest.approx(log_sum + 39 / 2 * np.log(weights[1:] @ white**2))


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
    mean, same_shrinkage = core.posterior_mean(precision, variances, columns[0])
    np.testing.assert_allclose([*mean, same_shrinkage], [*expected @ columns[0], shrinkage])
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


@pytest.mark.parametrize("columns", [47, 48, 203])
@pytest.mark.parametrize(("rounded", "error"), [(False, 1e-9), (True, 1e-3)])
def test_threads_change_no_sum_of_products(core, rng, columns, rounded, error):
    rows = rng.normal(size=(1000, columns))
    np.testing.assert_allclose(core.gram(rows, rounded), rows.T @ rows, rtol=0, atol=error)
    assert (core.gram(rows, rounded, 3) == core.gram(rows, rounded)).all()


@pytest.mark.parametrize("rows", [1, 37, 300])
def test_many_features_of_many_inputs_are_products_of_polynomials(core, rng, rows):
    u, terms = rng.uniform(-1, 1, (rows, 7)), rng.integers(6 * core.DEGREES, size=(43, 2))
    table = np.polynomial.chebyshev.chebvander(u, core.DEGREES - 1).reshape(rows, -1)
    found = core.lagged_features(u, np.zeros(rows), 0, terms, np.zeros(7), np.zeros(43), u[0, :0])
    np.testing.assert_allclose(found, table[:, terms].prod(axis=2), atol=1e-12)


def test_features_are_the_same_in_every_task_and_the_outcome_comes_last(core, rng):
    u, y, time = rng.uniform(-1, 1, (3000, 2)), rng.normal(size=3000), np.arange(3000.0)
    terms, dead_time = np.array([[2, core.DEGREES + 1]]), np.array([0.0, 5])
    rows = core.lagged_features(u, time, 5, terms, dead_time, np.zeros(1), np.empty(0), y, 2)
    np.testing.assert_allclose(rows.T, [(2 * u[5:, 0] ** 2 - 1) * u[:-5, 1], y[5:]], atol=1e-15)


@pytest.mark.parametrize("late_inputs", [0, 1, 6])
def test_dynamics_are_judged_by_the_evidence_of_their_features(core, rng, late_inputs):
    u, y = rng.uniform(-1, 1, (1500, 6)), rng.normal(size=1500)
    time = rng.choice([0, 1, 1, 1, 2.5], 1500).cumsum()
    singles = [[j * core.DEGREES + k, 0] for j in range(1, 6) for k in (1, 2, 3)]
    terms = np.array([*singles, [1, core.DEGREES + 1]])
    used = np.flatnonzero((rng.random(1500) < 0.8) & (np.abs(time - 750) > 300))
    scales, noise = rng.uniform(0.5, 2, len(used)), (0.3, 0.7, 0.8, 0.05)
    dead_times = 1 + np.outer(np.arange(11.0), np.arange(6) < late_inputs)
    lags = dead_times[:, terms[:, 0] // core.DEGREES] / 2
    found = core.dynamics_misfits(u, time, y, used, scales, terms, dead_times, lags, noise, 2)
    for misfit, *filters in zip(found, dead_times, lags, strict=True):
        rows = core.lagged_features(u, time, 0, terms, *filters, np.empty(0), y)[used]
        core.whiten(rows, time[used], noise, np.empty((0, 0)), np.zeros(4))
        own, outcome = rows[:, :-1] * scales[:, None], rows[:, -1] * scales
        left = np.linalg.lstsq(own, outcome, rcond=None)[1][0]
        own *= 5 / np.linalg.norm(own, axis=0)
        shrinkage = np.linalg.slogdet(np.eye(16) + own.T @ own)[1]
        assert misfit == pytest.approx((len(used) * np.log(left) + shrinkage) / 2, abs=1e-4)
    np.testing.assert_allclose(core.weighted_sums(rows[:, 1:], y[:16]), rows[:, 1:] @ y[:16])
