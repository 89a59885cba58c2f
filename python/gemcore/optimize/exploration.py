"""The trial to run next: the best settings near the known ones, under a draw of what may be true.

That is Thompson sampling in a trust region. A setting whose effect is in doubt is drawn far from
its best guess, and one whose effect is known stays near it, so trials cost less as evidence grows.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats
from gemcore.data.summary import Summary
from gemcore.optimize.box import Box
from gemcore.optimize.draws import distance_from, drawn
from gemcore.optimize.failures import failure_limits
from gemcore.optimize.gain import UNKNOWN_GAIN, Gain
from gemcore.optimize.holds import Holds
from gemcore.optimize.island_search import Found, Goal, Plan, search
from gemcore.optimize.limits import excess, outcome_of, what_failed, with_doubt, with_margin
from gemcore.optimize.plane_search import within_equalities
from gemcore.optimize.request import InfeasibleError, Request
from gemcore.optimize.space import Space
from gemcore.regress.process import Process

_REACH = 0.15  # of a setting's range: how far a trial may lie from a logged row
_FIRST_REACH = 0.03  # likewise, under a limit, for a setting that has hardly moved
_FIRM = 1e6  # how much more a broken constraint counts than a broken limit
_STARTS, _TRIALS_PER_SETTING = 8, 10


def propose(
    process: Process,
    space: Space,
    request: Request,
    rng: np.random.Generator,
    threads: int,
    current_has_run: bool,
) -> tuple[Floats, Floats, Gain]:
    """The trial, each generation's best point, and what the move to it is worth."""
    if not process.tracker.clock:
        best, trace, _ = _Explorer(process, space, request, rng, threads).first(current_has_run)
        return best, trace, UNKNOWN_GAIN
    objective = process.objective
    request = request.filled(objective.local.surrogate.lead.mean.shift)
    best, trace, _ = _Explorer(process.in_doubt(rng), space, request, rng, threads).next()
    return best, trace, Gain.of(objective, best, request.point, len(space.variables))


@dataclass(frozen=True)
class _Explorer:
    process: Process
    space: Space
    request: Request
    rng: np.random.Generator
    threads: int

    def first(self, current_has_run: bool) -> Found:
        """With no outcome yet: the current settings, unless they gave none; otherwise any."""
        whole, current = self._whole_box(), self.request.point
        aim = np.where(np.isnan(current) | current_has_run, whole.uniform(1, self.rng)[0], current)
        return self._allowed(self._run(Goal(distance_from(whole, aim)), whole, aim[None]))

    def next(self) -> Found:
        process, request, whole = self.process, self.request, self._whole_box()
        holds = Holds.of(process, self.space)
        failures = failure_limits(holds.x, holds.failed, self.space)
        safe = [
            own
            for limit in request.limits
            for own in with_doubt(limit, process, request.point, holds)
        ]
        goal = Goal(process.objective.mean, safe + failures, request.constraints)
        rows = self._ranked(holds, goal)
        box = whole if request.extrapolate else self._trust_region(rows, whole)

        draw = partial(drawn, box=box, centre=rows[0], holds=holds, rng=self.rng)
        goal = goal._replace(objective=draw(process.objective))
        found = self._run(goal, box, rows[:_STARTS])
        if self._breaks_constraints(found):
            nearest = goal._replace(objective=distance_from(whole, rows[0]))
            return self._allowed(self._run(nearest, whole, rows[:_STARTS]))
        if found.violation >= 1 and excess(process, request, request.point):
            # Caution would keep the plant where it is, and there it breaks a limit.
            self._check_for_hope(goal._replace(objective=process.objective.mean), box, rows)
            hopes = [(draw(outcome_of(own, process)), own.low, own.high) for own in request.limits]
            found = self._run(goal._replace(limits=hopes + failures), box, rows[:_STARTS])
        return self._allowed(found)

    def _check_for_hope(self, goal: Goal, box: Box, rows: Floats) -> None:
        """Give up where all the settings about have been tried, and none is nearer the limits."""
        process, request, logged = self.process, self.request, Summary.of(rows)
        points = len(np.unique(core.row_keys(rows)))
        if points < _TRIALS_PER_SETTING * len(self.space.variables) or (
            (logged.high - logged.low < (box.upper - box.lower) / 2).any()
        ):
            return
        limits = [with_margin(limit, process) for limit in request.limits]
        nearest = self._run(goal._replace(limits=limits), box, rows[:_STARTS]).best
        if excess(process, request, nearest) >= 0.999 * excess(process, request, request.point):
            raise InfeasibleError(what_failed(request, limits, nearest[None]))

    def _whole_box(self) -> Box:
        low, high = (end.copy() for end in self.request.reach)
        choices = [at for v in self.space.variables if v.categories is not None for at in v.columns]
        low[choices], high[choices] = 0, 1
        return Box.around(self.space, self.request, low, high)

    def _ranked(self, holds: Holds, goal: Goal) -> Floats:
        """The settings that have run, in the present context, best first."""
        rows = np.vstack([holds.x[~holds.failed][::-1], self.process.objective.rows()[0]])
        rows = np.where(self.space.roles.is_setting & ~np.isnan(rows), rows, self.request.point)
        broken = goal.constraints(rows) * _FIRM if goal.constraints else np.zeros(len(rows))
        for outcome, low, high in goal.limits:
            values = outcome(rows)
            broken += np.maximum(np.maximum(low - values, values - high), 0) / (outcome.unit or 1)
        return np.asarray(rows[np.lexsort((goal.objective(rows), broken))])

    def _trust_region(self, rows: Floats, whole: Box) -> Box:
        low, high = self.request.reach
        reach = _REACH * (high - low)
        if self.request.limits:
            logged = Summary.of(rows)
            reach = (logged.high - logged.low).clip(reach * _FIRST_REACH / _REACH, reach)
        reach[whole.integers] = np.maximum(reach[whole.integers], 1)
        reach[whole.category_columns] = 1
        ends = ((rows[0] + side * reach).clip(whole.lower, whole.upper) for side in (-1, 1))
        return Box.around(self.space, self.request, *ends)

    def _run(self, goal: Goal, box: Box, starts: Floats) -> Found:
        def run(plan: Plan) -> Found:
            seed = self.rng.bit_generator.random_raw()
            return search(self.process.tracker, plan, seed, self.threads)

        if not (violation := self.request.rough_violation()):
            return run(Plan(goal, box, starts, box.axes))
        plan = Plan(
            goal._replace(constraints=lambda x: _FIRM * violation(x)), box, starts, box.axes
        )
        return within_equalities(run, plan, self.request, run(plan), self.rng)

    def _breaks_constraints(self, found: Found) -> bool:
        violation = self.request.violation()
        return bool(violation and violation(found.best[None])[0] > 0)

    def _allowed(self, found: Found) -> Found:
        if self._breaks_constraints(found):
            raise InfeasibleError(
                what_failed(self.request._replace(limits=[]), [], found.best[None])
            )
        return found
