"""Calls with far more rows than a regime keeps."""

import copy

import numpy as np
import pytest

from gemcore import StreamOptimizer
from gemcore.regress.regimes import RegimeTracker

HERE, THERE = np.array([1.0, -3, 2]), np.array([-3.0, 2, -1])


def log(rng, *stretches):
    optima = np.concatenate([np.tile(optimum, (rows, 1)) for optimum, rows in stretches])
    X = rng.uniform(-5, 5, optima.shape)
    return X, ((X - optima) ** 2).sum(axis=1) + rng.normal(0, 0.5, len(X))


@pytest.fixture(params=["auto", "gem-ea"])
def settled(request, rng):
    optimizer = StreamOptimizer([(-5, 5)] * 3, method=request.param, seed=0)
    optimizer.tell(*log(rng, (HERE, 12_000)))
    return optimizer


@pytest.fixture
def learned(monkeypatch):
    sizes, absorb = [], RegimeTracker.absorb

    def counting(self, new, *others):
        sizes.append(len(new))
        return absorb(self, new, *others)

    monkeypatch.setattr(RegimeTracker, "absorb", counting)
    return sizes


def test_calm_rows_are_counted_but_few_are_fitted(settled, learned, rng):
    update = settled.tell(*log(rng, (HERE, 100_000)))
    assert not update.drifted
    assert settled.rows_seen == 112_000
    assert sum(learned) <= 10_000
    np.testing.assert_allclose(settled.recommend().x, HERE, atol=0.2)


@pytest.mark.parametrize("since", [60, 700, 1003, 5000, 29_990])
def test_a_change_is_followed_wherever_it_falls(settled, rng, since):
    assert settled.tell(*log(rng, (HERE, 30_000 - since), (THERE, since))).drifted
    np.testing.assert_allclose(settled.recommend().x, THERE, atol=0.6)


def test_many_short_regimes_in_one_call_are_kept_apart(settled, rng):
    stretches = [(optimum, rng.integers(150, 400)) for optimum in rng.uniform(-4, 4, (12, 3))]
    assert settled.tell(*log(rng, *stretches, (THERE, 200))).regime >= 10
    np.testing.assert_allclose(settled.recommend().x, THERE, atol=0.6)


def test_a_regime_in_the_middle_is_found_and_later_recalled(settled, rng):
    recalls = 0
    for _ in range(5):  # recall is a statistical test, which fails about one time in ten
        optimizer = copy.deepcopy(settled)
        assert optimizer.tell(*log(rng, (HERE, 14_300), (THERE, 2500), (HERE, 13_200))).drifted
        recalls += optimizer.tell(*log(rng, (THERE, 100))).recalled
    assert recalls >= 3


def test_an_outcome_that_only_old_rows_have_is_learned(rng):
    optimizer = StreamOptimizer([(-5, 5)] * 3, seed=0)
    X, y = log(rng, (HERE, 40_000))
    smoke = np.full(len(y), np.nan)
    smoke[25_000:25_100] = X[25_000:25_100, 0]
    optimizer.tell(X, y, outcomes={"smoke": smoke})
    assert optimizer.recommend().outcomes["smoke"] == pytest.approx(HERE[0], abs=0.1)


def test_a_change_in_another_outcome_alone_is_found(rng):
    optimizer = StreamOptimizer([(-5, 5)] * 3, seed=0)
    X, y = log(rng, (HERE, 40_000))
    smoke = X[:, 0] + rng.normal(0, 0.1, len(y))
    smoke[25_000:27_000] += 5
    optimizer.tell(X[:15_000], y[:15_000], outcomes={"smoke": smoke[:15_000]})
    assert optimizer.tell(X[15_000:], y[15_000:], outcomes={"smoke": smoke[15_000:]}).drifted
