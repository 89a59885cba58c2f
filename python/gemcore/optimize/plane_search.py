"""A second search, within equalities, from the answer of one that only came near them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gemcore.checks import Floats
from gemcore.optimize.box import Box
from gemcore.optimize.equalities import Function, Plane
from gemcore.optimize.island_search import Found, Plan
from gemcore.optimize.request import Request

_STARTS = 60
_ROUNDS, _NEWTON_STEPS = 6, 8  # where a log scale bends an equality


def within_equalities(
    run: Callable[[Plan], Found],
    plan: Plan,
    request: Request,
    found: Found,
    rng: np.random.Generator,
) -> Found:
    """Search again from `found`, within what is stated as an equality or behaves like one."""
    whole, categories = plan.box.integers, plan.box.category_columns
    search = partial(_on_plane, run, plan, request, rng)

    def score(own: Found) -> tuple[float, float]:
        return own.violation, plan.goal.objective(own.best[None])[0]

    if whole and request.equalities:  # whole values cut their band into pieces, which trap a search
        found = min(found, run(plan), key=score)
    first = search(found, whole + categories)
    if not (whole and request.equalities):
        return first
    # A search that only came near the equalities chooses whole values badly. They are chosen
    # again as if they could be fractions, and then rounded.
    relaxed = search(first, categories)
    rounded = relaxed.best.copy()
    rounded[whole] = np.rint(rounded[whole])
    second = search(relaxed._replace(best=rounded), whole + categories)
    return min(first, second, key=score)


def _on_plane(
    run: Callable[[Plan], Found],
    plan: Plan,
    request: Request,
    rng: np.random.Generator,
    found: Found,
    held: list[int],
) -> Found:
    """The `held` columns stay as they are in `found`."""
    box, equalities = plan.box, request.equalities
    lower, upper = box.lower.copy(), box.upper.copy()
    lower[held] = upper[held] = found.best[held]
    thin = request.constraints and Plane.of_thin_region(
        request.constraints, found.best, lower, upper, rng
    )
    if not (equalities or thin):
        return found
    box = Box(lower, upper, [], [])
    is_curved = bool(equalities and any(scale.is_log for scale in equalities.space.scales.values()))

    def plane_at(point: Floats) -> Plane:
        plane = equalities.tangent(point, lower, upper).joined(thin) if equalities else thin
        assert plane
        return plane

    def moved_on(point: Floats) -> Floats:
        for _ in range(_NEWTON_STEPS if is_curved else 1):
            point = plane_at(point).nearest(point[None])[0]
        return point

    best, goal = moved_on(found.best), plan.goal._replace(constraints=request.violation())
    trace = found.trace
    for attempt in range(_ROUNDS if is_curved else 1):
        plane = plane_at(best)
        # A tangent holds only nearby, so each round looks about more closely.
        reach = 0.5 ** (attempt + 1) if is_curved else 1
        near = (
            Box(best + (lower - best) * reach, best + (upper - best) * reach, [], [])
            if is_curved
            else box
        )
        plane = plane._replace(lower=near.lower, upper=near.upper)
        starts = np.vstack([best, plane.nearest(near.uniform(_STARTS, rng))])
        on_plane = goal._replace(constraints=partial(_off_plane, plane, request.constraints))
        again = run(
            Plan(
                on_plane, near, starts, plane.along(np.diag(upper - lower) / 3), keeps_to_plane=True
            )
        )
        best, trace = moved_on(again.best), again.trace
    violation = (
        max(again.violation, 1.0)
        if goal.constraints and goal.constraints(best[None])[0] > 0
        else again.violation
    )
    return Found(best, trace, violation) if equalities or violation <= found.violation else found


def _off_plane(plane: Plane, constraints: Function | None, x: Floats) -> Floats:
    sizes = np.abs(plane.normals) @ (np.abs(plane.lower) + np.abs(plane.upper)) + 1e-300
    off = np.maximum(np.abs(x @ plane.normals.T - plane.levels) / sizes - 1e-12, 0).sum(axis=1)
    return np.asarray(off + constraints(x) if constraints else off)
