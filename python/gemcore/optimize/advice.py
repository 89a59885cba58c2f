"""Plans a search for a request, runs it, and says why if nothing is feasible."""

import math

import numpy as np

from gemcore.checks import Floats
from gemcore.optimize.box import Box
from gemcore.optimize.caution import cautious_plan
from gemcore.optimize.committee import Committee
from gemcore.optimize.forecaster import Forecaster
from gemcore.optimize.replay import Goal, Plan, search
from gemcore.optimize.request import InfeasibleError, Limit, Request
from gemcore.optimize.space import Space
from gemcore.optimize.surrogate import Blend
from gemcore.optimize.tracker import Tracker

# In units of a model's median error: about one standard deviation and a half.
_LIMIT_MARGIN = 2.0
# About a quarter of a standard deviation beyond the support.
_UNSUPPORTED = 0.2


def advise(
    tracker: Tracker, space: Space, request: Request, rng: np.random.Generator, threads: int
) -> tuple[Floats, Floats]:
    """The best point, and each generation's best point."""
    objective, surrogate = tracker.objective, tracker.objective.surrogate
    limits = [_with_margin(limit, tracker.forecasters[limit.target]) for limit in request.limits]
    goal = Goal(surrogate.blend, limits, request.constraints)
    if isinstance(surrogate, Committee):
        plan = cautious_plan(goal, objective, surrogate, space, request, rng)
    else:
        plan = Plan(goal, Box.around(space, request, *request.reach))
    best, trace, violation = search(tracker, plan, rng, threads)
    if violation >= 1:
        raise InfeasibleError(_what_failed(request, goal, trace[-1:]))
    # Without conditions, the point nearest to support is the answer, as when a step is limited.
    if violation > _UNSUPPORTED and (limits or request.constraints):
        raise InfeasibleError("only settings unlike any logged row meet the limits and constraints")
    return best, trace


def _with_margin(limit: Limit, outcome: Forecaster | None) -> tuple[Blend, float, float]:
    """The best point usually lies on a limit, where half of the model's errors would break it."""
    if outcome is None:
        raise ValueError(f"no row so far has a value for {limit.name!r}, so it cannot be limited")
    ends = [limit.low, limit.high]
    for side, end in enumerate(ends):
        if math.isfinite(end):
            margin = _LIMIT_MARGIN * outcome.doubt(np.array([end])) + 1e-12 * abs(end)
            ends[side] += (1 - 2 * side) * min(margin, (limit.high - limit.low) / 4)
    return outcome.surrogate.blend, ends[0], ends[1]


def _what_failed(request: Request, goal: Goal, nearest: Floats) -> str:
    reasons = []
    for limit, (outcome, low, high) in zip(request.limits, goal.limits, strict=True):
        predicted = outcome(nearest)[0]
        if not low <= predicted <= high:
            rule = f"below {limit.high:g}" if predicted > high else f"above {limit.low:g}"
            reasons.append(f"keep {limit.name} safely {rule} (the nearest is {predicted:.4g})")
    if request.constraints and request.constraints(nearest)[0] > 0:
        reasons.append("meet the constraints")
    return f"no settings were found that {' and '.join(reasons or ['meet the limits'])}"
