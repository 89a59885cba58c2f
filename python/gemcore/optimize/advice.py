"""Plans a search for a request, runs it, and says why if nothing is feasible."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from gemcore.checks import Floats
from gemcore.optimize.gain import NO_GAIN, Gain
from gemcore.optimize.island_search import Goal, search
from gemcore.optimize.parameters import OptimizerMethod
from gemcore.optimize.plane_search import within_equalities
from gemcore.optimize.request import InfeasibleError, Limit, Request
from gemcore.optimize.space import Space
from gemcore.regress.estimate import Estimate
from gemcore.regress.models.mean_function import WeightedMean
from gemcore.regress.process import Process

# In units of a model's median error: about one standard deviation and a half.
_LIMIT_MARGIN = 2.0
# About a quarter of a standard deviation beyond the support.
_UNSUPPORTED = 0.2
_NEARLY_EQUAL = 0.003  # what the first search asks of an equality, beside the size of its terms


def decide(
    method: OptimizerMethod,
    process: Process,
    space: Space,
    request: Request,
    rng: np.random.Generator,
    threads: int,
) -> tuple[Floats, Floats, Gain]:
    """The best point, each generation's best point, and what the move to it is worth."""
    objective, current = process.objective, request.point.copy()
    grid = [v.columns[0] for v in space.variables if v.domain.is_on_grid]
    current[grid] = np.rint(current[grid])  # a reading of a set point is never exactly on it
    is_known = not np.isnan(current[space.settings.all_inputs]).any()
    may_stay = is_known and _is_allowed(process, request, current)
    try:
        best, trace = _search(method, process, space, request, rng, threads)
    except InfeasibleError:
        if not may_stay:
            raise
        best, trace = current, current[None]
    gain = Gain.of(objective, best, current, len(space.variables))
    if may_stay:
        return (best, trace, gain) if gain.value > 0 else (current, trace, NO_GAIN)
    return best, trace, gain._replace(verdict="move") if is_known else gain


def _search(
    method: OptimizerMethod,
    process: Process,
    space: Space,
    request: Request,
    rng: np.random.Generator,
    threads: int,
) -> tuple[Floats, Floats]:
    """The best point, and each generation's best point."""
    objective = process.objective
    limits = [_with_margin(limit, process.estimate(limit.target)) for limit in request.limits]
    goal = Goal(objective.mean, limits, request.violation(_NEARLY_EQUAL))
    plan = method.plan(goal, objective, space, request, rng)
    run = partial(search, process.tracker, rng=rng, threads=threads)
    found = run(plan)
    if found.violation >= 1 and plan.goal.supports:
        # Starts on the logged rows keep to their ties, and so may miss what lies off them.
        found = run(replace(plan, starts=None))
    if goal.constraints:
        found = within_equalities(run, plan, request, found, rng)
    best, trace, violation = found
    if violation >= 1:
        raise InfeasibleError(_what_failed(request, goal, best[None]))
    # Without conditions, the point nearest to support is the answer, as when a step is limited.
    if violation > _UNSUPPORTED and (limits or goal.constraints):
        conditions = [f"the limit on {limit.name}" for limit in request.limits]
        conditions += ["the constraints"] if request.constraints else []
        conditions += ["the equalities"] if request.equalities else []
        raise InfeasibleError(
            f"only settings unlike any logged row meet {' and '.join(conditions)}"
        )
    return best, trace


def _is_allowed(process: Process, request: Request, point: Floats) -> bool:
    """Whether a point meets all that was asked. Where the plant already is needs no margin."""
    x, violation = point[None], request.violation()
    if not ((request.lower <= point) & (point <= request.upper) | np.isnan(point)).all():
        return False
    if violation and violation(x)[0] > 0:
        return False
    outcomes = ((limit, process.estimate(limit.target)) for limit in request.limits)
    return all(not own or limit.low <= own.predict(x)[0] <= limit.high for limit, own in outcomes)


def _with_margin(limit: Limit, outcome: Estimate | None) -> tuple[WeightedMean, float, float]:
    """The best point usually lies on a limit, where half of the model's errors would break it."""
    if outcome is None:
        raise ValueError(f"no row so far has a value for {limit.name!r}, so it cannot be limited")
    most = (limit.high - limit.low) / 4
    low = limit.low + min(_margin(outcome, limit.low, inward=1), most)
    high = limit.high - min(_margin(outcome, limit.high, inward=-1), most)
    return outcome.mean, low, high


def _margin(outcome: Estimate, end: float, inward: int) -> float:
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
    if request.equalities and request.equalities.violation(nearest)[0] > 0:
        reasons.append("meet the equalities")
    return f"no settings were found that {' and '.join(reasons or ['meet the limits'])}"
