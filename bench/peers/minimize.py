"""`minimize`: time for each evaluation of a cheap objective, which is the optimiser's overhead."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from bench.peers.timing import Comparison, seconds_per_call
from gemcore import minimize
from gemcore.checks import Floats

Bounds = list[tuple[float, float]]


def bowl(points: ArrayLike) -> Floats:
    points = np.asarray(points)
    return np.einsum("ij,ij->i", points, points)


def bowl_at(point: Floats) -> float:
    return point @ point


# Each of these runs one search, and returns the number of evaluations that it really made.


def with_gemcore(method: str, bounds: Bounds, budget: int, vectorized: bool = True) -> int:
    fun = bowl if vectorized else bowl_at
    return minimize(
        fun, bounds, method=method, max_evals=budget, vectorized=vectorized, seed=0
    ).nfev


def with_scipy(bounds: Bounds, budget: int) -> int:
    from scipy.optimize import differential_evolution

    size = 15 * len(bounds)
    options = {"tol": 0, "polish": False, "vectorized": True, "updating": "deferred", "rng": 0}
    result = differential_evolution(lambda x: bowl(x.T), bounds, maxiter=budget // size, **options)
    return (result.nit + 1) * size


def with_minionpy(algorithm: str, bounds: Bounds, budget: int) -> int:
    from minionpy import Minimizer

    options = {"x_tol": -1.0, "f_tol": -1.0}
    search = Minimizer(bowl, bounds, algo=algorithm, maxevals=budget, seed=0, options=options)
    return search.optimize().nfev


def with_pygmo(bounds: Bounds, budget: int) -> int:
    """pygmo's DE takes one point at a time."""
    import pygmo

    class Problem:
        def fitness(self, point: Floats) -> tuple[float]:
            return (bowl_at(point),)

        def get_bounds(self) -> tuple[tuple[float, ...], ...]:
            return tuple(zip(*bounds, strict=True))

    algorithm = pygmo.algorithm(pygmo.de(gen=budget // 50, ftol=0, xtol=0, seed=0))
    return algorithm.evolve(pygmo.population(Problem(), 50, seed=0)).problem.get_fevals()


def with_mealpy(bounds: Bounds, budget: int) -> int:
    from mealpy import GOA, FloatVar

    space = FloatVar(*zip(*bounds, strict=True))
    swarm = GOA.OriginalGOA(epoch=budget // 30, pop_size=30)
    swarm.solve({"obj_func": bowl_at, "bounds": space, "minmax": "min", "log_to": None}, seed=0)
    return swarm.nfe_counter


def seconds_each(search: Callable[[Bounds, int], int], dimension: int, budget: int) -> float:
    work = partial(search, [(-4.0, 6.0)] * dimension, budget)
    evaluations = work()
    return seconds_per_call(work, 0.15) / evaluations


def comparisons() -> Iterator[Comparison]:
    peers = {
        "SciPy": with_scipy,
        "pygmo": with_pygmo,
        "minionpy DE": partial(with_minionpy, "DE"),
        "minionpy L-SHADE": partial(with_minionpy, "LSHADE"),
    }
    for dimension, budget in ((2, 10_000), (10, 10_000), (30, 50_000), (100, 30_000)):
        times = {name: seconds_each(peer, dimension, budget) for name, peer in peers.items()}
        fastest = min(times, key=times.__getitem__)
        for method in ("auto", "de"):
            ours = seconds_each(partial(with_gemcore, method), dimension, budget)
            case = f"`{method}`, d = {dimension}, one of {budget:,} evaluations"
            yield Comparison(case, ours, fastest, times[fastest])
        if dimension == 10:
            ours = seconds_each(partial(with_gemcore, "auto", vectorized=False), dimension, budget)
            yield Comparison("`auto`, d = 10, not vectorised", ours, "pygmo", times["pygmo"])
    for dimension in (2, 30):
        ours = seconds_each(partial(with_gemcore, "goa"), dimension, 600)
        peer = seconds_each(with_mealpy, dimension, 600)
        yield Comparison(f"`goa`, d = {dimension}, one of 600 evaluations", ours, "mealpy", peer)
