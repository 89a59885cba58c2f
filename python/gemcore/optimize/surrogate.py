"""What surrogates are fitted from, and what they come to."""

from dataclasses import dataclass

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import stored
from gemcore.checks import Bools, Floats, Ints
from gemcore.optimize.parameters import GemParameters
from gemcore.optimize.rows import Rows, without_wild
from gemcore.optimize.summary import Summary
from gemcore.optimize.surface import Surface

_WHOLE = np.ones(1)
_USUAL_BATCH = 50
_SUSPECT_SHARE = 0.2  # of a column's variance, in one row


@stored("optimize.Blend")
@dataclass(frozen=True)
class Blend:
    """A weighted mean of surfaces. The last is always GeM-EA's network."""

    members: list[Surface]
    weights: Floats
    unit: float
    """The standard deviation of the outcome, under the first member's warp."""

    @classmethod
    def of(cls, network: Surface) -> "Blend":
        return cls([network], _WHOLE, 1.0)

    def __call__(self, x: Floats, threads: int = 1) -> Floats:
        return core.evaluate_blend(self, x, threads)

    def errors(self, x: Floats, y: Floats, threads: int = 1) -> Floats:
        """In the blend's units."""
        predicted = self(x, threads)
        return np.minimum(np.maximum((y - predicted) / self.unit_at(predicted), -1e50), 1e50)

    def unit_at(self, y: Floats) -> Floats:
        """What `unit` comes to in the outcome's own units, where the outcome is `y`."""
        return max(self.unit, 1e-12) / core.warp_slope(self.members[0].warp, y)


@stored("optimize.Sample")
@dataclass(frozen=True)
class Sample:
    """The rows that one target is fitted to, newest first: the regime's own, then borrowed ones."""

    x: Floats
    y: Floats
    source: Floats
    """0 for the regime's own rows; borrowed rows are numbered by the regime that they came from."""
    staleness: Floats
    """The share of y's variance by which a row's regime differs from the present one."""

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, which: slice | Ints | Bools) -> "Sample":
        return Sample(self.x[which], self.y[which], self.source[which], self.staleness[which])

    def without_wild_inputs(self) -> "Sample":
        """One spike in a column would squeeze all its other values together."""
        columns = Summary.of(self.x)
        farthest = np.maximum(columns.high - columns.mean, columns.mean - columns.low)
        suspects = farthest**2 > _SUSPECT_SHARE * columns.present * columns.spread**2
        kept = np.ones(len(self), dtype=bool)
        for column in self.x.T[suspects & (columns.spread > 0)]:
            kept &= without_wild(column) | np.isnan(column)
        return self if kept.all() or not kept.any() else self[kept]


@dataclass(frozen=True)
class Occasion:
    """The circumstances of one fit."""

    parameters: GemParameters
    related: list[Rows]
    """The rows of the most relevant earlier regimes."""
    box: Floats
    """The width of each column's bounds; infinite if it has none."""
    new_rows: int
    """Since the last fit."""
    changed: bool
    """Whether a new regime has just begun."""
    seed: int
    threads: int

    @property
    def novelty(self) -> float:
        """From 0 to 1: how much there is to learn, and so how hard to work."""
        return min(self.new_rows / _USUAL_BATCH, 1)

    @property
    def chance(self) -> float:
        """A number from 0 to 1, spread evenly over the fits, for work that is done now and then."""
        return (self.seed * 0x9E3779B97F4A7C15 % 2**64) / 2**64
