"""Limits on other outcomes, as a search keeps to them."""

import math

import numpy as np

from gemcore.checks import Floats
from gemcore.optimize.holds import Holds
from gemcore.optimize.island_search import Bounded
from gemcore.optimize.request import Limit, Request
from gemcore.regress.estimate import Estimate
from gemcore.regress.process import Process

# In units of a model's median error: about one standard deviation and a half.
_LIMIT_MARGIN = 2.0

_CAUTION = 1.5  # standard errors
_RECENT_HOLDS = 30


def with_margin(limit: Limit, process: Process) -> Bounded:
    """The best point usually lies on a limit, where half of the model's errors would break it."""
    outcome, most = outcome_of(limit, process), (limit.high - limit.low) / 4
    low = limit.low + min(_margin(outcome, limit.low, inward=1), most)
    high = limit.high - min(_margin(outcome, limit.high, inward=-1), most)
    return outcome.mean, low, high


def with_doubt(limit: Limit, process: Process, point: Floats, holds: Holds) -> list[Bounded]:
    """For a search beyond the logged rows, where the margin must grow with the distance.

    It also covers how far the context moves the outcome while a trial is held.
    """
    outcome = outcome_of(limit, process)
    moves = outcome.mean(holds.x[-_RECENT_HOLDS:]) - outcome.mean(holds.first_x[-_RECENT_HOLDS:])
    sway = min(math.sqrt(np.square(moves).mean()), (limit.high - limit.low) / 4)
    limit = limit._replace(low=limit.low + sway, high=limit.high - sway)
    if not outcome.leader:
        return [with_margin(limit, process)]
    sides = (-_CAUTION, limit.low, math.inf), (_CAUTION, -math.inf, limit.high)
    return [
        (outcome.mean_with_doubt(point, caution), low, high)
        for caution, low, high in sides
        if math.isfinite(low) or math.isfinite(high)
    ]


def excess(process: Process, request: Request, point: Floats) -> float:
    """By how much the outcomes expected at `point` break their limits, in their own spreads."""
    total = 0.0
    for limit in request.limits:
        if outcome := process.estimate(limit.target):
            predicted = outcome.predict(point[None])[0]
            total += max(limit.low - predicted, predicted - limit.high, 0) / (outcome.spread or 1)
    return total


def what_failed(request: Request, limits: list[Bounded], nearest: Floats) -> str:
    reasons = []
    for limit, (outcome, low, high) in zip(request.limits, limits, strict=True):
        predicted = outcome(nearest)[0]
        if not low <= predicted <= high:
            rule = f"below {limit.high:g}" if predicted > high else f"above {limit.low:g}"
            reasons.append(f"keep {limit.name} safely {rule} (the nearest is {predicted:.4g})")
    if request.constraints and request.constraints(nearest)[0] > 0:
        reasons.append("meet the constraints")
    if request.equalities and request.equalities.violation(nearest)[0] > 0:
        reasons.append("meet the equalities")
    return f"no settings were found that {' and '.join(reasons or ['meet the limits'])}"


def outcome_of(limit: Limit, process: Process) -> Estimate:
    if (outcome := process.estimate(limit.target)) is None:
        raise ValueError(f"no row so far has a value for {limit.name!r}, so it cannot be limited")
    return outcome


def _margin(outcome: Estimate, end: float, inward: int) -> float:
    """The least distance from `end` that covers the model's error there.

    The error at the end itself can be far larger, as in the tail of a skewed outcome.
    """
    if math.isinf(end):
        return 0.0
    margins = _LIMIT_MARGIN * outcome.std_error(np.array([end])) * 0.9 ** np.arange(100)
    enough = margins >= _LIMIT_MARGIN * outcome.std_error(end + inward * margins)
    return float(margins[enough].min(initial=margins[0])) + 1e-12 * abs(end)
