import numpy as np
import pytest

from gemcore.drift import ErrorDrift, InputDrift


def errors_at(rate):
    return np.diff(np.floor(np.arange(501) * rate + 1e-9))


def test_the_papers_rule_fires_on_a_rise_of_a_tenth():
    detector = ErrorDrift()
    severities = [detector.update(errors_at(rate)) for rate in (0.2, 0.2, 0.21, 0.4, 0.4, 0.4)]
    assert severities == [0, 0, 0, pytest.approx(1 - 0.61 / 3 / 0.4), 0, 0]


@pytest.mark.parametrize("sigmas", [None, 4])
def test_improvement_is_no_drift(sigmas):
    detector = ErrorDrift(sigmas=sigmas)
    assert not any(detector.update(errors_at(rate)) for rate in (0.4, 0.4, 0.1, 0.1, 0, 0))


@pytest.mark.parametrize(("rate", "burst"), [(0.001, 1), (0.02, 1), (0.4, 1), (0.1, 10)])
def test_the_significance_test_is_quiet_on_a_steady_stream(rng, rate, burst):
    detector = ErrorDrift(sigmas=4)
    windows = (rng.random((1000, 500 // burst)) < rate).repeat(burst, axis=1)
    assert sum(detector.update(window) > 0 for window in windows) <= 10


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_a_short_rise_is_found_and_placed(rng, unit):
    detector = ErrorDrift(sigmas=4)
    for _ in range(5):
        assert not detector.update(unit * (rng.random(500) < 0.03))
    rates = np.where((np.arange(500) >= 200) & (np.arange(500) < 300), 0.35, 0.03)
    assert detector.update(unit * (rng.random(500) < rates)) > 0.8
    assert detector.onset == 200


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-6, 1e3)])
def test_input_drift_grows_with_the_shift_and_fires_once(rng, scale, offset):
    def severities(shift):
        detector = InputDrift()
        windows = rng.normal(size=(8, 500, 3))
        windows[4:, :, 1] += shift
        return [detector.update(window * scale + offset) for window in windows]

    small, large = severities(1.5), severities(4)
    assert 0 < small[4] < large[4] <= 1
    assert np.count_nonzero(small) == np.count_nonzero(large) == 1


def test_gaps_constant_columns_and_a_wild_reading_are_no_input_drift(rng):
    detector, windows = InputDrift(), rng.normal(size=(4, 500, 3))
    windows[..., 0], windows[1, 25:, 1], windows[2, ::2, 2] = 5, np.nan, np.nan
    windows[3, 7, 2] = 1e300
    assert not any(detector.update(window) for window in windows)


@pytest.mark.parametrize("errors", [[], [np.nan] * 20, [-1] * 20, np.ones((20, 2))])
def test_bad_errors(errors):
    with pytest.raises(ValueError, match="errors must be"):
        ErrorDrift().update(errors)


def test_errors_that_climb_slowly_raise_an_alarm(rng):
    detector = ErrorDrift(sigmas=4)
    rates = 0.05 + 0.01 * np.maximum(0, np.arange(40) - 10)
    first = next(k for k, rate in enumerate(rates) if detector.update(rng.random(500) < rate))
    assert 10 < first < 30
    assert detector.is_gradual


@pytest.mark.parametrize("first", [np.full((500, 1), np.nan), np.zeros((20, 1))])
def test_a_poor_first_window_gives_way_to_a_better_one(rng, first):
    detector, later = InputDrift(), rng.normal(size=(4, 500, 1))
    later[2:] += 5
    assert [detector.update(window) > 0 for window in (first, *later)] == [0, 0, 0, 1, 0]


def test_input_drift_matches_columns_by_name_and_names_those_that_moved_or_died(rng):
    def window(**means):
        return {name: rng.normal(mean, 1, 500) for name, mean in means.items()}

    detector = InputDrift()
    assert detector.update(window(a=0, b=9, c=3)) == detector.update(window(c=3, b=9, a=0)) == 0
    assert detector.update(window(b=7, a=0, c=np.nan)) == 1
    assert detector.columns == ["c", "b"]


def test_a_rare_flag_alarms_only_when_its_rate_changes(rng):
    detector = InputDrift()
    assert not any(detector.update(1.0 * flags) for flags in rng.random((200, 500, 1)) < 0.02)
    assert detector.update(1.0 * (rng.random((500, 1)) < 0.4))
