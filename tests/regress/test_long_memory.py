"""Logs as plants make them: slow settings, noise that lingers, late effects, and many rows."""

import pickle

import numpy as np
import pandas as pd
import pytest

from gemcore import StreamOptimizer
from gemcore.regress.memory.tails import Tails, estimate_inflation
from gemcore.regress.memory.tuning import _beyond
from plants import delayed, streamed, wandering

BEST = np.array([0.8, -0.6])


def cost(X, best=BEST):
    return np.sqrt(1 + np.square(X - best).sum(axis=-1))


@pytest.mark.parametrize("rows", [50, 20_000])
def test_rows_far_older_than_the_window_still_count(rng, rows):
    X = 0.25 * wandering(rng, (12_000, 2)) + [-1, 1]
    X[:3000] = wandering(rng, (3000, 2))  # only then was the optimum ever near
    optimizer = streamed(X, cost(X) + 0.1 * rng.normal(size=len(X)), rows=rows)
    assert optimizer.recommend().x == pytest.approx(BEST, abs=0.15)


def test_no_row_of_a_long_call_is_skipped(rng):
    X = rng.uniform(-1, 1, (60_000, 2))
    optimizer = StreamOptimizer(seed=0)
    optimizer.tell(X, 0.05 * X[:, 0] + rng.normal(size=len(X)))
    best = optimizer.recommend(current=[1, 0], max_step=[2, 0])
    assert best.verdict == "move"
    assert best.gain == pytest.approx(0.1, abs=0.04)


def test_a_sweep_in_order_finds_what_it_passed_long_ago(rng):
    X = np.stack(np.meshgrid(*[np.linspace(0, 1, 30)] * 2, indexing="ij"), -1).reshape(-1, 2)
    y = np.square(X - [0.25, 0.3]).sum(axis=1) + 0.005 * rng.normal(size=900)
    assert streamed(X, y).recommend().x == pytest.approx([0.25, 0.3], abs=0.02)


def test_noise_is_estimated_afresh_after_a_change_of_the_level_alone(rng):
    calm, rough = 23_000, 2500  # the next regular estimate is due after 28,000 rows
    X = wandering(rng, (calm + rough, 2))
    y = np.square(X).sum(axis=1) + 0.1 * rng.normal(size=len(X))
    y[calm:] += 3 + 0.05 * wandering(rng, (rough,))
    optimizer = streamed(X[:calm], y[:calm], rows=calm)
    for start in range(calm, len(y), 100):
        optimizer.tell(X[start : start + 100], y[start : start + 100])
    memory = optimizer._learned.process.memories[0]
    assert (memory.window.regime_start, memory.window.effects_start) == (calm, 0)
    assert memory.filters.noise.share > 0


def test_lingering_noise_is_not_taken_for_an_effect(rng):
    verdicts, covered = [], []
    for _ in range(6):
        X, y, optimizer = wandering(rng, (1500, 3)), wandering(rng, 1500), StreamOptimizer(seed=0)
        for rows in np.split(np.arange(1500), 15):
            optimizer.tell(X[rows], y[rows])
            best = optimizer.recommend()
            verdicts.append(best.verdict)
            covered.append(best.gain_interval[0] <= 0)
    assert verdicts.count("move") <= 0.05 * len(verdicts)
    assert np.mean(covered) >= 0.8


def test_a_small_effect_is_found_under_lingering_noise_and_the_advice_is_steady(rng):
    X = wandering(rng, (4000, 2), 0.8)
    y = 0.3 * cost(X) + wandering(rng, 4000, 0.99)
    optimizer, found = streamed(X[:3000], y[:3000]), []
    for rows in np.split(np.arange(3000, 4000), 20):
        optimizer.tell(X[rows], y[rows])
        best = optimizer.recommend(current=[-1, 1])
        found.append(best.x)
        assert (
            best.gain_interval[0]
            < 0.3 * (cost(np.array([-1, 1])) - cost(best.x))
            < best.gain_interval[1]
        )
    assert best.verdict == "move"
    assert np.abs(np.array(found) - BEST).max() < 0.25
    assert np.abs(np.diff(found, axis=0)).mean() < 0.02


def test_independent_noise_is_left_alone(rng):
    X = wandering(rng, (3000, 2))
    optimizer = streamed(X, cost(X) + 0.3 * rng.normal(size=3000))
    memory = optimizer._learned.process.memories[0].filters
    assert (memory.noise.share, memory.noise.walk, memory.tails.is_normal) == (0, 0, True)
    assert optimizer.dynamics == {0: (0, 0), 1: (0, 0)}


@pytest.mark.parametrize("retention", [0, 0.9])
@pytest.mark.parametrize("delays", [[(5, 3), (5, 3)], [(0, 0), (12, 0)], [(2, 8), (20, 2)]])
def test_dead_time_and_lag_are_found_and_answers_are_for_the_settled_plant(rng, retention, delays):
    X = wandering(rng, (3000, 2), retention).clip(-2, 2)
    effects = (
        delayed(np.square(x - best), *own) for x, best, own in zip(X.T, BEST, delays, strict=True)
    )
    optimizer = streamed(X, 10 + sum(effects) + 0.1 * rng.normal(size=3000))
    assert np.array([*optimizer.dynamics.values()]) == pytest.approx(np.array(delays), abs=1.01)
    best = optimizer.recommend(current=[-1, 1])
    assert best.x == pytest.approx(BEST, abs=0.1)
    assert best.gain == pytest.approx(1.8**2 + 1.6**2, rel=0.1)
    assert optimizer.predict([[0, 0]]) == pytest.approx([11], abs=0.15)


def test_stated_dynamics_hold_and_serve_a_short_log(rng):
    X = rng.uniform(-2, 2, (150, 2))
    y = delayed(np.square(X - BEST).sum(axis=1), 30, 2)
    optimizer = streamed(
        pd.DataFrame(X, columns=["a", "b"]), y, dead_time=30, time_constant={"a": 2, "b": 2}
    )
    assert optimizer.dynamics == {"a": (30, 2), "b": (30, 2)}
    assert optimizer.recommend().x == pytest.approx(BEST, abs=0.05)
    with pytest.raises(ValueError, match="dead_time names 'c'"):
        streamed(X, y, dead_time={"c": 1})


@pytest.mark.parametrize("kind", ["numbers", "dates", "zoned"])
def test_times_let_it_see_through_gaps(rng, kind):
    X = wandering(rng, (6000, 2), 0.9)
    y = delayed(np.square(X - BEST).sum(axis=1), 6, 4) + 0.1 * rng.normal(size=6000)
    (kept,) = ((np.arange(6000) % 200 < 150) & (rng.random(6000) < 0.75)).nonzero()
    dates = pd.Series(pd.Timestamp("2024-03-30") + pd.to_timedelta(5 * kept, "min"))
    time = {
        "numbers": 300.0 * kept,
        "dates": dates,
        "zoned": dates.dt.tz_localize("UTC").dt.tz_convert("CET"),
    }[kind]
    optimizer = StreamOptimizer(seed=0)
    for rows in np.array_split(np.arange(len(kept)), 3):
        optimizer.tell(X[kept[rows]], y[kept[rows]], time=time[rows])
    assert optimizer.dynamics[0] == pytest.approx((6, 4), abs=1.01)
    with pytest.raises(ValueError, match="time goes back at row 0"):
        optimizer.tell(X[:1], y[:1], time=time[:1])


def test_outcomes_that_come_only_now_and_then_are_lined_up_with_earlier_settings(rng):
    X = wandering(rng, (4000, 2), 0.7)
    y = delayed(np.square(X - BEST).sum(axis=1), 4, 0) + 0.1 * rng.normal(size=4000)
    y[np.arange(4000) % 10 > 0] = np.nan
    assert streamed(X, y).recommend().x == pytest.approx(BEST, abs=0.1)


@pytest.mark.parametrize("retention", [0, 0.9])
def test_effects_that_a_change_leaves_alone_are_kept(rng, retention):
    X = wandering(rng, (5060, 2), retention)
    X[5000:] = 0.1 * X[5000:] - BEST  # the new regime's rows say next to nothing of the optimum
    y = cost(X) + 0.2 * rng.normal(size=len(X)) + 8 * (np.arange(len(X)) >= 5000)
    optimizer = streamed(X, y, rows=20)
    assert optimizer.recommend().x == pytest.approx(BEST, abs=0.2)
    assert optimizer.predict(BEST) == pytest.approx([9], abs=0.3)


def test_an_optimum_that_moves_under_lingering_noise_is_followed(rng):
    X = wandering(rng, (7000, 2), 0.8)
    y = 0.3 * np.append(cost(X[:6000]), cost(X[6000:], BEST * [-1, 1])) + wandering(rng, 7000, 0.99)
    best = streamed(X, y).recommend()
    assert best.x == pytest.approx(BEST * [-1, 1], abs=0.3)
    assert best.regime > 0


def test_its_size_stays_flat_and_a_resumed_run_is_exact(rng, tmp_path):
    X = wandering(rng, (24_000, 2))
    y = delayed(cost(X), 2, 2) + 0.3 * wandering(rng, 24_000)
    optimizer, sizes = streamed(X[:6000], y[:6000], rows=500), []
    resumed = pickle.loads(pickle.dumps(optimizer))
    for rows in np.split(np.arange(6000, 24_000), 36):
        optimizer.tell(X[rows], y[rows])
        resumed.tell(X[rows], y[rows])
        sizes.append(len(pickle.dumps(optimizer)))
    resumed.save(tmp_path / "a")
    optimizer.save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert max(sizes[18:]) < 1.1 * max(sizes[:18])


def test_advice_keeps_to_the_range_that_a_setting_has_had_in_like_contexts(rng):
    load = wandering(rng, 4000, 0.98)
    flow = 2 * load + 0.2 * (1 + 3 * (load < 0)) * wandering(rng, 4000, 0.9)
    optimizer = streamed(flow[:, None], flow + rng.normal(0, 0.1, 4000), context=load[:, None])
    assert 1.85 < optimizer.recommend([1.2], current=[2.4]).x[0] < 2.2


def test_a_jump_is_placed_at_its_row_and_not_taken_for_noise(rng):
    X = wandering(rng, (300, 2), 0.7).repeat(10, axis=0)
    y = cost(X) + 20 * (np.arange(3000) >= 1403) + rng.normal(0, 0.1, 3000)
    memory = streamed(X, y, rows=10)._learned.process.memories[0]
    assert memory.window.regime_start == 1403
    assert memory.filters.noise.walk < 1e-3


def test_a_shape_that_is_no_parabola_is_not_taken_for_a_lag(rng):
    approach = np.outer(np.linspace(-1.5, 3.5, 80).clip(max=0), [1, -1, 0.5])
    X = (0.3 * wandering(rng, (80, 3), 0.7) + approach).repeat(10, axis=0)
    y = -100 * np.exp(-np.square(X).sum(axis=1) / 2) + rng.normal(size=800)
    assert set(streamed(X, y).dynamics.values()) == {(0, 0)}


def test_one_long_call_fits_as_little_noise_as_many_short_ones(rng):
    X, points = wandering(rng, (4000, 3), 0.9), rng.normal(size=(200, 3))
    y = X[:, 0] + rng.normal(size=4000)
    errors = (streamed(X, y, rows=rows).predict(points) - points[:, 0] for rows in (4000, 100))
    assert next(errors).std() < 1.08 * next(errors).std()


def test_the_transient_of_a_change_is_not_taken_for_an_effect():
    for rng in map(np.random.default_rng, range(4)):
        X = np.repeat(rng.normal(0, 0.5, (110, 2)), 10, axis=0)
        settled = np.square(X).sum(axis=1) + 20 * (np.arange(1100) >= 1000)
        y = delayed(settled, 0, 4) + 0.1 * rng.normal(size=1100)
        optimizer = streamed(X, y, rows=10, dead_time=0, time_constant=4)
        assert optimizer.predict([[0, 0]]) == pytest.approx(20, abs=0.3)


def test_a_leap_is_seen_in_rows_unlike_the_latest(rng):
    X = 0.1 * wandering(rng, (910, 2), 0.9)
    X[:300] *= 10
    X[900:] = [1, -1]
    y = np.square(X).sum(axis=1) + 0.1 * rng.normal(size=910)
    for jump in (0, 5):
        assert streamed(X[:900], y[:900]).tell(X[900:], y[900:] + jump).drifted == bool(jump)


def test_lags_are_timed_with_the_slopes_that_higher_features_carry(rng):
    u = rng.uniform(0.3, 0.5, 200)
    features = np.column_stack([u, u**3]) - [u.mean(), (u**3).mean()]
    others = _beyond(np.array([0]), features, np.array([0.0, 1.0]))
    assert (features @ others).std() < 0.2 * features[:, 1].std()


def test_errors_from_when_little_was_known_do_not_widen_the_intervals(rng):
    X = np.repeat(np.vstack([rng.uniform(-2, 2, (15, 3)), rng.normal(0, 0.3, (60, 3))]), 5, axis=0)
    optimizer = streamed(X, 5 * np.square(X).sum(axis=1) + rng.normal(0, 0.3, len(X)), rows=5)
    assert optimizer.predict(X[-60:], return_std=True)[1].mean() == pytest.approx(0.3, abs=0.1)


def test_a_memory_that_went_unused_begins_later_unless_it_was_exact(rng):
    for noise, is_fitted in (1, False), (0, True):
        optimizer = StreamOptimizer(seed=0)
        for best in ([1, 1], [-2, 0]):
            for X in rng.uniform(-3, 3, (5, 50, 2)):
                optimizer.tell(X, np.square(X - best).sum(axis=1) + rng.normal(0, noise, 50))
        assert optimizer._learned.process.memories[0].is_fitted == is_fitted


def test_a_cycle_that_settings_and_errors_share_widens_the_doubt(rng):
    phase = 2 * np.pi * np.arange(2400) / 24
    features, errors = np.sin(phase)[:, None] + rng.normal(size=(2400, 1)), rng.normal(size=2400)
    assert estimate_inflation(features, errors, Tails()) < 1.2
    assert estimate_inflation(features, errors + 0.3 * np.cos(phase), Tails()) > 5


def test_readings_that_only_repeat_do_not_put_the_long_memory_in_charge(rng):
    X = rng.uniform(-5, 5, (200, 10))
    y = -1 / (1 + np.square(X - 2).sum(axis=1))  # far narrower than any polynomial
    order = np.concatenate([rng.permutation(200) for _ in range(23)])
    assert streamed(X[order], y[order], rows=200).recommend().x == pytest.approx([2] * 10, abs=0.1)


def test_an_excursion_of_the_context_is_no_change_but_a_new_level_is_watched():
    rng = np.random.default_rng(2)
    X, context = wandering(rng, (16_000, 2)), wandering(rng, (16_000, 1))
    context[np.r_[3000:3150, 10_000:10_150]] += 6
    context[12_000:] -= 8
    y = cost(X) + 0.1 * context[:, 0] + 0.1 * rng.normal(size=len(X))
    y[10_000:10_150] += 0.4 * X[10_000:10_150, 0]  # far out, where no polynomial would follow it
    y[14_500:] += 0.2 * X[14_500:, 1]
    optimizer = StreamOptimizer(seed=0)
    parts = zip(*(np.split(each, [9000, 12_000, 14_500]) for each in (X, y, context)), strict=True)
    assert [optimizer.tell(*part).drifted for part in parts] == [False, False, False, True]
