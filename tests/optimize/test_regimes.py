import pickle

import numpy as np
import pytest

from gemcore import GemParameters, StreamOptimizer
from plants import BOUNDS, METHODS, OPTIMUM, bowl_rows, feed, told

each_method = pytest.mark.parametrize("method", METHODS)


@each_method
def test_one_change_gives_one_event_and_a_return_is_recalled(rng, method):
    optimizer = StreamOptimizer(BOUNDS, method=method, seed=0)
    updates = [u for sign in (1, -1, 1) for u in feed(optimizer, rng, 5, sign * OPTIMUM)]
    assert [i for i, update in enumerate(updates) if update.drifted] == [5, 10]
    assert [i for i, update in enumerate(updates) if update.recalled] == [10]
    assert [update.regime for update in updates] == [0] * 5 + [1] * 5 + [0] * 5
    assert updates[5].severity > 0.8
    np.testing.assert_allclose(optimizer.recommend().x, OPTIMUM, atol=0.4)


@each_method
@pytest.mark.parametrize("size", [1, 7, 1000])
def test_a_change_is_found_however_the_rows_are_batched(rng, method, size):
    optimizer = told(*bowl_rows(rng, 100, -OPTIMUM, 1), method=method)
    parts = bowl_rows(rng, 13, -OPTIMUM, 1), bowl_rows(rng, 100, OPTIMUM, 1)
    X, y = map(np.concatenate, zip(*parts, strict=True))
    updates = [optimizer.tell(X[i : i + size], y[i : i + size]) for i in range(0, len(y), size)]
    assert sum(update.drifted for update in updates) == 1
    np.testing.assert_allclose(optimizer.recommend().x, OPTIMUM, atol=0.6)


@each_method
@pytest.mark.parametrize("memory", [0, 0.9])
def test_noise_is_not_drift_even_if_it_lingers(rng, method, memory):
    X, y = bowl_rows(rng, 2000)
    noise = np.convolve(rng.normal(size=2000), memory ** np.arange(60))[:2000]
    optimizer = StreamOptimizer(BOUNDS, method=method, seed=0)
    updates = [optimizer.tell(X[i : i + 50], (y + noise)[i : i + 50]) for i in range(0, 2000, 50)]
    assert sum(update.drifted for update in updates) <= 1


@each_method
def test_smaller_errors_are_not_drift(rng, method):
    optimizer = StreamOptimizer(BOUNDS, method=method, seed=0)
    updates = feed(optimizer, rng, 5, noise=10) + feed(optimizer, rng, 5, noise=3)
    assert not any(update.drifted for update in updates)


def test_a_recalled_regime_lends_its_rows(rng):
    def wavy(rows, sign=1):
        X = rng.uniform(-5, 5, (rows, 2))
        return X, sign * np.sin(1.5 * X).prod(axis=1) + rng.normal(0, 0.02, rows)

    optimizer, rows = told(*wavy(400), BOUNDS[:2]), wavy(40)
    optimizer.tell(*wavy(400, -1))
    assert optimizer.tell(*rows).recalled
    X, y = wavy(500)
    fresh = told(*rows, BOUNDS[:2])
    assert np.std(optimizer.predict(X) - y) < 0.3 * np.std(fresh.predict(X) - y)


def test_a_recalled_regime_is_dropped_once_contradicted(rng):
    optimizer = StreamOptimizer(BOUNDS, seed=0)
    feed(optimizer, rng, 6)
    feed(optimizer, rng, 6, -OPTIMUM)
    assert feed(optimizer, rng, 1)[0].regime == 0
    moved = OPTIMUM + np.array([1, 0, 0])
    assert feed(optimizer, rng, 1, moved)[0].regime not in (0, 1)
    np.testing.assert_allclose(optimizer.recommend().x, moved, atol=0.25)


def test_gradual_drift_is_followed(rng):
    optimizer, lags = StreamOptimizer(BOUNDS, seed=0), []
    for step in np.linspace(0, 1, 40):
        optimum = OPTIMUM * (1 - step)
        feed(optimizer, rng, 1, optimum, noise=3)
        lags.append(np.linalg.norm(optimizer.recommend().x - optimum))
    assert np.mean(lags[5:]) < 0.3  # the optimum moves by 0.1 in each batch


@each_method
def test_the_archive_is_bounded(rng, method):
    parameters = GemParameters(archive_size=3)
    optimizer, sizes = StreamOptimizer(BOUNDS, method=method, seed=0, parameters=parameters), []
    for _ in range(16):
        regime = feed(optimizer, rng, 2, rng.uniform(-5, 5, 3))[-1].regime
        sizes.append(len(pickle.dumps(optimizer._learned.process.tracker.archive)))
    assert regime > 10
    assert max(sizes[8:]) < 1.3 * max(sizes[:8])


@pytest.mark.parametrize("weather", [lambda i: 20 * (i >= 8), lambda i: 10 * np.sin(i / 3)])
def test_a_change_of_context_is_not_drift(rng, weather):
    optimizer = StreamOptimizer(BOUNDS[:2], seed=0)
    for batch in range(24):
        X, c = rng.uniform(-5, 5, (50, 2)), rng.normal(weather(batch), 2, 50)
        y = (X[:, 0] - c / 8) ** 2 + X[:, 1] ** 2 + 5 * np.cos(c / 6) + rng.normal(0, 0.5, 50)
        assert not optimizer.tell(X, y, context=c).drifted
    for c in weather(18), weather(23), 0:
        np.testing.assert_allclose(optimizer.recommend(context=[c]).x, [c / 8, 0], atol=0.4)
