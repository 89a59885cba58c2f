"""Differential evolution, as an ask/tell searcher."""

import math

import numpy as np
from numpy.typing import ArrayLike

from gemcore._native import core
from gemcore.checkpoint import Fields, Saveable, State
from gemcore.checks import Floats, check_integer, check_number, check_seed
from gemcore.search.searcher import (
    check_box,
    check_start,
    check_values,
    from_unit_cube,
    improves,
    lowest,
)

MIN_POPULATION = 4
MAX_POPULATION = 1000
ISLANDS, MIGRATION_INTERVAL = 4, 20
MEMORY_SLOTS = 4
FIRST_CONTROLS = (0.5, 0.8)  # the scale and crossover rate that adaptation starts from
_ARRAYS = ("population", "values", "archive", "trials", "controls", "memory")


def population_size(evaluations: int, dimension: int) -> int:
    """A size that shares the budget between breadth and the number of generations."""
    balanced = min(evaluations**0.45 * dimension**0.3, 30 * dimension, MAX_POPULATION)
    affordable = min(evaluations / 100, 100)  # in few dimensions, spare budget buys breadth
    return round(max(balanced, affordable, MIN_POPULATION + 2))


class DE(Saveable):
    """Differential evolution within an exact budget.

    A population that has converged is replaced by a random one, sized for what is left.

    Parameters
    ----------
    bounds
        A (low, high) pair for each variable.
    max_evals
        The number of points that one search asks for. It also sets the population's size.
    adaptive
        True: one population that shrinks, and learns its scale and crossover rate from recent
        successes. False: plain DE/current-to-best/1 on four islands, with migration.
    x0
        A point to evaluate first.
    seed
        Makes the search repeatable.

    Attributes
    ----------
    evaluations
        How much of `max_evals` is spent.
    best_value
        The value of `best`; NaN before a `tell`.
    """

    max_evals: int
    evaluations: int
    best_value: float
    _best: Floats
    _box: Floats
    _adaptive: bool
    _seed: int
    _generation: int
    _started_at: int  # the evaluations spent when this population was made
    _size: int  # of the living population, which is the first rows of the arrays
    _last_size: float  # what it shrinks to
    _arrays: tuple[Floats, Floats, Floats, Floats, Floats, Floats]  # in the order of core.evolve
    _random: np.random.Generator

    def __init__(
        self,
        bounds: ArrayLike,
        *,
        max_evals: int = 10_000,
        adaptive: bool = True,
        x0: ArrayLike | None = None,
        seed: int | None = None,
    ) -> None:
        self._box = check_box(bounds)
        self.max_evals = check_integer("max_evals", max_evals, 1)
        self._adaptive = bool(adaptive)
        self._seed = check_seed(seed)
        self._random = np.random.default_rng(self._seed)
        self._generation = 0
        self._begin(None if x0 is None else check_start(x0, self._box))

    @property
    def best(self) -> Floats:
        """The best point of this search."""
        return self._best.copy()

    @property
    def done(self) -> bool:
        """Whether the budget is spent."""
        return self.evaluations >= self.max_evals

    def ask(self) -> Floats:
        """The next generation's points, one to a row; no rows once the search is `done`."""
        return self._trials[: min(self._size, self.max_evals - self.evaluations)].copy()

    def tell(self, values: ArrayLike) -> None:
        """Take the values of the points from `ask`. NaN ranks worst."""
        left = self.max_evals - self.evaluations
        if left <= 0:
            raise ValueError("the search has ended; call restart() to begin another")
        scores = check_values("values", values, min(self._size, left))
        leader, value, _ = lowest(scores)
        if improves(value, self.best_value):
            self._best, self.best_value = self._trials[leader].copy(), value
        self.evaluations += len(scores)
        if left > self._size and not self._evolve(scores):
            self._populate()

    def restart(self, severity: float = 0.0) -> None:
        """Begin a search with a new budget, from the best point and a random population."""
        check_number("severity", severity, 0, 1)
        self._begin(self._best)

    def _state(self) -> State:
        config = {
            "bounds": self._box.T,
            "max_evals": self.max_evals,
            "adaptive": self._adaptive,
            "seed": self._seed,
        }
        knowledge = {
            "evaluations": self.evaluations,
            "best": self._best,
            "best_value": self.best_value,
            "generation": self._generation,
            "started_at": self._started_at,
            "size": self._size,
            "last_size": self._last_size,
            "random": self._random.bit_generator.state,
        }
        return State(config, knowledge | dict(zip(_ARRAYS, self._arrays, strict=True)))

    def _resume(self, config: Fields, knowledge: Fields, cache: Fields | None) -> None:
        DE.__init__(self, **config.tree)
        points = knowledge.array("population", None, self._box.shape[1]).shape
        self._arrays = (
            knowledge.array("population", *points),
            knowledge.array("values", points[0]),
            knowledge.array("archive", *points),
            knowledge.array("trials", *points),
            knowledge.array("controls", points[0], 2),
            knowledge.array("memory", MEMORY_SLOTS, 2),
        )
        self._best, self._random = knowledge.array("best", points[1]), knowledge.generator("random")
        self.evaluations, self._generation = map(knowledge.integer, ("evaluations", "generation"))
        self.best_value, self._last_size = map(knowledge.number, ("best_value", "last_size"))
        self._started_at = knowledge.integer("started_at", 0, self.max_evals - 1)
        self._size = knowledge.integer("size", MIN_POPULATION, points[0])

    @property
    def _trials(self) -> Floats:
        return self._arrays[3]

    def _begin(self, start: Floats | None) -> None:
        self.evaluations, self.best_value = 0, math.nan
        self._populate()
        if start is not None:
            self._trials[0] = start
        self._best = self._trials[0].copy()

    def _populate(self) -> None:
        dimension = self._box.shape[1]
        size = population_size(self.max_evals - self.evaluations, dimension)
        if not self._adaptive:
            size = ISLANDS * max(size // ISLANDS, MIN_POPULATION + 1)
        trials = from_unit_cube(self._random.random((size, dimension)), self._box)
        # The parents' values are NaN, so the first trials replace them all.
        population, values, archive = trials.copy(), np.full(size, np.nan), trials.copy()
        controls, memory = np.zeros((size, 2)), np.full((MEMORY_SLOTS, 2), FIRST_CONTROLS)
        self._arrays = (population, values, archive, trials, controls, memory)
        self._size, self._started_at = size, self.evaluations
        # A small population converges fast, which matters less when there are few variables.
        self._last_size = max(min(size / 9, 14), 0.6 * size / dimension, MIN_POPULATION)

    def _evolve(self, scores: Floats) -> bool:
        self._generation += 1
        if self._adaptive:
            left = (self.max_evals - self.evaluations) / (self.max_evals - self._started_at)
            size = self._last_size + (len(self._trials) - self._last_size) * left * left
            self._size, islands, migrate = min(round(size), self._size), 1, False
        else:
            islands, migrate = ISLANDS, self._generation % MIGRATION_INTERVAL == 0
        plan = (self._adaptive, islands, migrate, self._size, self._seed, self._generation)
        return core.evolve(self._box, *self._arrays, scores, *plan)
