"""Turns the surrogates into a recommendation: boldly as in the paper, or with the default's care."""

import math
from dataclasses import replace

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats
from gemcore.optimize.committee import KERNEL_ROWS, Committee
from gemcore.optimize.replay import Box, Goal, search
from gemcore.optimize.request import InfeasibleError, Request
from gemcore.optimize.space import Space
from gemcore.optimize.support import fills_its_box, find_support
from gemcore.optimize.surface import Surface
from gemcore.optimize.tracker import Tracker
from gemcore.optimize.tunable import T


def advise(
    tracker: Tracker,
    space: Space,
    request: Request,
    seen: Floats,
    rng: np.random.Generator,
    threads: int,
) -> tuple[Floats, Floats]:
    """The best point, and each generation's best. `seen` is each column's lowest and highest."""
    surrogate = tracker.objective.surrogate
    blend = surrogate.blend.used()
    goal = Goal(
        blend.members,
        blend.weights,
        limits=_limits(tracker, request),
        constraints=request.constraints,
    )
    low, high = (np.where(np.isinf(end), known, end) for end, known in zip(space.bounds(), seen))
    starts = None
    if isinstance(surrogate, Committee):
        sample = surrogate.sample
        x = np.where(np.isnan(sample.x), surrogate.blend.members[0].shift, sample.x)
        if not request.extrapolate:
            least, most = x.min(axis=0), x.max(axis=0)
            margin = (most - least) * min(5 / len(x), 0.1)
            low, high = np.maximum(low, least - margin), np.minimum(high, most + margin)
        box = Box.around(space, request, low, high)
        free = space.settings.columns
        x = x[:KERNEL_ROWS]
        probes = x[np.arange(128) % len(x)]
        for j in [free]:
            probes[:, j] = rng.uniform(x.min(axis=0)[j], x.max(axis=0)[j], (128, len(j)))
        axes = np.diag((box.upper - box.lower) / 3)
        if not request.extrapolate and not fills_its_box(x, probes):
            support = find_support(x, np.nan_to_num(request.point), free)
            goal = replace(goal, support=support)
            starts, axes = support.starts, support.axes
        else:
            best = sample.y.argsort()[: max(int(T("elite", 0.7) * math.sqrt(len(sample))), 1)]
            elite = np.nan_to_num(sample.x[best])
            anchor = elite.mean(axis=0)
            starts = np.vstack([surrogate.bottoms, anchor, elite[:5]])
            errors = tracker.objective.typical_errors()
            if len(errors):
                e = float(np.median(np.abs(errors)))
                unit = surrogate.blend.unit_at(sample.y[best]).mean()
                pull = T("pull", 0.3) * e * unit / (x.var(axis=0) * len(free) + 1e-300)
                pull[box.upper <= box.lower] = 0
                goal = replace(goal, anchor=anchor, pull=pull)
        if len(surrogate.doubt) > 1 and surrogate.blend.weights[1] > 0:
            b = surrogate.blend.members[1]
            bowls = b.bowls.copy()
            bowls[:, 0] += T("caution", 2) * (surrogate.doubt - surrogate.doubt.min())
            goal = replace(
                goal, members=[replace(m, bowls=bowls) if m is b else m for m in goal.members]
            )
    else:
        box = Box.around(space, request, low, high)
    trace, violation = search(tracker, goal, box, starts, rng, threads)
    if violation >= 1:
        raise InfeasibleError("no settings were found that meet the constraints and limits")
    point = trace[-1]
    if starts is not None:
        axes[:, box.integers + [j for c in box.categories for j in c]] = 0
        point = core.polish(goal, box, point, axes[axes.any(axis=1)], 10)
    return point, trace


def _limits(tracker: Tracker, request: Request) -> list[tuple[Surface, float, float]]:
    return [
        (tracker.forecasters[t].surrogate.blend.members[0], *pair)
        for t, pair in request.limits.items()
    ]
