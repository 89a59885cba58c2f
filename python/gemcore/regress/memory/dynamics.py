"""Dead time and lag: how late and how slowly each input reaches the outcome."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checks import Bools, Floats
from gemcore.regress.memory.basis import Basis, Roles

LONGEST_DELAY = 256  # rows
_DEAD_TIMES = (*range(13), 14, 16, 18, 20, 24, 28, 32, 40, 48, 56, 64, 80, 96, 128)
_TIME_CONSTANTS = (0, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128)
# In log-likelihood. Dozens of values are tried, and one of them is always a little better.
_PRICE = 7.0
_USUAL_DELAY = 16  # rows
_MOST_SEPARATE = 12  # variables that may each have their own


class Dynamics(NamedTuple):
    """In rows, by column."""

    dead_time: Floats
    time_constant: Floats

    @classmethod
    def stated(cls, roles: Roles, otherwise: "Dynamics | None" = None) -> "Dynamics":
        known = np.zeros((2, len(roles.variable)))
        if otherwise:
            known[:, : len(otherwise.dead_time)] = otherwise
            # A new category has those of its variable's first.
            _, firsts, which = np.unique(roles.variable, return_index=True, return_inverse=True)
            known = known[:, firsts[which]]
        given = np.array([roles.dead_time, roles.time_constant])
        return cls(*np.where(np.isnan(given), known, given))

    @property
    def settling(self) -> Floats:
        """The rows until 95% of a step has arrived."""
        return self.dead_time + 3 * self.time_constant

    def features(self, basis: Basis, u: Floats, time: Floats, first: int, last: Floats) -> Floats:
        """A product of two inputs lags as its first does."""
        lags = self.time_constant[basis.inputs[:, 0]]
        return core.lagged_features(u, time, first, basis.terms, self.dead_time, lags, last)

    def with_values(
        self, roles: Roles, columns: Bools, dead_time: float, time_constant: float
    ) -> "Dynamics":
        values = np.where(columns, np.array([[dead_time], [time_constant]]), np.array(self))
        given = np.array([roles.dead_time, roles.time_constant])
        return Dynamics(*np.where(np.isnan(given), values, given))


def estimate_dynamics(
    misfit: Callable[[Dynamics], float], roles: Roles, start: Dynamics, rows: int
) -> Dynamics:
    """Search for those of all settings together, of all context, and then of each variable.

    `misfit` is minus a log-likelihood. Values change only for a gain that chance would not give.
    """
    costs: dict[bytes, float] = {}

    def cost(dynamics: Dynamics) -> float:
        values = np.array(dynamics)
        if (key := values.tobytes()) not in costs:
            different = {
                (role, *pair)
                for role, pair in zip(roles.is_setting, values.T, strict=True)
                if pair.any()
            }
            mixed = sum(len({bool(pair.any()) for pair in values.T[side]}) > 1 for side in sides)
            costs[key] = misfit(dynamics) + _PRICE * (sum(map(_rarity, different)) + mixed / 2)
        return costs[key]

    def improved(best: Dynamics, columns: Bools) -> Dynamics:
        def at(dead_time: float, time_constant: float) -> Dynamics:
            return best.with_values(roles, columns, dead_time, time_constant)

        first = int(columns.argmax())
        dead_times = [d for d in _DEAD_TIMES if d <= rows / 8]
        lags = [lag for lag in _TIME_CONSTANTS if lag <= rows / 8]
        pair = float(best.dead_time[first]), float(best.time_constant[first])
        # A lag blurs the effect over several rows, which lets a coarse grid find it.
        coarse = [(d, d // 4) for d in dead_times[4::2]] + [(d, 0) for d in dead_times[:4]]
        pair = min([pair, *coarse, *((0, lag) for lag in lags[2::3])], key=lambda p: cost(at(*p)))
        while pair != (0, 0):
            nearby = [
                (d, lag) for d in _around(pair[0], rows) for lag in _neighbours(lags, pair[1])
            ]
            if (found := min([pair, *nearby], key=lambda p: cost(at(*p)))) == pair:
                break
            pair = found
        return at(*pair) if cost(at(*pair)) < cost(best) - 1 else best

    is_free = np.isnan(roles.dead_time + roles.time_constant)
    sides = [side for side in (roles.is_setting, ~roles.is_setting) if (side & is_free).any()]
    best = start
    for side in sides:
        best = improved(best, side)
    for side in sides:
        variables = np.unique(roles.variable[side])
        # Context is only worth telling apart once it has shown some dynamics.
        if 1 < len(variables) <= _MOST_SEPARATE and (side is sides[0] or best.settling[side].any()):
            for variable in variables:
                best = improved(best, roles.variable == variable)
    return best


def _rarity(entry: tuple[bool, float, float]) -> float:
    """A long delay of a slow input can mimic almost anything, so it needs more evidence."""
    _, dead_time, time_constant = entry
    return 1 + math.log1p((dead_time + time_constant) / _USUAL_DELAY)


def _around(dead_time: float, rows: int) -> list[float]:
    step = math.ceil(dead_time / 16)
    near = {dead_time + change for change in (-2 * step, -1, 0, 1, 2 * step)}
    return sorted(d for d in near if 0 <= d <= min(rows / 8, LONGEST_DELAY))


def _neighbours(grid: list[float], value: float) -> list[float]:
    at = int(np.abs(np.array(grid) - value).argmin())
    return grid[max(at - 1, 0) : at + 2]
