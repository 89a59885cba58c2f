"""Every row of a regime, in bounded space, as sums of products of smooth features."""

import copy
import math
from dataclasses import dataclass, field, replace

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats
from gemcore.regress.memory import changes, posterior, recall, tuning
from gemcore.regress.memory.basis import Basis, Roles, feature_budget
from gemcore.regress.memory.dynamics import Dynamics
from gemcore.regress.memory.filters import COLD, NOTHING, Cursor, Filters, Rows
from gemcore.regress.memory.posterior import Posterior
from gemcore.regress.memory.predictor import Predictor
from gemcore.regress.memory.sums import Block, Sums
from gemcore.regress.memory.tails import ROBUST_ROWS, Tails
from gemcore.regress.memory.watch import CHUNK_ROWS, Watch, jump_near
from gemcore.regress.memory.window import FIRST_ROWS, WINDOW_ROWS, Window, moves_slowly

MOST_ROWS = WINDOW_ROWS // 2  # in one call
_LEVEL_ROWS = 512  # before the live ones, from which the filter learns the level
_LEAST_TUNING_ROWS, _LONGEST_TUNING_GAP, _TUNING_GROWTH = 30, 65_536, 0.3
_RETUNING_ROWS = 100  # of new effects or settings, before the filters of the old ones give way
_MOVED_ODDS, _SUREST = 1.0, 4.0  # log-odds that a change moves the optimum, and most against
_LONGEST_TIMING_GAP = 4 * _LONGEST_TUNING_GAP
LEAP = 8.0  # standard deviations of a reading
_FAR_WIDER = 1.5  # such a growth of a range shows much more of a setting's dynamics
_EVIDENCE = 8.0  # the log-odds that a change needs, unless something else has shown it
_GLARING = 9  # a variance, in usual ones: when most errors are so large, they are no outliers
_WORTH_KEEPING = 500  # rows, through a change
_QUIET_ROWS = 100  # after a suspicion that came to nothing
_EXACT, _SPARE_ROWS = 1e-6, 10  # a share of the outcome's variance, and the rows that must show it
_STALE = 0.1  # in a long call, the growth of the rows between fits
_RESCALED = 100  # a factor by which the outcome's spread may leave its unit


@dataclass
class LongMemory:
    """Its methods replace fields and never change them in place, so a shallow copy is a backup."""

    roles: Roles
    window: Window
    filters: Filters
    sums: Sums
    fitted: Posterior
    cursor: Cursor = COLD
    watch: Watch = field(default_factory=Watch)
    variance: float = 1.0
    """Of the outcome."""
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
    rows_per_fit: int = 200
    threads: int = 1

    @classmethod
    def blank(cls, roles: Roles) -> "LongMemory":
        window = Window(np.empty((0, len(roles.variable))), NOTHING, NOTHING)
        basis = Basis(np.empty((0, 2), np.int64), NOTHING, NOTHING, roles.is_setting[:0])
        fitted = Posterior(NOTHING, np.empty((0, 0)), np.zeros(posterior.GROUPS), 1.0, 0.0)
        return cls(roles, window, Filters(basis, Dynamics.stated(roles)), Sums.empty(basis), fitted)

    @property
    def is_fitted(self) -> bool:
        return bool(self.cursor.noise.means.size)

    @property
    def is_in_time(self) -> bool:
        """Whether rows depend on those before them, which misleads a model that ignores that."""
        return self.is_slow or bool(self.filters.dynamics.settling.any())

    @property
    def is_exact(self) -> bool:
        """Whether it leaves next to nothing unexplained, with more rows than it needs for that."""
        has_settled = self.sums.blocks[0].start > self.window.regime_start
        has_spare = has_settled or self.fitted.spare_rows >= _SPARE_ROWS
        return has_spare and self.fitted.noise < _EXACT * self.variance

    @property
    def predictor(self) -> Predictor:
        return Predictor(self.filters, self.fitted, self.cursor)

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
        if self.window.end >= self.next_tuning:
            self._tune(len(ahead) if self.window.end > WINDOW_ROWS else 0)
        # The priors take a step with each fit, and a long call is owed as many as short ones.
        is_young = self.window.end <= 2 * WINDOW_ROWS
        for _ in range(len(y) // self.rows_per_fit * is_young):
            self._solve()
        if self.sums.past.is_weighing and self.window.end >= self.next_weighing:
            self._weigh()
            self._solve()
        self.sums = self.sums.moved_on(self.window.end, self._precision)
        self.watch = self.watch.since(self.sums.blocks[0].start)
        return self._test() if changed_at is None else changed_at

    def in_doubt(self, rng: np.random.Generator) -> "LongMemory":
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
            recall.evidence_for(known, after, self._priors, self.threads)[0]
            for known in (loosened, settled)
        )
        if rng.logistic() > moved - same + _MOVED_ODDS - min(self.sums.past.odds, _SUREST):
            return self
        doubting = copy.copy(self)
        doubting.sums = self.sums._replace(settled=loosened)
        doubting._solve()
        return doubting

    @property
    def _precision(self) -> float:
        """Of one whitened row."""
        return 1 / (self.fitted.noise * self.filters.inflation)

    @property
    def _priors(self) -> Floats:
        return np.asarray(self.fitted.priors[self.filters.basis.groups])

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

    def _fit_rows_from(self, start: int, ahead: Floats) -> None:
        window, first = self.window, self.window.place(start)
        # Early rows were screened with little to go on, so they are redone as the rows multiply.
        many = min(4 * int(window.informative[first:].sum()), ROBUST_ROWS)
        is_young = window.end - window.regime_start < MOST_ROWS and self.sums.live_rows < many
        is_young |= window.regime_start < window.settled > start - FIRST_ROWS
        if self._widen(window.x[first * self.is_fitted :], ahead) or is_young or not self.is_fitted:
            self._rebuild()
            return
        new = self._rows(window, start, self.cursor)
        self.cursor = new.cursor
        if len(new.values):
            self.sums = self.sums.added(new, self.threads)
            self.watch = self.watch.extended(new, self.filters.basis, self.fitted.weights)
            calls = int(_STALE * (window.end - window.effects_start) / MOST_ROWS)
            if not len(ahead) // MOST_ROWS % 2 ** calls.bit_length():
                self._solve()

    def _rows(self, window: Window, start: int, cursor: Cursor = COLD) -> Rows:
        return self.filters.whitened(window, start, cursor, self.threads).weighed(
            self.filters.tails, self.fitted.weights
        )

    def _widen(self, x: Floats, ahead: Floats = NOTHING) -> bool:
        """Move to a basis that covers these rows, if the present one does not."""
        if (old := self.filters.basis).covers(x):
            return False
        rows = self.window.x[-WINDOW_ROWS:]
        if len(ahead):
            rows = np.vstack([rows, ahead[:: 1 + len(ahead) // WINDOW_ROWS]])
        if (new := old.grown(self.roles, rows)) is old:
            return False
        self.filters, self.sums = self.filters._replace(basis=new), self.sums.carried(old, new)
        widths = ((basis.high - basis.low)[: len(old.low)] for basis in (new, old))
        if self.is_slow and ((next(widths) > _FAR_WIDER * next(widths)) & old.is_setting).any():
            self.next_tuning = min(self.next_tuning, self.window.end + _RETUNING_ROWS // 2)
        priors = posterior.first_priors(new.groups, self.variance)
        priors[old.groups] = self.fitted.priors[old.groups]
        self.fitted = self.fitted._replace(weights=NOTHING, priors=priors)
        return True

    def _rebuild(self) -> None:
        """Redo the sums of the live rows."""
        self._rescale()
        starts = [block.start for block in self.sums.blocks] or [self.window.regime_start]
        # What a row counts for depends on a fit, so a first one is made without.
        for _ in range(1 if self.filters.tails.is_normal or len(self.fitted.weights) else 2):
            rows = self._rows(self.window, max(self.window.regime_start, starts[0] - _LEVEL_ROWS))
            self.sums, self.cursor = self.sums.redone(rows, starts, self.threads), rows.cursor
            self._solve()
        self.watch = Watch().extended(
            rows.since(starts[0]), self.filters.basis, self.fitted.weights
        )

    def _rescale(self) -> None:
        """Follow the outcome's spread. Its unit can change only while no sums are settled."""
        window = self.window
        y = window.y[window.regime][window.informative[window.regime]]
        if len(y) < 2 or (spread := float(y.std())) <= 1e-12 * np.abs(y).max():
            return
        if not 1 / _RESCALED < spread / self.filters.unit < _RESCALED and self.sums.can_be_redone:
            self.filters, self.variance = self.filters._replace(unit=spread, tails=Tails()), 1.0
            priors = posterior.first_priors(self.filters.basis.groups, self.variance)
            self.fitted = self.fitted._replace(weights=NOTHING, priors=priors, noise=0.5)
        if len(y) >= _LEAST_TUNING_ROWS:
            self.variance = (spread / self.filters.unit) ** 2

    def _solve(self) -> None:
        sums, filters = self.sums, self.filters
        evidence = posterior.Evidence(sums.settled, sums.live, sums.live_rows, filters.inflation)
        self.fitted = posterior.fit(
            evidence, filters.basis.groups, self.fitted, self.variance, self.threads
        )

    def _tune(self, ahead: int) -> None:
        window, is_first = self.window, not self.next_tuning
        kept = slice(window.place(window.tuning_start), None)
        least = _RETUNING_ROWS if self.sums.past.regimes else _LEAST_TUNING_ROWS
        if np.count_nonzero(window.informative[kept]) < least:
            return
        self.is_slow = moves_slowly(window.x[kept])
        growth = _TUNING_GROWTH if self.is_in_time else 1
        gap = min(_LONGEST_TUNING_GAP, max(round(growth * window.end), ahead // 8))
        self.next_tuning = window.end + gap
        # A fit that took lingering noise for independent has hidden it, so the first is not used.
        self._tune_noise(self.fitted.weights * (not (is_first and self.is_slow)))
        if window.end >= self.next_timing or window.tuning_start > window.end - WINDOW_ROWS:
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
            # Sums that were settled under quite other dynamics misjudge those inputs' effects.
            doubts = self._priors * new.is_far_from(old)[self.filters.basis.inputs].any(axis=1)
            self.sums = self.sums.mapped(lambda sums: changes.forgetting(sums, doubts))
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
        earlier = self._rows(window.until(row), max(window.regime_start, first - _LEVEL_ROWS))
        lag = self.filters.dynamics.time_constant[self.roles.is_setting].max(initial=0)
        changed = replace(window, regime_start=row, settled=row + math.ceil(3 * lag))
        later = self.filters.whitened(changed, row)
        if len(weights := self.fitted.weights) and len(later.values):
            is_glaring = (
                core.size_quantile(later.residuals(weights), 0.5) ** 2 >= _GLARING * tails.variance
            )
            later = later if is_glaring else later.weighed(tails, weights)
        before = self.sums.settled + core.gram(earlier.since(first).values) * self._precision
        live = core.gram(later.values)
        if not live.any() or not (is_known or self._has_changed(before, live * self._precision)):
            self.next_test, self.watch = window.end + _QUIET_ROWS, Watch()
            if is_known:
                self._rebuild()
            else:  # the errors that raised the suspicion are taken afresh
                for part in earlier.since(first), later:
                    self.watch = self.watch.extended(part, self.filters.basis, weights)
            return None
        readings = recall.Readings.of(window.until(row), self.filters.unit)
        past = self.sums.past.followed_by(recall.PastRegime(before, readings, self.number))
        self.window, self.sums = changed, Sums(before, (Block(row, live, 0),), past)
        has_moved = self._weigh()
        if jump**2 > LEAP**2 * self.fitted.noise * self.filters.noise.variance:
            self.window = replace(self.window, leap=row)
        self.fitted = self.fitted._replace(weights=NOTHING)
        self._rebuild()
        return float(window.time[window.place(row)]) if has_moved else None

    def _has_changed(self, before: Floats, after: Floats) -> bool:
        change = changes.weigh_change(before, after, self.filters.basis, self._priors, self.threads)
        return change.evidence > _EVIDENCE

    def _weigh(self) -> bool:
        """More rows tell better what the last change did. True if the settings' effects moved."""
        window, filters, row = self.window, self.filters, self.sums.blocks[0].start
        self.next_weighing = window.end + (window.end - row) // 2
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
            self.next_tuning = min(self.next_tuning, row + MOST_ROWS)
        return has_moved
