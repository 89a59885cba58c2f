"""Trials whose results are told back to the optimiser."""

import pickle

import numpy as np
import pandas as pd
import pytest

import gemcore
from gemcore import Categorical, InfeasibleError, Integer, Real, StreamOptimizer
from gemcore.evaluate import OptimizerPolicy, closed_loop
from gemcore.problems import Flotation, Furnace, LimitedReactor, Reactor
from plants import METHODS, delayed, wandering

SQUARE = {"a": (0, 10), "b": (0, 10)}


def bowl(a, b, **_):
    return 10 * np.log1p(((a - 7) ** 2 + (b - 3) ** 2) / 10)


def loop(optimizer, rng, cost, trials, rows=5, noise=0.3, others=None, **request):
    """Each trial's settings."""
    run = []
    for _ in range(trials):
        run.append(settings := optimizer.recommend(explore=True, **request).settings)
        outcomes = others and {
            n: f(**settings) + rng.normal(0, 0.03, rows) for n, f in others.items()
        }
        y = cost(**settings) + rng.normal(0, noise, rows)
        optimizer.tell(
            {name: [value] * rows for name, value in settings.items()}, y, None, outcomes
        )
    return pd.DataFrame(run)


@pytest.mark.parametrize(("rows", "noise"), [(1, 0.0), (1, 0.3), (5, 0.3)])
def test_trials_find_the_optimum_from_an_empty_log_and_then_cost_less(rng, rows, noise):
    optimizer = StreamOptimizer(SQUARE, seed=0)
    regret = bowl(**loop(optimizer, rng, bowl, 80, rows, noise))
    assert regret[50:].mean() < 0.3 < regret[:10].mean() / 3
    assert bowl(**optimizer.recommend().settings) < 0.15


@pytest.mark.parametrize("method", METHODS)
def test_trials_keep_to_bounds_steps_and_constraints(rng, method):
    optimizer = StreamOptimizer(SQUARE, method=method, maximize=True, seed=0)
    optimizer.tell({"a": [1], "b": [1]}, [-bowl(1, 1)])
    request = {"max_step": {"a": 0.5}, "constraints": lambda s: s["a"] + s["b"] - 8}
    run = loop(optimizer, rng, lambda **s: -bowl(**s), 50, **request)
    assert run.a.diff().abs().max() <= 0.5 + 1e-9
    assert run.min().min() >= 0
    assert (run.a + run.b).max() <= 8
    assert run[-10:].mean().tolist() == pytest.approx([6, 2], abs=0.7)


def test_trials_keep_to_an_equality_and_reach_one_that_is_far(rng):
    optimizer = StreamOptimizer(SQUARE, seed=0)
    optimizer.tell({"a": [1], "b": [1]}, [bowl(1, 1)])
    run = loop(optimizer, rng, bowl, 40, equalities=[({"a": 1, "b": 1}, 12)])
    assert (run.a + run.b).tolist() == pytest.approx([12] * 40)
    assert run.a[-10:].mean() == pytest.approx(8, abs=0.5)
    with pytest.raises(InfeasibleError, match="meet the constraints"):
        optimizer.recommend(explore=True, constraints=lambda s: False)


def test_the_first_trial_is_the_current_settings_and_needs_bounds():
    first = StreamOptimizer(SQUARE, seed=0).recommend(explore=True, current={"a": 2, "b": 9})
    assert first.x == pytest.approx([2, 9])
    assert np.isnan([first.predicted, first.gain]).all()
    with pytest.raises(ValueError, match="needs bounds for 'b'"):
        StreamOptimizer({"a": (0, 1), "b": None}).recommend(explore=True)


def test_the_known_region_widens_a_step_at_a_time_and_only_within_given_bounds(rng):
    X = pd.DataFrame({"a": 1 + 0.05 * wandering(rng, 300), "b": 8.0})
    y = bowl(**X) + rng.normal(0, 0.3, 300)
    optimizer, unbounded = StreamOptimizer(SQUARE, seed=0), StreamOptimizer(seed=0)
    optimizer.tell(X, y)
    run = pd.concat([X, loop(optimizer, rng, bowl, 50)]).to_numpy()
    gaps = [np.abs(run[:at] - run[at]).max(axis=1).min() for at in range(300, 350)]
    assert max(gaps) <= 1.5 + 1e-9
    assert bowl(*run[-10:].T).mean() < 0.4
    unbounded.tell(X, y)
    run = loop(unbounded, rng, bowl, 10)
    assert run.a.between(X.a.min(), X.a.max()).all()
    assert (run.b == 8).all()


def test_whole_categorical_and_logarithmic_settings(rng):
    def cost(pumps, tool, dose):
        return (
            {"old": 2, "new": 3, "rare": 0}[tool]
            + 0.5 * (pumps - 4) ** 2
            + np.log10(dose / 0.1) ** 2
        )

    bounds = {
        "pumps": Integer(1, 6),
        "tool": Categorical(["old", "new", "rare"]),
        "dose": Real(1e-3, 100, log=True),
    }
    optimizer = StreamOptimizer(bounds, seed=0)
    optimizer.tell(
        {"pumps": [1] * 50, "tool": ["old"] * 50, "dose": [10] * 50}, rng.normal(10.5, 0.3, 50)
    )
    run = loop(optimizer, rng, cost, 70)
    assert run.pumps.dtype == np.int64
    assert np.median([cost(**row) for row in run[-20:].to_dict("records")]) < 0.2
    held = loop(optimizer, rng, cost, 10, current={"tool": "new"}, max_step={"tool": 0})
    assert set(held.tool) == {"new"}


@pytest.mark.parametrize("failure", [np.nan, 1000.0])
def test_settings_like_those_that_failed_are_avoided(rng, failure):
    def cost(a, b):
        return bowl(a, b) if a < 6 else failure

    optimizer = StreamOptimizer(SQUARE, seed=0)
    optimizer.tell({"a": [2], "b": [6]}, [bowl(2, 6)])
    run = loop(optimizer, rng, cost, 100)[50:]
    assert (run.a >= 6).mean() <= 0.1
    assert bowl(**run).median() < 2.5
    assert optimizer.recommend().settings["a"] < 6.2


def test_outcomes_that_go_missing_anywhere_are_no_failures(rng):
    def cost(a, b):
        return bowl(a, b) if rng.random() < 0.5 else np.nan

    assert bowl(**loop(StreamOptimizer(SQUARE, seed=0), rng, cost, 130)[-30:]).mean() < 0.4


def test_a_first_trial_that_fails_leads_to_another_within_the_step(rng):
    optimizer = StreamOptimizer(SQUARE, seed=0)
    run = loop(optimizer, rng, lambda a, b: np.nan, 5, max_step=1)
    assert (run.diff()[1:].abs().max(axis=1).between(0.01, 1 + 1e-9)).all()
    resumed = pickle.loads(pickle.dumps(optimizer))
    trials = (each.recommend(explore=True, max_step=1).settings for each in (optimizer, resumed))
    assert next(trials) == next(trials)


@pytest.mark.parametrize("start", [1, 9])
def test_trials_keep_to_a_limit_or_head_for_it(rng, start):
    optimizer, others = StreamOptimizer(SQUARE, seed=0), {"heat": lambda a, b: a + 0.1 * b}
    optimizer.tell({"a": [start], "b": [5]}, [bowl(start, 5)], None, {"heat": [start + 0.5]})
    request, run = {"limits": {"heat": (None, 5)}, "max_step": 1}, []
    for _ in range(70):
        try:
            run.append(loop(optimizer, rng, bowl, 1, others=others, **request))
        except InfeasibleError:
            pytest.fail("a limit that can be met was given up")
    heat = others["heat"](**pd.concat(run))
    assert (heat[20 * (start > 5) :] > 5.1).mean() <= 0.05
    assert heat[-20:].mean() > 4.5


def test_a_limit_that_cannot_be_met_is_an_error(rng):
    optimizer, X = (
        StreamOptimizer(SQUARE, seed=0),
        pd.DataFrame(rng.uniform(0, 10, (200, 2)), columns=["a", "b"]),
    )
    optimizer.tell(X, bowl(**X), None, {"heat": 3 + X.a + X.b})
    with pytest.raises(InfeasibleError, match="keep heat safely below 1"):
        loop(
            optimizer,
            rng,
            bowl,
            20,
            others={"heat": lambda a, b: 3 + a + b},
            limits={"heat": (None, 1)},
        )


def test_a_change_that_leaves_the_outcome_at_the_optimum_as_it_was_is_still_seen(rng):
    optimizer = StreamOptimizer(SQUARE, seed=0)
    calm = loop(optimizer, rng, bowl, 250)[-50:]
    assert 0.05 < calm.std().min() <= calm.std().max() < 0.5
    run = loop(optimizer, rng, lambda a, b: bowl(a, b - 2) - bowl(7, 1), 60)
    assert run[-15:].mean().tolist() == pytest.approx([7, 5], abs=0.5)


def test_a_trial_is_held_until_the_plant_has_settled_and_given_a_reading(rng):
    X = wandering(rng, (2000, 1), 0.7)
    y = X[:, 0] ** 2 + rng.normal(0, 0.05, 2000)
    held = []
    for outcome in y, delayed(y, 4, 2), np.where(np.arange(2000) % 8, np.nan, y):
        optimizer = StreamOptimizer([(-5, 5)], seed=0)
        optimizer.tell(X, outcome)
        held.append(optimizer.recommend(explore=True).hold_rows)
    assert held == [1, pytest.approx(11, abs=2), 8]


def run_plant(plant, explore=True):
    optimizer = StreamOptimizer(plant.bounds, seed=0)
    return optimizer, closed_loop(plant, OptimizerPolicy(optimizer, plant, explore))


def test_a_regime_that_returns_is_recalled_and_costs_little(tmp_path):
    plant = Reactor(0)
    plant.rows = 2400
    optimizer, score = run_plant(plant)
    assert score.regret.mean() < 4
    assert score.regret[1900:2200].mean() < 0.6 * score.regret[500:800].mean()
    assert optimizer.recommend().regime == 1
    optimizer.save(tmp_path / "loop.gem")
    twins = optimizer, gemcore.load(tmp_path / "loop.gem")
    plants = [pickle.loads(pickle.dumps(plant)) for _ in twins]
    for own in plants:
        own.rows = 2900
    first, second = (
        closed_loop(p, OptimizerPolicy(o, p)) for o, p in zip(twins, plants, strict=True)
    )
    assert (first.settings[1:] == second.settings[1:]).all()


def test_trials_overrule_a_history_with_the_wrong_sign():
    plant = Flotation(0)
    plant.rows = 2000
    optimizer = StreamOptimizer(plant.bounds, seed=0)
    OptimizerPolicy(optimizer, plant).tell(
        plant.operators[:2000], plant.run(plant.operators[:2000])
    )
    assert optimizer.recommend().settings["reagent"] < 35
    plant.rows = 2800
    score = closed_loop(plant, OptimizerPolicy(optimizer, plant))
    assert optimizer.recommend().settings["reagent"] > 55
    assert score.regret[-300:].mean() < 2


def test_the_limit_holds_while_the_context_moves():
    plant = LimitedReactor(0)
    plant.rows = 1300
    _, score = run_plant(plant)
    assert score.over_limit.mean() < 0.04
    assert score.regret.mean() < 14


def test_following_each_move_beats_the_operators():
    plants = Furnace(0), Furnace(0)
    for plant in plants:
        plant.rows = 1600
    followed, operators = run_plant(plants[0], False)[1], closed_loop(plants[1], None)
    assert followed.regret.mean() < operators.regret.mean()
