"""Noise that lingers from row to row: its model, its filter, and its estimate."""

from typing import NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats

_CHOICES = {
    "share": (0.0, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.7, 0.9, 0.99),
    "retention": (0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99),
    "walk": (0.0, 1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1.0),
}
PRICE = 3.0  # in log-likelihood, which each part must earn, so that independent rows lose nothing


class FilterState(NamedTuple):
    """The means and the Doubt of cpp/gemcore/basis/noise.hpp."""

    means: Floats = np.empty((0, 0))
    numbers: Floats = np.zeros(4)


class Noise(NamedTuple):
    """In units of the variance of what is new in one row."""

    share: float = 0.0
    """Of that variance, the part that lingers."""
    retention: float = 0.9
    """How much of the lingering part is left a row later."""
    walk: float = 0.0
    """The variance that the level gains in each row."""

    @property
    def variance(self) -> float:
        """Of a reading about the present level."""
        return 1 - self.share + self.share / (1 - self.retention**2)

    @property
    def parts(self) -> tuple[float, float, float, float]:
        """See Noise in cpp/gemcore/basis/noise.hpp."""
        return 1 - self.share, self.share, self.retention, self.walk

    def whiten(self, rows: Floats, time: Floats, state: FilterState) -> FilterState:
        """Make the noise in `rows` independent, in place."""
        return FilterState(*core.whiten(rows, time, self.parts, *state))


def estimate_noise(residuals: Floats, time: Floats, weights: Floats, start: Noise) -> Noise:
    """The likeliest on a grid, searched a coordinate at a time. Rows count by their `weights`."""
    costs: dict[Noise, float] = {}

    def likeliest(noises: list[Noise]) -> Noise:
        if new := [noise for noise in dict.fromkeys(noises) if noise not in costs]:
            misfits = core.noise_misfits(residuals, time, weights, [own.parts for own in new])
            for noise, misfit in zip(new, misfits.tolist(), strict=True):
                costs[noise] = misfit + PRICE * (bool(noise.share) + bool(noise.walk))
        return min(noises, key=costs.__getitem__)

    best = likeliest([Noise(), start, Noise(0.1), Noise(0.7), Noise(0.4, 0.5), Noise(walk=1e-3)])
    for name in [*_CHOICES] * 2:
        best = likeliest([best, *(best._replace(**{name: value}) for value in _CHOICES[name])])
    return start if costs[start] < costs[best] + 1 else best
