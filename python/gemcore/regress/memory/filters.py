"""From logged rows to whitened ones, in which the model is linear and the errors independent."""

import math
from typing import NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checks import Bools, Floats, Ints
from gemcore.regress.memory.basis import Basis
from gemcore.regress.memory.dynamics import Dynamics
from gemcore.regress.memory.noise import FilterState, Noise
from gemcore.regress.memory.tails import Tails
from gemcore.regress.memory.window import Window

NOTHING = np.empty(0)
_SETTLING_LAGS = 5  # time constants, after which a lag has forgotten its start


class Cursor(NamedTuple):
    """Where the filters stand."""

    lagged: Floats = NOTHING
    noise: FilterState = FilterState()
    volatility: float = 1.0


COLD = Cursor()


class Rows(NamedTuple):
    """The informative ones among some rows of a window."""

    values: Floats
    """Features, then the outcome."""
    numbers: Ints
    cursor: Cursor

    def since(self, row: int) -> Rows:
        first = int(self.numbers.searchsorted(row))
        return Rows(self.values[first:], self.numbers[first:], self.cursor)

    def residuals(self, weights: Floats) -> Floats:
        return core.weighted_sums(self.values, np.append(-weights, 1))

    def weighed(self, tails: Tails, weights: Floats) -> Rows:
        """Each scaled, in place, by the root of what it counts for. It takes a fit's `weights`."""
        if tails.is_normal or not len(weights):
            return self
        counts, volatility = tails.weights(self.residuals(weights), self.cursor.volatility)
        np.multiply(self.values, np.sqrt(counts)[:, None], out=self.values)
        return self._replace(cursor=self.cursor._replace(volatility=volatility))


class Filters(NamedTuple):
    basis: Basis
    dynamics: Dynamics
    noise: Noise = Noise()
    tails: Tails = Tails()
    inflation: float = 1.0
    """See `estimate_inflation`."""
    unit: float = 1.0
    """Of the outcome. Weights and sums are held in it."""

    def lagged(
        self,
        window: Window,
        start: int,
        cursor: Cursor = COLD,
        threads: int = 1,
        kept: Bools | None = None,
    ) -> Rows:
        """From row `start` on, through dead time and lag alone. The informative ones are `kept`."""
        first, is_warm = window.place(start), len(cursor.lagged) > 0
        lag = 0 if is_warm else _SETTLING_LAGS * self.dynamics.time_constant.max()
        # Twice the dead time, since rows may come closer together than they usually do.
        lead_in = min(first, math.ceil(2 * self.dynamics.dead_time.max() + 1 + lag))
        u, time = self.basis.scaled(window.x[first - lead_in :]), window.time[first - lead_in :]
        y = window.y[first - lead_in :] / self.unit
        values = self.dynamics.features(
            self.basis, u, time, lead_in * is_warm, cursor.lagged, y, threads
        ).reshape(-1, len(self.basis.terms) + 1)
        if len(values):
            cursor = cursor._replace(lagged=values[-1, :-1].copy())
        values = values[0 if is_warm else lead_in :]
        (used,) = (window.informative if kept is None else kept)[first:].nonzero()
        values = values if len(used) == len(values) else values[used]
        return Rows(values, window.first_row + first + used, cursor)

    def whitened(self, window: Window, start: int, cursor: Cursor = COLD, threads: int = 1) -> Rows:
        values, numbers, cursor = self.lagged(window, start, cursor, threads)
        state = self.noise.whiten(values, window.time[numbers - window.first_row], cursor.noise)
        return Rows(values, numbers, cursor._replace(noise=state))
