"""The weights of a linear model from sums of products, with priors chosen by their evidence.

Sums of products are of whitened features with the outcome as one more column, the last.
"""

from typing import NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats, Ints

GROUPS = 5 * core.DEGREES
_GRANTED_FREEDOM = 0.5  # to each group, so that one which has faded stays in doubt and can return
_LEAST_NOISE = 1e-8  # of the outcome's variance; with less, rounding would swamp the sums
_MOST_STEPS, _UNSETTLED = 24, 1.3  # steps go on while the noise changes by this factor
_PRIOR_ROWS = 3  # that the last estimate of the noise counts for


class Evidence(NamedTuple):
    settled: Floats
    """Sums in units of precision."""
    live: Floats
    rows: int
    """Sums whose noise is still to be estimated, and how many rows they are of."""
    inflation: float


class Posterior(NamedTuple):
    weights: Floats
    covariance: Floats
    priors: Floats
    """The variance of a weight, by group, for the next fit."""
    noise: float
    """The variance of a whitened error, likewise."""
    spare_rows: float
    """How many rows are left once the weights have used theirs up."""


def first_priors(groups: Ints, variance: float) -> Floats:
    sizes = np.maximum(np.bincount(groups, minlength=GROUPS), 1)
    return np.asarray(variance * 0.4 ** (np.arange(GROUPS) % core.DEGREES - 1.0) / sizes)


def fit(
    evidence: Evidence, groups: Ints, last: Posterior, variance: float, threads: int
) -> Posterior:
    """By MacKay's fixed point, from the `last` fit. The outcome's `variance` caps the priors."""
    for _ in range(_MOST_STEPS):
        noise, last = last.noise, _step(evidence, groups, last, variance, threads)
        if 1 / _UNSETTLED < last.noise / noise < _UNSETTLED:
            break
    return last


def _step(
    evidence: Evidence, groups: Ints, last: Posterior, variance: float, threads: int
) -> Posterior:
    (settled, live, rows, inflation), priors, noise = evidence, last.priors, last.noise
    sums, prior = settled + live / (noise * inflation), priors[groups]
    covariance, _ = core.posterior_covariance(sums[:-1, :-1], prior, threads)
    weights = core.weighted_sums(covariance, sums[-1, :-1])
    available = np.bincount(groups, 1 - covariance.diagonal() / prior, GROUPS)
    used = np.bincount(groups, weights**2 / prior, GROUPS) + _GRANTED_FREEDOM
    change = np.where(available > 0.01, used / np.maximum(available, 0.01), 1).clip(0.01, 20)
    by_kind = (
        (priors * change)
        .clip(1e-4 * _LEAST_NOISE * variance, 4 * variance)
        .reshape(-1, core.DEGREES)
    )
    # What curves also slopes somewhere, so no degree is surer to be absent than a higher one.
    known = (available > 0.01).reshape(by_kind.shape)
    higher = np.maximum.accumulate((by_kind * known)[:, ::-1], axis=1)[:, ::-1]
    priors = np.maximum(by_kind, higher).ravel()

    extended = np.append(weights, -1)
    squares = max(float(extended @ core.weighted_sums(live, extended)), 0)
    spare = max(
        rows - float(np.einsum("ij,ij->", covariance, live[:-1, :-1])) / (noise * inflation), 0
    )
    prior_rows = _PRIOR_ROWS / (1 + spare)
    noise = (squares + prior_rows * noise) / (spare + prior_rows)
    return Posterior(weights, covariance, priors, max(noise, _LEAST_NOISE * variance), spare)


def least_squares_covariance(precision: Floats) -> Floats:
    """Its inverse, under a prior just strong enough to hold features that are tied."""
    return core.posterior_covariance(precision, 1e6 / (precision.diagonal() + 1e-300), 1)[0]
