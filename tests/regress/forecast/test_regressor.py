"""What `StreamRegressor` predicts, on streams whose noise is known."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from gemcore import Fleet, StreamRegressor, load
from gemcore.regress.memory.sums import Sums
from gemcore.regress.memory.watch import Watch
from gemcore.regress.noise_map import NORMAL_90
from plants import delayed, wandering

NOISE = 0.1
FLOOR = NOISE * np.sqrt(2 / np.pi)  # the mean error of a perfect forecast


def late(values, rows):
    return np.append(np.zeros(rows), values[:-rows])


def slow(rng, shape, retention=0.95):
    return lfilter([np.sqrt(1 - retention**2)], [1, -retention], rng.normal(size=shape), axis=0)


def plant(rng, rows=3000):
    """Slow inputs, a curved response, and something unlogged that lingers."""
    X = slow(rng, (rows, 3))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + slow(rng, rows, 0.995)


def served(X, y, **options):
    return StreamRegressor(seed=0, **options).test_then_train(X, y)


def error(predicted, y, last=1000):
    return np.abs(predicted - y)[-last:].mean()


def test_the_latest_outcome_and_the_inputs_both_count(rng):
    X, y = plant(rng)
    assert error(served(X, y), y) < 1.15 * FLOOR < 0.3 * error(late(y, 1), y)
    assert error(served(X, y, history=False), y) > 3 * FLOOR


def test_a_step_in_the_response_is_learned(rng):
    X = rng.uniform(-1, 1, (6000, 3))
    y = 3 * (X.sum(axis=1) > 0.5) + rng.normal(0, NOISE, 6000)
    assert error(served(X, y), y) < 2 * FLOOR


@pytest.mark.parametrize("delay", [0, 24])
def test_a_dead_time_is_found(rng, delay):
    X = rng.normal(size=(3000, 3))
    y = late(X[:, 0], 17) ** 2 + X[:, 1] + rng.normal(0, NOISE, 3000)
    model = StreamRegressor(delay=delay, seed=0)
    assert error(model.test_then_train(X[:2500], y[:2500]), y[:2500], 500) < 1.3 * FLOOR
    assert error(model.predict(X[2500:]), y[2500:]) < 1.3 * FLOOR
    why = model.explain()
    assert (list(why.importance), why.dead_time) == ([0, 1, 2], 17)
    assert why.skill > 0.8


@pytest.mark.parametrize("delay", [0, 7, 300])
def test_an_outcome_changes_no_prediction_until_it_is_known(rng, delay):
    X, y = plant(rng, 1500)
    before = served(X, y, delay=delay)
    for row in (0, 191, 700):
        after = served(X, y + 0.5 * (np.arange(1500) == row), delay=delay)
        np.testing.assert_array_equal(after[: row + delay + 1], before[: row + delay + 1])
        assert after[row + delay + 1] != before[row + delay + 1]
    assert np.isnan(before[: delay + 1]).all()


@pytest.mark.parametrize("delay", [0, 40])
def test_how_the_rows_are_cut_into_calls_changes_nothing(rng, delay):
    X, y = plant(rng, 1200)
    X[rng.random(X.shape) < 0.02], y[rng.random(1200) < 0.1] = np.nan, np.nan
    frame = pd.DataFrame(X).assign(site=[f"s{rng.integers(1 + row // 300)}" for row in range(1200)])
    model, parts = StreamRegressor(delay=delay, seed=0), []
    for rows in np.split(np.arange(1200), np.unique(rng.integers(1, 1200, 30))):
        parts.append(model.test_then_train(frame.iloc[rows], y[rows]))
    np.testing.assert_array_equal(np.concatenate(parts), served(frame, y, delay=delay))


def test_predicting_a_row_and_then_learning_it_is_the_same_as_a_batch(rng):
    X, y = plant(rng, 500)
    model, singly = StreamRegressor(seed=0), []
    for row, outcome in zip(X, y, strict=True):
        singly.append(model.predict(row).item())
        model.partial_fit(row, outcome)
    np.testing.assert_allclose(singly, served(X, y), atol=1e-3)


@pytest.mark.parametrize("delay", [0, 200])
def test_intervals_hold_nine_readings_in_ten_where_it_is_noisy_and_where_not(rng, delay):
    X = rng.uniform(-1, 1, (16_000, 3))
    noisy = np.abs(X[:, 0]) > 0.7
    y = X[:, 1] + rng.standard_t(5, 16_000) * np.where(noisy, 0.5, 0.1)
    mean, std = StreamRegressor(delay=delay, seed=0).test_then_train(X, y, return_std=True)
    held = (np.abs(mean - y) < NORMAL_90 * std)[3000:]
    assert 0.88 < held.mean() < 0.92
    assert 0.82 < held[noisy[3000:]].mean() < 0.96


def test_far_ahead_the_last_outcome_no_longer_counts(rng):
    X = slow(rng, (40_000, 2))
    truth = X[:, 0] + X[:, 1] ** 2
    y = truth + 0.3 * slow(rng, 40_000, 0.9)
    y[2990:3000] += np.linspace(0, 1, 10)
    mean, std = StreamRegressor(seed=0).partial_fit(X[:3000], y[:3000]).predict(X[3000:], True)
    assert mean[0] - truth[3000] > 0.5
    assert error(mean, truth[3000:], 36_000) < 0.15
    assert 0.8 < (np.abs(mean - y[3000:]) < NORMAL_90 * std).mean() < 0.97


def test_a_long_prediction_has_no_seams_with_any_threads(rng):
    X = rng.normal(size=(40_000, 2))
    y = lfilter([0.1], [1, -0.9], late(X[:, 0], 17)) + rng.normal(0, 0.01, 40_000)
    one, two = (StreamRegressor(seed=0, threads=n).partial_fit(X[:2500], y[:2500]) for n in (1, 2))
    whole = one.predict(X[2500:])
    np.testing.assert_array_equal(two.predict(X[2500:]), whole)
    for seam in (8192, 32_768):
        across = one.predict(X[2500:][seam - 1000 : seam + 100], ahead=seam - 1000)
        np.testing.assert_allclose(whole[seam - 100 : seam + 100], across[-200:], atol=1e-6)


def test_rows_that_are_passed_over_are_taken_to_be_like_the_last(rng):
    X = rng.normal(size=(2500, 1))
    X[-1] = 1.5
    model = StreamRegressor(seed=0).partial_fit(X, late(X[:, 0], 17) + rng.normal(0, 0.01, 2500))
    assert model.predict(np.zeros((10, 1)), ahead=40) == pytest.approx(1.5, abs=0.1)


def test_a_change_raises_one_alarm_and_is_learned(rng):
    X = rng.normal(size=(6000, 4))
    y = np.where(np.arange(6000) < 5000, X[:, 0] * X[:, 1], X[:, 2]) + rng.normal(0, NOISE, 6000)
    model = StreamRegressor(seed=0)
    assert error(model.test_then_train(X, y), y, 600) < 1.5 * FLOOR
    (alarm,) = model.drift_events
    assert 5000 < alarm.rows < 5050
    assert alarm.severity > 0.8


def test_a_beaten_memory_is_spared_its_tests_until_the_plant_changes(rng, monkeypatch):
    tests, suspected = [], Watch.suspected
    monkeypatch.setattr(Watch, "suspected", lambda *given: tests.append(1) or suspected(*given))
    X, noise = rng.uniform(-1, 1, (15_000, 3)), rng.normal(0, NOISE, 15_000)
    model = StreamRegressor(seed=0).partial_fit(X[:5000], 3 * (X[:5000].sum(1) > 0) + noise[:5000])
    tests.clear()
    model.partial_fit(X[5000:11_000], 3 * (X[5000:11_000].sum(1) > 0) + noise[5000:11_000])
    assert not tests
    y = (3 * late(X[:, 0], 17) + noise)[11_000:]
    assert error(model.test_then_train(X[11_000:], y), y) < 1.5 * FLOOR


def test_the_tails_of_many_inputs_seldom_have_the_sums_redone(rng, monkeypatch):
    X, widenings, carried = slow(rng, (9000, 20), 0.9), [], Sums.carried
    model = StreamRegressor(seed=0).partial_fit(X[:2500], X[:2500, 0])
    monkeypatch.setattr(Sums, "carried", lambda *given: widenings.append(1) or carried(*given))
    model.partial_fit(X[2500:], X[2500:, 0])
    assert len(widenings) <= 2


def test_sparse_outcomes_are_enough(rng):
    X = slow(rng, (12_000, 3))
    y = X[:, 0] - X[:, 1] ** 2 + rng.normal(0, NOISE, 12_000)
    sampled = np.where(np.arange(12_000) % 60, np.nan, y)
    assert error(served(X, sampled, delay=30), y) < 1.7 * FLOOR


def test_a_dead_time_is_found_from_sparse_outcomes(rng):
    X = slow(rng, (8000, 2), 0.7)
    y = late(X[:, 0], 12) ** 2 + rng.normal(0, NOISE, 8000)
    assert error(served(X, np.where(np.arange(8000) % 10, np.nan, y)), y) < 1.2 * FLOOR


def test_a_lag_that_has_just_been_found_is_timed_again():
    rng = np.random.default_rng(4)
    X = wandering(rng, (5000, 3))
    y = delayed(X[:, 0] + X[:, 1] ** 2, 14, 20) + 0.3 * delayed(X[:, 2], 3, 2)
    y += 0.3 * wandering(rng, 5000, 0.9)
    assert error(served(X, y, delay=50), y, 2000) < 0.45


@pytest.mark.parametrize("wild", [-9999, 1e12])
def test_wild_readings_do_no_lasting_harm(rng, wild):
    X, y = plant(rng)
    spoiled_X, spoiled_y = X.copy(), y.copy()
    spoiled_X[100:1900:90, 0], spoiled_y[150:1900:90] = wild, wild
    model = StreamRegressor(seed=0)
    assert error(model.test_then_train(spoiled_X, spoiled_y), y) < 1.4 * FLOOR
    assert (model.missing_values, model.rows_skipped) == (20, 20)


def test_an_input_that_wakes_up_is_followed(rng):
    X = rng.normal(size=(2000, 2))
    X[:1000, 0] *= 1e-4
    y = X.sum(axis=1) + rng.normal(0, NOISE, 2000)
    assert error(served(X, y), y, 700) < 1.4 * FLOOR


def test_units_do_not_matter(rng):
    X, y = plant(rng)
    assert (
        error(served(X * [1e-9, 1, 1e9] + [0, 1e6, 0], 1e-8 * y + 1), 1e-8 * y + 1) < 1.2e-8 * FLOOR
    )


def test_the_mean_of_a_rare_outcome_is_predicted(rng):
    X = rng.uniform(size=(8000, 2))
    chance = 0.2 * X[:, 0]
    predicted = served(X, rng.random(8000) < chance)[4000:]
    assert np.abs(predicted - chance[4000:]).mean() < 0.025
    assert predicted.min() >= 0


def test_weights_decide_which_rows_count(rng):
    X, heavy = rng.normal(size=(2000, 1)), rng.random(2000) < 0.3
    y = np.where(heavy, X[:, 0], -X[:, 0])
    for light in (0, 0.01):
        model = StreamRegressor(history=False, seed=0).partial_fit(X, y, np.where(heavy, 1, light))
        assert model.predict([[1.0]]) == pytest.approx(1, abs=0.1)


def by_id(X, y, order, lag):
    """Row t is predicted, and then the label `order[t - lag]` comes, if its row has been."""
    model, predicted = StreamRegressor(seed=0), []
    for start in range(0, len(y), 10):
        predicted.append(model.remember(X[start : start + 10], range(start, start + 10)))
        due = order[max(start - lag, 0) : max(start + 10 - lag, 0)]
        model.label(due, y[due])
    return model, np.concatenate(predicted)


def test_shuffled_labels_teach_as_much_as_labels_in_order(rng):
    X = rng.normal(size=(5000, 3))
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(0, NOISE, 5000)
    shuffled = rng.permuted(np.arange(5000).reshape(-1, 500), axis=1).ravel()
    for order in (np.arange(5000), shuffled):
        model, predicted = by_id(X, y, order, 500)
        assert error(predicted, y) < 1.15 * FLOOR
        assert model.id_counts == (500, 0, 0, 0)


@pytest.mark.parametrize(("retention", "waits"), [(0, False), (0.95, True)])
def test_shuffled_labels_wait_for_their_order_only_where_it_matters(rng, retention, waits):
    X, model = slow(rng, (1024, 3), retention), StreamRegressor(seed=0)
    model.remember(X, range(1024))
    for row in np.argsort(np.arange(1024) // 200 + rng.random(1024)).tolist():
        model.label(row, X[row].sum() + rng.normal(0, NOISE))
    assert (model._learner.feed.rows < 1000) == waits


def test_labels_by_id_that_come_at_once_are_test_then_train(rng):
    X, y = plant(rng, 400)
    model, predicted = StreamRegressor(seed=0), []
    for row in range(400):
        predicted.append(model.remember(X[row], f"r{row}").item())
        model = pickle.loads(pickle.dumps(model)) if row % 97 == 0 else model
        model.label(f"r{row}", y[row])
    np.testing.assert_array_equal(predicted, served(X, y))


def test_stray_ids_are_counted_and_a_row_waits_through_new_columns():
    model = StreamRegressor(seed=0)
    model.remember([{"a": 1.0}, {"a": 2.0}], ["x", "y"])
    model.remember({"a": 1.0, "fuel": "gas"}, "z")
    model.label(["x", "x", "nobody", "y"], [5.0, 6.0, 7.0, None])
    assert (model.id_counts, model.rows_seen) == ((2, 1, 1, 0), 1)
    assert model.predict({"a": 1.0}) == 5


@pytest.mark.parametrize(
    ("y", "message"),
    [(["1", "high"], "'high' at row 1"), ([1, np.inf], "infinite"), ([1], "1 out")],
)
def test_a_bad_outcome_is_named(y, message):
    with pytest.raises(ValueError, match=message):
        StreamRegressor().partial_fit([[1.0], [2.0]], y)


def test_few_rows_can_be_explained_and_that_changes_nothing(rng):
    frame = pd.DataFrame({"x": rng.normal(size=60), "fuel": rng.choice(["gas", "oil"], 60)})
    model = StreamRegressor(seed=0)
    with pytest.raises(ValueError, match="nothing to explain"):
        model.explain()
    before = pickle.dumps(model.partial_fit(frame, 3 * (frame.fuel == "oil") + 0.3 * frame.x))
    assert list(model.explain().importance) == ["fuel", "x"]
    assert pickle.dumps(model) == before


def test_a_fleet_gives_each_stream_what_it_would_get_alone(rng):
    (X, y), site = plant(rng, 400), rng.integers(2, size=400)
    together = Fleet(StreamRegressor(seed=0)).test_then_train(X, y, by=site)
    np.testing.assert_array_equal(together[site == 1], served(X[site == 1], y[site == 1]))


def test_a_wide_model_with_few_rows_is_small(rng):
    model = StreamRegressor(seed=0).partial_fit(rng.normal(size=(5, 100)), rng.normal(size=5))
    assert sum(array.nbytes for array in model._learner.stages.arrays.values()) < 600_000


@pytest.mark.parametrize(("version", "rows"), [("1", 40), ("2-young", 40), ("2", 200)])
def test_a_file_whose_linear_models_were_stored_otherwise_goes_on(rng, version, rows):
    """It holds the first of these rows. Its sums and the rows that are kept now must agree."""
    X, y = plant(rng, 300)
    old = load(Path(__file__).with_name(f"forecaster-{version}.gem"))
    assert old.test_then_train(X[rows:], y[rows:]) == pytest.approx(served(X, y)[rows:], abs=0.02)
