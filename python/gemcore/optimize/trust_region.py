"""What the default adds to the paper's search, so that it does not chase the model's errors."""

import math

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats
from gemcore.data.summary import Summary
from gemcore.optimize.box import Box
from gemcore.optimize.collinearity import Collinearity, Support
from gemcore.optimize.island_search import Goal, Plan
from gemcore.optimize.request import Request
from gemcore.optimize.space import Space
from gemcore.regress.estimate import Estimate
from gemcore.regress.models.gaussian_process import spread_rows

# What it costs to go one standard deviation from the best rows, in the model's usual errors.
_PULL = 2.0
# The share of the rows whose nearest neighbour is within the radius of support. The long memory
# says itself where it is unsure, so it needs only a loose rule and no pull.
_NEAR, _LOOSE = 0.5, 0.95
_NEAR_ENOUGH = 0.01  # of each side of the box, for the descent to take over from evolution
_LEAST_ALIKE, _STRAY = 50, 0.02  # rows, and the share of them at each end that is left out


def trusted_plan(
    goal: Goal,
    objective: Estimate,
    space: Space,
    request: Request,
    seed: int,
) -> Plan:
    """Keep to where the rows give support, and lean to the best of them while in doubt."""
    ensemble, (x, merit) = objective.local.surrogate, objective.rows()
    means = ensemble.lead.mean.shift
    x = np.where(np.isnan(x), means, x) if core.count_missing(x) else x
    if core.count_missing(request.point):
        request = request.filled(means)
    summary = Summary.of(x)
    box = _logged_box(summary, space, request)
    free, chosen = np.flatnonzero(box.upper > box.lower).tolist(), spread_rows(len(x))
    logged = x.take(chosen, 0)
    starts = ensemble.promising_points()
    share = _LOOSE if objective.is_in_time else _NEAR
    candidates, axes, supports = x, box.axes, []
    if free and not request.extrapolate and not core.fills_its_box(logged, free, box, seed):
        linked = Collinearity.of(logged, box.lower, free, share)
        candidates, axes, supports = linked.moved_rows, box.along(linked.axes), [linked.support]
        merit = merit[chosen]
        starts += [candidates[linked.by_context[:20]], logged[linked.by_context]]
        if space.context.inputs:
            supports.append(Support.of_settings(logged, free))
            if objective.is_in_time:
                box = _box_in_context(linked, box, space, request)
    elif space.context.inputs:
        candidates = np.where(box.upper > box.lower, logged, box.lower)

    # Rows logged in another context are judged by what they would give in this one.
    if space.context.inputs:
        merit = objective.mean(candidates)
    best = merit.argsort()[: round(2 * math.sqrt(len(merit)))]
    anchor = candidates[best].mean(axis=0)
    doubt = 0 if objective.is_in_time else objective.std_error(merit[best]).mean()
    pull = _PULL * doubt * _precision(summary, box)
    goal = goal._replace(
        objective=objective.mean_to_search(box.lower, candidates[:: 1 + len(candidates) // 64]),
        supports=supports,
        anchor=anchor,
        pull=pull,
    )
    starts = [anchor[None], candidates[best[:8]], *starts]
    # A descent cannot slide along a constraint, so there evolution must go on.
    tolerance = 0 if goal.constraints else _NEAR_ENOUGH
    return Plan(goal, box, np.concatenate(starts), axes, tolerance=tolerance)


def _logged_box(logged: Summary, space: Space, request: Request) -> Box:
    low, high = request.reach
    if not request.extrapolate:
        # Rows that fill a range fall short of its ends by about one part in their number.
        margin = (logged.high - logged.low) * min(5 / logged.present[0], 0.1)
        low, high = np.maximum(low, logged.low - margin), np.minimum(high, logged.high + margin)
    return Box.around(space, request, low, high)


def _box_in_context(linked: Collinearity, box: Box, space: Space, request: Request) -> Box:
    """Each setting's range in the contexts most like the present one.

    Operators follow the context, and what a setting did at half load says little about full load.
    """
    alike = linked.by_context[: max(len(linked.by_context) // 3, _LEAST_ALIKE)]
    rows, stray = np.sort(linked.moved_rows[alike], axis=0), int(_STRAY * len(alike))
    low, high = rows[[stray, -1 - stray]].clip(box.lower, box.upper)
    low[box.category_columns], high[box.category_columns] = (
        end[box.category_columns] for end in (box.lower, box.upper)
    )
    return Box.around(space, request, low, high)


def _precision(logged: Summary, box: Box) -> Floats:
    """Weights that turn squared offsets into their mean over the numeric settings, in variances."""
    variance = logged.spread**2
    moves = (box.upper > box.lower) & (variance > 1e-24 * logged.mean**2 + 1e-200)
    moves[box.category_columns] = False
    return np.asarray(np.divide(1, variance * moves.sum(), out=np.zeros(len(moves)), where=moves))
