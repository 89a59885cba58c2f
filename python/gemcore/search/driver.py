"""`minimize`: runs a searcher on a user's function, within a budget."""

import contextlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gemcore.checks import Floats, check_choice, check_integer, check_number
from gemcore.search.bfgs import bfgs
from gemcore.search.evolution import DE
from gemcore.search.grasshoppers import DGOA, GOA
from gemcore.search.searcher import Searcher, check_box, check_start, check_values, improves, lowest

METHODS = ("auto", "de", "goa", "dgoa")
AGENTS = 30
BFGS_SHARE = 0.3  # of the budget
HUGE, NEAR = 1e8, 100  # widths of a range, in sizes of the start


@dataclass(frozen=True, eq=False)
class MinimizeResult:
    """The outcome of `minimize`. Fields can also be read as keys, as in SciPy.

    Attributes
    ----------
    x, fun
        The best point that was evaluated, and its value.
    nfev, nit
        The numbers of points and of batches of points that were evaluated.
    nan_count
        How many of the values were NaN.
    success
        False if every value was NaN or +inf.
    message
        Why the search ended.
    """

    x: Floats
    fun: float
    nfev: int
    nit: int
    nan_count: int
    success: bool
    message: str

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


def minimize(
    fun: Callable[[Floats], Any],
    bounds: ArrayLike,
    *,
    method: str = "auto",
    max_evals: int = 10_000,
    vectorized: bool = False,
    x0: ArrayLike | None = None,
    time_limit: float | None = None,
    callback: Callable[[MinimizeResult], object] | None = None,
    seed: int | None = None,
) -> MinimizeResult:
    """Search a box for the lowest value of a function, without derivatives.

    Parameters
    ----------
    fun
        Takes a point and returns a number. NaN ranks worst. Its exceptions pass through.
    bounds
        A (low, high) pair for each variable. Equal ends hold a variable fixed.
    method
        "auto" is adaptive differential evolution and then BFGS, and "de" plain differential
        evolution on islands. "goa" and "dgoa" are the standard and dynamic grasshopper swarms.
    max_evals
        Exactly this many points are evaluated, unless the time limit or the callback intervenes.
    vectorized
        Whether `fun` takes many points, one to a row, and returns a value for each.
    x0
        A point to evaluate first. Where the bounds dwarf it, the search works outward from it.
    time_limit
        Seconds after which `fun` is not called again.
    callback
        Called with the result so far after each batch of points. It ends the search by returning
        true or raising StopIteration.
    seed
        Makes the search repeatable.

    Examples
    --------
    >>> result = minimize(lambda x: (x[0] - 1) ** 2 + abs(x[1] - 2), [(-5, 5)] * 2, seed=0)
    >>> result.x.round(6).tolist(), result.nfev
    ([1.0, 2.0], 10000)
    """
    check_choice("method", method, METHODS)
    max_evals = check_integer("max_evals", max_evals, 1)
    if not callable(fun):
        raise TypeError(f"fun is {fun!r:.60}; it must be a function")
    if callback is not None and not callable(callback):
        raise TypeError(f"callback is {callback!r:.60}; it must be a function")
    seconds = math.inf if time_limit is None else check_number("time_limit", time_limit, 0)
    run = _Run(fun, vectorized, max_evals, time.monotonic() + seconds, callback)
    with contextlib.suppress(_Finished):
        box = check_box(bounds)
        start = None if x0 is None else check_start(x0, box)
        near = box if start is None else _about(start, box)
        # Huge bounds stand for none, and would leave every point but `x0` absurdly far off.
        while start is not None and near is not box:
            run.search_box(method, near, start, (max_evals - run.nfev) // 3 + 1, seed)
            if not _is_at_an_edge(start := run.x, near, box):
                break
            near = _about(start, box)
        run.search_box(method, near, start, max_evals - run.nfev, seed)
    return run.result()


def _about(point: Floats, box: Floats) -> Floats:
    """`box` itself, or the part near `point` in the variables whose bounds dwarf it."""
    size = np.maximum(np.abs(point), 1)
    is_huge = box[1] - box[0] > HUGE * size
    near = np.array([point - NEAR * size, point + NEAR * size]).clip(*box)
    return np.where(is_huge, near, box) if is_huge.any() else box


def _is_at_an_edge(point: Floats, near: Floats, box: Floats) -> bool:
    """Whether `point` is close to a side of `near` beyond which `box` goes on."""
    margin = (near[1] - near[0]) / 10
    is_low, is_high = point < near[0] + margin, point > near[1] - margin
    return bool(((is_low & (near[0] > box[0])) | (is_high & (near[1] < box[1]))).any())


class _Finished(Exception):
    """Leaves the search, wherever it is, once a limit is reached."""


@dataclass(eq=False)
class _Run:
    """Calls the objective, keeps the best point, and enforces the limits."""

    fun: Callable[[Floats], Any]
    vectorized: bool
    max_evals: int
    deadline: float
    callback: Callable[[MinimizeResult], object] | None

    def __post_init__(self) -> None:
        self.x, self.value = np.empty(0), math.nan
        self.nfev = self.nit = self.nan_count = 0
        self.message = "in progress"

    def search_box(
        self, method: str, box: Floats, start: Floats | None, budget: int, seed: int | None
    ) -> None:
        spent = self.nfev
        if method in ("goa", "dgoa"):
            kind, iterations = GOA if method == "goa" else DGOA, -(-budget // AGENTS)
            swarm = kind(
                box.T, agents=AGENTS, iterations=iterations, tolerance=0, x0=start, seed=seed
            )
            return self.search(swarm, spent + budget)
        searcher = DE(box.T, max_evals=budget, adaptive=method == "auto", x0=start, seed=seed)
        if method == "auto":
            # Whatever the descent leaves of its share goes back to the evolution.
            self.search(searcher, spent + (1 - BFGS_SHARE) * budget)
            bfgs(self.evaluate, box, self.x, self.value, spent + budget - self.nfev)
            searcher.evaluations = self.nfev - spent
        return self.search(searcher, spent + budget)

    def search(self, searcher: Searcher, until: float) -> None:
        while self.nfev < until:
            searcher.tell(self.evaluate(searcher.ask()))

    def evaluate(self, points: Floats) -> Floats:
        """The values of all the points. Raises `_Finished` instead if a limit is reached."""
        given = points[: self.max_evals - self.nfev].copy()  # the objective may write to it
        if self.vectorized:
            values = check_values("the objective's values", self.fun(given), len(given))
        else:
            values = self._one_by_one(given)
        leader, value, nan_count = lowest(values)
        if improves(value, self.value) or not self.nfev:
            self.x, self.value = points[leader], value
        self.nfev += len(values)
        self.nit += 1
        self.nan_count += nan_count
        if self.callback is not None and self._stopped_by(self.callback):
            self.message = "the callback stopped the search"
        elif self.nfev == self.max_evals:
            self.message = "the budget of evaluations was spent"
        elif time.monotonic() >= self.deadline:
            self.message = "the time limit was reached"
        else:
            return values
        raise _Finished

    def result(self) -> MinimizeResult:
        success = self.value < math.inf
        message = self.message + ("" if success else "; every value was NaN or infinite")
        counts = self.nfev, self.nit, self.nan_count
        return MinimizeResult(self.x.copy(), self.value, *counts, success, message)

    def _one_by_one(self, points: Floats) -> Floats:
        values = []
        fun, timed = self.fun, self.deadline < math.inf
        for point in points:
            value = fun(point)
            values.append(value if isinstance(value, float) else _as_number(value))
            if timed and time.monotonic() >= self.deadline:
                break
        return np.array(values)

    def _stopped_by(self, callback: Callable[[MinimizeResult], object]) -> bool:
        try:
            return bool(callback(self.result()))
        except StopIteration:
            return True


def _as_number(value: Any) -> float:
    if np.size(value) != 1:
        raise ValueError(f"the objective returned shape {np.shape(value)}; it must return a number")
    number = np.asarray(value).item()
    if not hasattr(number, "__float__"):
        raise TypeError(f"the objective returned {value!r:.60}; it must return a real number")
    return float(number)
