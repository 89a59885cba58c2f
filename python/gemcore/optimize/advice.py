"""Plans a search for a request, runs it, and says why if nothing is feasible."""

import math
from dataclasses import replace

import numpy as np

from gemcore.checks import Floats
from gemcore.optimize.island_search import Goal, search
from gemcore.optimize.parameters import OptimizerMethod
from gemcore.optimize.request import InfeasibleError, Limit, Request
from gemcore.optimize.space import Space
from gemcore.regress.calibration import CalibratedModel
from gemcore.regress.models.mean_function import WeightedMean
from gemcore.regress.regimes import RegimeTracker

# In units of a model's median error: about one standard deviation and a half.
_LIMIT_MARGIN = 2.0
# About a quarter of a standard deviation beyond the support.
_UNSUPPORTED = 0.2


def advise(
    method: OptimizerMethod,
    tracker: RegimeTracker,
    space: Space,
    request: Request,
    rng: np.random.Generator,
    threads: int,
) -> tuple[Floats, Floats]:
    """The best point, and each generation's best point."""
    objective = tracker.objective
    limits = [_with_margin(limit, tracker.models[limit.target]) for limit in request.limits]
    goal = Goal(objective.surrogate.mean, limits, request.constraints)
    plan = method.plan(goal, objective, space, request, rng)
    best, trace, violation = search(tracker, plan, rng, threads)
    if violation >= 1 and plan.goal.supports:
        # Starts on the logged rows keep to their ties, and so may miss what lies off them.
        best, trace, violation = search(tracker, replace(plan, starts=None), rng, threads)
    if violation >= 1:
        raise InfeasibleError(_what_failed(request, goal, trace[-1:]))
    # Without conditions, the point nearest to support is the answer, as when a step is limited.
    if violation > _UNSUPPORTED and (limits or request.constraints):
        conditions = [f"the limit on {limit.name}" for limit in request.limits]
        conditions += ["the constraints"] if request.constraints else []
        raise InfeasibleError(
            f"only settings unlike any logged row meet {' and '.join(conditions)}"
        )
    return best, trace


def _with_margin(
    limit: Limit, outcome: CalibratedModel | None
) -> tuple[WeightedMean, float, float]:
    """The best point usually lies on a limit, where half of the model's errors would break it."""
    if outcome is None:
        raise ValueError(f"no row so far has a value for {limit.name!r}, so it cannot be limited")
    most = (limit.high - limit.low) / 4
    low = limit.low + min(_margin(outcome, limit.low, inward=1), most)
    high = limit.high - min(_margin(outcome, limit.high, inward=-1), most)
    return outcome.surrogate.mean, low, high


def _margin(outcome: CalibratedModel, end: float, inward: int) -> float:
    """The least distance from `end` that covers the model's error there.

    The error at the end itself can be far larger, as in the tail of a skewed outcome.
    """
    if math.isinf(end):
        return 0.0
    margins = _LIMIT_MARGIN * outcome.std_error(np.array([end])) * 0.9 ** np.arange(100)
    enough = margins >= _LIMIT_MARGIN * outcome.std_error(end + inward * margins)
    return float(margins[enough].min(initial=margins[0])) + 1e-12 * abs(end)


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
