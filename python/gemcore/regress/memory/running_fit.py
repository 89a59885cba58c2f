"""A linear model that is kept fitted to the rows of a window as they come."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from gemcore._native import core
from gemcore.checks import Bools, Floats
from gemcore.regress.memory import posterior
from gemcore.regress.memory.basis import Basis, Roles
from gemcore.regress.memory.dynamics import Dynamics
from gemcore.regress.memory.filters import COLD, NOTHING, Cursor, Filters, Rows
from gemcore.regress.memory.posterior import Posterior
from gemcore.regress.memory.predictor import Predictor
from gemcore.regress.memory.sums import Sums
from gemcore.regress.memory.tails import ROBUST_ROWS, Tails
from gemcore.regress.memory.watch import Watch
from gemcore.regress.memory.window import FIRST_ROWS, WINDOW_ROWS, Window

MOST_ROWS = WINDOW_ROWS // 2  # in one call
LEVEL_ROWS = 512  # before the live ones, from which the filter learns the level
_EXACT, _SPARE_ROWS = 1e-6, 10  # a share of the outcome's variance, and the rows that must show it
_NOISY = 1e-3  # a share of the whitened outcome's variance
_STALE = 0.1  # in a long call, the growth of the rows between fits
_RESCALED = 100  # a factor by which the outcome's spread may leave its unit
LEAST_ROWS = 30  # from which spreads and filters are estimated


@dataclass
class RunningFit:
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
    threads: int = 1
    usual: Floats | None = None
    """Each input's low and high end, beyond which errors are no sign of a change; or NaN."""

    @classmethod
    def blank(cls, roles: Roles) -> Self:
        window = Window(np.empty((0, len(roles.variable))), NOTHING, NOTHING)
        basis = Basis(np.empty((0, 2), np.int64), NOTHING, NOTHING, roles.is_setting[:0])
        fitted = Posterior(NOTHING, np.empty((0, 0)), np.zeros(posterior.GROUPS), 1.0, 0.0)
        return cls(roles, window, Filters(basis, Dynamics.stated(roles)), Sums.empty(basis), fitted)

    @property
    def is_fitted(self) -> bool:
        return bool(self.cursor.noise.means.size)

    @property
    def is_exact(self) -> bool:
        """Whether it leaves next to nothing unexplained, with more rows than it needs for that."""
        has_settled = self.sums.blocks[0].start > self.window.regime_start
        has_spare = has_settled or self.fitted.spare_rows >= _SPARE_ROWS
        return has_spare and self.fitted.noise < _EXACT * self.variance

    @property
    def predictor(self) -> Predictor:
        return Predictor(self.filters, self.fitted, self.cursor)

    @property
    def _precision(self) -> float:
        """Of one whitened row."""
        return 1 / (self.fitted.noise * self.filters.inflation)

    @property
    def _priors(self) -> Floats:
        return np.asarray(self.fitted.priors[self.filters.basis.groups])

    def _gram(self, rows: Floats) -> Floats:
        """Their sums of products; in single precision where the noise is known to dwarf that."""
        fitted, y = self.fitted, rows[:, -1]
        is_known = fitted.spare_rows >= _SPARE_ROWS
        is_noisy = is_known and _NOISY * np.square(y).sum() < fitted.noise * len(y)
        return core.gram(rows, bool(is_noisy), self.threads)

    def _fit_rows_from(self, start: int, ahead: Floats) -> None:
        window, first = self.window, self.window.place(start)
        # Early rows were screened with little to go on, so they are redone as the rows multiply.
        many = min(4 * int(window.informative[first:].sum()), ROBUST_ROWS)
        is_young = window.end - window.regime_start < MOST_ROWS and self.sums.live_rows < many
        # Rows of a change's transient drop out of the fit as later ones come.
        is_young |= window.settled > max(window.regime_start, start - FIRST_ROWS)
        if self._widen(window.x[first * self.is_fitted :], ahead) or is_young or not self.is_fitted:
            self._rebuild()
            return
        new = self._rows(window, start, self.cursor)
        self.cursor = new.cursor
        if len(new.values):
            self.sums = self.sums.added(new, self._gram)
            self.watch = self._watched(self.watch, new)
            # Calls are counted back from the last, which so always ends with a fit.
            stale_calls = int(_STALE * (window.end - window.effects_start) / MOST_ROWS)
            calls_left, calls_per_fit = len(ahead) // MOST_ROWS, 2 ** stale_calls.bit_length()
            if calls_left % calls_per_fit == 0:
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
        priors = posterior.first_priors(new.groups, self.variance)
        priors[old.groups] = self.fitted.priors[old.groups]
        self.fitted = self.fitted._replace(weights=NOTHING, priors=priors)
        return True

    def _rebuild(self) -> None:
        """Redo the sums of the live rows."""
        self._rescale()
        starts = [block.start for block in self.sums.blocks] or [self.window.regime_start]
        first = max(self.window.regime_start, starts[0] - LEVEL_ROWS)
        rows = self.filters.whitened(self.window, first, threads=self.threads)
        # What a row counts for depends on a fit, so a first one is made without.
        for _ in range(1 if self.filters.tails.is_normal or len(self.fitted.weights) else 2):
            rows = rows.weighed(self.filters.tails, self.fitted.weights)
            self.sums, self.cursor = self.sums.redone(rows, starts, self._gram), rows.cursor
            self._solve()
        self.watch = self._watched(Watch(), rows.since(starts[0]))

    def _is_unusual(self, rows: Rows) -> Bools:
        if self.usual is None:
            return np.zeros(len(rows.numbers), bool)
        x = self.window.x.take(rows.numbers - self.window.first_row, 0)
        return core.outside_ranges(x, self.usual, 0)

    def _watched(self, watch: Watch, new: Rows) -> Watch:
        return watch.extended(new, self.filters.basis, self.fitted.weights, self._is_unusual(new))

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
        if len(y) >= LEAST_ROWS:
            self.variance = (spread / self.filters.unit) ** 2

    def _solve(self) -> None:
        sums, filters = self.sums, self.filters
        evidence = posterior.Evidence(sums.settled, sums.live, sums.live_rows, filters.inflation)
        self.fitted = posterior.fit(
            evidence, filters.basis.groups, self.fitted, self.variance, self.threads
        )
