"""Algorithm 1: a meta island, and anchor islands generated from the archive."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats
from gemcore.optimize.box import Box
from gemcore.optimize.collinearity import Support
from gemcore.regress.archive import elite_of
from gemcore.regress.models.mean_function import MeanFunction, WeightedMean
from gemcore.regress.parameters import GemParameters
from gemcore.regress.regimes import RegimeTracker

_NO_POINTS = np.empty((0, 0))

type Bounded = tuple[WeightedMean, float, float]
"""A function, and the lowest and highest values that it may have."""


class Goal(NamedTuple):
    """What an island minimises. cpp/gemcore/search/goal.hpp defines the fields."""

    objective: WeightedMean
    limits: Sequence[Bounded] = ()
    constraints: Callable[[Floats], Floats] | None = None
    supports: Sequence[Support] = ()
    anchor: Floats = np.empty(0)
    pull: Floats = np.empty(0)


class Plan(NamedTuple):
    """One search. The meta island begins at `starts`, and at random where those are too few."""

    goal: Goal
    box: Box
    starts: Floats | None = None
    axes: Floats | None = None
    """If given, the best point then descends along these rows."""
    keeps_to_plane: bool = False
    """Whether every point is to lie on the plane of the `starts`."""
    tolerance: float = 0.0
    """A lone island stops once it spans less than this share of each side of the box."""


class Found(NamedTuple):
    best: Floats
    trace: Floats
    """Each generation's best point."""
    violation: float
    """Of the last of those."""


class FirstPopulation(NamedTuple):
    """cpp/gemcore/search/islands.hpp defines the fields."""

    size: int
    given: Floats = _NO_POINTS
    elite: Floats = _NO_POINTS


def search(tracker: RegimeTracker, plan: Plan, seed: int, threads: int) -> Found:
    parameters = tracker.parameters
    size, extra = divmod(parameters.population, parameters.islands)
    given = _NO_POINTS if plan.starts is None else plan.starts[: size + extra]
    if plan.keeps_to_plane:
        given = np.resize(given, (size + extra, given.shape[1]))
    goals, populations = [plan.goal], [FirstPopulation(size + extra, given)]
    replays = parameters.replay and tracker.clock and not plan.keeps_to_plane
    anchors = itertools.cycle(_anchors(tracker) if replays else [])
    for network, elite in itertools.islice(anchors, parameters.islands - 1):
        goals.append(Goal(WeightedMean.of(network)))
        populations.append(FirstPopulation(size, elite=elite))
    trace, violation, _ = core.search_islands(
        goals,
        populations,
        plan.box,
        parameters.generations,
        parameters.migration_interval,
        parameters.scale,
        # Mutation alone keeps the ties among settings; crossover would break them.
        1.0 if plan.goal.supports or plan.keeps_to_plane else parameters.crossover,
        # Whoever asks for more generations than usual gets them all.
        plan.tolerance if parameters.generations <= GemParameters.generations else 0,
        seed,
        threads,
    )
    best = trace[-1]
    if plan.axes is not None:
        best = core.conjugate_gradients(plan.goal, plan.box, best, plan.axes, iterations=10)
    return Found(best, trace, violation)


def _anchors(tracker: RegimeTracker) -> list[tuple[MeanFunction, Floats]]:
    """The most relevant regimes; while there are fewer than P, the present one joins them."""
    regimes = [tracker.archive[position] for position in tracker.relevant]
    anchors = [(regime.network, regime.elite) for regime in regimes]
    if len(anchors) < tracker.parameters.anchors:
        anchors.append((tracker.network, elite_of(tracker.rows)))
    return anchors
