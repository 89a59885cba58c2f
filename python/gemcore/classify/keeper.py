"""What the long trees can tell: whether a concept is new, and where an absent class belongs."""

import math

import numpy as np

from gemcore._native import core
from gemcore.classify.members.forest import ForestMember
from gemcore.classify.pool import Pool

# Of the latest rows. Classes that overlap bring a few wrong claims, and a changed concept many.
# With prompt labels none is tolerated, since the last label then says that the class is still away.
_LATE_TOLERANCE = 0.1
_LOST = 0.7  # of the errors that the commonest class as the answer would make
_MOST_ROWS = 500


def is_lost(keeper: ForestMember, pool: Pool, change: int, time: int) -> bool:
    """Whether it does little better than guessing since an alarm. If not, the old rules hold."""
    recent = keeper.recent
    slots = recent.slot_numbers(max(change, time - _MOST_ROWS), time)
    said = keeper.forest.chances(recent.feature_map(), recent.rows, slots).argmax(axis=1)
    # A class may come in long runs, so the latest rows alone can make guessing look good.
    overall = np.bincount(recent.labels[:time]).max() / len(recent.labels[:time])
    guessing_error = 1 - min(float(pool.shares.max()), float(overall))
    return bool((said != recent.labels[slots]).mean() > _LOST * guessing_error)


def review_claims(keeper: ForestMember, pool: Pool, time: int, period: int) -> None:
    """See recall_absent in cpp/gemcore/classify/pooling.cpp.

    Wrong claims were those of the keeper as it was, so it is asked again.
    """
    is_late = period > core.LATE_PERIOD
    pause = keeper.options.window if is_late else core.SUSPENDED_ROWS
    if not (is_late or keeper.fitted == time) or pool.absent_from.min() > time + pause:
        return
    recent, start = keeper.recent, max(0, time - core.ABSENT_ROWS)
    pool.absent_from[:] = 0
    labels = recent.labels[recent.slots(start, time)]
    np.maximum.at(pool.absent_from, labels, np.arange(start, time) + core.ABSENT_ROWS)
    asked = recent.slot_numbers(start if is_late else max(0, time - pause), time)
    chances = keeper.forest.chances(recent.feature_map(), recent.rows, asked)
    claims, tolerance = chances > math.exp(core.SURE), _LATE_TOLERANCE * is_late * len(asked)
    # A class that is claimed often is either still here, or has been replaced.
    is_suspended = claims.sum(axis=0) > tolerance
    wrong = claims & (recent.labels[asked, None] != np.arange(claims.shape[1]))
    if wrong.sum() > tolerance:
        is_suspended |= wrong.any(axis=0)
    (suspended,) = np.nonzero(is_suspended)
    pool.absent_from[suspended] = np.maximum(pool.absent_from[suspended], time + pause)
