"""Every row of a regime, in bounded space, as sums of products of smooth features."""

import copy
import math
from dataclasses import dataclass, field, replace

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats
from gemcore.regress.memory import changes, recall, tuning
from gemcore.regress.memory.basis import Roles, feature_budget
from gemcore.regress.memory.dynamics import Dynamics
from gemcore.regress.memory.filters import COLD, NOTHING, Rows
from gemcore.regress.memory.running_fit import LEAST_ROWS, LEVEL_ROWS, MOST_ROWS, RunningFit
from gemcore.regress.memory.schedule import Care, Schedule
from gemcore.regress.memory.sums import Block, Sums
from gemcore.regress.memory.watch import CHUNK_ROWS, Watch, jump_near
from gemcore.regress.memory.window import WINDOW_ROWS, moves_slowly

_RETUNING_ROWS = 100  # of new effects or settings, before the filters of the old ones give way
_MOVED_ODDS, _SUREST = 1.0, 4.0  # log-odds that a change moves the optimum, and most against
_LONGEST_TIMING_GAP = 262_144
LEAP = 8.0  # standard deviations of a reading
SLIGHT = 0.05  # the severity of a change that only a long memory can see
_FAR_WIDER = 1.5  # such a growth of a range shows much more of a setting's dynamics
_EVIDENCE = 8.0  # the log-odds that a change needs, unless something else has shown it
_GLARING = 9  # a variance, in usual ones: when most errors are so large, they are no outliers
_WORTH_KEEPING = 500  # rows, through a change
_QUIET_ROWS = 100  # after a suspicion that came to nothing


@dataclass
class LongMemory(RunningFit):
    """It decides when the fit begins, when its filters are tuned, and what a change undoes."""

    is_slow: bool = False
    """Whether the inputs move slowly."""
    next_weighing: int = 0
    next_tuning: int = 0
    next_timing: int = 0
    next_test: int = 0
    least_rows: int = 0
    """Of independent rows, before it begins."""
    number: int = 0
    """By which the present regime is known outside."""
    schedule: Schedule = field(default_factory=Schedule)

    @property
    def is_in_time(self) -> bool:
        """Whether rows depend on those before them, which misleads a model that ignores that."""
        return self.is_slow or bool(self.filters.dynamics.settling.any())

    def learn(
        self,
        roles: Roles,
        x: Floats,
        y: Floats,
        time: Floats,
        changed_at: float | None,
        ahead: Floats = NOTHING,
    ) -> float | None:
        """Take at most MOST_ROWS rows. Gives the time from which the settings' effects changed.

        `changed_at` is a time at which the process is known to have changed in some way. `ahead`
        has the inputs that follow in a long call, for which nobody waits on the fits between.
        """
        start = self.window.end
        self.window, self.roles = self.window.extended(x, y, time), roles
        if len(self.filters.dynamics.dead_time) < x.shape[1]:
            self.filters = self.filters._replace(
                dynamics=Dynamics.stated(roles, self.filters.dynamics)
            )
        if changed_at is not None:
            row = self.window.row_at(changed_at)
            if self.is_fitted and (
                self.is_in_time or row - self.window.effects_start >= _WORTH_KEEPING
            ):
                self._widen(x)
                return self._change(row, is_known=True)
            self._begin_again(row)
        if not (self.is_fitted or self._has_enough_to_begin()):
            return changed_at
        self._fit_rows_from(start, ahead)
        end, reviews = self.window.end, self.schedule.care is not Care.SUMS
        if reviews and end >= self.next_tuning:
            self._tune(len(ahead) if end > WINDOW_ROWS else 0)
        # The priors take a step with each fit, and a long call is owed as many as short ones.
        for _ in range(len(y) // self.schedule.rows_per_fit * (end <= 2 * WINDOW_ROWS)):
            self._solve()
        if reviews and self.sums.past.is_weighing and end >= self.next_weighing:
            self._weigh(may_retune=self.schedule.is_prompt)
            self._solve()
        self.sums = self.sums.moved_on(end, self._precision)
        self.watch = self.watch.since(self.sums.blocks[0].start)
        return self._test() if reviews and changed_at is None else changed_at

    def tune_soon(self) -> None:
        """With the next rows that it reviews."""
        self.next_tuning = min(self.next_tuning, self.window.end)

    def in_doubt(self, rng: np.random.Generator) -> LongMemory:
        """As it is or, as often as that is likely, as if the last change had moved the optimum.

        Advice keeps an effect until rows show that it has changed. Only trials can show that.
        """
        if not (self.is_fitted and self.sums.past.is_weighing):
            return self
        basis, settled, after = (
            self.filters.basis,
            self.sums.settled,
            self.sums.live * self._precision,
        )
        loosened = changes.forgetting(settled, changes.shift_of_optimum(basis, self._priors))
        moved, same = (
            recall.evidence_for(known, after, self._priors)[0] for known in (loosened, settled)
        )
        if rng.logistic() > moved - same + _MOVED_ODDS - min(self.sums.past.odds, _SUREST):
            return self
        doubting = copy.copy(self)
        doubting.sums = self.sums._replace(settled=loosened)
        doubting._solve()
        return doubting

    def _begin_again(self, row: int) -> None:
        """A short regime of independent rows is left to the archive, which costs far less."""
        if self.is_fitted:  # so soon it is of use only if it is exact
            self.least_rows = 0 if self.is_exact else _WORTH_KEEPING
        self.window = replace(self.window, regime_start=row, effects_start=row)
        self.sums, self.watch, self.cursor = Sums.empty(self.filters.basis), Watch(), COLD
        self.fitted = self.fitted._replace(weights=NOTHING)

    def _has_enough_to_begin(self) -> bool:
        """On independent rows the local ensemble does better, until they outnumber the features."""
        window = self.window
        rows, least = window.end - window.regime_start, 1
        self.is_slow = self.is_slow or moves_slowly(window.x[window.regime])
        if not (self.is_in_time or window.has_ties or rows >= MOST_ROWS):
            least = max(feature_budget(window.x.shape[1]), self.least_rows)
        return rows >= least and int(window.informative[window.regime].sum()) >= least

    def _widen(self, x: Floats, ahead: Floats = NOTHING) -> bool:
        old = self.filters.basis
        if not super()._widen(x, ahead):
            return False
        widths = ((basis.high - basis.low)[: len(old.low)] for basis in (self.filters.basis, old))
        is_far_wider = ((next(widths) > _FAR_WIDER * next(widths)) & old.is_setting).any()
        if is_far_wider and self.is_slow and self.schedule.is_prompt:
            self.next_tuning = min(self.next_tuning, self.window.end + _RETUNING_ROWS // 2)
        return True

    def _tune(self, ahead: int) -> None:
        window, is_first = self.window, not self.next_tuning
        kept = slice(window.place(window.tuning_start), None)
        least = _RETUNING_ROWS if self.sums.past.regimes else LEAST_ROWS
        if np.count_nonzero(window.informative[kept]) < least:
            return
        self.is_slow = moves_slowly(window.x[kept])
        gap = max(round(self.schedule.tuning_gaps[self.is_in_time] * window.end), ahead // 8)
        self.next_tuning = window.end + min(gap, self.schedule.longest_tuning_gap)
        # A fit that took lingering noise for independent has hidden it, so the first is not used.
        self._tune_noise(self.fitted.weights * (not (is_first and self.is_slow)))
        is_due = window.end >= self.next_timing or window.tuning_start > window.end - WINDOW_ROWS
        if self.schedule.care is Care.SEARCH or (self.schedule.care is Care.TIMING and is_due):
            self._tune_dynamics(ahead)

    def _tune_dynamics(self, ahead: int) -> None:
        """It takes far longer than the noise, so a full window that shows no news earns a rest."""
        window, old = self.window, self.filters.dynamics
        new = tuning.likeliest_dynamics(
            self.filters, window, self.fitted.weights, self.roles, self.is_in_time, self.threads
        )
        self.next_timing = window.end
        if np.array_equal(new, old):
            self.next_timing += min(max(window.end, ahead // 3), _LONGEST_TIMING_GAP)
        else:
            self.filters = self.filters._replace(dynamics=new)
            self._rebuild()
            self._tune_noise(self.fitted.weights)

    def _tune_noise(self, weights: Floats) -> None:
        old, self.filters = (
            self.filters,
            tuning.with_tuned_noise(self.filters, self.window, weights),
        )
        if (self.filters.noise, self.filters.tails[1:]) != (old.noise, old.tails[1:]):
            self._rebuild()

    def _test(self) -> float | None:
        if self.window.end < self.next_test or not self.watch.chunks:
            return None
        self.next_test = self.window.end + CHUNK_ROWS
        row = self.watch.suspected(self.filters.basis, self._precision)
        return None if row is None else self._change(row, is_known=False)

    def _change(self, row: int, is_known: bool) -> float | None:
        """Forget what the rows from `row` on show to have changed, if the evidence suffices."""
        window, first, tails = self.window, self.sums.blocks[0].start, self.filters.tails
        row, jump = jump_near(min(row, window.end - 1), self.filters, window, self.fitted.weights)
        row = max(row, first)
        # Each side has a level of its own.
        earlier = self._rows(window.until(row), max(window.regime_start, first - LEVEL_ROWS))
        lag = self.filters.dynamics.time_constant[self.roles.is_setting].max(initial=0)
        changed = replace(window, regime_start=row, settled=row + math.ceil(3 * lag))
        later = self.filters.whitened(changed, row, threads=self.threads)
        if len(weights := self.fitted.weights) and len(later.values):
            is_glaring = (
                core.size_quantile(later.residuals(weights), 0.5) ** 2 >= _GLARING * tails.variance
            )
            later = later if is_glaring else later.weighed(tails, weights)
        before = self.sums.settled + self._gram(earlier.since(first).values) * self._precision
        live = self._gram(later.values)
        if not live.any() or not (is_known or self._has_changed(before, live, later)):
            self.next_test, self.watch = window.end + _QUIET_ROWS, Watch()
            if is_known:
                self._rebuild()
            else:  # the errors that raised the suspicion are taken afresh
                for part in earlier.since(first), later:
                    self.watch = self._watched(self.watch, part)
            return None
        readings = recall.Readings.of(window.until(row), self.filters.unit)
        past = self.sums.past.followed_by(recall.PastRegime(before, readings, self.number))
        self.window, self.sums = changed, Sums(before, (Block(row, live, 0),), past)
        has_moved = self._weigh(may_retune=True)
        if self.is_in_time and self.schedule.is_prompt:
            # Noise that was tuned in calm times lets the level lag far behind in rough ones.
            self.next_tuning = min(self.next_tuning, row + MOST_ROWS)
        if jump**2 > LEAP**2 * self.fitted.noise * self.filters.noise.variance:
            self.window = replace(self.window, leap=row)
        self.fitted = self.fitted._replace(weights=NOTHING)
        self._rebuild()
        return float(window.time[window.place(row)]) if has_moved else None

    def _has_changed(self, before: Floats, live: Floats, rows: Rows) -> bool:
        """`live` has the sums of the `rows`."""
        after = (live - core.gram(rows.values[self._is_unusual(rows)])) * self._precision
        change = changes.weigh_change(before, after, self.filters.basis, self._priors, self.threads)
        return change.evidence > _EVIDENCE

    def _weigh(self, may_retune: bool) -> bool:
        """More rows tell better what the last change did. True if the settings' effects moved."""
        window, filters, row = self.window, self.filters, self.sums.blocks[0].start
        self.next_weighing = window.end + int(self.schedule.weighing_gap * (window.end - row))
        present = recall.Present(
            self.sums.live * self._precision,
            recall.Readings.of(window, filters.unit),
            filters.basis,
            self._priors,
            self.fitted.noise * filters.noise.variance,
        )
        past, settled, change = self.sums.past.weighed(present, self.threads)
        self.sums = Sums(settled, self.sums.blocks, past)
        if has_moved := bool(past.odds or change.variances[filters.basis.reads_settings].any()):
            self.window = replace(window, effects_start=row)
            if may_retune:
                self.next_tuning = min(self.next_tuning, row + MOST_ROWS)
        return has_moved
