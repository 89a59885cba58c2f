"""Dead time and lag: how late and how slowly each input reaches the outcome."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checks import Bools, Floats
from gemcore.regress.memory.basis import Basis, Roles

LONGEST_DELAY = core.LONGEST_DELAY  # rows
_DEAD_TIMES = (*range(13), 14, 16, 18, 20, 24, 28, 32, 40, 48, 56, 64, 80, 96, 128)
_TIME_CONSTANTS = (0, 0.5, 1, 1.5, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 48, 64, 128)
# In log-likelihood. Dozens of values are tried, and one of them is always a little better.
_PRICE = 7.0
_USUAL_DELAY = 16  # rows
_HINT = 4.2  # a z-score
_STICKINESS = 2.0  # likewise, to replace the present values
_MOST_SEPARATE = 12  # variables that may each have their own
_NO_OUTCOME = np.empty(0)


type Pair = tuple[float, float]  # a dead time and a time constant


class Dynamics(NamedTuple):
    """In rows, by column."""

    dead_time: Floats
    time_constant: Floats

    @classmethod
    def stated(cls, roles: Roles, otherwise: Dynamics | None = None) -> Dynamics:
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

    def features(
        self,
        basis: Basis,
        u: Floats,
        time: Floats,
        first: int,
        last: Floats,
        y: Floats = _NO_OUTCOME,
        threads: int = 1,
    ) -> Floats:
        """A product of two inputs lags as its first does. `y` becomes the last column."""
        lags = self.time_constant[basis.inputs[:, 0]]
        return core.lagged_features(
            u, time, first, basis.terms, self.dead_time, lags, last, y, threads
        )


type Misfits = Callable[[Floats, bool], Floats]
"""Minus the log-likelihood of each of a stack of `Dynamics`: with the settings, or as if those had
no effect."""


def estimate_dynamics(
    misfits: Misfits, roles: Roles, start: Dynamics, rows: int, share: float
) -> Dynamics:
    """Search for those of all settings together, of all context, and then of each variable.

    Values change only for a gain that chance would not give. The `rows` may be only a `share` of
    those that `start` came from, and then need show less for it.
    """
    is_free = np.isnan(roles.dead_time + roles.time_constant)
    sides = [side for side in (roles.is_setting, ~roles.is_setting) if (side & is_free).any()]
    search, best = _Search(misfits, roles, sides, start, rows, share), start
    for side in sides:
        best = search.improved(best, side)
    for side in sides:
        variables = np.unique(roles.variable[side])
        # Context is only worth telling apart once it has shown some dynamics.
        if 1 < len(variables) <= _MOST_SEPARATE and (side is sides[0] or best.settling[side].any()):
            for variable in variables:
                best = search.improved(best, roles.variable == variable)
    return best


@dataclass
class _Search:
    misfits: Misfits
    roles: Roles
    sides: list[Bools]
    start: Dynamics
    rows: int
    share: float
    known: dict[bytes, float] = field(default_factory=dict)
    """The misfits so far, with the settings."""

    def improved(self, best: Dynamics, columns: Bools) -> Dynamics:
        """With better values for these columns, or as it is."""
        stated = np.array([self.roles.dead_time, self.roles.time_constant])
        is_free = np.isnan(stated)
        others = np.where(is_free, best, stated)

        def at(pairs: list[Pair]) -> Floats:
            return np.where(columns & is_free, np.array(pairs, float)[:, :, None], others)

        def likeliest(pairs: list[Pair]) -> Pair:
            # No dynamics at all is always a finalist, and costs least when judged with others.
            misfits = self._judged(at([*pairs, (0, 0)]))
            return pairs[int(np.argmin(misfits[:-1] + [_PRICE * _rarity(own) for own in pairs]))]

        dead_times = [d for d in _DEAD_TIMES if d <= self.rows / 8]
        lags = [lag for lag in _TIME_CONSTANTS if lag <= self.rows / 8]
        # A lag blurs the effect over several rows, which lets a coarse grid find it.
        coarse = [*((d, 0) for d in dead_times[1:4]), *((d, d // 4) for d in dead_times[4::2])]
        coarse += [(d, lag) for lag in lags[2::3] for d in (0, lag // 2)]
        present = _pairs(best, best.settling > 0)
        pair, last = likeliest([*coarse, *present]), None
        while pair != last:
            nearby = [
                (d, lag) for d in _around(pair[0], self.rows) for lag in _neighbours(lags, pair[1])
            ]
            # Dead time and lag can stand in for each other, so other shares of their sum are tried.
            total = sum(pair)
            nearby += [
                (d, _neighbours(lags, total - d, 0)[0])
                for d in dead_times[:: 1 + int(total) // 8]
                if d <= total
            ]
            pair, last = likeliest([pair, *filter(any, nearby)]), pair
        finalists = [best, *(Dynamics(*own) for own in at([(0, 0), *present, pair]))]
        stack = np.array(finalists)
        # Settings that have no effect have no dynamics.
        costs = np.minimum(self._judged(stack), self.misfits(stack, False))
        costs += [self._price(each) for each in finalists]
        costs[0] -= _STICKINESS
        return finalists[costs.argmin()]

    def _judged(self, stack: Floats) -> Floats:
        keys = [own.tobytes() for own in stack]
        if new := {key: at for at, key in enumerate(keys) if key not in self.known}:
            found = self.misfits(stack[list(new.values())], True)
            self.known.update(zip(new, found.tolist(), strict=True))
        return np.array([self.known[key] for key in keys])

    def _price(self, dynamics: Dynamics) -> float:
        price = 0.0
        for side in self.sides:
            pairs, before = _pairs(dynamics, side), _pairs(self.start, side)
            price += sum(_rarity(p) * (self.share if p in before else 1) for p in pairs if any(p))
            price += ((0, 0) in pairs and len(pairs) > 1) / 2
        return _PRICE * price


def _pairs(dynamics: Dynamics, columns: Bools) -> list[Pair]:
    return sorted(set(zip(*np.array(dynamics)[:, columns].tolist(), strict=True)))


def _rarity(pair: Pair) -> float:
    """A long delay of a slow input can mimic almost anything, so it needs more evidence."""
    return 1 + math.log1p(sum(pair) / _USUAL_DELAY)


def _around(dead_time: float, rows: int) -> list[float]:
    step = math.ceil(dead_time / 16)
    near = {dead_time + change for change in (-2 * step, -1, 0, 1, 2 * step)}
    return sorted(d for d in near if 0 <= d <= min(rows / 8, LONGEST_DELAY))


def _neighbours(grid: list[float], value: float, reach: int = 1) -> list[float]:
    gaps = [abs(own - value) for own in grid]
    at = gaps.index(min(gaps))
    return grid[max(at - reach, 0) : at + reach + 1]


def hints_at_delay(u: Floats, errors: Floats) -> bool:
    """Whether errors go with earlier values of inputs that are independent from row to row.

    This takes a hundredth of the time of a search. `errors` are 0 where they are missing.
    """
    features = np.hstack([u, u**2])
    features -= features.mean(axis=0)
    lags = min(_DEAD_TIMES[-1], len(u) // 8)
    size = 128 * math.ceil((len(u) + lags) / 128)  # a large prime factor would slow the transforms
    spectra = np.fft.rfft(features, size, axis=0).conj() * np.fft.rfft(errors, size)[:, None]
    scale = np.sqrt(np.square(features).mean(axis=0) * (errors @ errors)) + 1e-300
    sums = (np.fft.irfft(spectra, size, axis=0)[: lags + 1] / scale).cumsum(axis=0)
    widths = [width for width in (1, 4, 16) if width <= lags]
    return any(np.abs(sums[w:] - sums[:-w]).max() > _HINT * math.sqrt(w) for w in widths)
