"""Minimisers on CEC 2017, all held to one exact budget."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize

import gemcore
from gemcore.checks import Floats
from gemcore.search import DE

FUNCTIONS = [1, *range(3, 31)]  # the competition withdrew F2 as numerically unstable
ERROR_FLOOR = 1e-8


class Problem:
    """One function, which notes its lowest value within the budget."""

    def __init__(self, function: int, dimension: int, budget: int) -> None:
        from minionpy import CEC2017Functions

        self.function = CEC2017Functions(function, dimension)
        self.bounds = [(-100.0, 100.0)] * dimension
        self.budget, self.spent, self.lowest = budget, 0, np.inf

    def __call__(self, points: ArrayLike) -> Floats:
        values = self.function(points.tolist() if isinstance(points, np.ndarray) else points)
        self.lowest = min([self.lowest, *values[: max(0, self.budget - self.spent)]])
        self.spent += len(values)
        return np.array(values)


def with_minimize(method: str, problem: Problem, seed: int) -> None:
    options = {"method": method, "max_evals": problem.budget, "vectorized": True, "seed": seed}
    gemcore.minimize(problem, problem.bounds, **options)


def without_polish(problem: Problem, seed: int) -> None:
    searcher = DE(problem.bounds, max_evals=problem.budget, seed=seed)
    while len(points := searcher.ask()):
        searcher.tell(problem(points))


def with_minionpy(algorithm: str, problem: Problem, seed: int, **options: float) -> None:
    from minionpy import Minimizer

    budget = problem.budget
    Minimizer(problem, problem.bounds, None, algorithm, budget, None, seed, options).optimize()


def with_lshade(problem: Problem, seed: int) -> None:
    """With the population that L-SHADE was published with, and no early stop."""
    with_minionpy("LSHADE", problem, seed, population_size=18 * len(problem.bounds), x_tol=-1.0)


def with_scipy(problem: Problem, seed: int, polish_share: float = 0.0) -> None:
    """SciPy's default strategy and population, with no early stop."""
    generations = (1 - polish_share) * problem.budget // (15 * len(problem.bounds))
    optimize.differential_evolution(
        lambda columns: problem(np.atleast_2d(columns.T)),
        problem.bounds,
        maxiter=max(0, int(generations) - 1),
        tol=0,
        polish=polish_share > 0,
        vectorized=True,
        updating="deferred",
        rng=seed,
    )


def with_annealing(problem: Problem, seed: int) -> None:
    optimize.dual_annealing(
        lambda point: problem(point[None])[0], problem.bounds, maxfun=problem.budget, rng=seed
    )


MINIMIZERS = {
    **{method: partial(with_minimize, method) for method in ("auto", "de", "goa", "dgoa")},
    "auto, no polish": without_polish,
    "l-shade": with_lshade,
    "arrde": partial(with_minionpy, "ARRDE"),
    "bipop-cma-es": partial(with_minionpy, "BIPOP_aCMAES"),
    "scipy": with_scipy,
    "scipy, polished": partial(with_scipy, polish_share=0.3),
    "dual annealing": with_annealing,
}


def final_error(method: str, function: int, dimension: int, budget: int, seed: int) -> float:
    problem = Problem(function, dimension, budget)
    MINIMIZERS[method](problem, seed)
    return max(problem.lowest - problem.function.f_opt, ERROR_FLOOR)
