"""Every row of a regime, in bounded space, as sums of products of smooth features.

Rows still in the window are *live*: their sums are redone when the filters change. Older ones are
*settled*: their sums stay, and are only carried over to a wider basis or partly forgotten.
"""

import functools
import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checks import Bools, Floats, Ints
from gemcore.regress.memory import changes, posterior
from gemcore.regress.memory.basis import Basis, Roles, feature_budget
from gemcore.regress.memory.dynamics import (
    LONGEST_DELAY,
    Dynamics,
    Misfit,
    estimate_dynamics,
    hints_at_delay,
)
from gemcore.regress.memory.noise import (
    FilterState,
    Noise,
    Tails,
    estimate_inflation,
    estimate_noise,
    estimate_tails,
)
from gemcore.regress.memory.posterior import Posterior
from gemcore.regress.memory.window import WINDOW_ROWS, Window, moves_slowly
from gemcore.regress.models.mean_function import MeanFunction, Series

BLOCK_ROWS = WINDOW_ROWS // 2
_LEAST_TUNING_ROWS, _LONGEST_TUNING_GAP, _TUNING_GROWTH = 30, 65_536, 0.3
_ROBUST_ROWS = 300  # with fewer, errors say more about the fit than about the noise
_CHUNK_ROWS, _MOST_CHUNKS = 32, 96
_PROXY_FEATURES = 32
_EVIDENCE = 8.0  # the log-odds that a change needs, unless something else has shown it
_GLARING = 9  # a variance, in usual ones: when most errors are so large, they are no outliers
_WORTH_KEEPING = 500  # rows, through a change
_EXACT, _SPARE_ROWS = 1e-6, 10
_QUIET_ROWS = 100  # after a suspicion that came to nothing
_MOST_SOLVES, _UNSETTLED = 24, 1.3  # steps go on while the noise changes by this factor
_NOTHING = np.empty(0)


class Block(NamedTuple):
    """The sums of the live rows from `start` on, of which so many `rows` had an outcome."""

    start: int
    sums: Floats
    rows: int


class Cursor(NamedTuple):
    """Where the filters stand."""

    lagged: Floats = _NOTHING
    noise: FilterState = FilterState()
    volatility: float = 1.0


class Whitened(NamedTuple):
    rows: Floats
    """Features, then the outcome, with each row scaled by the root of its weight."""
    numbers: Ints
    cursor: Cursor

    def sums(self, part: slice | Bools = slice(None)) -> Floats:
        return core.gram(self.rows[part])


@dataclass
class LongMemory:
    """Its methods replace fields and never change them in place, so a shallow copy is a backup."""

    roles: Roles
    window: Window
    basis: Basis
    dynamics: Dynamics
    settled: Floats
    fitted: Posterior
    unit: float = 1.0
    """Of the outcome, in which all else is held."""
    variance: float = 1.0
    """Of the outcome."""
    noise: Noise = field(default_factory=Noise)
    tails: Tails = field(default_factory=Tails)
    inflation: float = 1.0
    is_slow: bool = False
    """Whether the inputs move slowly."""
    blocks: list[Block] = field(default_factory=list)
    chunks: list[tuple[int, Floats]] = field(default_factory=list)
    """For the test of change: a first row, and sums of the watched features and the errors."""
    cursor: Cursor = field(default_factory=Cursor)
    earlier: Floats | None = None
    """What was settled before the last change, while its rows are live and can tell what moved."""
    next_weighing: int = 0
    next_tuning: int = 0
    next_test: int = 0
    threads: int = 1

    @classmethod
    def blank(cls, roles: Roles) -> "LongMemory":
        width = len(roles.variable)
        window = Window(np.empty((0, width)), _NOTHING, _NOTHING)
        basis = Basis(np.empty((0, 2), np.int64), _NOTHING, _NOTHING, roles.is_setting[:0])
        fitted = Posterior(_NOTHING, np.empty((0, 0)), np.zeros(posterior.GROUPS), 1.0, 0.0)
        return cls(roles, window, basis, Dynamics.stated(roles), np.zeros((1, 1)), fitted)

    @property
    def is_fitted(self) -> bool:
        return bool(self.cursor.noise.means.size)

    @property
    def is_in_time(self) -> bool:
        """Whether rows depend on those before them, which misleads a model that ignores that."""
        return self.is_slow or bool(self.dynamics.settling.any())

    @property
    def is_exact(self) -> bool:
        """Whether it leaves next to nothing unexplained, with more rows than it needs for that."""
        has_spare = (
            self.fitted.spare_rows >= _SPARE_ROWS or self.blocks[0].start > self.window.regime_start
        )
        return has_spare and self.fitted.noise < _EXACT * self.variance

    @property
    def level_features(self) -> Floats:
        """The features at which the outcome is known best: it is the present level there."""
        return np.asarray(self.cursor.noise.means[0, :-1])

    def function(self) -> MeanFunction:
        """The settled outcome."""
        weights = self.unit * self.fitted.weights
        return self.basis.function(self._offset, Series(self.basis.terms, weights))

    def function_in_context(self, point: Floats, reference: Floats, caution: float) -> MeanFunction:
        """The settled outcome in the context of `point`, and `caution` standard errors more.

        The error is that of its difference from the mean outcome at the `reference` points.
        """
        terms, matrix = self.basis.in_context(point)
        coefficients = self.unit * np.einsum("ij,j->i", matrix, self.fitted.weights)
        matrix[0] -= self.basis.features(reference).mean(axis=0)
        spread = np.ascontiguousarray(matrix.T)
        covariance = core.cross_products(
            spread, core.cross_products(self.fitted.covariance, spread)
        )
        doubt = self.unit * core.covariance_root(covariance)
        return self.basis.function(self._offset, Series(terms, coefficients, doubt, caution))

    @property
    def _offset(self) -> float:
        level = self.cursor.noise.means[0, -1] - self.level_features @ self.fitted.weights
        return self.unit * float(level)

    def learn(
        self, roles: Roles, x: Floats, y: Floats, time: Floats, changed_at: float | None
    ) -> float | None:
        """Take at most BLOCK_ROWS rows. Gives the time from which the settings' effects changed.

        `changed_at` is a time at which the process is known to have changed in some way.
        """
        start = self.window.end
        self.window, self.roles = self.window.extended(x, y, time), roles
        if len(self.dynamics.dead_time) < x.shape[1]:
            self.dynamics = Dynamics.stated(roles, self.dynamics)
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
        live = sum(block.rows for block in self.blocks)
        new = int(self.window.informative[self.window.place(start) :].sum())
        is_young = self.window.end - self.window.regime_start < BLOCK_ROWS and live < min(
            4 * new, _ROBUST_ROWS
        )
        if self._widen(x if self.is_fitted else self.window.x) or is_young or not self.is_fitted:
            self._rebuild()
        else:
            self._add(self._whitened(start, self.cursor, self.tails))
        if self.window.end >= self.next_tuning:
            self._tune()
        if self.earlier is not None and self.window.end >= self.next_weighing:
            self._weigh_again(self.earlier)
        self._settle()
        return self._test() if changed_at is None else changed_at

    def _begin_again(self, row: int) -> None:
        """A short regime of independent rows is left to the archive, which costs far less."""
        self.window = replace(self.window, regime_start=row, effects_start=row)
        self.settled, self.blocks, self.chunks, self.cursor = 0 * self.settled, [], [], Cursor()
        self.fitted, self.earlier = self.fitted._replace(weights=_NOTHING), None

    def _has_enough_to_begin(self) -> bool:
        """On independent rows the local ensemble does better, until they outnumber the features."""
        window = self.window
        rows = np.count_nonzero(window.informative[window.regime])
        self.is_slow = self.is_slow or moves_slowly(window.x[window.regime])
        if self.is_in_time or window.has_ties:
            return bool(rows)
        return bool(
            rows >= feature_budget(window.x.shape[1])
            or (window.end - window.regime_start >= BLOCK_ROWS and rows)
        )

    def forecast(self, x: Floats, time: Floats) -> Floats:
        """The outcomes of the next rows, with the transients that their inputs cause."""
        rows, earlier = len(x), slice(-1 - 2 * math.ceil(self.dynamics.dead_time.max()), None)
        u = np.concatenate([self.basis.scaled(self.window.x[earlier]), self.basis.scaled(x)])
        time = np.concatenate([self.window.time[earlier], time])
        lagged = self.dynamics.features(self.basis, u, time, len(u) - rows, self.cursor.lagged)
        return np.asarray(
            self._offset + self.unit * np.einsum("ij,j->i", lagged, self.fitted.weights)
        )

    @property
    def noise_variance(self) -> float:
        """Of a reading about the settled outcome."""
        return self.unit**2 * self.fitted.noise * self.noise.variance

    def covariance(self, x: Floats) -> Floats:
        features = np.ascontiguousarray((self.basis.features(x) - self.level_features).T)
        return self.unit**2 * core.cross_products(
            features, core.cross_products(self.fitted.covariance, features)
        )

    def variances(self, x: Floats) -> Floats:
        parts = [_NOTHING]
        for start in range(0, len(x), BLOCK_ROWS):
            features = np.ascontiguousarray(
                (self.basis.features(x[start : start + BLOCK_ROWS]) - self.level_features).T
            )
            parts.append(
                (core.cross_products(self.fitted.covariance, features) * features).sum(axis=0)
            )
        return self.unit**2 * np.maximum(np.concatenate(parts), 0)

    def _widen(self, x: Floats) -> bool:
        """Move to a basis that covers these rows, if the present one does not."""
        old = self.basis
        if old.covers(x) or (new := old.grown(self.roles, self.window.x[-WINDOW_ROWS:])) is old:
            return False
        self.basis = new
        if self.settled.any():
            carried = np.zeros((len(old.terms) + 1, len(new.terms) + 1))
            carried[:-1, :-1], carried[-1, -1] = new.in_terms_of(old), 1
            self.settled = core.cross_products(carried, core.cross_products(self.settled, carried))
            if self.earlier is not None:
                self.earlier = core.cross_products(
                    carried, core.cross_products(self.earlier, carried)
                )
        else:
            self.earlier = None
            self.settled = np.zeros((len(new.terms) + 1,) * 2)
        priors = posterior.first_priors(new.groups, self.variance)
        priors[old.groups] = self.fitted.priors[old.groups]
        self.fitted = self.fitted._replace(weights=_NOTHING, priors=priors)
        return True

    def _lagged(
        self, start: int, basis: Basis, dynamics: Dynamics, last: Floats
    ) -> tuple[Floats, Ints, Floats]:
        """The informative rows from `start` on, their places, and the last row's features."""
        window, first = self.window, self.window.place(start)
        lead_in = min(
            first,
            math.ceil(
                2 * dynamics.dead_time.max()
                + 1
                + 5 * dynamics.time_constant.max() * (not len(last))
            ),
        )
        u, time = basis.scaled(window.x[first - lead_in :]), window.time[first - lead_in :]
        skipped = 0 if len(last) else lead_in
        features = dynamics.features(basis, u, time, lead_in - skipped, last)
        (used,) = window.informative[first:].nonzero()
        rows = np.empty((len(used), len(basis.terms) + 1))
        rows[:, :-1] = (
            features[skipped:] if len(used) + skipped == len(features) else features[skipped + used]
        )
        rows[:, -1] = window.y[first + used] / self.unit
        return rows, first + used, features[-1].copy() if len(features) else last

    def _whitened(self, start: int, cursor: Cursor, tails: Tails) -> Whitened:
        rows, places, lagged = self._lagged(start, self.basis, self.dynamics, cursor.lagged)
        _, state = self.noise.whiten(rows, self.window.time[places], cursor.noise)
        volatility = cursor.volatility
        if not tails.is_normal and len(self.fitted.weights):
            weights, volatility = tails.weights(self._residuals(rows), volatility)
            rows *= np.sqrt(weights)[:, None]
        numbers = places + self.window.end - len(self.window.y)
        return Whitened(rows, numbers, Cursor(lagged, state, volatility))

    def _residuals(self, rows: Floats) -> Floats:
        return np.asarray(rows[:, -1] - np.einsum("ij,j->i", rows[:, :-1], self.fitted.weights))

    def _add(self, new: Whitened) -> None:
        self.cursor, last = new.cursor, self.blocks[-1]
        if len(new.rows):
            self.blocks = [
                *self.blocks[:-1],
                Block(last.start, last.sums + new.sums(), last.rows + len(new.rows)),
            ]
            self._watch(new)
            self._solve()

    def _rebuild(self) -> None:
        """Redo the sums of the live rows."""
        self._rescale()
        window = self.window
        starts = [block.start for block in self.blocks] or [window.regime_start]
        # The rows before the live ones tell the filter the level.
        earlier = max(window.regime_start, starts[0] - BLOCK_ROWS // 4)
        # A row's weight needs a fit, so the first one is plain.
        for _ in range(1 if self.tails.is_normal or len(self.fitted.weights) else 2):
            rows = self._whitened(earlier, Cursor(), self.tails)
            edges = rows.numbers.searchsorted([*starts, window.end]).tolist()
            self.blocks = [
                Block(
                    start, rows.sums(slice(a, b)), max(b - max(a, 1), 0)
                )  # the first sets the level
                for start, a, b in zip(starts, edges, edges[1:], strict=False)
            ]
            self.cursor = rows.cursor
            self._solve()
        self.chunks = []
        self._watch(Whitened(rows.rows[edges[0] :], rows.numbers[edges[0] :], rows.cursor))

    def _rescale(self) -> None:
        """Follow the outcome's spread. Its unit can change only while no sums are settled."""
        window = self.window
        y = window.y[window.regime][window.informative[window.regime]]
        if len(y) < 2 or (spread := float(y.std())) <= 1e-12 * np.abs(y).max():
            return
        if not 1e-2 < spread / self.unit < 1e2 and not self.settled.any():
            priors = posterior.first_priors(self.basis.groups, 1.0)
            self.unit, self.variance, self.tails = spread, 1.0, Tails()
            self.fitted = self.fitted._replace(weights=_NOTHING, priors=priors, noise=0.5)
        if len(y) >= _LEAST_TUNING_ROWS:
            self.variance = (spread / self.unit) ** 2

    def _solve(self) -> None:
        live = self._live_sums
        rows = sum(block.rows for block in self.blocks)
        for _ in range(_MOST_SOLVES):
            last = self.fitted
            self.fitted = posterior.fit(
                self.settled,
                live,
                rows,
                self.basis.groups,
                last.priors,
                last.noise,
                self.inflation,
                self.variance,
                self.threads,
            )
            if 1 / _UNSETTLED < self.fitted.noise / last.noise < _UNSETTLED:
                break

    @property
    def _live_sums(self) -> Floats:
        return functools.reduce(np.add, (block.sums for block in self.blocks))

    @property
    def _precision(self) -> float:
        """Of one whitened row."""
        return 1 / (self.fitted.noise * self.inflation)

    def _settle(self) -> None:
        """Start a new block when the last is full, and settle those that would leave the window."""
        end = self.window.end
        if end - self.blocks[-1].start >= BLOCK_ROWS // 2:
            self.blocks = [*self.blocks, Block(end, np.zeros_like(self.settled), 0)]
        while end - self.blocks[0].start > WINDOW_ROWS:
            self.settled = self.settled + self.blocks[0].sums * self._precision
            self.blocks, self.earlier = self.blocks[1:], None
            self.chunks = [chunk for chunk in self.chunks if chunk[0] >= self.blocks[0].start]

    def _tune(self) -> None:
        """Estimate the noise, the dynamics and the tails from the rows in the window."""
        window = self.window
        start = max(window.effects_start, window.end - WINDOW_ROWS)
        if np.count_nonzero(window.informative[window.place(start) :]) < _LEAST_TUNING_ROWS:
            return
        is_first = not self.next_tuning
        self.is_slow = moves_slowly(window.x[window.place(start) :])
        growth = _TUNING_GROWTH if self.is_in_time else 1
        self.next_tuning = window.end + min(_LONGEST_TUNING_GAP, round(growth * window.end))
        # A fit that took lingering noise for independent has hidden it, so the first is not used.
        self._tune_noise(start, fitted=not (is_first and self.is_slow))
        dynamics = self._likeliest_dynamics(start)
        if not np.array_equal(dynamics, self.dynamics):
            self._doubt_effects_unless_near(dynamics)
            self.dynamics = dynamics
            self._rebuild()
            self._tune_noise(start, fitted=True)

    def _doubt_effects_unless_near(self, dynamics: Dynamics) -> None:
        """Sums that were settled under quite other dynamics misjudge those inputs' effects."""
        old, new = self.dynamics.settling, dynamics.settling
        is_far = np.abs(new - old) > np.maximum(old, new) / 2 + 1
        variances = self.fitted.priors[self.basis.groups] * is_far[self.basis.inputs].any(axis=1)
        self.settled = changes.forgetting(self.settled, variances)
        if self.earlier is not None:
            self.earlier = changes.forgetting(self.earlier, variances)

    def _tune_noise(self, start: int, fitted: bool) -> None:
        rows, places, _ = self._lagged(start, self.basis, self.dynamics, _NOTHING)
        time, before = self.window.time[places], (self.noise, self.tails[1:])
        residuals = self._residuals(rows) if fitted else rows[:, -1]
        columns = np.column_stack([rows[:, :-1][:, self._setting_terms], residuals])
        for round_ in range(3):
            self.noise.whiten(white := columns.copy(), time, FilterState())
            self.tails = estimate_tails(white[:, -1]) if len(white) >= _ROBUST_ROWS else Tails()
            weights, _ = self.tails.weights(white[:, -1], 1.0)
            if (
                round_ == 2
                or (found := estimate_noise(residuals, time, weights, self.noise)) == self.noise
            ):
                break
            self.noise = found
        white *= np.sqrt(weights)[:, None]
        self.inflation = estimate_inflation(white[:, :-1].copy(), white[:, -1], self.tails)
        if (self.noise, self.tails[1:]) != before:
            self._rebuild()

    @property
    def _setting_terms(self) -> Ints:
        basis = self.basis
        return (
            basis.is_single & basis.is_setting[basis.inputs[:, 0]] & (basis.degrees <= 2)
        ).nonzero()[0][:_PROXY_FEATURES]

    def _likeliest_dynamics(self, start: int) -> Dynamics:
        """They are judged with the lowest features alone, which is enough to time an effect."""
        basis, window, (rows, numbers, _) = (
            self.basis,
            self.window,
            self._whitened(start, Cursor(), Tails()),
        )
        if not self.is_in_time:
            errors, u = np.zeros(window.end - start), basis.scaled(window.x[window.place(start) :])
            errors[numbers - start] = core.winsorised(self._residuals(rows))
            if not hints_at_delay(u, errors):
                return self.dynamics
        roots = np.sqrt(self.tails.weights(self._residuals(rows), 1.0)[0])[:, None]
        proxy = replace(
            basis, terms=basis.lowest_terms(min(_PROXY_FEATURES, max(len(rows) // 5, 2)))
        )

        others = np.append(~proxy.is_setting[proxy.inputs[:, 0]], True)

        first = window.place(start)
        earliest = max(first - LONGEST_DELAY, 0)
        u, places = basis.scaled(window.x[earliest:]), numbers - window.end + len(window.y)
        time, rows = window.time[places], np.empty((len(places), len(others)))

        def misfit(dynamics: Dynamics) -> Misfit:
            features = dynamics.features(proxy, u, window.time[earliest:], 0, _NOTHING)
            rows[:, :-1], rows[:, -1] = features[places - earliest], window.y[places] / self.unit
            self.noise.whiten(rows, time, FilterState())
            np.multiply(rows, roots, out=rows)
            sums = core.gram(rows)
            either = (
                posterior.misfit(each, len(rows)) for each in (sums, sums[np.ix_(others, others)])
            )
            return Misfit(*(each / self.inflation for each in either))

        count = window.end - start
        return estimate_dynamics(
            misfit, self.roles, self.dynamics, count, count / min(window.end, WINDOW_ROWS)
        )

    def _watch(self, new: Whitened) -> None:
        rows = np.column_stack(
            [new.rows[:, np.concatenate(self.basis.watched)], self._residuals(new.rows)]
        )
        chunks, size = list(self.chunks), max(_CHUNK_ROWS, len(rows) // 32)
        for first in range(0, len(rows), size):
            start, sums = int(new.numbers[first]), core.gram(rows[first : first + size])
            if chunks and start - chunks[-1][0] < _CHUNK_ROWS:
                start, earlier = chunks.pop()
                sums += earlier
            chunks.append((start, sums))
        if len(chunks) > _MOST_CHUNKS:
            half = _MOST_CHUNKS // 2
            pairs = zip(chunks[:half:2], chunks[1:half:2], strict=True)
            chunks[:half] = [(start, sums + later) for (start, sums), (_, later) in pairs]
        self.chunks = chunks

    def _test(self) -> float | None:
        if self.window.end < self.next_test or not self.chunks:
            return None
        self.next_test = self.window.end + _CHUNK_ROWS
        sums = np.array([sums for _, sums in self.chunks]) * self._precision
        span = changes.suspected(sums, [len(side) for side in self.basis.watched])
        return self._change(self.chunks[-span][0], is_known=False) if span else None

    def _weigh_again(self, earlier: Floats) -> None:
        """More rows tell better which effects the last change left alone."""
        self.next_weighing = self.window.end + (self.window.end - self.blocks[0].start) // 2
        priors, after = self.fitted.priors[self.basis.groups], self._live_sums * self._precision
        change = changes.weigh_change(earlier, after, self.basis, priors, self.threads)
        self.settled = changes.forgetting(earlier, change.variances)
        self._solve()

    def _change(self, row: int, is_known: bool) -> float | None:
        """Forget what the rows from `row` on show to have changed, if the evidence suffices."""
        window, first = self.window, self.blocks[0].start
        row = min(max(row, first), window.end - 1)
        # Each side has a level of its own.
        self.window = window.until(row)
        earlier = self._whitened(
            max(window.regime_start, first - BLOCK_ROWS // 4), Cursor(), self.tails
        )
        before = self.settled + earlier.sums(earlier.numbers >= first) * self._precision
        self.window = replace(window, regime_start=row)
        later = self._whitened(row, Cursor(), Tails())
        if not self.tails.is_normal and len(self.fitted.weights) and len(later.rows):
            errors = self._residuals(later.rows)
            if core.size_quantile(errors, 0.5) ** 2 < _GLARING * self.tails.variance:
                later.rows[:] *= np.sqrt(self.tails.weights(errors, 1.0)[0])[:, None]
        after = later.sums() * self._precision
        priors = self.fitted.priors[self.basis.groups]
        change = changes.weigh_change(before, after, self.basis, priors, self.threads)
        if not after.any() or not (is_known or change.evidence > _EVIDENCE):
            self.window, self.next_test = window, window.end + _QUIET_ROWS
            self._rebuild()
            return None
        has_moved = change.variances[self.basis.is_setting[self.basis.inputs[:, 0]]].any()
        if has_moved:
            self.window = replace(self.window, effects_start=row)
            self.next_tuning = min(self.next_tuning, row + BLOCK_ROWS)
        self.earlier, self.settled = before, changes.forgetting(before, change.variances)
        self.next_weighing = row + 2 * max(window.end - row, _CHUNK_ROWS)
        self.blocks, self.fitted = [Block(row, after, 0)], self.fitted._replace(weights=_NOTHING)
        self._rebuild()
        return float(window.time[window.place(row)]) if has_moved else None
