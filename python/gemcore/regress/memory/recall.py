"""Earlier regimes of a long memory, and which of them the rows since a change belong to."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats
from gemcore.data.observations import widened
from gemcore.regress.memory.basis import Basis
from gemcore.regress.memory.changes import Change, forgetting, weigh_change
from gemcore.regress.memory.window import Window

MOST_REGIMES = 6
_SURE = 2.0  # the log-odds from which a regime is said to have come back
_LEVEL_ROWS = 32
_BANDWIDTH = 1.5  # in standard deviations of a reading
_SLACK, _DRIFT_PRICE = 20.0, 2.0  # in log-odds: what drift since may make up for, and its price


class Readings(NamedTuple):
    """A few rows as they were logged. Sums of whitened rows do not tell the outcome's level."""

    x: Floats
    y: Floats

    @classmethod
    def of(cls, window: Window, unit: float) -> Readings:
        """Of the window's last regime."""
        own, is_used = window.regime, window.informative[window.regime]
        return cls(window.x[own][is_used], window.y[own][is_used] / unit).thinned()

    def thinned(self) -> Readings:
        kept = np.unique(np.linspace(0, len(self.y) - 1, min(len(self.y), _LEVEL_ROWS)).astype(int))
        return Readings(self.x[kept], self.y[kept])

    def followed_by(self, later: Readings) -> Readings:
        x = np.vstack([widened(self.x, later.x.shape[1]), later.x])
        return Readings(x, np.append(self.y, later.y)).thinned()

    def levels(self, basis: Basis, weights: Floats) -> Floats:
        return np.asarray(self.y - basis.features(widened(self.x, len(basis.low))) @ weights)


class PastRegime(NamedTuple):
    sums: Floats
    """In units of precision."""
    readings: Readings
    """Their outcomes are in the memory's unit."""
    number: int


class Present(NamedTuple):
    """The rows since the last change."""

    sums: Floats
    readings: Readings
    basis: Basis
    priors: Floats
    noise: float
    """The variance of a reading."""


class Past(NamedTuple):
    """The earlier regimes, in the order in which they ended, and how the present one is related."""

    regimes: tuple[PastRegime, ...] = ()
    is_weighing: bool = False
    """Whether all the rows since the last of them are live, and so can still tell."""
    same: int | None = None
    """The place of one that the present regime repeats or goes on with."""
    odds: float = 0.0
    """If that one has come back, the log-odds of this against a new regime."""

    @property
    def recalled_number(self) -> int | None:
        is_sure = self.same is not None and self.odds > _SURE
        return self.regimes[self.same or 0].number if is_sure else None

    def mapped(self, change: Callable[[Floats], Floats]) -> Past:
        return self._replace(regimes=tuple(r._replace(sums=change(r.sums)) for r in self.regimes))

    def followed_by(self, ended: PastRegime) -> Past:
        regimes = list(self.regimes)
        if self.same is not None:  # its sums are among those of `ended`
            _, readings, number = regimes.pop(self.same)
            ended = PastRegime(ended.sums, readings.followed_by(ended.readings), number)
        return Past((*regimes, ended)[-MOST_REGIMES:], is_weighing=True)

    def weighed(self, new: Present, threads: int) -> tuple[Past, Floats, Change]:
        """With what it still tells of the `new` regime, as sums, and what has changed.

        That builds on the regime that has just ended, unless an earlier one fits its rows better.
        """
        place, odds = len(self.regimes) - 1, 0.0
        change = weigh_change(self.regimes[place].sums, new.sums, new.basis, new.priors, threads)
        best, lead = self._likeliest(new)
        # The new regime is allowed its changes, and so the recalled one must be allowed its drift.
        if (lead := lead - max(change.evidence, 0)) > -_SLACK:
            drift = weigh_change(self.regimes[best].sums, new.sums, new.basis, new.priors, threads)
            if (lead := lead + max(drift.evidence - _DRIFT_PRICE, 0)) > 0:
                place, change, odds = best, drift, lead
        same = place if odds or not change.variances.any() else None
        sums = forgetting(self.regimes[place].sums, change.variances)
        return self._replace(same=same, odds=odds), sums, change

    def _likeliest(self, new: Present) -> tuple[int, float]:
        """Of the regimes before the last, with its log-odds against a mere change of level."""
        *earlier, ended = self.regimes
        if not (earlier and len(new.readings.y) and all(len(r.readings.y) for r in self.regimes)):
            return 0, -math.inf
        bandwidth = _BANDWIDTH * math.sqrt(new.noise)

        def fit(regime: PastRegime) -> tuple[float, Floats]:
            """The log-evidence of the new rows' shape, and their level less each of its own."""
            shape, weights = evidence_for(regime.sums, new.sums, new.priors)
            level = new.readings.levels(new.basis, weights).mean()
            return shape, level - regime.readings.levels(new.basis, weights)

        scores = [
            shape + np.logaddexp.reduce(-np.square(gaps / bandwidth) / 2) - math.log(len(gaps))
            for shape, gaps in map(fit, earlier)
        ]
        shape, gaps = fit(ended)
        # A new regime may have any level, so its density there falls with the size of the jump.
        jump = math.hypot(gaps[-1 - len(gaps) // 8 :].mean(), bandwidth)
        lead = max(scores) - shape + math.log(jump / bandwidth / len(earlier)) + 0.5
        return int(np.argmax(scores)), float(lead)


def evidence_for(known: Floats, after: Floats, priors: Floats) -> tuple[float, Floats]:
    """The log-density of the rows `after`, given the `known` ones; and the weights from both."""
    evidence = 0.0
    for sign, sums in (-1, known), (1, known + after):
        weights, shrinkage = core.posterior_mean(sums[:-1, :-1], priors, sums[-1, :-1])
        evidence += sign * (weights @ sums[-1, :-1] - sums[-1, -1] - shrinkage) / 2
    return float(evidence), weights
