"""The weights of a linear model from sums of products, with priors chosen by their evidence.

Sums of products are of whitened features with the outcome as one more column, the last.
"""

import math
from typing import NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats, Ints

GROUPS = 5 * core.DEGREES
_GRANTED_FREEDOM = 0.5  # to each group, so that one which has faded stays in doubt and can return
_LEAST_NOISE = 1e-8  # of the outcome's variance; with less, rounding would swamp the sums
_TYPICAL_Z = 5.0  # an effect that is worth timing, in standard errors
_PRIOR_ROWS = 3  # that the last estimate of the noise counts for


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
    settled: Floats,
    live: Floats,
    rows: int,
    groups: Ints,
    priors: Floats,
    noise: float,
    inflation: float,
    variance: float,
    threads: int,
) -> Posterior:
    """`settled` sums are in units of precision already; the `rows` of `live` give the noise.

    It makes one step of MacKay's fixed point. No prior exceeds the outcome's `variance`.
    """
    sums, prior = settled + live / (noise * inflation), priors[groups]
    covariance, _ = core.posterior_covariance(sums[:-1, :-1], prior, threads)
    weights = np.einsum("ij,j->i", covariance, sums[-1, :-1])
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
    squares = max(float(np.einsum("i,ij,j->", extended, live, extended)), 0)
    spare = max(
        rows - float(np.einsum("ij,ij->", covariance, live[:-1, :-1])) / (noise * inflation), 0
    )
    prior_rows = _PRIOR_ROWS / (1 + spare)
    noise = (squares + prior_rows * noise) / (spare + prior_rows)
    return Posterior(weights, covariance, priors, max(noise, _LEAST_NOISE * variance), spare)


def misfit(sums: Floats, rows: int) -> float:
    """Minus the log-evidence of a few features, whatever the size of the noise."""
    left, shrinkage = sums[-1, -1], 0.0
    if len(sums) > 1:
        variances = _TYPICAL_Z**2 / (sums.diagonal()[:-1] + 1e-300)
        _, shrinkage = core.posterior_covariance(sums[:-1, :-1], variances, 1)
        # Strong effects are not held back by the prior that prices the weak ones.
        left -= core.explained(sums[:-1, :-1], 1e6 * variances, sums[-1:, :-1]).item()
    return float(rows * math.log(max(left, 1e-9 * sums[-1, -1]) + 1e-300) + shrinkage) / 2
