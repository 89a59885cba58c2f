"""Noise that lingers from row to row: its model, its filter, and its estimate."""

import math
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
    """See NoiseState in cpp/gemcore/basis/filters.hpp."""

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
        """See Noise in cpp/gemcore/basis/filters.hpp."""
        return 1 - self.share, self.share, self.retention, self.walk

    def whiten(self, rows: Floats, time: Floats, state: FilterState) -> tuple[float, FilterState]:
        """Make the noise in `rows` independent, in place. Gives the log-determinant's half."""
        log_sum, means, numbers = core.whiten(rows, time, self.parts, *state)
        return log_sum, FilterState(means, numbers)


def estimate_noise(residuals: Floats, time: Floats, weights: Floats, start: Noise) -> Noise:
    """The likeliest on a grid, searched a coordinate at a time. Rows count by their `weights`."""
    costs: dict[Noise, float] = {}

    def cost(noise: Noise) -> float:
        if noise not in costs:
            innovations = residuals[:, None].copy()
            log_sum, _ = noise.whiten(innovations, time, FilterState())
            misfit = (
                (len(time) - 1)
                / 2
                * math.log(np.einsum("i,i,i->", weights, *[innovations[:, 0]] * 2) + 1e-300)
            )
            costs[noise] = log_sum + misfit + PRICE * (bool(noise.share) + bool(noise.walk))
        return costs[noise]

    best = min(
        [Noise(), start, Noise(0.1), Noise(0.7), Noise(0.4, 0.5), Noise(walk=1e-3)], key=cost
    )
    for name in [*_CHOICES] * 2:
        best = min([best, *(best._replace(**{name: value}) for value in _CHOICES[name])], key=cost)
    return start if cost(start) < cost(best) + 1 else best
