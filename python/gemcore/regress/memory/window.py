"""The latest rows as they were logged, from which filters are tuned and sums are redone."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gemcore._native import core
from gemcore.checks import Bools, Floats
from gemcore.data.observations import widened
from gemcore.data.summary import Summary
from gemcore.regress.losses import ordinary_range

WINDOW_ROWS = 4096
FIRST_ROWS = 8  # that speak for a new regime while it has not settled
_LEAD_IN = 512  # earlier rows that filters need to settle
_SLOW = 0.5  # the correlation of an input with its last value
_LEAST_ROWS = 10


@dataclass(frozen=True)
class Window:
    """Oldest first. Rows whose outcome is missing are kept, since their inputs have effects."""

    x: Floats
    y: Floats
    time: Floats
    end: int = 0
    """How many rows there have been in all. Rows are numbered from 0."""
    regime_start: int = 0
    effects_start: int = 0
    """The row since which the settings have had their present effects, perhaps in other regimes."""
    leap: int = 0
    """The row of the last jump so large that filters, tuned across it, would take it for noise."""
    settled: int = 0
    """The row by which the last change has come through the lag. Until then no model fits."""

    @property
    def first_row(self) -> int:
        return self.end - len(self.y)

    @property
    def tuning_start(self) -> int:
        return max(self.effects_start, self.leap, self.end - WINDOW_ROWS)

    def place(self, row: int) -> int:
        """Where that row is, or the first one kept after it."""
        return max(row - self.first_row, 0)

    def row_at(self, time: float) -> int:
        return int(self.time.searchsorted(time)) + self.first_row

    @cached_property
    def regime(self) -> slice:
        return slice(max(self.place(self.regime_start), len(self.y) - WINDOW_ROWS), None)

    def until(self, row: int) -> Window:
        x, y, time = (part[: self.place(row)] for part in (self.x, self.y, self.time))
        return replace(self, x=x, y=y, time=time, end=row)

    def extended(self, x: Floats, y: Floats, time: Floats) -> Window:
        kept = slice(-WINDOW_ROWS - _LEAD_IN, None)
        if self.end - self.effects_start < WINDOW_ROWS:
            kept = slice(self.place(self.effects_start - _LEAD_IN), None)
        old = widened(self.x[kept], x.shape[1])
        parts = zip(
            (old, self.y[kept], self.time[kept]), (self._filled(old, x), y, time), strict=True
        )
        x, y, time = map(np.concatenate, parts)
        return replace(self, x=x, y=y, time=time, end=self.end + len(x) - len(old))

    @cached_property
    def ordinary(self) -> tuple[float, float]:
        """The range of the regime's outcomes, without outliers and losses."""
        return ordinary_range(self.x[self.regime], self.y[self.regime])

    @cached_property
    def has_ties(self) -> bool:
        y = self.y[self.regime]
        return bool(core.has_ties(y[(self.ordinary[0] <= y) & (y <= self.ordinary[1])]))

    @cached_property
    def informative(self) -> Bools:
        """Rows with an ordinary outcome, but for repeats of a point that always reads the same."""
        usable = (self.ordinary[0] <= self.y) & (self.y <= self.ordinary[1])
        own = self.regime
        first, repeat = core.find_repeats(core.row_keys(self.x[own]))
        if repeat.any() and not self.has_ties:
            varies = np.bincount(first, self.y[own] != self.y[own][first]) > 0
            usable[own] &= (repeat == 0) | varies[first]
        usable[own.start : min(self.place(self.settled), max(len(usable) - FIRST_ROWS, 0))] = False
        return usable

    @property
    def is_seasoned(self) -> bool:
        """Whether the present effects have lasted a full window, and not by repeating readings."""
        own = self.regime
        return self.end - self.effects_start >= WINDOW_ROWS and bool(
            2 * self.informative[own].sum() > np.count_nonzero(~np.isnan(self.y[own]))
        )

    def _filled(self, old: Floats, x: Floats) -> Floats:
        """A missing value of a slow input is its last one, and of any other input its mean."""
        if not core.count_missing(x):
            return x
        both = np.concatenate([old[-_LEAD_IN:], x])
        for column in both.T:
            present = ~np.isnan(column)
            if present.any() and not present.all():
                values = column[present]
                last = np.maximum(present.cumsum() - 1, 0)
                column[:] = (
                    values[last]
                    if moves_slowly(values[:, None])
                    else np.where(present, column, values.mean())
                )
        return both[-len(x) :]


def moves_slowly(x: Floats) -> bool:
    """Whether some column is much like its last value, as in a plant and unlike in a design."""
    if len(x) < _LEAST_ROWS:
        return False
    steps = x[1:] - x[:-1]
    squares, variances = np.einsum("ij,ij->j", steps, steps) / len(steps), Summary.of(x).spread ** 2
    return bool((squares < 2 * (1 - _SLOW - 1 / math.sqrt(len(x))) * variances).any())
