"""The grasshopper optimisation algorithm (GOA) and its dynamic variant (DGOA)."""

import abc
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
from gemcore.threads import thread_count

MAX_AGENTS = 10_000
AMPLITUDE, LENGTH = 0.5, 1.5  # of the social force s(r) = AMPLITUDE·exp(-r/LENGTH) - exp(-r)
MIN_ATTRACTION, MAX_ATTRACTION = 1e-5, 1.0
MIN_STEP, MAX_STEP = 1.0, 2.0
COOLING, MIN_HEAT = 0.9, 0.5  # of the point on the schedule where a quiet window's search starts
MAX_RESEEDED_SHARE = 0.5


def dgoa_move(positions: Floats, best: Floats, step: float, attraction: float) -> Floats:
    """One DGOA move: ``clip(x + step * (attraction * (best - x) + social force))``.

    Parameters
    ----------
    positions
        The agents, one to a row, in the unit cube. They are left as they are.
    best
        The position that attracts them.
    step, attraction
        Their product is the share of the way to `best` that an agent covers.
    """
    return core.dgoa_move(positions, best, step, attraction, AMPLITUDE, LENGTH, thread_count(None))


class _Swarm(Saveable, abc.ABC):
    """A swarm in the unit cube, which `ask` maps onto the bounds."""

    iterations: int
    iteration: int
    best_value: float
    _box: Floats
    _positions: Floats
    _best: Floats
    _heat: float
    _tolerance: float
    _converged: bool
    _random: np.random.Generator

    def __init__(
        self,
        bounds: ArrayLike,
        *,
        agents: int = 30,
        iterations: int = 20,
        tolerance: float = 1e-9,
        x0: ArrayLike | None = None,
        seed: int | None = None,
    ) -> None:
        self._box = check_box(bounds)
        agents = check_integer("agents", agents, 2, MAX_AGENTS)
        self.iterations = check_integer("iterations", iterations, 1)
        self._tolerance = check_number("tolerance", tolerance, 0)
        self._random = np.random.default_rng(check_seed(seed))
        self._positions = self._random.random((agents, self._box.shape[1]))
        if x0 is not None:
            lower, upper = self._box
            offset = check_start(x0, self._box) - lower
            np.divide(offset, upper - lower, out=self._positions[0], where=upper > lower)
        self._best = self._positions[0].copy()
        self._begin(heat=1.0)

    @property
    def best(self) -> Floats:
        """The best point of this search, whose value is `best_value` (NaN before a `tell`)."""
        return from_unit_cube(self._best, self._box)

    @property
    def done(self) -> bool:
        """Whether the iterations are spent or the swarm has stopped moving."""
        return self._converged or self.iteration >= self.iterations

    @property
    def attraction(self) -> float:
        """The coefficient c at this iteration."""
        return self._scheduled(MIN_ATTRACTION, MAX_ATTRACTION)

    def ask(self) -> Floats:
        """The agents' points, one to a row; no rows once the search is `done`."""
        return from_unit_cube(self._positions[:0] if self.done else self._positions, self._box)

    def tell(self, values: ArrayLike) -> None:
        """Take the values of the points from `ask`, and move the swarm. NaN ranks worst."""
        if self.done:
            raise ValueError("the search has ended; call restart() to begin another")
        leader, value, _ = lowest(check_values("values", values, len(self._positions)))
        if improves(value, self.best_value):
            self._best, self.best_value = self._positions[leader].copy(), value
        self.iteration += 1
        if self.iteration < self.iterations:
            moved = self._move()
            shifts = moved - self._positions
            self._converged = bool(np.vdot(shifts, shifts) < self._tolerance**2)
            self._positions = moved

    def _state(self) -> State:
        config = {
            "bounds": self._box.T,
            "agents": len(self._positions),
            "iterations": self.iterations,
            "tolerance": self._tolerance,
        }
        return State(
            config,
            {
                "positions": self._positions,
                "best": self._best,
                "best_value": self.best_value,
                "iteration": self.iteration,
                "heat": self._heat,
                "converged": self._converged,
                "random": self._random.bit_generator.state,
            },
        )

    def _resume(self, config: Fields, knowledge: Fields, cache: Fields | None) -> None:
        _Swarm.__init__(self, **config.tree)
        self._positions = knowledge.array("positions", *self._positions.shape)
        self._best = knowledge.array("best", len(self._best))
        self._random = knowledge.generator("random")
        self.best_value, self._heat = map(knowledge.number, ("best_value", "heat"))
        self.iteration = knowledge.integer("iteration")
        self._converged = knowledge.value("converged", bool)

    def _begin(self, heat: float) -> None:
        self._heat, self.iteration, self._converged, self.best_value = heat, 0, False, math.nan

    def _scheduled(self, low: float, high: float) -> float:
        return low + (high - low) * self._heat * (1 - self.iteration / self.iterations)

    @abc.abstractmethod
    def _move(self) -> Floats: ...


class GOA(_Swarm):
    """The standard grasshopper optimisation algorithm, as an ask/tell searcher.

    Parameters
    ----------
    bounds
        A (low, high) pair for each variable.
    agents, iterations
        One search evaluates at most ``agents * iterations`` points.
    tolerance
        The search ends early once a move of the whole swarm is shorter than this, with each
        variable's range counted as 1.
    x0
        Where the first agent starts.
    seed
        Makes the search repeatable.
    """

    def restart(self, severity: float = 0.0) -> None:
        """Begin again from a random swarm: standard GOA carries nothing over."""
        check_number("severity", severity, 0, 1)
        self._positions = self._random.random(self._positions.shape)
        self._begin(heat=1.0)

    def _move(self) -> Floats:
        return core.goa_move(
            self._positions, self._best, self.attraction, AMPLITUDE, LENGTH, thread_count(None)
        )


class DGOA(_Swarm):
    """The dynamic grasshopper algorithm, whose swarm lives on from one search to the next.

    It takes the same parameters as `GOA`.
    """

    @property
    def step(self) -> float:
        """The step size Δ at this iteration."""
        return self._scheduled(MIN_STEP, MAX_STEP)

    def restart(self, severity: float = 0.0) -> None:
        """Begin a search on a changed objective, from where the swarm is.

        Without drift, each search starts with a smaller step and attraction than the one before,
        down to a floor. Drift raises both, and re-seeds up to half of the agents, in proportion to
        its `severity`, from 0 to 1.
        """
        severity = check_number("severity", severity, 0, 1)
        agents, dimension = self._positions.shape
        count = math.ceil(severity * MAX_RESEEDED_SHARE * agents)
        reseeded = 1 + self._random.choice(agents - 1, count, replace=False)
        self._positions[reseeded] = self._random.random((count, dimension))
        self._positions[0] = self._best  # to be judged again on the new objective
        cooled = max(MIN_HEAT, COOLING * self._heat)
        self._begin(heat=cooled + severity * (1 - cooled))

    def _move(self) -> Floats:
        return dgoa_move(self._positions, self._best, self.step, self.attraction)
