"""What both methods' models of one target offer, and what they are fitted from."""

import itertools
from dataclasses import dataclass

from gemcore._native import core
from gemcore.checkpoint import stored
from gemcore.checks import Bools, Floats, Ints
from gemcore.optimize.parameters import GemParameters
from gemcore.optimize.rows import Rows
from gemcore.optimize.surface import Surface, evaluate


@stored("optimize.Blend")
@dataclass(frozen=True)
class Blend:
    """A weighted mean of surfaces."""

    members: list[Surface]
    weights: Floats
    unit: float
    """The standard deviation of the outcome, under the first member's warp."""

    def __call__(self, x: Floats, threads: int = 1) -> Floats:
        used = self.used()
        return used.weights @ evaluate(used.members, x, threads)

    def used(self) -> "Blend":
        """Without the members that have no weight."""
        members = list(itertools.compress(self.members, self.weights))
        return Blend(members, self.weights[self.weights > 0], self.unit)

    def unit_at(self, y: Floats) -> Floats:
        """What `unit` comes to in the outcome's own units, where the outcome is `y`."""
        return self.unit / core.warp_slope(self.members[0].warp, y)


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


@dataclass(frozen=True)
class Occasion:
    """The circumstances of one fit."""

    parameters: GemParameters
    related: list[Rows]
    """The rows of the most relevant earlier regimes."""
    units: Floats
    """The range of each column."""
    new_rows: int
    changed: bool
    """Whether the rows of the last fit no longer count."""
    seed: int
    threads: int
