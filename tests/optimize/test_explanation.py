import pickle

import numpy as np
import pytest

from gemcore import Categorical, Real, StreamOptimizer
from gemcore.optimize import placebo_test
from gemcore.problems import Furnace
from plants import METHODS, bowl_rows, delayed, streamed, told, wandering


def slow_plant(rows=1500):
    """Setting 0 acts late, setting 1 is idle, and setting 2 is idle and follows the load."""
    rng = np.random.default_rng(0)
    X, load = wandering(rng, (rows, 3), 0.9), wandering(rng, (rows, 1))
    X[:, 2] = load[:, 0] + 0.2 * X[:, 2]
    cost = delayed((X[:, 0] - 1) ** 2 + 2 * load[:, 0], 3, 4)
    return X, cost + 0.3 * wandering(rng, rows), load


@pytest.fixture(scope="module")
def plant():
    X, y, load = slow_plant()
    return streamed(X, y, context=load)


def test_it_finds_the_delay_the_idle_settings_and_the_one_that_follows_the_context(plant):
    why = plant.explain()
    assert why.dead_time + why.time_constant == pytest.approx(7, abs=2)
    assert list(why.importance)[:2] == [0, "context 0"]
    assert why.importance[1] + why.importance[2] < 0.01
    assert [why.effects[at].follows_context > 0.8 for at in range(3)] == [False, False, True]
    assert why.effects[2].supported.mean() < 0.5 < why.effects[1].supported.mean()
    assert why.skill > 0.6
    assert why.usual_ranges({"context 0": 2})[2] == pytest.approx((1.5, 2.5), abs=0.2)


@pytest.mark.parametrize("seed", range(2))
def test_it_finds_the_furnaces_delay_and_passes_over_an_idle_setting(seed):
    furnace = Furnace(seed)
    readings = furnace.run(furnace.operators)
    X = np.column_stack([furnace.operators, wandering(np.random.default_rng(9), furnace.rows)])
    optimizer = StreamOptimizer(seed=0)
    optimizer.tell(X, readings.cost, readings.context)
    why = optimizer.explain()
    assert why.dead_time + why.time_constant == pytest.approx(3 + 4, abs=2)
    assert why.importance[2] < 0.01 < min(why.importance[0], why.importance[1])


def test_the_band_holds_the_true_effect(plant):
    effect = plant.explain().effects[0]
    true = (effect.values - 1) ** 2 - (effect.present - 1) ** 2
    assert ((effect.low <= true) & (true <= effect.high)).mean() > 0.8
    assert effect.change == pytest.approx(true, abs=0.1 * np.ptp(true))
    assert effect.rows.sum() == pytest.approx(1)


def test_explaining_and_testing_change_nothing(plant):
    before = pickle.dumps(plant)
    assert plant.explain().importance == pickle.loads(before).explain().importance
    assert len(placebo_test(plant, 1)) == 1
    assert pickle.dumps(plant) == before


def test_placebos_promise_little_where_the_log_promises_much(plant):
    gain = plant.recommend(current=[-1, 0, 0]).gain
    assert gain > 3
    assert max(trial.gain for trial in placebo_test(plant, 3)) < 0.1 * gain


@pytest.mark.parametrize("method", METHODS)
def test_shares_are_of_the_variance_and_count_interactions(method):
    X = np.random.default_rng(0).uniform(-1, 1, (400, 4))
    why = told(X, X[:, 0] + np.sqrt(3) * X[:, 1] * X[:, 2], None, method).explain()
    shares = [why.importance[at] for at in range(4)]
    assert shares == pytest.approx([1 / 3, 1 / 3, 1 / 3, 0], abs=0.1)
    assert sum(shares) == pytest.approx(1)


def test_noise_has_no_skill():
    rng = np.random.default_rng(0)
    assert told(rng.uniform(-5, 5, (600, 3)), rng.normal(size=600)).explain().skill < 0.03


def test_effects_are_in_the_users_names_units_and_direction():
    rng = np.random.default_rng(0)
    X = {"dose": 10 ** rng.uniform(0, 3, 300), "fuel": rng.choice(["gas", "oil"], 300)}
    X["dose"][-1], X["fuel"][-1] = 10, "gas"
    y = np.log10(X["dose"]) + 3 * (X["fuel"] == "oil")
    bounds = {"dose": Real(1, 1000, log=True), "fuel": Categorical(["gas", "oil"])}
    optimizer = StreamOptimizer(bounds, maximize=True, seed=0)
    optimizer.tell(X, y, context={"still": np.ones(300)})
    why = optimizer.explain()
    dose, fuel, still = why.effects.values()
    assert (dose.present, fuel.present) == (pytest.approx(10), "gas")
    assert dose.change == pytest.approx(np.log10(dose.values) - 1, abs=0.05)
    assert dict(zip(fuel.values, fuel.change.round(1), strict=True)) == {"gas": 0, "oil": 3}
    assert (still.values.tolist(), why.importance["still"]) == ([1], 0)
    assert why.backtest.actual.tolist() == y[150:].tolist()
    assert optimizer.recommend(current={"dose": 5}).current == {"dose": 5, "fuel": "gas"}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rows", [1, 3, 25, 120])
def test_few_rows_and_gaps_can_be_explained(rows, method):
    X, y = bowl_rows(np.random.default_rng(0), rows)
    X[1::4, 0], X[:, 2], y[2::7] = np.nan, np.nan, np.nan
    why = told(X, y, method=method).explain()
    assert sum(why.importance.values()) == pytest.approx(1)
    assert all(np.isfinite([e.low, e.high]).all() for e in why.effects.values())
    assert np.isnan(why.skill) == (rows < 20)


def test_there_is_nothing_to_explain_before_any_row():
    for call in (StreamOptimizer.explain, placebo_test):
        with pytest.raises(ValueError, match="call tell first"):
            call(StreamOptimizer())
