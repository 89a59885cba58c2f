"""Finding that some effects have changed, and forgetting those alone."""

import functools
from typing import NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats, Ints
from gemcore.regress.memory.basis import Basis
from gemcore.regress.noise_map import z_score

_SUSPICION = 4.0  # a z-score
_PRICE = 2.0  # in log-evidence, which each changed effect must earn
_ITERATIONS = 6
_SCALES = 12  # of time, at which a change is looked for


class Change(NamedTuple):
    evidence: float
    """The logarithm of the odds against no change."""
    variances: Floats
    """By how much each weight has moved."""


def suspected(chunks: Floats, sides: list[int]) -> int:
    """In how many of the last `chunks` the errors seem to lean on some features; 0 if in none.

    Each chunk holds the sums of products of the features and the errors, in units of precision.
    The features come in `sides` of these sizes, which are tested apart.
    """
    spans = _spans(len(chunks))
    sums = chunks[::-1].cumsum(axis=0)[spans - 1]
    best, span, start = _SUSPICION, 0, 0
    for size in filter(None, sides):
        side, start = slice(start, start + size), start + size
        own, leans = sums[:, side, side], sums[:, -1, side]
        ridge = np.eye(size) * (1 + 1e-9 * own[-1].trace())
        squares = (leans * np.linalg.solve(own + ridge, leans[..., None])[..., 0]).sum(axis=1)
        scores = z_score(squares / size, size)
        if scores.max() > best:
            best, span = scores.max(), int(spans[scores.argmax()])
    return span


@functools.cache
def _spans(chunks: int) -> Ints:
    return np.unique(np.geomspace(1, chunks, _SCALES).round().astype(np.int64))


def weigh_change(
    before: Floats, after: Floats, basis: Basis, priors: Floats, threads: int
) -> Change:
    """The likeliest change between two sets of rows, from their sums in units of precision.

    Each input's own effect may change, and so may the products of pairs.
    """
    sums = before + after
    pulls = np.vstack([after[:-1, :-1], sums[-1, :-1]])
    left = after - core.explained(sums[:-1, :-1], priors, pulls)
    precision, lean = left[:-1, :-1], left[-1, :-1]

    inputs = len(basis.low)
    pairs = inputs + basis.is_setting[basis.inputs].sum(axis=1)
    effects = np.where(basis.is_single, basis.inputs[:, 0], pairs)
    # An effect that was absent can appear, so it may move as far as the typical one is large.
    shape = priors + priors[basis.degrees == 1].mean() * 0.1 ** (basis.degrees - 1.0)
    scales = np.ones(inputs + 3)
    for iteration in range(_ITERATIONS):
        (moving,) = scales[effects].nonzero()
        if not len(moving):
            return Change(0.0, np.zeros(len(priors)))
        variances = (scales[effects] * shape)[moving]
        moved, shrinkage = core.posterior_covariance(
            precision[moving[:, None], moving], variances, threads
        )
        shift = np.einsum("ij,j->i", moved, lean[moving])
        if iteration == _ITERATIONS - 1:
            break
        available = np.bincount(effects[moving], 1 - moved.diagonal() / variances, len(scales))
        used = np.bincount(effects[moving], shift**2 / variances, len(scales))
        scales = np.minimum(scales * used / np.maximum(available, 1e-9), 1e6)
        if iteration >= 2:
            scales[used < 0.3] = 0
    change = np.zeros(len(priors))
    change[moving] = variances
    return Change(
        float(shift @ lean[moving] - shrinkage) / 2 - _PRICE * np.count_nonzero(scales), change
    )


def forgetting(sums: Floats, variances: Floats) -> Floats:
    """What `sums` still tell once each weight has moved by a step of its variance."""
    (moving,) = variances.nonzero()
    if not len(moving):
        return sums
    columns = sums.take(moving, axis=1)
    return sums - core.explained(columns[moving], variances[moving], columns)
