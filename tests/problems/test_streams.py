import numpy as np
import pytest

from gemcore.problems import DriftingClasses


@pytest.mark.parametrize("drift", ["abrupt", "gradual", "incremental", "none"])
def test_rows_do_not_depend_on_the_batch_size(drift):
    options = {"drift": drift, "period": 70, "noise": 0.1, "persistence": 0.8, "seed": 0}
    whole = DriftingClasses(**options).take(300)
    parts = zip(*DriftingClasses(**options).batches(300, 47), strict=True)
    for expected, pieces in zip(whole, parts, strict=True):
        np.testing.assert_array_equal(np.concatenate(pieces), expected)


@pytest.mark.parametrize(("drift", "moves"), [("abrupt", True), ("none", False)])
def test_classes_move_after_a_period(drift, moves):
    stream = DriftingClasses(drift=drift, period=3000, seed=0)
    before, after = (X[y == 0].mean(axis=0) for X, y in stream.batches(6000, 3000))
    assert (np.linalg.norm(after - before) > 1) == moves


def test_imbalance_and_persistence():
    _, y = DriftingClasses(imbalance=9, seed=0).take(20_000)
    assert y.mean() == pytest.approx(0.1, abs=0.01)
    _, y = DriftingClasses(persistence=0.9, seed=0).take(20_000)
    assert (y[1:] == y[:-1]).mean() == pytest.approx(0.95, abs=0.01)
