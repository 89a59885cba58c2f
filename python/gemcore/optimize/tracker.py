"""Follows the stream: tests new rows, opens and recalls regimes, and refits the surrogates."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from gemcore.checkpoint import stored
from gemcore.checks import Bools, Floats
from gemcore.optimize.archive import REGIME_ROWS, Memory, Regime, most_relevant, with_regime
from gemcore.optimize.forecaster import Forecaster
from gemcore.optimize.kernel_model import KERNEL_ROWS, spread_rows
from gemcore.optimize.lending import DIFFERENT_ABOVE, SAME_BELOW, Likeness, training_sample
from gemcore.optimize.parameters import GemParameters
from gemcore.optimize.record import Change, Record
from gemcore.optimize.rows import Rows
from gemcore.optimize.skimming import calm_rows
from gemcore.optimize.summary import Summary
from gemcore.optimize.surface import Surface
from gemcore.optimize.surrogate import Occasion

_ROWS_TO_IDENTIFY = 30
_COMPARED_ROWS = 128
_TESTED_ROWS = 256  # of one step

Likenesses = dict[int, list[Likeness | None]]
"""By position in the archive, then by target."""


@stored("optimize.Tracker")
@dataclass
class Tracker:
    """Its methods replace fields and never change them in place, so a shallow copy is a backup."""

    parameters: GemParameters
    uses_committee: bool
    rows: Rows
    """The present regime's own rows."""
    forecasters: list[Forecaster | None]
    """One per target; None until the target has had a value."""
    clock: int = 0
    number: int = 0
    archive: list[Regime] = field(default_factory=list)
    relevant: list[int] = field(default_factory=list)
    twin: int | None = None
    """The position in the archive of the regime that has come back."""
    identified: bool = True
    """Whether the archive has been searched for a twin of the present regime."""

    @property
    def objective(self) -> Forecaster:
        forecaster = self.forecasters[0]
        if forecaster is None:
            raise ValueError("the optimiser has learned no rows yet; call tell first")
        return forecaster

    @property
    def network(self) -> Surface:
        return self.objective.surrogate.blend.members[-1]

    def pass_over(self, x: Floats, targets: Floats) -> int:
        """Count the first rows of a log as seen while they hold nothing new. Returns how many."""
        if x.shape[1] > self.rows.x.shape[1]:
            return 0
        calm = len(x)
        for y, forecaster in zip(targets.T, self.forecasters, strict=True):
            calm = calm_rows(forecaster, x[:calm], y[:calm], len(self.rows))
        if calm:
            self.forecasters = [f and f.after_calm(calm) for f in self.forecasters]
            self.clock += calm
        return calm

    def absorb(self, new: Rows, box: Floats, seed: int, threads: int) -> tuple[float, bool]:
        """Learn `new` rows. Returns the severity of any drift, and whether a regime came back."""
        change = self._append(new, threads)
        if change or not self.identified or len(self.rows) <= _COMPARED_ROWS:
            self.relevant = most_relevant(self.archive, self.rows, self.parameters, seed)
        likenesses = self._compare(threads)
        recalled = self._identify(likenesses)
        occasion = Occasion(
            self.parameters,
            related=[self.archive[at].rows for at in self.relevant[: self.parameters.anchors]],
            box=box,
            new_rows=len(new),
            changed=change is not None,
            seed=seed,
            threads=threads,
        )
        self.forecasters = [
            self._refit(target, likenesses, occasion) for target in range(len(self.forecasters))
        ]
        return change.severity if change else 0.0, recalled

    def _append(self, new: Rows, threads: int) -> Change | None:
        """Add the rows to the present regime or, from where it changed, to a new one."""
        self.clock += len(new)
        if not len(self.rows):
            self.rows = new
            return None
        if (width := new.x.shape[1]) > self.rows.x.shape[1]:
            self.rows = self.rows.widened(width)
            self.archive = [regime.widened(width) for regime in self.archive]
        tested = self._tested(new, threads)
        self.rows = Rows.joined([new, self.rows])
        since = self.clock - len(new)
        found = (f.record.change(since, f.stand_in, self.rows.x, self.clock) for f in tested if f)
        change = max(filter(None, found), default=None)
        if change:
            self._open_regime(self.clock - change.first_row)
        else:
            self.forecasters = tested
        self.rows = self.rows[:REGIME_ROWS]
        return change

    def _tested(self, new: Rows, threads: int) -> list[Forecaster | None]:
        """The forecasters, with their errors on the new rows recorded."""
        unseen = np.ones(len(new), dtype=bool)
        if self.uses_committee:
            unseen = ~new.copies_in([self.rows, *(self.archive[at].rows for at in self.relevant)])
        tested = []
        for y, forecaster in zip(new.y.T, self.forecasters, strict=True):
            (ages,) = (~np.isnan(y)).nonzero()
            if forecaster and len(ages):
                ages = ages[spread_rows(len(ages), _TESTED_ROWS)[::-1]]
                x, numbers = new.x.take(ages, 0), self.clock - 1 - ages
                numbers[_unfamiliar(x, self.rows.x[:KERNEL_ROWS])] = -1
                forecaster = forecaster.tested(x, y[ages], numbers, unseen[ages], threads)
            tested.append(forecaster)
        return tested

    def _open_regime(self, rows_since: int) -> None:
        ended, self.rows = self.rows[rows_since:], self.rows[:rows_since]
        if len(ended) >= _ROWS_TO_IDENTIFY:
            memories = [
                Memory(f.surrogate.blend, f.typical_errors()) if f else None
                for f in self.forecasters
            ]
            regime = Regime.of(self.number, ended, self.network, memories)
            size = self.parameters.archive_size
            self.archive = with_regime(self.archive, regime, self.twin, size)
        self.forecasters = [f and replace(f, record=Record()) for f in self.forecasters]
        self._renumber()
        self.identified = False

    def _renumber(self) -> None:
        self.twin = None
        self.number = 1 + max([self.number, *(regime.number for regime in self.archive)])

    def _compare(self, threads: int) -> Likenesses:
        """How each regime that matters accounts for the present rows."""
        positions = [] if self.twin is None else [self.twin]
        if self.uses_committee and len(self.rows) < KERNEL_ROWS:
            positions += self.relevant
        elif not self.identified:
            positions += self.relevant[:1]
        recent, targets = self.rows[:_COMPARED_ROWS], range(len(self.forecasters))
        return {
            at: [Likeness.of(self.archive[at], recent, target, threads) for target in targets]
            for at in dict.fromkeys(positions)
        }

    def _identify(self, likenesses: Likenesses) -> bool:
        """Recall a regime that fits the rows, or drop one that they have come to contradict."""

        def contradiction(at: int) -> float:
            return max((each.contradiction() for each in likenesses[at] if each), default=math.inf)

        if self.twin is not None and contradiction(self.twin) > DIFFERENT_ABOVE:
            self._renumber()
        if self.identified or len(self.rows) < _ROWS_TO_IDENTIFY:
            return False
        self.identified = True
        self.twin = next((at for at in likenesses if contradiction(at) < SAME_BELOW), None)
        if self.twin is not None:
            self.number = self.archive[self.twin].number
        return self.twin is not None

    def _refit(self, target: int, likenesses: Likenesses, occasion: Occasion) -> Forecaster | None:
        previous = self.forecasters[target]
        lenders = [
            (likeness.staleness(recalled=at == self.twin), likeness.regime)
            for at, by_target in likenesses.items()
            if self.uses_committee and (likeness := by_target[target])
        ]
        sample = training_sample(self.rows, target, lenders)
        if not len(sample):
            return previous
        prior = previous.surrogate.blend if previous else None
        if occasion.changed and self.relevant:
            memory = self.archive[self.relevant[0]].memories[target]
            prior = memory.blend if memory else prior
        return Forecaster.fit(sample, previous, prior, occasion, self.uses_committee)


def _unfamiliar(x: Floats, known: Floats) -> Bools:
    """Which rows lie well outside the known rows' ranges."""
    low, high, *_ = Summary.of(known)
    margin = 0.1 * (high - low)
    return np.asarray(((x < low - margin) | (x > high + margin)).any(axis=1))
