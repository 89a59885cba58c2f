"""Keeping trials away from settings like those whose runs failed."""

import math

import numpy as np

from gemcore._native import core
from gemcore.checks import Bools, Floats
from gemcore.data.summary import Summary
from gemcore.optimize.holds import Holds
from gemcore.optimize.island_search import Bounded
from gemcore.optimize.space import Space
from gemcore.regress.models.mean_function import MeanFunction, WeightedMean
from gemcore.regress.process import Process

_RISK = 0.1  # the chance of failing that a trial may have
_MOST_BUMPS, _BUMP_WIDTH = 32, 0.5  # the width is in standard deviations of the settings
# Of the weights of the log-odds: for the constant, slopes, curvatures and bumps.
_PRIOR_VARIANCES = 25.0, 9.0, 0.25, 4.0
_NEWTON_STEPS = 12
_EVIDENCE = 3.0  # the log-odds that failures depend on the settings
_FEW = 3


def proven_failure_limits(process: Process, space: Space) -> list[Bounded]:
    """For advice from any log. There a run of missing outcomes may be one fault of a meter."""
    if not process.memories or (window := process.memories[0].window).y.max() <= window.ordinary[1]:
        return []
    holds = Holds.of(process, space)
    if not _FEW <= np.count_nonzero(holds.failed) < len(holds.failed) / 2:
        return []
    kept = ~(holds.failed & np.append(False, holds.failed[:-1]))
    return failure_limits(holds.x[kept], holds.failed[kept], space, heeded=0)


def failure_limits(x: Floats, failed: Bools, space: Space, heeded: int = _FEW) -> list[Bounded]:
    """A limit on the log-odds of failing, by logistic regression.

    There is none if outcomes go missing wherever the settings are, as between a lab's samples.
    So many failures are `heeded` without that test.
    """
    if failed.all() or not failed.any():
        return []
    columns = Summary.of(x)
    scale = columns.inverse_spread * space.roles.is_setting
    u = np.nan_to_num((x - columns.mean) * scale).clip(-core.INPUT_REACH, core.INPUT_REACH)
    centres, sharpness = u[failed][-_MOST_BUMPS:], 0.5 / _BUMP_WIDTH**2
    bumps = np.exp(-sharpness * np.square(u[:, None] - centres).sum(axis=2))
    # A failure is no evidence for its own bump.
    others = bumps * (np.arange(len(u))[:, None] != failed.nonzero()[0][-_MOST_BUMPS:])
    parts = [np.ones((len(u), 1)), u, u**2]
    variances = np.repeat(_PRIOR_VARIANCES, [1, len(scale), len(scale), len(centres)])
    if np.count_nonzero(failed) > heeded:
        _, evidence = _logistic_fit(np.hstack([*parts, others]), failed, variances)
        if evidence < _logistic_fit(parts[0], failed, variances[:1])[1] + _EVIDENCE:
            return []
    weights, _ = _logistic_fit(np.hstack([*parts, bumps]), failed, variances)
    offset, powers, heights = np.split(weights, [1, 1 + 2 * len(scale)])
    log_odds = MeanFunction.of(
        columns.mean,
        scale,
        offset[0],
        powers=np.pad(powers.reshape(2, -1), ((0, 2), (0, 0))),
        metric=np.ones(len(scale)),
        centres=centres,
        sharpness=np.full(len(centres), sharpness),
        weights=heights,
    )
    # Where few runs have been made, all look risky; the safest of them stay allowed.
    safest = float(np.quantile(log_odds(x[~failed]), 0.25))
    return [(WeightedMean.of(log_odds), -math.inf, max(math.log(_RISK / (1 - _RISK)), safest))]


def _logistic_fit(features: Floats, happened: Bools, variances: Floats) -> tuple[Floats, float]:
    """The likeliest weights, and the log-evidence by Laplace's approximation."""
    weights = np.zeros(features.shape[1])
    for _ in range(_NEWTON_STEPS):
        chances = (1 + np.tanh(features @ weights / 2)) / 2
        curvature = core.gram(features * np.sqrt(chances * (1 - chances))[:, None])
        covariance, shrinkage = core.posterior_covariance(curvature, variances, 1)
        step = covariance @ ((happened - chances) @ features - weights / variances)
        weights += step / max(1, np.abs(features @ step).max() / 4)
    misfit = np.logaddexp(0, np.where(happened, -1, 1) * (features @ weights)).sum()
    return weights, float(-misfit - (weights**2 @ (1 / variances) + shrinkage) / 2)
