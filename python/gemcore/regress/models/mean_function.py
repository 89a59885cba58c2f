"""What every surrogate comes to once it is fitted, so that one kernel evaluates them all."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats, Ints

_NO_WARP, _ALONE = np.array([0.0, 1.0, 1.0, 1.0]), np.ones(1)
_NO_PARTS: dict[str, Any] = {
    **dict.fromkeys(("metric", "sharpness", "weights"), np.empty(0)),
    **dict.fromkeys(("centres", "powers", "cross", "bowls"), np.empty((0, 0))),
}


class Series(NamedTuple):
    """cpp/gemcore/basis/chebyshev.hpp defines the fields."""

    terms: Ints
    coefficients: Floats
    doubt: Floats = np.empty((0, 0))
    caution: float = 0.0


class MeanFunction(NamedTuple):
    """The arrays that the core evaluates. cpp/gemcore/regress/mean_function.hpp defines them."""

    shift: Floats
    scale: Floats
    warp: Floats
    offset: float
    metric: Floats
    centres: Floats
    sharpness: Floats
    weights: Floats
    powers: Floats
    cross: Floats
    bowls: Floats
    series: Series | None = None

    @classmethod
    def of(cls, shift: Floats, scale: Floats, offset: float, **parts: Any) -> MeanFunction:
        """With no warp, and only the `parts` that are named."""
        return cls(shift, scale, _NO_WARP, offset, **_NO_PARTS | parts)

    @classmethod
    def from_cache(cls, cache: Fields, width: int) -> MeanFunction:
        function = cls(**cache.tree)
        function(np.zeros((1, width)))  # the core checks the shapes
        return function

    def cache(self) -> Tree:
        return self._asdict()

    def __call__(self, x: Floats, threads: int = 1, tolerance: float = 0.0) -> Floats:
        """An error of `tolerance`, before the warp is undone, may allow single precision."""
        values: Floats = core.evaluate_functions([self], x, threads, tolerance)[0]
        return values


def evaluate(functions: Sequence[MeanFunction], x: Floats, threads: int = 1) -> Floats:
    """A row of predictions for each function."""
    return core.evaluate_functions(functions, x, threads)


class WeightedMean(NamedTuple):
    """Of mean functions, of which the first gives the units."""

    members: list[MeanFunction]
    weights: Floats
    unit: float
    """The standard deviation of the outcome, under the first member's warp."""

    @classmethod
    def of(cls, function: MeanFunction) -> WeightedMean:
        return cls([function], _ALONE, 1.0)

    def __call__(self, x: Floats, threads: int = 1) -> Floats:
        return core.evaluate_weighted_mean(self, x, threads)

    def errors(self, x: Floats, y: Floats, threads: int = 1, tolerance: float = 0.0) -> Floats:
        """In the model's units. `tolerance` is as for a `MeanFunction`."""
        predicted = core.evaluate_weighted_mean(self, x, threads, tolerance)
        return np.minimum(np.maximum((y - predicted) / self.unit_at(predicted), -1e50), 1e50)

    def unit_at(self, y: Floats) -> Floats:
        """What `unit` comes to in the outcome's own units, where the outcome is `y`."""
        return max(self.unit, 1e-12) / core.warp_slope(self.members[0].warp, y)
