"""The search for a recommendation: a meta island, and anchor islands replayed from the archive."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats
from gemcore.optimize.archive import Elite
from gemcore.optimize.request import Request
from gemcore.optimize.space import Space
from gemcore.optimize.support import Support
from gemcore.optimize.surface import Surface
from gemcore.optimize.tracker import Tracker
from gemcore.optimize.variables import CategoricalVariable, NumericVariable

_NOTHING = np.empty(0)
_ONE = np.ones(1)


@dataclass(frozen=True)
class Goal:
    """What an island minimises. cpp/gemcore/goal.hpp gives the meaning of the fields."""

    members: list[Surface]
    weights: Floats
    anchor: Floats = field(default_factory=lambda: _NOTHING)
    pull: Floats = field(default_factory=lambda: _NOTHING)
    limits: list[tuple[Surface, float, float]] = field(default_factory=list)
    support: Support | None = None
    constraints: Callable[[Floats], Floats] | None = None


@dataclass(frozen=True)
class Box:
    lower: Floats
    upper: Floats
    integers: list[int]
    categories: list[list[int]]

    @classmethod
    def around(cls, space: Space, request: Request, low: Floats, high: Floats) -> "Box":
        """The part of the request's bounds that is nearest to the range from `low` to `high`."""
        lower = np.minimum(np.maximum(low, request.lower), request.upper)
        upper = np.minimum(np.maximum(high, request.lower), request.upper)
        context = space.context.columns
        lower[context] = upper[context] = request.point[context]
        variables = space.settings.variables
        integers = [v.column for v in variables if isinstance(v, NumericVariable) and v.whole]
        if integers:
            # Half a step beyond each end gives the ends their fair share of a rounded range.
            allowed = np.ceil(request.lower[integers]), np.floor(request.upper[integers])
            lower[integers] = np.clip(np.rint(lower[integers]), *allowed) - 0.49
            upper[integers] = np.clip(np.rint(upper[integers]), *allowed) + 0.49
        categories = [v.columns for v in variables if isinstance(v, CategoricalVariable)]
        for variable in variables:
            if not variable.columns or np.isnan(lower[variable.columns]).any():
                raise ValueError(f"no row so far has a value for {variable.name!r}")
        return cls(lower, upper, integers, categories)

    def uniform(self, count: int, rng: np.random.Generator) -> Floats:
        return self.lower + (self.upper - self.lower) * rng.random((count, len(self.lower)))


def search(
    tracker: Tracker,
    goal: Goal,
    box: Box,
    starts: Floats | None,
    rng: np.random.Generator,
    threads: int,
) -> tuple[Floats, float]:
    """Algorithm 1. Returns each generation's best point, and the last one's violation.

    The meta island begins at `starts`, and at random points where those are too few.
    """
    parameters = tracker.parameters
    size, extra = divmod(parameters.population, parameters.islands)
    goals, populations = [goal], [box.uniform(size + extra, rng)]
    if starts is not None:
        populations[0][: len(starts)] = starts[: size + extra]
    for network, elite in itertools.islice(
        itertools.cycle(_anchors(tracker)), parameters.islands - 1
    ):
        points = box.uniform(size, rng)
        draws = rng.standard_normal((size, len(elite.factor)))
        points[:, : len(elite.mean)] = elite.mean + draws @ elite.factor
        goals.append(Goal([network], _ONE))
        populations.append(points)
    trace, violation, _ = core.search_islands(
        goals,
        populations,
        box,
        parameters.generations,
        parameters.migration_interval,
        parameters.scale,
        # Mutation alone keeps ties among settings; crossover would break them.
        1.0 if goal.support else parameters.crossover,
        int(rng.integers(2**63)),
        threads,
    )
    return trace, violation


def _anchors(tracker: Tracker) -> list[tuple[Surface, Elite]]:
    """The most relevant regimes; while there are fewer than P, the present one stands in."""
    regimes = [tracker.archive[position] for position in tracker.relevant]
    anchors = [(regime.network, regime.elite) for regime in regimes]
    if len(anchors) < tracker.parameters.anchors:
        anchors.append((tracker.network.surface, Elite.of(tracker.rows.x, tracker.rows.y[:, 0])))
    return anchors
