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
_PRICE = 3.0  # in log-likelihood, which each part must earn, so that independent rows lose nothing
_STRETCHES, _LEAST_STRETCH = 24, 25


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

    def whiten(self, rows: Floats, time: Floats, state: FilterState) -> tuple[float, FilterState]:
        """Make the noise in `rows` independent, in place. Gives the log-determinant's half."""
        parts = 1 - self.share, self.share, self.retention, self.walk
        log_sum, means, numbers = core.whiten(rows, time, parts, *state)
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
            costs[noise] = log_sum + misfit + _PRICE * (bool(noise.share) + bool(noise.walk))
        return costs[noise]

    best = min(
        [Noise(), start, Noise(0.1), Noise(0.7), Noise(0.4, 0.5), Noise(walk=1e-3)], key=cost
    )
    for name in [*_CHOICES] * 2:
        best = min([best, *(best._replace(**{name: value}) for value in _CHOICES[name])], key=cost)
    return start if cost(start) < cost(best) + 1 else best


class Tails(NamedTuple):
    """How far whitened errors are from normal, which decides how much each row counts."""

    variance: float = 1.0
    freedom: float = math.inf
    """Of Student's t. It is infinite unless the errors are symmetric, so the mean is kept."""
    clustering: float = 0.0
    """The share of an error's variance that follows the latest errors."""

    @property
    def is_normal(self) -> bool:
        return math.isinf(self.freedom) and not self.clustering

    @property
    def efficiency(self) -> float:
        """The share of what weighted rows seem to tell that they really do."""
        return 1 - 2 / (self.freedom + 3)

    def weights(self, errors: Floats, recent: float) -> tuple[Floats, float]:
        """For errors in order, given the `recent` relative variance before them; and after them."""
        squares = np.square(errors) / self.variance
        trailing = core.trailing_means(
            np.minimum(squares, _LARGEST_SQUARE), _VOLATILITY_RATE, recent
        )
        volatility = 1 - self.clustering + self.clustering * trailing[:-1]
        if math.isinf(self.freedom):
            return 1 / volatility, float(trailing[-1])
        return (self.freedom + 1) / ((self.freedom - 2) * volatility + squares), float(trailing[-1])


_VOLATILITY_RATE, _LARGEST_SQUARE = 0.1, 25.0
_CLUSTERINGS, _FREEDOMS = (0.0, 0.5, 0.8), (math.inf, 6.0, 3.0)
_ASYMMETRY = 3.0  # standard errors between the plain mean and the weighted one


def estimate_tails(errors: Floats) -> Tails:
    variance = float(np.square(errors).mean()) + 1e-300
    plain = Tails(variance)

    def cost(tails: Tails) -> float:
        precision, freedom = tails._replace(freedom=math.inf).weights(errors, 1.0)[0], tails.freedom
        squares = np.square(errors) * precision
        squares /= (scale := squares.mean() + 1e-300)
        spread = (math.log(scale) - np.log(precision).mean()) / 2
        if math.isinf(freedom):
            each = math.log(2 * math.pi * math.e) / 2
        else:
            each = (freedom + 1) / 2 * np.log1p(squares / (freedom - 2)).mean()
            each += math.lgamma(freedom / 2) - math.lgamma((freedom + 1) / 2)
            each += math.log(math.pi * (freedom - 2)) / 2
        return float(len(errors) * (spread + each) + 2 * _PRICE * (tails != plain))

    best = min((Tails(variance, f, c) for f in _FREEDOMS for c in _CLUSTERINGS), key=cost)
    normal = best._replace(freedom=math.inf)
    kept = best.weights(errors, 1.0)[0] / normal.weights(errors, 1.0)[0]
    lost = errors * (1 - kept / kept.mean())
    return normal if abs(lost.sum()) > _ASYMMETRY * math.sqrt(lost @ lost) else best


def estimate_inflation(features: Floats, errors: Floats, tails: Tails) -> float:
    """By how much weights vary more than whitened rows suggest, from the scatter between stretches.

    No filter removes all that lingers, such as a daily cycle.
    """
    stretches = min(len(errors) // _LEAST_STRETCH, _STRETCHES)
    if stretches < 4 or not features.any():
        return 1 / tails.efficiency
    leans = np.add.reduceat(
        features * errors[:, None], np.arange(stretches) * len(errors) // stretches
    )
    leans -= leans.mean(axis=0)
    precision = core.gram(features)
    covariance, _ = core.posterior_covariance(precision, 1e6 / (precision.diagonal() + 1e-300), 1)
    freedom = max(float(np.sum(covariance * precision)), 1) * (stretches - 1)
    ratio = np.einsum("ij,jk,ik->", leans, covariance, leans) * stretches / freedom
    ratio /= (np.square(errors).mean() + 1e-300) * tails.efficiency**2
    return float(max(ratio / (1 + math.sqrt(2 / freedom)), 1 / tails.efficiency))
