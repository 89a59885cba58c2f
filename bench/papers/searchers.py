"""The searchers that tune the classifier in the studies. Each has 600 trials for each window.

To compare one of your own, add it to `SEARCHERS` and run the study `dgoa-searchers` again.
"""

import contextlib
import threading
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from queue import SimpleQueue
from typing import Any

import numpy as np

from gemcore.checks import Floats
from gemcore.search import DGOA, GOA, Searcher

SQUARE = [(0.0, 1.0), (0.0, 1.0)]
AGENTS, ITERATIONS = 30, 20
TRIALS = AGENTS * ITERATIONS

Objective = Callable[[Floats], Floats]


class OneBatch:
    """Asks for one batch of points in each window, and learns nothing from their values."""

    def __init__(self, draw: Callable[[np.random.Generator], Floats], seed: int) -> None:
        self.draw, self.random = draw, np.random.default_rng(seed)
        self.restart(0.0)

    def ask(self) -> Floats:
        return self.points

    def tell(self, values: Floats) -> None:
        self.points = self.points[:0]

    def restart(self, severity: float) -> None:
        self.points = self.draw(self.random)


class DriftBlindDGOA(DGOA):
    def restart(self, severity: float = 0.0) -> None:
        super().restart(0.0)


class Threaded:
    """Ask and tell for an optimiser that owns its loop, which waits in a thread for each answer."""

    class Abandoned(Exception):
        """Unwinds the optimiser when its window ends."""

    def __init__(self, optimize: Callable[[Objective, int], object], seed: int) -> None:
        self.optimize, self.random = optimize, np.random.default_rng(seed)
        self.points: Floats | None = None

    def ask(self) -> Floats:
        if self.points is None:
            self.questions, self.answers = SimpleQueue(), SimpleQueue()
            arguments = self.questions, self.answers, int(self.random.integers(2**31))
            threading.Thread(target=self._search, args=arguments, daemon=True).start()
            self._receive()
        return self.points

    def tell(self, values: Floats) -> None:
        self.answers.put(np.where(np.isfinite(values), values, 1e9))  # rivals cannot rank NaN
        self._receive()

    def restart(self, severity: float) -> None:
        if self.points is not None:
            self.answers.put(None)
        self.points = None

    def _receive(self) -> None:
        message = self.questions.get()
        if isinstance(message, Exception):
            raise message
        self.points = message

    def _search(self, questions: SimpleQueue, answers: SimpleQueue, seed: int) -> None:
        def objective(points: Floats) -> Floats:
            questions.put(np.array(points))
            if (values := answers.get()) is None:
                raise self.Abandoned
            return values

        try:
            with contextlib.suppress(self.Abandoned):
                self.optimize(objective, seed)
            questions.put(np.empty((0, 2)))
        except Exception as error:
            questions.put(error)


def particle_swarm(objective: Objective, seed: int) -> None:
    from minionpy import PSO

    options = {"population_size": AGENTS}
    PSO(objective, SQUARE, maxevals=TRIALS, seed=seed, options=options).optimize()


def from_mealpy(name: str, objective: Objective, seed: int) -> None:
    """One of mealpy's optimisers, with its default settings."""
    import mealpy
    from mealpy.utils.target import Target

    class Batched(attrgetter(name)(mealpy)):
        """Evaluates a population in one call, as the classifier's trials are made."""

        def generate_population(self, size: int) -> list[Any]:
            return self.update_target_for_population(
                [self.generate_empty_agent() for _ in range(size)]
            )

        def update_target_for_population(self, agents: list[Any]) -> list[Any]:
            values = objective(np.array([agent.solution for agent in agents]))
            for agent, value in zip(agents, values.tolist(), strict=True):
                agent.target = Target(value)
            return agents

    optimizer = Batched(pop_size=AGENTS)
    # ACOR's generations are smaller than its population.
    optimizer.epoch = -(-(TRIALS - AGENTS) // getattr(optimizer, "sample_count", AGENTS))
    space = mealpy.FloatVar(*zip(*SQUARE, strict=True))
    problem = {"obj_func": np.sum, "bounds": space, "log_to": None}  # called only for its shape
    optimizer.solve(problem, mode="swarm", seed=seed)


def grid(_: np.random.Generator) -> Floats:
    return np.array([(x, y) for x in np.linspace(0, 1, 30) for y in np.linspace(0, 1, 20)])


def best_of_paper(_: np.random.Generator) -> Floats:
    """The learning rate of 0.01 and momentum of 0.8 that the paper's conclusion names."""
    return np.array([[(0.01 - 1e-4) / (0.1 - 1e-4), (0.8 - 0.1) / (0.99 - 0.1)]])


SEARCHERS: dict[str, Callable[[int], Searcher]] = {
    "dgoa": lambda seed: DGOA(SQUARE, seed=seed),
    "dgoa-blind": lambda seed: DriftBlindDGOA(SQUARE, seed=seed),
    "goa": lambda seed: GOA(SQUARE, seed=seed),
    "grid": partial(OneBatch, grid),
    "random": partial(OneBatch, lambda random: random.random((TRIALS, 2))),
    "pso": partial(Threaded, particle_swarm),
    "ga": partial(Threaded, partial(from_mealpy, "GA.BaseGA")),
    "aco": partial(Threaded, partial(from_mealpy, "ACOR.OriginalACOR")),
    "avoa": partial(Threaded, partial(from_mealpy, "AVOA.OriginalAVOA")),
    "fixed": partial(OneBatch, best_of_paper),
}
