"""Tests for change in a regression model's out-of-sample errors. All are free of units.

The z-scores are about standard normal while nothing changes, and large once something has.
"""

import functools
import math

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats

LEAST_REFERENCE = 20
_SPARE_ROWS = 10
_MOST_ROWS_LEARNED = 400


def error_rise(errors: Floats, searched: int) -> tuple[float, int]:
    """The z-score that errors grew within the last `searched`, and how many came after that.

    It uses only ranks, so a wild reading counts no more than any other large error.
    """
    count = len(errors)
    searched = min(searched, count - LEAST_REFERENCE)
    if searched < 1:
        return 0.0, 0
    rank_scores, deviations = _rank_tables(count)
    scores = np.empty(count)
    # Newest first, so that among equal errors the newest rank lowest.
    scores[np.abs(errors[::-1]).argsort(kind="stable")] = rank_scores
    evidence = scores[:searched].cumsum() / deviations[:searched]
    best = int(evidence.argmax())
    return float(evidence[best]), best + 1


def error_tilt(errors: Floats, inputs: Floats, learned_from: int, lingering: float = 1) -> float:
    """The z-score that errors lean one way, or depend linearly on `inputs`.

    This is how a moved optimum first shows, long before the errors are much larger. Some lean is
    expected of a model that was `learned_from` few rows. `lingering` is a known `persistence`.
    """
    count = len(errors)
    if count < LEAST_REFERENCE:
        return 0.0
    errors = winsorised(errors)
    left, used = errors - errors.sum() / count, 1
    if count > inputs.shape[1] + _SPARE_ROWS:
        design = core.standardised(inputs)
        left -= design @ core.least_squares(design, left, 1e-6)
        used += inputs.shape[1]
    unexplained = float(left @ left)
    explained = float(errors @ errors) - unexplained
    if explained <= 0:
        return 0.0
    ratio = explained / used * (count - used) / (unexplained + 1e-12 * explained)
    ratio /= max(lingering, persistence(left)) * (1 + count / min(learned_from, _MOST_ROWS_LEARNED))
    return _f_to_z(ratio, used, count - used)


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
    reach = 1.5 * size_quantile(errors, 0.9)
    return np.minimum(np.maximum(errors, -reach), reach)


def size_quantile(errors: Floats, share: float) -> float:
    """The size that this `share` of further errors is expected to stay within."""
    rank = min(math.ceil(share * (len(errors) + 1)), len(errors)) - 1
    sizes = np.abs(errors)
    sizes.partition(rank)
    return float(sizes[rank])


@functools.lru_cache(maxsize=128)
def _rank_tables(count: int) -> tuple[Floats, Floats]:
    """Standardised scores that tell a change of scale well, and the deviations of their sums."""
    ranks = np.arange(1, count + 1)
    scores = np.minimum(-np.log1p(-ranks / (count + 1)), 3.0)
    return (scores - scores.mean()) / scores.std(), np.sqrt(ranks * (count - ranks) / count)


def _f_to_z(ratio: float, used: int, spare: int) -> float:
    """Paulson's approximation."""
    a, b, root = 2 / (9 * used), 2 / (9 * spare), math.cbrt(ratio)
    return ((1 - b) * root - (1 - a)) / math.sqrt(b * root**2 + a)
