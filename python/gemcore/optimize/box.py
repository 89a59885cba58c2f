"""The box that a search moves in."""

from typing import NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats
from gemcore.optimize.request import Request
from gemcore.optimize.space import Space


class Box(NamedTuple):
    """Context columns have equal ends. The core snaps integers and categories as it scores."""

    lower: Floats
    upper: Floats
    integers: list[int]
    categories: list[list[int]]

    @classmethod
    def around(cls, space: Space, request: Request, low: Floats, high: Floats) -> Box:
        """The part of the request's bounds that is nearest to the range from `low` to `high`."""
        lower = np.minimum(np.maximum(low, request.lower), request.upper)
        upper = np.minimum(np.maximum(high, request.lower), request.upper)
        variables = space.variables
        categories = [v.columns for v in variables if v.categories is not None]
        if core.count_missing(lower + upper):
            for variable in variables:
                if np.isnan((lower + upper)[variable.columns]).any():
                    raise ValueError(f"no row so far has a value for {variable.name!r}")
        if context := space.context.all_inputs:
            lower[context] = upper[context] = request.point[context]
        if integers := space.grid_columns:
            # Nearly half a step beyond each end gives the ends their share of a rounded range.
            allowed = np.ceil(request.lower[integers]), np.floor(request.upper[integers])
            lower[integers] = np.clip(np.rint(lower[integers]), *allowed) - 0.49
            upper[integers] = np.clip(np.rint(upper[integers]), *allowed) + 0.49
        return cls(lower, upper, integers, categories)

    @property
    def category_columns(self) -> list[int]:
        return [column for columns in self.categories for column in columns]

    @property
    def axes(self) -> Floats:
        """A step along each setting that can take any value."""
        return self.along(np.diag(self.upper - self.lower) / 3)

    def along(self, directions: Floats) -> Floats:
        """What is left of the directions when whole numbers and categories are held."""
        steps = directions.copy()
        steps[:, self.integers + self.category_columns] = 0
        return np.asarray(steps[steps.any(axis=1)])

    def uniform(self, count: int, rng: np.random.Generator) -> Floats:
        return self.lower + (self.upper - self.lower) * rng.random((count, len(self.lower)))
