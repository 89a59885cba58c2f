"""Weighing which effects have changed, and forgetting those alone."""

from typing import NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats, Ints
from gemcore.regress.memory.basis import Basis

_PRICE = 2.0  # in log-evidence, which each changed effect must earn
_ITERATIONS, _LARGEST_SCALE, _LEAST_FREEDOM = 5, 1e6, 0.3
_MOST_DOUBTED = 24
_SLOPES_MOVE, _OTHERS_MOVE = 0.25, 0.0125  # of their prior variances


class Change(NamedTuple):
    evidence: float
    """The logarithm of the odds against no change."""
    variances: Floats
    """By how much each weight has moved."""


def weigh_change(
    before: Floats, after: Floats, basis: Basis, priors: Floats, threads: int
) -> Change:
    """The likeliest change between two sets of rows, from their sums in units of precision.

    Each input's own effect may change, and so may the products of pairs.
    """
    sums = before + after
    pulls = np.vstack([after[:-1, :-1], sums[-1, :-1]])
    left = after - core.explained(sums[:-1, :-1], priors, pulls, threads)
    precision, lean = left[:-1, :-1], left[-1, :-1]

    inputs = len(basis.low)
    pairs = inputs + basis.is_setting[basis.inputs].sum(axis=1)
    effects = np.where(basis.is_single, basis.inputs[:, 0], pairs)
    # An effect that was absent can appear, so it may move as far as the typical one is large.
    shape = priors + priors[basis.degrees == 1].mean() * 0.1 ** (basis.degrees - 1.0)

    def moves(scales: Floats) -> tuple[Ints, Floats, Floats]:
        """The weights that move, with their precision and the variances of their moves."""
        (moving,) = scales[effects].nonzero()
        return moving, precision.take(moving, 0).take(moving, 1), (scales[effects] * shape)[moving]

    def evidence_of(scales: Floats) -> float:
        moving, own, variances = moves(scales)
        if not len(moving):
            return 0.0
        shift, shrinkage = core.posterior_mean(own, variances, lean[moving])
        return float(shift @ lean[moving] - shrinkage) / 2

    def freedom(scales: Floats) -> list[Floats]:
        """By effect: how much is used, and how much is available."""
        moving, own, variances = moves(scales)
        if not len(moving):
            return [0 * scales] * 2
        moved, _ = core.posterior_covariance(own, variances, threads)
        shift = core.weighted_sums(moved, lean[moving])
        return [
            np.asarray(np.bincount(effects[moving], each / variances, len(scales)))
            for each in (shift**2, variances - moved.diagonal())
        ]

    scales = np.ones(inputs + 3)
    for iteration in range(_ITERATIONS):
        used, available = freedom(scales)
        scales = np.minimum(scales * used / np.maximum(available, 1e-9), _LARGEST_SCALE)
        if iteration >= _ITERATIONS // 2:
            scales[used < _LEAST_FREEDOM] = 0
    evidence = evidence_of(scales)
    if (odds := evidence - _PRICE * np.count_nonzero(scales)) < 0:
        return Change(odds, np.zeros(len(priors)))
    # Once one setting's effect has moved, the others are kept only when rows show that they can be.
    (settings,) = basis.is_setting.nonzero()
    if scales[settings].any():
        usual = scales[settings].sum() / np.count_nonzero(scales[settings])
        alone = np.eye(len(scales)) * usual
        doubtful = [
            at
            for at in settings[:_MOST_DOUBTED]
            if scales[at] < usual and evidence_of(np.maximum(scales, alone[at])) > evidence - _PRICE
        ]
        scales[doubtful] = usual
    return Change(odds, scales[effects] * shape)


def forgetting(sums: Floats, variances: Floats) -> Floats:
    """What `sums` still tell once each weight has moved by a step of its variance."""
    (moving,) = variances.nonzero()
    if not len(moving):
        return sums
    columns = sums.take(moving, axis=1)
    return sums - core.explained(columns[moving], variances[moving], columns)


def shift_of_optimum(basis: Basis, priors: Floats) -> Floats:
    """By how much the weights may move if the optimum does: the slopes far more than the rest."""
    slopes = (basis.degrees == 1) & basis.reads_settings
    return np.asarray(priors * np.where(slopes, _SLOPES_MOVE, _OTHERS_MOVE))
