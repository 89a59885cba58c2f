"""Plans a search for a request, runs it, and says why if nothing is feasible."""

import itertools

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats
from gemcore.optimize.failures import proven_failure_limits
from gemcore.optimize.gain import NO_GAIN, Gain
from gemcore.optimize.island_search import Bounded, Found, Goal, Plan, search
from gemcore.optimize.limits import excess, what_failed, with_margin
from gemcore.optimize.parameters import OptimizerMethod
from gemcore.optimize.plane_search import within_equalities
from gemcore.optimize.request import InfeasibleError, Request
from gemcore.optimize.space import Space
from gemcore.regress.process import Process, seed_at

# About a quarter of a standard deviation beyond the support.
_UNSUPPORTED = 0.2


def decide(
    method: OptimizerMethod,
    process: Process,
    space: Space,
    request: Request,
    seed: int,
    threads: int,
) -> tuple[Floats, Floats, Gain]:
    """The best point, each generation's best point, and what the move to it is worth."""
    objective, current = process.objective, request.point.copy()
    if grid := space.grid_columns:
        current[grid] = np.rint(current[grid])  # a reading of a set point is never exactly on it
    is_known = not core.count_missing(current[space.roles.is_setting])
    failures = proven_failure_limits(process, space)
    may_stay = is_known and _is_allowed(process, request, current)
    may_stay &= not any(log_odds(current[None])[0] > 0 for log_odds, *_ in failures)
    try:
        best, trace = _search(method, process, space, request, failures, seed, threads)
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
    failures: list[Bounded],
    seed: int,
    threads: int,
) -> tuple[Floats, Floats]:
    """The best point, and each generation's best point."""
    objective = process.objective
    limits = [with_margin(limit, process) for limit in request.limits]
    goal = Goal(objective.mean, limits + failures, request.rough_violation())
    plan = method.plan(goal, objective, space, request, seed)
    attempts = itertools.count()

    def run(own: Plan) -> Found:
        return search(process.tracker, own, seed_at(seed, next(attempts)), threads)

    found = run(plan)
    if found.violation >= 1 and plan.goal.supports:
        # Starts on the logged rows keep to their ties, and so may miss what lies off them.
        found = run(plan._replace(starts=None))
    if goal.constraints:
        found = within_equalities(run, plan, request, found, np.random.default_rng(seed))
    best, trace, violation = found
    if violation >= 1 and failures:  # they are a guess, and give way to what was asked
        return _search(method, process, space, request, [], seed, threads)
    if violation >= 1:
        raise InfeasibleError(what_failed(request, limits, best[None]))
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
    if np.count_nonzero((point < request.lower) | (point > request.upper)):
        return False
    if violation and violation(x)[0] > 0:
        return False
    return not excess(process, request, point)
