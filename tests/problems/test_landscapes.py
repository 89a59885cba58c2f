import math

import numpy as np
import pytest
from scipy.optimize import minimize, rosen

from gemcore.problems import MovingCones, SDDObench


def landscape(function, drift, t, dimension=10):
    return list(SDDObench(function, drift, dimension).landscapes())[t]


def test_the_drifts():
    d1, d2, d3, d4, d5 = (SDDObench("F4", drift).deltas() for drift in SDDObench.DRIFTS)
    assert not d1.any()
    assert d2[0] == d3[0] == d4[0] == d5[0] == d5[20] == 0
    assert d2[3] == np.random.RandomState(0).uniform(-1, 1)
    assert len(set(d2[1:])) <= 6
    assert d3[[1, 9, 10, 19, 20]].tolist() == [-0.5, -0.5, 0.5, 0.5, -0.5]
    np.testing.assert_allclose(d4, -np.sin(2 * np.pi * np.arange(60) / 20), atol=1e-14)
    assert 0.01 < np.abs(d5 - 0.95 * d4).max() <= 0.05


@pytest.mark.parametrize("function", ["F4", "F6", "F7", "F8"])
@pytest.mark.parametrize("dimension", [1, 3, 10])
def test_the_optimum_moves_against_the_shift(function, dimension):
    b = SDDObench(function, "D3").half_width
    moved = landscape(function, "D3", 10, dimension)
    assert moved.error(np.full(dimension, -0.4 * b)) == pytest.approx(0, abs=1e-12)
    assert moved.error(np.zeros(dimension)) > 0.5


def test_a_move_shifts_then_turns_pairs_then_clips(rng):
    x, angle = rng.uniform(-2.048, 2.048, (20, 3)), 4 * math.asin(0.25)
    cos, sin = math.cos(angle), math.sin(angle)
    moved = (x + 0.4 * 2.048) @ [[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]
    expected = rosen(np.clip(moved, -2.048, 2.048).T)
    np.testing.assert_allclose(landscape("F5", "D3", 10, 3)(x), expected)


def test_the_peaks_come_from_the_benchmarks_generator():
    legacy = np.random.RandomState(65)
    centres, heights = legacy.uniform(-5, 5, (40, 50))[:8, :10], legacy.uniform(-70, -30, 40)[:8]
    for function in "F1", "F2", "F3":
        np.testing.assert_allclose(landscape(function, "D1", 7)(centres), heights)
        assert landscape(function, "D1", 7).minimum == heights.min()


@pytest.mark.parametrize("function", SDDObench.FUNCTIONS)
def test_no_point_is_below_the_minimum_in_any_dimension(function):
    for batch in SDDObench(function, "D5", 53, environments=8).batches("published"):
        assert batch.landscape.error(batch.X).min() >= 0


def test_the_published_protocol_repeats_one_latin_hypercube():
    batches = list(SDDObench("F7", "D4", 3, environments=2).batches("published", seed=1))
    first, second = (np.vstack([b.X for b in batches if b.environment == t]) for t in (0, 1))
    assert [batch.last for batch in batches] == [False, False, False, True] * 2
    assert (np.arange(200) == np.sort(np.floor((first + 5) * 20), axis=0).T).all()
    assert not np.array_equal(first, second)
    np.testing.assert_array_equal(np.sort(first, axis=0), np.sort(second, axis=0))


def test_the_fresh_protocol_has_new_points_noise_and_uneven_environments():
    batches = list(SDDObench("F4", "D4").batches("fresh"))
    assert set(np.bincount([batch.environment for batch in batches])) == set(range(2, 9))
    assert len(np.unique([batch.X for batch in batches])) == len(batches) * 500
    assert np.std([b.y / b.landscape(b.X) for b in batches]) == pytest.approx(0.05, rel=0.05)


def test_a_cone_is_off_centre_ill_conditioned_and_moving():
    tips = []
    for cone in MovingCones(2, cones=1, seed=3, environments=2).landscapes():
        tip = minimize(cone, [0, 0], method="Nelder-Mead", tol=1e-9).x
        angles = np.linspace(0, np.pi, 180)
        slopes = cone.error(tip + np.column_stack([np.cos(angles), np.sin(angles)]))
        assert cone.error(tip) == pytest.approx(0, abs=1e-6)
        assert 1 <= slopes.min() < 0.8 * slopes.max() <= 12
        tips.append(tip)
    assert np.abs(tips[0]).min() >= 10
    assert 1 < np.linalg.norm(tips[1] - tips[0]) < 7.1
