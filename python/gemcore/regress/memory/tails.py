"""What whitening leaves: heavy tails, errors that come in bursts, and a little that lingers."""

import math
from typing import NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats
from gemcore.regress.memory.noise import PRICE
from gemcore.regress.memory.posterior import least_squares_covariance

ROBUST_ROWS = 300  # with fewer, errors say more about the fit than about the noise
_VOLATILITY_RATE, _LARGEST_SQUARE = 0.1, 25.0
_CLUSTERINGS, _FREEDOMS = (0.0, 0.5, 0.8), (math.inf, 6.0, 3.0)
_ASYMMETRY = 3.0  # standard errors between the plain mean and the weighted one
_STRETCHES, _LEAST_STRETCH = 24, 25
_CHANCE = 1.1  # the inflation that shifts can show on independent rows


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
        return float(len(errors) * (spread + each) + 2 * PRICE * (tails != plain))

    best = min((Tails(variance, f, c) for f in _FREEDOMS for c in _CLUSTERINGS), key=cost)
    normal = best._replace(freedom=math.inf)
    kept = best.weights(errors, 1.0)[0] / normal.weights(errors, 1.0)[0]
    lost = errors * (1 - kept / kept.mean())
    return normal if abs(lost.sum()) > _ASYMMETRY * math.sqrt(lost @ lost) else best


def estimate_inflation(features: Floats, errors: Floats, tails: Tails) -> float:
    """By how much weights vary more than whitened rows suggest. No filter removes all that lingers.

    It shows in how the errors lean on the features: from one stretch of rows to another, and when
    the two are shifted against each other, as it must if they share a daily cycle.
    """
    stretches = min(len(errors) // _LEAST_STRETCH, _STRETCHES)
    if stretches < 4 or not features.any():
        return 1 / tails.efficiency
    precision = core.gram(features)
    covariance = least_squares_covariance(precision)
    effects = max(float(np.sum(covariance * precision)), 1)
    usual = effects * (np.square(errors).mean() + 1e-300) * tails.efficiency**2

    starts = np.arange(stretches) * len(errors) // stretches
    leans = np.add.reduceat(features * errors[:, None], starts)
    by_stretch = np.sum(core.gram(leans - leans.mean(axis=0)) * covariance) / usual
    by_stretch *= stretches / (stretches - 1) / (1 + math.sqrt(2 / effects / (stretches - 1)))

    size = 1 << (len(errors) - 1).bit_length()
    spectra = np.fft.rfft(features, size, axis=0) * np.abs(np.fft.rfft(errors, size))[:, None]
    power = 2 * (core.gram(spectra.real.copy()) + core.gram(spectra.imag.copy())) / size
    by_shift = np.sum(power * covariance) / len(errors) / usual / _CHANCE
    return float(max(by_stretch, by_shift, 1 / tails.efficiency))
