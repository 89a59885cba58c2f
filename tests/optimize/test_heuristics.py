"""A case for each heuristic that no other test needs, which goes wrong without it."""

import numpy as np
import pytest

from gemcore import Categorical, StreamOptimizer
from gemcore.evaluate import OptimizerPolicy, closed_loop, track
from gemcore.problems import Furnace, SDDObench
from gemcore.regress.memory.basis import Basis, Roles, choose_terms
from gemcore.regress.memory.changes import weigh_change
from plants import OPTIMUM, bowl_rows, delayed, streamed, told, wandering

BEST = np.array([0.8, -0.6])


def cost(X, best=BEST):
    return np.sqrt(1 + np.square(X - best).sum(axis=-1))


def misfit(optimizer, points, truth):
    return (optimizer.predict(points) - truth).std()


def trials(optimizer, rng, outcome, count):
    """The settings of each, which is held for five rows."""
    for _ in range(count):
        yield (settings := optimizer.recommend(explore=True).settings)
        rows = {name: [value] * 5 for name, value in settings.items()}
        optimizer.tell(rows, outcome(**settings) + rng.normal(0, 0.3, 5))


@pytest.mark.parametrize(
    ("function", "drift", "protocol", "seed", "most"),
    [
        pytest.param("F5", "D3", "published", 2, 170, id="the network, and the pull to good rows"),
        pytest.param("F2", "D2", "published", 1, 20, id="raising bowls that are poorly known"),
        pytest.param("F1", "D4", "published", 3, 10, id="round bowls, and starts at their bottoms"),
        pytest.param("F1", "D3", "fresh", 1, 26, id="fitting the most promising rows"),
        pytest.param("F5", "D1", "published", 0, 45, id="trusting a memory that is exact"),
    ],
)
def test_each_part_lowers_the_tracking_error(function, drift, protocol, seed, most):
    problem = SDDObench(function, drift, seed=seed, environments=6)
    run = track(StreamOptimizer(problem.bounds, seed=seed), problem.batches(protocol, seed))
    assert run.tracking_error < most


def test_a_descent_finishes_the_search_in_many_dimensions(rng):
    X, best = rng.uniform(-5, 5, (300, 40)), rng.uniform(-3, 3, 40)
    optimizer = told(X, np.square(X - best) @ rng.uniform(0.1, 1, 40), None)
    assert optimizer.recommend().x == pytest.approx(best, abs=0.1)


def test_the_local_ensemble_answers_on_slow_rows_if_it_is_far_better(rng):
    X = 2 * wandering(rng, (600, 5), 0.7)
    optimizer = streamed(X, -1 / (0.1 + np.square(X - 1).sum(axis=1)))
    assert optimizer.recommend().x == pytest.approx([1] * 5, abs=0.1)


def test_a_long_calm_shows_that_there_is_no_drift(rng):
    X, y = bowl_rows(rng, 30_000, noise=5)
    local = told(X, y)._learned.process.objective.local
    assert np.abs(local.predict(X[:200]) - np.square(X[:200] - OPTIMUM).sum(axis=1)).mean() < 0.39


def test_a_brief_regime_among_rows_that_are_skimmed_is_archived(rng):
    optimizer = told(*bowl_rows(rng, 12_000, noise=0.5))
    X, y = bowl_rows(rng, 20_000, noise=0.5)
    X[7000:7200], y[7000:7200] = bowl_rows(rng, 200, -OPTIMUM, 0.5)
    optimizer.tell(X, y)
    assert len(optimizer._learned.process.tracker.archive) == 2


def test_a_spike_in_a_setting_does_not_blunt_the_local_ensemble(rng):
    points = rng.uniform(-5, 5, (200, 2))
    X, truth = points.copy(), np.sin(points).sum(axis=1)
    X[100, 1] = -400
    assert misfit(told(X, truth + rng.normal(0, 0.05, 200), None), points, truth) < 0.1


def test_a_spike_in_a_setting_does_not_blunt_the_long_memory(rng):
    points = wandering(rng, (3000, 2), 0.9)
    X, truth = points.copy(), np.sin(2 * points[:, 0])
    X[700, 0] = 3000
    y = delayed(truth, 0, 5) + 0.3 * wandering(rng, 3000)
    assert misfit(streamed(X, y, rows=1000), points, truth) < 0.2


def test_advice_for_a_strange_context_is_like_some_logged_settings(rng):
    load, slack = rng.uniform(0, 10, 400), rng.uniform(0, 1, 400)
    X = np.column_stack([load + 0.3 * slack, (load - 5) ** 2 + slack])
    optimizer = told(X, -X[:, 1], None, context=load)
    for now in (-3, 5, 13):
        gaps = (X - optimizer.recommend([now]).x) / X.std(axis=0)
        assert np.linalg.norm(gaps, axis=1).min() < 0.15


def test_rows_count_for_less_if_their_errors_are_large(rng):
    X, points = wandering(rng, (1500, 2), 0.9), rng.normal(size=(200, 2))
    noise = rng.normal(size=1500) * np.where(rng.random(1500) < 0.25, 1, 0.05)
    assert misfit(streamed(X, cost(X) + noise, rows=300), points, cost(points)) < 0.037


def test_rows_count_for_less_in_noisy_spells():
    rng = np.random.default_rng(2)
    X, points = wandering(rng, (1500, 2), 0.9), rng.normal(size=(200, 2))
    noise = np.where(np.arange(1500) % 300 < 150, 0.1, 1) * rng.normal(size=1500)
    assert misfit(streamed(X, cost(X) + noise, rows=300), points, cost(points)) < 0.08


def test_a_gap_in_a_slow_setting_takes_its_last_value(rng):
    X, points = wandering(rng, (1500, 2), 0.98), rng.normal(0, 0.7, (200, 2))
    y = cost(X) + rng.normal(0, 0.05, 1500)
    X[rng.random(X.shape) < 0.3] = np.nan
    assert misfit(streamed(X, y, rows=300), points, cost(points)) < 0.07


def test_advice_shuns_settings_whose_effect_is_in_doubt():
    rng, regrets = np.random.default_rng(2), []
    for _ in range(4):
        X = wandering(rng, (400, 3), 0.9)
        optimizer = streamed(X, cost(X, 0.5) + rng.normal(0, 1.5, 400), rows=400)
        regrets.append(cost(optimizer.recommend(current=[0, 0, 0]).x, 0.5) - 1)
    assert np.mean(regrets) < 0.4


def test_dynamics_are_timed_again_once_the_settings_range_far_wider(rng):
    X = wandering(rng, (3200, 2), 0.9)
    X[:3000] *= 0.02
    optimizer = streamed(X, delayed(cost(X), 5, 3) + rng.normal(0, 0.1, 3200))
    assert sum(optimizer.dynamics[0]) == pytest.approx(8, abs=1)


def test_the_large_errors_after_a_change_are_no_outliers():
    rng = np.random.default_rng(11)
    X = wandering(rng, (2060, 2), 0.7)
    y = np.append(cost(X[:2000]), 3 * cost(X[2000:], -BEST)) + 0.05 * rng.standard_t(3, 2060)
    assert streamed(X, y, rows=20).recommend().x == pytest.approx(-BEST, abs=0.3)


def test_a_regime_that_has_drifted_since_is_still_recalled(rng):
    X = wandering(rng, (2060, 2), 0.7)
    y = cost(X) + 0.15 * X[:, 0] * (np.arange(2060) >= 2000)
    y[1000:2000] = 5 + 2 * cost(X[1000:2000], -BEST)
    optimizer, points = (
        streamed(X, y + rng.normal(0, 0.1, 2060), rows=20),
        rng.normal(size=(200, 2)),
    )
    assert misfit(optimizer, points, cost(points) + 0.15 * points[:, 0]) < 0.045


def test_when_one_effect_moves_another_is_doubted_until_rows_show_it_again(rng):
    roles = Roles(np.ones(2, bool), np.arange(2), np.zeros(2, bool), *np.zeros((2, 2)))
    basis = Basis(choose_terms(roles), -np.ones(2), np.ones(2), roles.is_setting)

    def sums(X, slope):
        rows = np.column_stack([basis.features(X), X @ [slope, 1] + rng.normal(0, 0.1, len(X))])
        rows -= rows.mean(axis=0)
        return rows.T @ rows / 0.1**2

    before, priors = sums(rng.uniform(-1, 1, (1000, 2)), 1), 0.1 ** (basis.degrees - 1.0)
    for reach, is_doubted in (0.001, True), (1, False):
        after = sums(rng.uniform(-1, 1, (200, 2)) * [1, reach], -1)
        slopes = weigh_change(before, after, basis, priors, 1).variances[basis.degrees == 1]
        assert (slopes[1] > slopes[0] / 10) == is_doubted


@pytest.mark.parametrize(
    ("seed", "most"),
    [
        pytest.param(3, 1.2, id="slopes stay in doubt where the settings curve"),
        pytest.param(0, 0.92, id="some draws assume that the optimum has moved"),
    ],
)
def test_trials_follow_the_furnaces_change(seed, most):
    plant = Furnace(seed)
    policy = OptimizerPolicy(StreamOptimizer(plant.bounds, seed=seed), plant)
    assert closed_loop(plant, policy).regret.mean() < most


def test_a_category_that_was_worse_is_tried_again():
    rng = np.random.default_rng(1)
    optimizer = StreamOptimizer({"tool": Categorical(["a", "b"])}, seed=int(rng.integers(99)))
    tools = rng.choice(["a", "b"], 300)
    optimizer.tell({"tool": tools}, 0.3 * (tools == "b") + rng.normal(0, 0.3, 300))
    *_, last = trials(optimizer, rng, lambda tool: -2.0 * (tool == "b"), 60)
    assert last == {"tool": "b"}


def test_a_category_that_was_never_logged_is_tried_soon(rng):
    optimizer = StreamOptimizer({"tool": Categorical(["a", "b", "c"]), "x": (0, 1)}, seed=0)
    tools, costs = rng.choice(["a", "b"], 100), {"a": 0, "b": 2, "c": -2}
    optimizer.tell({"tool": tools, "x": rng.random(100)}, rng.normal(2 * (tools == "b"), 0.3))
    run = trials(optimizer, rng, lambda tool, x: costs[tool], 12)
    assert sum(settings["tool"] == "c" for settings in run) >= 10


def test_under_a_limit_a_setting_that_never_moved_begins_with_short_steps(rng):
    for seed in range(4):
        optimizer, heat = StreamOptimizer([(0, 10)], seed=seed), rng.normal(4, 0.03, 20)
        optimizer.tell([[4.0]] * 20, rng.normal(0, 0.3, 20), None, {"heat": heat})
        trial = optimizer.recommend(explore=True, limits={"heat": (None, 4.5)})
        assert 0 < abs(trial.x[0] - 4) < 0.5
