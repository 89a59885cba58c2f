import numpy as np
import pytest


def test_a_rise_is_found_where_it_began(core, rng):
    errors = np.append(rng.normal(0, 1, 200), rng.normal(0, 20, 30))
    evidence, after = core.error_rise(errors, 100)
    assert evidence > 7
    assert after == pytest.approx(30, abs=3)
    assert core.error_rise(errors * 1e-9, 100) == (evidence, after)


def test_a_fall_a_wild_reading_and_equal_errors_are_no_rise(core, rng):
    steady = rng.normal(size=200)
    for errors in np.append(5 * steady, steady[:50]), np.append(steady, 1e12), np.zeros(200):
        assert core.error_rise(errors, 50)[0] < 3.5


def test_a_tilt_shows_before_a_rise(core, rng):
    inputs = rng.normal(size=(100, 3))
    errors = rng.normal(size=100) + 0.9 * inputs[:, 1]
    assert core.error_tilt(errors, inputs * 1e6 + 1e9, learned_from=400) > 4.5
    assert core.error_rise(np.append(rng.normal(size=200), errors), 100)[0] < 4.5


def test_tilt_is_a_z_score_on_noise(core, rng):
    scores = [
        core.error_tilt(rng.normal(size=50), rng.normal(size=(50, 5)), 400) for _ in range(300)
    ]
    assert -0.5 < np.mean(scores) < 0.1
    assert np.std(scores) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("kind", ["level", "size", "tilt"])
def test_the_first_of_two_breaks_is_found(core, rng, kind):
    inputs, errors = rng.normal(size=(900, 4)), rng.normal(size=900)
    assert core.first_break(errors, inputs, 4) == 900
    change = {"level": np.full(900, 1.5), "size": 3 * errors, "tilt": 2 * inputs[:, 2]}[kind]
    errors = errors + change * np.repeat([0, 1, 3], [250, 350, 300])
    assert core.first_break(errors, inputs, 4) == pytest.approx(250, abs=25)


def test_persistence_is_the_inflation_of_a_means_variance(core, rng):
    noise = rng.normal(size=20_000)
    assert core.persistence(noise) == 1
    assert core.persistence(np.convolve(noise, 0.8 ** np.arange(60))) == pytest.approx(9, rel=0.1)
