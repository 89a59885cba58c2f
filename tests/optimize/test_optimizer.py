import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from gemcore import GemParameters, StreamOptimizer
from gemcore.evaluate import track
from gemcore.problems import SDDObench
from plants import BOUNDS, METHODS, OPTIMUM, bowl_rows, feed, told

each_method = pytest.mark.parametrize("method", METHODS)


@each_method
@pytest.mark.parametrize("bounds", [BOUNDS, None])
def test_it_finds_a_planted_optimum(rng, method, bounds):
    best = told(*bowl_rows(rng), bounds, method).recommend()
    np.testing.assert_allclose(best.x, OPTIMUM, atol=0.3)
    assert best.predicted == pytest.approx(0, abs=2)
    assert best.trace.shape == (50, 3)


@each_method
def test_maximising(rng, method):
    X, y = bowl_rows(rng)
    optimizer = StreamOptimizer(BOUNDS, method=method, maximize=True, seed=0)
    optimizer.tell(X, 100 - y)
    best = optimizer.recommend()
    np.testing.assert_allclose(best.x, OPTIMUM, atol=0.3)
    assert best.predicted == pytest.approx(100, abs=2)
    np.testing.assert_allclose(optimizer.predict(X), 100 - y, atol=5)


def test_an_optimum_in_a_corner_is_reached(rng):
    X = rng.uniform(-5, 5, (300, 3))
    best = told(X, X @ [1, -2, 3] + rng.normal(0, 0.5, 300)).recommend()
    np.testing.assert_allclose(best.x, [-5, 5, -5], atol=0.05)


def test_it_does_not_settle_between_two_basins(rng):
    X = rng.uniform(-5, 5, (300, 2))
    y = np.minimum(((X - 3) ** 2).sum(axis=1), 1 + ((X + 3) ** 2).sum(axis=1))
    best = told(X, y + rng.normal(0, 0.3, 300), BOUNDS[:2]).recommend()
    np.testing.assert_allclose(best.x, [3, 3], atol=0.3)


def test_many_dimensions(rng):
    optimum = rng.uniform(-4, 4, 60)
    best = told(*bowl_rows(rng, 400, optimum), [(-5, 5)] * 60).recommend()
    np.testing.assert_allclose(best.x, optimum, atol=0.1)


def test_the_default_finds_peaks_that_the_paper_cannot():
    problem = SDDObench("F1", "D4", environments=4)
    auto, paper = (
        track(StreamOptimizer(problem.bounds, method=m, seed=0), problem.batches("published"))
        for m in METHODS
    )
    assert auto.offline_error < 20 < 50 < paper.offline_error


@each_method
def test_it_is_sensible_from_the_first_row(rng, method):
    optimizer = StreamOptimizer(BOUNDS, method=method, seed=0)
    with pytest.raises(ValueError, match="no rows yet"):
        optimizer.recommend()
    for x, y in zip(*bowl_rows(rng, 60), strict=True):
        optimizer.tell(x, y)
        best = optimizer.recommend()
        assert np.abs(best.x).max() <= 5
        assert np.isfinite(best.predicted)
        assert 0 < best.std < np.inf
    np.testing.assert_allclose(best.x, OPTIMUM, atol=1)


@each_method
def test_intervals_hold_nine_readings_in_ten(rng, method):
    optimizer, inside = told(*bowl_rows(rng, noise=3), method=method), []
    for _ in range(20):
        X, y = bowl_rows(rng, 50)
        y += rng.standard_t(4, 50) * (1 + y / 20)
        mean, std = optimizer.predict(X, return_std=True)
        inside.append(np.abs(y - mean) <= 1.645 * std)
        optimizer.tell(X, y)
    assert 0.85 <= np.mean(inside[5:]) <= 0.95


@pytest.mark.parametrize("switch", ["meta_learning", "residual", "replay"])
def test_each_part_can_be_switched_off(switch):
    def final_trace(**off):
        rng, parameters = np.random.default_rng(0), GemParameters(**off)
        optimizer = StreamOptimizer(BOUNDS, method="gem-ea", seed=0, parameters=parameters)
        feed(optimizer, rng, 3, -OPTIMUM)
        feed(optimizer, rng, 4)
        return optimizer.recommend().trace

    without = final_trace(**{switch: False})
    assert not np.array_equal(without, final_trace())
    np.testing.assert_allclose(without[-1], OPTIMUM, atol=0.6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": [(1, 0)]}, "low must not be above high"),
        ({"bounds": [(0, np.inf)]}, "must be finite"),
        ({"bounds": (0, 1)}, r"a \(low, high\) pair"),
        ({"bounds": [(0, 1)] * 501}, "limit is 500"),
        ({"method": "gem"}, "must be one of"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        StreamOptimizer(**options)


def test_a_population_too_small_for_its_islands_is_refused():
    with pytest.raises(ValueError, match="population is 10; it must be from 20"):
        GemParameters(population=10)


awkward = st.sampled_from([0, 1, -1, 1e-300, 1e-9, 1 + 1e-15, 1e9, -1e99, 1e99]) | st.floats(-9, 9)


@each_method
@given(arrays(float, st.tuples(st.integers(1, 70), st.just(3)), elements=awkward))
def test_any_finite_rows_give_a_finite_answer_in_bounds(method, table):
    optimizer = told(table[:, :2], table[:, 2], BOUNDS[:2], method)
    optimizer.tell(table[::-1, :2], table[:, 2])
    best = pickle.loads(pickle.dumps(optimizer)).recommend()
    assert np.abs(best.x).max() <= 5
    assert np.isfinite([best.predicted, best.std]).all()
