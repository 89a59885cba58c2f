"""A stream for each part of the forecaster, on which the error is too large without that part."""

import numpy as np
import pytest
from river import datasets
from scipy.signal import lfilter

from gemcore import StreamRegressor

NOISE = 0.1


def slow(rng, shape, retention):
    return lfilter([np.sqrt(1 - retention**2)], [1, -retention], rng.normal(size=shape), axis=0)


def a_lag_for_each_input(rng):
    X = rng.normal(size=(1500, 16))
    return X, sum(lfilter([1 - a], [1, -a], X[:, j]) for j, a in enumerate(np.linspace(0, 0.9, 16)))


def an_input_sets_the_lag(rng):
    X, y = slow(rng, (3000, 2), 0.9), np.zeros(3000)
    for row in range(1, 3000):
        y[row] = 0.8 * y[row - 1] * np.cos(X[row, 0]) + X[row, 1] + rng.normal(0, NOISE)
    return X, y


def new_slopes_now_and_then(rng):
    X = rng.normal(size=(4000, 8))
    return X, (X * rng.normal(size=(4, 8)).repeat(1000, axis=0)).sum(axis=1)


def a_step_that_turns_round(rng):
    X = rng.uniform(-1, 1, (4000, 3))
    return X, 3.0 * (X.sum(axis=1) * np.repeat([1, -1], [3000, 1000]) > 0.5)


def a_ridge(rng):
    X = rng.normal(size=(2000, 6))
    return X, np.abs(X.sum(axis=1))


def many_slopes(rng):
    X = rng.normal(size=(300, 40))
    return X, X @ rng.normal(size=40)


def spikes(rng):
    X = rng.normal(size=(1500, 3))
    return X, X.sum(axis=1) + 8 * (rng.random(1500) < 0.05)


def a_cycle(rng):
    X = slow(rng, (600, 1), 0.99)
    return X, X[:, 0] + 5 * np.sin(np.arange(600) / 3)


@pytest.mark.parametrize(
    ("stream", "delay", "most"),
    [
        pytest.param(a_lag_for_each_input, 0, 0.1, id="the inputs' trends"),
        pytest.param(an_input_sets_the_lag, 0, 0.18, id="the second network"),
        pytest.param(new_slopes_now_and_then, 0, 0.29, id="forgetting at an alarm"),
        pytest.param(new_slopes_now_and_then, 50, 0.74, id="replaying recent rows more often"),
        pytest.param(a_step_that_turns_round, 0, 0.15, id="the steady linear model"),
        pytest.param(a_ridge, 0, 0.06, id="averaging the networks' weights"),
        pytest.param(many_slopes, 50, 2.13, id="less say for young linear models"),
        pytest.param(spikes, 0, 0.62, id="robust losses"),
        pytest.param(a_cycle, 0, 0.085, id="less weight on rows from times of large errors"),
    ],
)
def test_each_part_earns_its_place(rng, stream, delay, most):
    X, truth = stream(rng)
    y = truth + rng.normal(0, NOISE, len(truth))
    predicted = StreamRegressor(delay=delay, seed=0).test_then_train(X, y)
    assert np.abs(predicted - truth)[len(y) // 3 :].mean() < most


def test_late_outcomes_and_a_growing_input_do_not_throw_the_linear_models():
    """Their terms are clipped, and they do not learn what a much younger model got wrong."""
    rows = list(datasets.WaterFlow())
    X = np.array([[(row["Time"] - rows[0][0]["Time"]).total_seconds()] for row, _ in rows])
    y = np.array([flow for _, flow in rows])
    predicted = StreamRegressor(delay=100, seed=0).test_then_train(X, y)
    assert np.abs(predicted - y)[len(y) // 10 :].mean() < 3.6
