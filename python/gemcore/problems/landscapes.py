"""What the drifting landscapes share: how their rows are drawn and handed out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gemcore.checks import Floats, check_choice, check_integer

PROTOCOLS = ("published", "fresh")
BATCH_ROWS = 50
_DESIGN_ROWS = 200
_FRESH_NOISE = 0.05


@dataclass(frozen=True)
class Landscape:
    """The function to minimise in one environment. It takes a point or rows of points."""

    function: Callable[[Floats], Floats]
    minimum: float

    def __call__(self, x: ArrayLike) -> Floats:
        points = np.asarray(x, dtype=float)
        return self.function(np.atleast_2d(points)).reshape(points.shape[:-1])

    def error(self, x: ArrayLike) -> Floats:
        """How far above the minimum `x` is."""
        return self(x) - self.minimum


@dataclass(frozen=True)
class Batch:
    """Rows for an optimiser (`X`, `y`), and what only a judge may see."""

    X: Floats
    y: Floats
    environment: int
    last: bool
    landscape: Landscape


class DriftingProblem(ABC):
    """A sequence of landscapes on the box [-half_width, half_width] in each dimension."""

    def __init__(self, dimension: int, half_width: float, environments: int, seed: int) -> None:
        self.dimension = check_integer("dimension", dimension, 1)
        self.environments = check_integer("environments", environments, 1)
        self.half_width = half_width
        self.seed = seed
        self.bounds = [(-half_width, half_width)] * dimension

    @abstractmethod
    def landscapes(self) -> Iterator[Landscape]:
        """One for each environment. An unchanged environment repeats the same object."""

    def batches(self, protocol: str = "fresh", seed: int = 0) -> Iterator[Batch]:
        """Batches of 50 rows.

        "published" evaluates one Latin hypercube of 200 points again in each environment. "fresh"
        draws new points for each batch, with 5% noise and environments of 2 to 8 batches.
        """
        check_choice("protocol", protocol, PROTOCOLS)
        rng = np.random.default_rng([seed, 1])
        strata = np.tile(np.arange(_DESIGN_ROWS)[:, None], self.dimension)
        design = (rng.permuted(strata, axis=0) + rng.random(strata.shape)) / _DESIGN_ROWS
        for environment, landscape in enumerate(self.landscapes()):
            if protocol == "published":
                unit, noise = rng.permutation(design), 0.0
            else:
                unit = rng.random((BATCH_ROWS * rng.integers(2, 9), self.dimension))
                noise = _FRESH_NOISE
            X = self.half_width * (2 * unit - 1)
            y = landscape(X) * (1 + noise * rng.standard_normal(len(X)))
            for start in range(0, len(X), BATCH_ROWS):
                rows = slice(start, start + BATCH_ROWS)
                yield Batch(X[rows], y[rows], environment, rows.stop == len(X), landscape)
