"""Tests for change in a regression model's out-of-sample errors. All are free of units.

Each gives a z-score: about standard normal while nothing changes, and large once something has.
"""

import functools
import math

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats

LEAST_REFERENCE = 20
_SPARE_ROWS = 10


def error_rise(errors: Floats, searched: int) -> tuple[float, int]:
    """The evidence that errors grew within the last `searched`, and how many came after that.

    It uses only ranks, so a wild reading counts no more than any other large error.
    """
    count = len(errors)
    searched = min(searched, count - LEAST_REFERENCE)
    if searched < 1:
        return 0.0, 0
    scores = np.empty(count)
    # Newest first, so that among equal errors the newest rank lowest.
    scores[np.abs(errors[::-1]).argsort(kind="stable")] = _rank_scores(count)
    after = np.arange(1, searched + 1)
    evidence = scores[:searched].cumsum() / np.sqrt(after * (count - after) / count)
    best = int(evidence.argmax())
    return float(evidence[best]) / math.sqrt(persistence(scores[best + 1 :])), best + 1


def error_tilt(errors: Floats, inputs: Floats, inflation: float) -> float:
    """The evidence that errors lean one way, or depend linearly on `inputs`.

    This is how a moved optimum first shows, long before the errors are much larger. `inflation`
    is the factor by which the model's own uncertainty is expected to raise the F statistic.
    """
    count = len(errors)
    if count < LEAST_REFERENCE:
        return 0.0
    errors = winsorised(errors)
    design = np.ones((count, 1))
    if count > inputs.shape[1] + _SPARE_ROWS:
        centred = inputs - inputs.sum(axis=0) / count
        sizes = np.sqrt(np.einsum("ij,ij->j", centred, centred))
        varies = sizes > 1e-12 * np.abs(inputs[0])  # also leaves out columns with missing values
        design = np.hstack([design / math.sqrt(count), centred[:, varies] / sizes[varies]])
    left = errors - design @ core.least_squares(design, errors, 0.0)
    unexplained = float(left @ left)
    explained = float(errors @ errors) - unexplained
    if explained <= 0:
        return 0.0
    used, spare = design.shape[1], count - design.shape[1]
    ratio = explained / used * spare / (unexplained + 1e-12 * explained)
    return _f_to_z(ratio / (inflation * persistence(left)), used, spare)


def persistence(values: Floats) -> float:
    """How many rows count as one, given how like its neighbour each value is. At least 1."""
    count = len(values)
    centred = values - values.sum() / max(count, 1)
    total = float(centred @ centred)
    if total <= 0:
        return 1.0
    correlation = float(centred[1:] @ centred[:-1]) / total
    if correlation < 2 / math.sqrt(count):
        return 1.0
    correlation = min(correlation + (1 + 3 * correlation) / count, 0.98)  # short series read low
    return (1 + correlation) / (1 - correlation)


def winsorised(errors: Floats) -> Floats:
    """`errors`, with the wildest pulled in to where normal ones would end."""
    reach = 1.5 * upper_decile(errors)
    return np.minimum(np.maximum(errors, -reach), reach)


def upper_decile(errors: Floats) -> float:
    """The size that a further error stays within nine times in ten."""
    rank = min(math.ceil(0.9 * (len(errors) + 1)), len(errors)) - 1
    return float(np.partition(np.abs(errors), rank)[rank])


@functools.lru_cache(maxsize=64)
def _rank_scores(count: int) -> Floats:
    """Scores for ranks, with mean 0 and variance 1, that are most telling for a change of scale."""
    scores = -np.log1p(-np.arange(1, count + 1) / (count + 1))
    scores = np.minimum(scores, 3.0)
    return np.asarray((scores - scores.mean()) / scores.std())


def _f_to_z(ratio: float, used: int, spare: int) -> float:
    """Paulson's approximation."""
    a, b, root = 2 / (9 * used), 2 / (9 * spare), math.cbrt(ratio)
    return ((1 - b) * root - (1 - a)) / math.sqrt(b * root**2 + a)
