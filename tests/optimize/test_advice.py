"""Advice that must hold up on awkward logs."""

import numpy as np
import pytest

from gemcore import GemParameters, InfeasibleError, Integer, Real, StreamOptimizer
from plants import BOUNDS, METHODS, OPTIMUM, bowl_rows, streamed, told, wandering


def bump(X):
    return np.exp(-np.square(X - [0.75, 0.3]).sum(axis=-1) / 0.08)


@pytest.mark.parametrize("maximize", [False, True])
def test_the_gain_is_over_the_current_settings_and_positive_is_better(rng, maximize):
    X, y = bowl_rows(rng, 400, noise=1)
    optimizer = streamed(X, -y if maximize else y, BOUNDS, maximize=maximize)
    best = optimizer.recommend(current=[0, 0, 0])
    assert best.gain_interval[0] < 14 < best.gain_interval[1]
    assert (best.gain, best.verdict) == (pytest.approx(14, abs=0.7), "move")
    assert optimizer.recommend(current=OPTIMUM + 0.01).verdict == "hold"


def test_a_context_far_outside_the_log_is_named(rng):
    X, air, load = rng.uniform(0, 1, (3, 100))
    optimizer = StreamOptimizer(seed=0)
    context = {"air": 30 * air, "load": load, "fuel": rng.choice(["gas", "oil"], 100)}
    optimizer.tell({"x": X}, np.square(X - air), context)
    assert optimizer.recommend().unfamiliar_context == []
    for air, far in (31, []), (40, ["air"]), (-10, ["air"]), (None, []):
        asked = {"air": air, "load": 0.5, "fuel": "oil"}
        assert optimizer.recommend(asked).unfamiliar_context == far


@pytest.mark.parametrize("method", METHODS)
def test_the_advice_is_never_modelled_as_worse_than_allowed_current_settings(rng, method):
    X = rng.uniform(-1, 1, (60, 3))
    optimizer = told(X, np.square(X - OPTIMUM).sum(axis=1) + rng.normal(size=60), method=method)
    for current in rng.uniform(-5, 5, (40, 3)):
        best = optimizer.recommend(current=current)
        assert best.predicted <= optimizer.predict(current)[0]
        assert best.gain >= 0


def test_current_settings_that_are_not_allowed_mean_move(rng):
    best = told(*bowl_rows(rng)).recommend(current=OPTIMUM, constraints=lambda x: x[0])
    assert (best.verdict, best.x[0] <= 0, best.gain) == ("move", True, pytest.approx(-4, abs=0.1))


def test_three_rows_are_too_little_evidence():
    best = told([[1.0, 2], [2, 1], [3, 5]], [117.0, 121, 130], None).recommend()
    assert (best.verdict, best.gain_interval[0] < 0, best.std > 5) == ("hold", True, True)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, mean: rng.random(len(mean)) < mean,
        lambda rng, mean: rng.poisson(mean),
        lambda rng, mean: (rng.random(len(mean)) < mean / 2) * rng.gamma(8, 0.25, len(mean)),
    ],
    ids=["yes or no", "counts", "mostly zero"],
)
def test_the_mean_of_a_tied_outcome_is_modelled(rng, draw):
    X = rng.random((1500, 2))
    optimizer = streamed(X, 1.0 * draw(rng, 0.1 + 0.8 * bump(X)), maximize=True)
    best = optimizer.recommend()
    assert (bump(best.x) > 0.85, best.std < 2) == (True, True)
    assert best.predicted == pytest.approx(0.9, abs=0.2)
    assert optimizer.predict(X).mean() == pytest.approx(0.1 + 0.8 * bump(X).mean(), abs=0.04)


@pytest.mark.parametrize("chance", [0.1, 0.3, 1])
def test_trips_that_the_settings_cause_count_in_full(rng, chance):
    X = rng.random((1000, 3))
    trips = (X[:, 0] > 0.7) & (rng.random(1000) < chance)
    optimizer = streamed(X, np.where(trips, 60, 10 - 2 * X[:, 0] + 0.1 * rng.normal(size=1000)))
    best = optimizer.recommend()
    assert 0.45 < best.x[0] < 0.7
    assert best.std < 3
    assert optimizer.predict([0.85, 0.5, 0.5])[0] == pytest.approx(8.3 + 52 * chance, rel=0.3)


def test_a_rare_category_with_far_higher_outcomes_is_neither_a_trip_nor_drift(rng):
    X, is_big = rng.uniform(-1, 1, (600, 2)), rng.random(600) < 0.2
    y = np.square(X - np.where(is_big, -0.5, 0.5)[:, None]).sum(axis=1) + 50 * is_big
    line = np.where(is_big, "big", "small")[:, None]
    best = streamed(X, y + rng.normal(0, 0.1, 600), context=line).recommend(["big"])
    assert (best.regime, best.x) == (0, pytest.approx([-0.5, -0.5], abs=0.1))


def test_many_readings_at_one_set_point_are_averaged(rng):
    X = rng.uniform(-5, 5, (400, 3))
    y = np.sin(X).sum(axis=1) + 0.5 * rng.normal(size=400)
    optimizer, truth = told(X, y), 3 * np.sin(1)
    optimizer.tell(np.ones((500, 3)), truth + np.append(0.5 * rng.normal(size=499), 1.5))
    assert optimizer.predict([1, 1, 1])[0] == pytest.approx(truth, abs=0.07)


@pytest.mark.parametrize("bounds", [None, [(1e-6, 1), (0, 1)], [Real(1e-6, 1, log=True), (0, 1)]])
@pytest.mark.parametrize("rows", [5, 300])
def test_a_setting_that_spans_decades(rng, bounds, rows):
    X = np.column_stack([10 ** rng.uniform(-6, 0, 300), rng.random(300)])
    y = np.square(np.log10(X[:, 0]) + 3.5) + X[:, 1] + 0.05 * rng.normal(size=300)
    optimizer = streamed(X, y, bounds, rows)
    assert np.log10(optimizer.recommend().x[0]) == pytest.approx(-3.5, abs=0.15)
    assert optimizer.recommend(current=[0.1, 0.5], max_step=0.05).x[0] == pytest.approx(0.05)


@pytest.mark.parametrize("is_slow", [False, True])
@pytest.mark.parametrize("spread", [lambda x: 0.05 + x**2, lambda x: np.where(x > 0.6, 1, 0.1)])
def test_intervals_hold_where_it_is_noisy_and_where_it_is_quiet(rng, spread, is_slow):
    def log(X):
        return X, np.square(X[:, 1] - 0.5) * 4 + spread(X[:, 0]) * rng.normal(size=len(X))

    slow = 0.5 + 0.5 * np.sin(np.arange(1500)[:, None] * [0.05, 0.083])
    optimizers = [
        streamed(*log(slow if is_slow else rng.random((1500, 2))), rows=150) for _ in range(4)
    ]
    for low in (0.05, 0.75):
        X, y = log(rng.uniform([low, 0], [low + 0.2, 1], (2000, 2)))
        predicted, std = np.stack([each.predict(X, return_std=True) for each in optimizers], axis=1)
        assert 0.83 < np.mean(np.abs(y - predicted) < 1.645 * std) < 0.97


@pytest.mark.parametrize("code", [-9999, 9999, -999.25, 32767, 1e30])
@pytest.mark.parametrize("rows", [7, 400])
def test_codes_give_what_empty_cells_give(rng, code, rows):
    X, y = bowl_rows(rng, 400, noise=0.5)
    found = []
    for gap in (np.nan, code):
        X[[0, 150, 260, 333], 1], y[200:230] = gap, gap
        optimizer = StreamOptimizer(seed=0)
        updates = [
            optimizer.tell(X[at : at + rows], y[at : at + rows]) for at in range(0, 400, rows)
        ]
        found.append((optimizer.recommend().x.tolist(), optimizer.rows_seen))
    assert found[0] == found[1]
    assert sum(update.coded for update in updates) == 34


def test_a_value_that_only_looks_like_a_code_is_kept(rng):
    X = rng.uniform(900, 1100, (100, 1)).round()
    X[:5] = 999
    assert StreamOptimizer().tell(X, X[:, 0] - 1000).coded == 0


@pytest.mark.parametrize("maximize", [False, True])
@pytest.mark.parametrize("first_stop", [0, 300])
def test_stopping_is_never_the_advice(rng, maximize, first_stop):
    X = [90, 30] + 5 * wandering(rng, (1200, 2), 0.8)
    y = 100 + 0.05 * np.square(X - [85, 33]).sum(axis=1) * (-1) ** maximize + rng.normal(size=1200)
    stopped = (np.arange(1200) - first_stop) % 380 < 60
    X[stopped, 0], y[stopped] = 0.05 * rng.random(stopped.sum()), 0.3 * rng.random(stopped.sum())
    optimizer = streamed(X, y, maximize=maximize)
    assert optimizer.rows_seen == (~stopped).sum()
    assert optimizer.recommend().x == pytest.approx([85, 33], abs=1)
    assert optimizer.tell(X[stopped][:9], y[stopped][:9]).stopped == 9


def test_a_frozen_meter_is_left_out_and_counted(rng):
    X, y = bowl_rows(rng, 600, noise=0.5)
    optimizer = told(X[:400], y[:400])
    y[450:] = y[449]
    update = optimizer.tell(X[400:], y[400:])
    assert (update.frozen, update.skipped, update.drifted) == (150, 150, False)
    assert optimizer.recommend().x == pytest.approx(OPTIMUM, abs=0.1)


def test_an_outcome_that_was_never_negative_is_not_promised_to_be(rng):
    X = rng.dirichlet([1, 1, 1, 1], 300)[:, :3]
    optimizer = told(X, 2.1 - 2 * X.sum(axis=1) + 0.01 * rng.random(300), [(0, 1)] * 3)
    best = optimizer.recommend(current=[0, 0, 0], extrapolate=True)
    assert best.predicted == 0
    assert best.gain_interval[1] <= optimizer.predict([0, 0, 0])[0]


@pytest.fixture
def mixture(rng):
    X = 10 * rng.random((400, 5))
    return X, np.square(X - [3, 4, 5, 6, 0.2]).sum(axis=1) + 0.1 * rng.normal(size=400)


@pytest.mark.parametrize(
    "request_",
    [
        {"equalities": [(1, 14)]},
        {"constraints": lambda x: abs(x.sum() - 14) - 1e-6},
        {"constraints": lambda x: (x.sum() - 14) ** 2 - 1e-10},
        {"constraints": [lambda x: x.sum() - 14 - 1e-6, lambda x: 14 - 1e-6 - x.sum()]},
    ],
)
def test_a_fixed_sum_is_searched_as_well_as_a_loose_one(mixture, request_):
    best = told(*mixture, [(0, 10)] * 5).recommend(**request_)
    assert best.x == pytest.approx([2, 3, 4, 5, 0], abs=0.1)
    assert best.x.sum() == pytest.approx(14, abs=1e-9 if "equalities" in request_ else 2e-5)


def test_equalities_hold_with_steps_integers_and_log_scales(mixture):
    bounds = [Real(0.01, 10, log=True), Real(0, 10, step=0.75), Integer(0, 10), (0, 10), (0, 10)]
    optimizer = told(*mixture, bounds)
    x = optimizer.recommend(equalities=[([1, 1, 1, 1, 0], 14), ({3: 1, 4: -10}, 3)]).x
    assert (x[:4].sum(), x[3] - 10 * x[4]) == pytest.approx((14, 3), abs=1e-8)
    assert x == pytest.approx([2, 3, 4, 5, 0.2], abs=0.25)
    with pytest.raises(InfeasibleError, match="meet the equalities"):
        optimizer.recommend(equalities=[(1, 51)])


@pytest.mark.parametrize("method", METHODS)
def test_a_setting_with_a_step_takes_only_its_values(rng, method):
    X, y = bowl_rows(rng)
    optimizer = told(X, y, [Real(-4.9, 5, step=0.7), Real(step=0.1), (-5, 5)], method)
    assert optimizer.recommend().x[0] == 2.1
    assert optimizer.recommend(current=[0, 0, 0], max_step=[1.5, 0.3, 0]).x.tolist() == [
        1.4,
        -0.3,
        0,
    ]


def test_only_the_parameters_that_are_named_change():
    def parameters(**named):
        return StreamOptimizer(
            parameters=GemParameters(**named)
        )._learned.process.tracker.parameters

    own = {"population": 60, "meta_learning": False, "replay": False}
    assert parameters(archive_size=100) == GemParameters(**own, archive_size=100)
    assert parameters(replay=True) == GemParameters(**own | {"replay": True})
