import itertools
import math
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gemcore import minimize

METHODS = ["auto", "de", "goa", "dgoa"]
BOX = [(-5, 5)] * 3
CENTRE = np.array([3.0, -1.5, 0.7])
each_method = pytest.mark.parametrize("method", METHODS)


def bowl(points):
    return ((points - CENTRE) ** 2).sum(axis=-1)


def rosenbrock(x):
    return (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(axis=1)


def rastrigin(points):
    x = points - 2.3
    return (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=1)


@each_method
def test_finds_a_planted_minimum(method):
    result = minimize(bowl, BOX, method=method, seed=0)
    assert result.x == pytest.approx(CENTRE, abs=0.03)
    assert result.fun == result["fun"] == bowl(result.x)
    assert (result.nfev, result.success, result.nan_count) == (10_000, True, 0)


@pytest.mark.parametrize(
    ("fun", "dimension", "budget"),
    [(rosenbrock, 2, 600), (rosenbrock, 10, 10_000), (rastrigin, 5, 10_000)],
)
def test_the_default_solves_hard_problems_on_modest_budgets(fun, dimension, budget):
    options = {"max_evals": budget, "vectorized": True}
    values = [minimize(fun, [(-5, 5)] * dimension, seed=seed, **options).fun for seed in range(5)]
    assert np.median(values) < 1e-6


def test_the_polish_follows_a_bound():
    def tilted(points):
        return rosenbrock(points[:, 1:]) + points[:, 0] * (1 + points[:, 1] ** 2 / 1e9)

    result = minimize(tilted, [(0, 9), (-2, 2), (-2, 2)], max_evals=900, vectorized=True, seed=0)
    assert result.x == pytest.approx([0, 1, 1], abs=1e-3)


@pytest.mark.parametrize(("unit", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e6)])
def test_units_and_offsets_do_not_matter(unit, offset):
    def fun(points):
        return offset + unit * bowl((points - offset) / unit)

    result = minimize(fun, np.array(BOX) * unit + offset, max_evals=3000, vectorized=True, seed=0)
    assert (result.x - offset) / unit == pytest.approx(CENTRE, abs=1e-3)


ends = st.floats(-1e300, 1e300)


@given(
    st.sampled_from(METHODS),
    st.integers(1, 400),
    st.lists(st.tuples(ends, ends).map(sorted) | st.just([2.0, 2.0]), min_size=1, max_size=4),
    st.sampled_from([0.0, math.nan, math.inf, -math.inf, 1e308]),
)
def test_budgets_are_exact_and_bounds_are_kept(method, budget, bounds, odd_value):
    seen = []

    def fun(x):
        seen.append(x.copy())
        return odd_value if len(seen) % 7 == 0 else x[0]

    result = minimize(fun, bounds, method=method, max_evals=budget, seed=0)
    lower, upper = np.transpose(bounds)
    assert len(seen) == result.nfev == budget
    assert ((lower <= seen) & (seen <= upper)).all()


@each_method
def test_a_seed_gives_one_result_whether_or_not_vectorised(method):
    def search(**options):
        return minimize(bowl, BOX, method=method, max_evals=300, **options).x

    assert np.array_equal(search(seed=1), search(seed=1, vectorized=True))
    assert not np.array_equal(search(seed=1), search(seed=2))


@each_method
def test_nan_ranks_worst_and_is_counted(method):
    values = []

    def fun(x):
        values.append(math.nan if x[0] < 1 else bowl(x))
        return values[-1]

    result = minimize(fun, BOX, method=method, max_evals=3000, seed=0)
    assert result.fun == np.nanmin(values) < 0.01
    assert result.nan_count == np.isnan(values).sum() > 0


@each_method
def test_only_nan_is_a_failure(method):
    result = minimize(lambda x: math.nan, BOX, method=method, max_evals=200, seed=0)
    assert (result.success, result.nan_count, result.x.shape) == (False, 200, (3,))
    assert "NaN" in result.message


@pytest.mark.parametrize("kind", [KeyError, StopIteration, KeyboardInterrupt])
def test_the_objectives_exception_passes_through(kind):
    def fun(x):
        raise kind("mine")

    with pytest.raises(kind, match="mine"):
        minimize(fun, BOX)


@pytest.mark.parametrize("vectorized", [False, True])
def test_the_objective_may_write_to_its_argument(vectorized):
    def fun(points):
        points -= CENTRE
        return (points**2).sum(axis=-1)

    options = {"max_evals": 500, "vectorized": vectorized, "seed": 0}
    assert np.array_equal(minimize(fun, BOX, **options).x, minimize(bowl, BOX, **options).x)


@each_method
def test_the_start_is_evaluated_first(method):
    assert minimize(bowl, BOX, method=method, max_evals=1, x0=CENTRE).fun < 1e-28


def test_a_callback_sees_progress_and_can_stop():
    seen = []
    result = minimize(bowl, BOX, callback=lambda so_far: seen.append(so_far) or so_far.fun < 1e-3)
    assert [so_far.nit for so_far in seen] == list(range(1, result.nit + 1))
    assert seen[-2].fun >= 1e-3 > result.fun
    assert "callback" in result.message
    assert minimize(bowl, BOX, callback=lambda _: next(iter([]))).nit == 1


def test_the_time_limit_ends_a_generation_early(monkeypatch):
    calls = []
    monkeypatch.setattr("time.monotonic", calls.__len__)  # each evaluation takes a second
    result = minimize(lambda x: calls.append(x) or bowl(x), BOX, time_limit=5)
    assert result.nfev == len(calls) == 5
    assert "time limit" in result.message


def test_any_kind_of_real_number_is_a_value():
    values = itertools.cycle([3, np.float32(2), np.array([4.0]), Decimal("0.5"), True])
    assert minimize(lambda x: next(values), BOX, max_evals=10).fun == 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fun": lambda x: None}, "returned None"),
        ({"fun": lambda x: "1"}, "real number"),
        ({"fun": lambda x: 1j}, "real number"),
        ({"fun": lambda x: x}, r"shape \(3,\)"),
        ({"fun": lambda x: x.sum(axis=0), "vectorized": True}, "one for each of the"),
        ({"fun": 3}, "fun is 3"),
        ({"bounds": [(1, 0)]}, "low, high"),
        ({"bounds": [(0, math.inf)]}, "finite"),
        ({"bounds": [(0, None)]}, "finite"),
        ({"bounds": {"a": (0, 1)}}, "list of"),
        ({"method": "pso"}, "must be one of"),
        ({"max_evals": 0}, "max_evals is 0"),
        ({"x0": [0, 9, 0]}, r"x0\[1\] is 9"),
        ({"x0": [0, 0]}, "x0 has shape"),
        ({"time_limit": -1}, "time_limit is -1"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        minimize(**{"fun": bowl, "bounds": BOX} | options)


@pytest.mark.parametrize("optimum", [3, 4e7])
@pytest.mark.parametrize("bounds", [(-1e30, 1e30), (0, 1e12)])
def test_huge_bounds_stand_for_none_when_there_is_a_start(optimum, bounds):
    result = minimize(lambda x: np.square(x - optimum).sum(), [bounds] * 5, x0=np.ones(5), seed=0)
    assert result.x == pytest.approx([optimum] * 5, rel=1e-5)
    assert result.nfev == 10_000
