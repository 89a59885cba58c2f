"""What the simulated plants share. Their truth is known, so advice on them can be scored."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gemcore.checks import Bools, Floats

type Limits = dict[Hashable, tuple[float | None, float | None]]


class Readings(NamedTuple):
    """Of some rows. A plant's log would hold the first three."""

    cost: Floats
    context: Floats
    outcomes: dict[str, Floats]
    regret: Floats
    """By how much the settled cost is above the least that the limits allow."""
    over_limit: Bools


class Plant(ABC):
    """A process with a cost to minimise. Operators run its first `history` rows.

    Attributes
    ----------
    bounds, limits
        As `StreamOptimizer` and its `recommend` take them.
    context, operators
        For each of the `rows`: what cannot be set, and the settings that operators would choose.
    row
        The number of rows that have been run.
    """

    rows: ClassVar[int]
    history: ClassVar[int]
    bounds: ClassVar[dict[str, Any]]
    limits: ClassVar[Limits] = {}
    dead_time: ClassVar[int] = 0
    time_constant: ClassVar[float] = 0

    context: Floats
    operators: Floats
    _noise: Floats

    def __init__(self, seed: int = 0) -> None:
        self.row, self._settled = 0, np.empty(self.rows)
        self._felt = math.nan
        self._draw(np.random.default_rng(seed))

    def run(self, settings: ArrayLike) -> Readings:
        """The next rows, one for each row of `settings`."""
        x = np.atleast_2d(np.asarray(settings, float))
        if x.shape[1:] != (len(self.bounds),):
            raise ValueError(f"settings has shape {x.shape}; it needs {len(self.bounds)} columns")
        if self.row + len(x) > self.rows:
            raise ValueError(f"the plant has only {self.rows - self.row} rows left")
        rows = slice(self.row, self.row + len(x))
        self._settled[rows], regret = self._cost_and_regret(x, rows)
        felt, kept = (
            np.empty(len(x)),
            math.exp(-1 / self.time_constant) if self.time_constant else 0,
        )
        for at in range(len(x)):
            arriving = self._settled[max(self.row + at - self.dead_time, 0)]
            before = self._felt if self.row + at else arriving
            felt[at] = self._felt = kept * before + (1 - kept) * arriving
        self.row = rows.stop
        outcomes, over_limit = self._outcomes(x, rows)
        return Readings(felt + self._noise[rows], self.context[rows], outcomes, regret, over_limit)

    @abstractmethod
    def _draw(self, rng: np.random.Generator) -> None:
        """Set all that is random: the context, the operators' settings and the noise."""

    @abstractmethod
    def _cost_and_regret(self, x: Floats, rows: slice) -> tuple[Floats, Floats]: ...

    def _outcomes(self, x: Floats, rows: slice) -> tuple[dict[str, Floats], Bools]:
        return {}, np.zeros(len(x), bool)


def lingering(rng: np.random.Generator, rows: int, retention: float, std: ArrayLike) -> Floats:
    """A first-order autoregression for each `std`, as a column if there are several."""
    values = rng.normal(size=(rows, *np.shape(std)))
    values[1:] *= math.sqrt(1 - retention**2)
    for row in range(1, rows):
        values[row] += retention * values[row - 1]
    return np.asarray(values * np.asarray(std))
