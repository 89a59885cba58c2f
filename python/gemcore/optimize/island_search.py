"""Algorithm 1: a meta island, and anchor islands generated from the archive."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats
from gemcore.optimize.box import Box
from gemcore.optimize.collinearity import Support
from gemcore.regress.archive import Elite
from gemcore.regress.models.mean_function import WeightedMean
from gemcore.regress.regimes import RegimeTracker

Bounded: TypeAlias = tuple[WeightedMean, float, float]
"""A function, and the lowest and highest values that it may have."""


@dataclass(frozen=True)
class Goal:
    """What an island minimises. cpp/gemcore/search/goal.hpp defines the fields."""

    objective: WeightedMean
    limits: list[Bounded] = field(default_factory=list)
    constraints: Callable[[Floats], Floats] | None = None
    supports: list[Support] = field(default_factory=list)
    anchor: Floats = field(default_factory=lambda: np.empty(0))
    pull: Floats = field(default_factory=lambda: np.empty(0))


@dataclass(frozen=True)
class Plan:
    """One search. The meta island begins at `starts`, and at random where those are too few."""

    goal: Goal
    box: Box
    starts: Floats | None = None
    axes: Floats | None = None
    """If given, the best point then descends along these rows."""
    keeps_to_plane: bool = False
    """Whether every point is to lie on the plane of the `starts`."""


class Found(NamedTuple):
    best: Floats
    trace: Floats
    """Each generation's best point."""
    violation: float
    """Of the last of those."""


def search(tracker: RegimeTracker, plan: Plan, rng: np.random.Generator, threads: int) -> Found:
    parameters = tracker.parameters
    size, extra = divmod(parameters.population, parameters.islands)
    goals, populations = [plan.goal], [plan.box.uniform(size + extra, rng)]
    if plan.starts is not None:
        count = size + extra if plan.keeps_to_plane else min(len(plan.starts), size + extra)
        populations[0][:count] = np.resize(plan.starts, (count, len(plan.box.lower)))
    replays = parameters.replay and tracker.clock and not plan.keeps_to_plane
    anchors = itertools.cycle(_anchors(tracker) if replays else [])
    for goal, elite in itertools.islice(anchors, parameters.islands - 1):
        points = np.zeros((size, len(plan.box.lower)))
        draws = rng.standard_normal((size, len(elite.factor))).T.copy()
        # Not NumPy's product, whose threads would go on spinning through the search.
        points[:, : len(elite.mean)] = elite.mean + core.cross_products(draws, elite.factor)
        goals.append(goal)
        populations.append(points)
    trace, violation, _ = core.search_islands(
        goals,
        populations,
        plan.box,
        parameters.generations,
        parameters.migration_interval,
        parameters.scale,
        # Mutation alone keeps the ties among settings; crossover would break them.
        1.0 if plan.goal.supports or plan.keeps_to_plane else parameters.crossover,
        int(rng.bit_generator.random_raw()),
        threads,
    )
    best = trace[-1]
    if plan.axes is not None:
        best = core.conjugate_gradients(plan.goal, plan.box, best, plan.axes, iterations=10)
    return Found(best, trace, violation)


def _anchors(tracker: RegimeTracker) -> list[tuple[Goal, Elite]]:
    """The most relevant regimes; while there are fewer than P, the present one joins them."""
    regimes = [tracker.archive[position] for position in tracker.relevant]
    anchors = [(regime.network, regime.elite) for regime in regimes]
    if len(anchors) < tracker.parameters.anchors:
        anchors.append((tracker.network, Elite.of(tracker.rows)))
    return [(Goal(WeightedMean.of(network)), elite) for network, elite in anchors]
