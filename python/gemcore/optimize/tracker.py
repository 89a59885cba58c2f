"""Follows the stream: tests new rows, opens and recalls regimes, and refits the surrogates."""

from dataclasses import dataclass, field, replace

import numpy as np

from gemcore.checkpoint import stored
from gemcore.checks import Bools, Floats
from gemcore.optimize.archive import (
    COMPARED_ROWS,
    REGIME_ROWS,
    Elite,
    Likeness,
    Memory,
    Regime,
    most_relevant,
    with_regime,
)
from gemcore.optimize.committee import KERNEL_ROWS, Committee
from gemcore.optimize.forecaster import Forecaster, Record, Suspicion
from gemcore.optimize.network import Network
from gemcore.optimize.parameters import GemParameters
from gemcore.optimize.rows import Rows, without_wild
from gemcore.optimize.surrogate import Occasion, Sample
from gemcore.optimize.tunable import T

_ROWS_TO_IDENTIFY = 30
_RECALL_BELOW, _DROP_ABOVE = T("recall", 2.5), T("drop", 3.5)
_REPEAT_BUDGET = 300


@stored("optimize.Tracker")
@dataclass
class Tracker:
    """Its methods replace fields and never change them in place, so a shallow copy is a backup."""

    parameters: GemParameters
    uses_committee: bool
    rows: Rows
    """The present regime's own rows."""
    forecasters: list[Forecaster | None]
    clock: int = 0
    archive: list[Regime] = field(default_factory=list)
    relevant: list[int] = field(default_factory=list)
    twin: int | None = None
    """The position in the archive of the regime that has come back."""
    identified: bool = True
    number: int = 0
    numbers_used: int = 1

    def absorb(self, new: Rows, units: Floats, seed: int, threads: int) -> tuple[float, bool]:
        """Learn `new` rows. Returns the severity of any drift, and whether a regime was recalled."""
        if len(self.rows) and self.rows.x.shape[1] < new.x.shape[1]:
            self._widen(new.x.shape[1])
        earlier = self.rows
        self.rows = Rows.joined([new, earlier]) if len(earlier) else new
        self.clock += len(new)
        untested = self.forecasters
        suspicion = self._test(new, earlier, threads) if len(earlier) else Suspicion()
        changed = suspicion.evidence > 0
        if changed:
            self.forecasters = untested
            self._open_regime(min(self.clock - suspicion.first_row, len(self.rows)))
        self.rows = self.rows[:REGIME_ROWS]

        if changed or len(self.rows) <= 2 * COMPARED_ROWS:
            recent = self.rows[:COMPARED_ROWS]
            self.relevant = most_relevant(
                self.archive, recent[without_wild(recent.y[:, 0])], self.parameters, seed
            )
        likenesses = self._compare(threads)
        recalled = self._identify(likenesses)
        related = [
            self.archive[position].rows for position in self.relevant[: self.parameters.anchors]
        ]
        occasion = Occasion(self.parameters, related, units, len(new), changed, seed, threads)
        self.forecasters = [
            self._refit(target, likenesses, occasion) for target in range(len(self.forecasters))
        ]
        return suspicion.severity, recalled

    @property
    def objective(self) -> Forecaster:
        forecaster = self.forecasters[0]
        if forecaster is None:
            raise ValueError("the optimiser has learned no rows yet; call tell first")
        return forecaster

    @property
    def network(self) -> Network:
        surrogate = self.objective.surrogate
        return surrogate.network if isinstance(surrogate, Committee) else surrogate

    def _widen(self, width: int) -> None:
        self.rows = self.rows.widened(width)
        self.archive = [replace(r, rows=r.rows.widened(width)) for r in self.archive]

    def _test(self, new: Rows, earlier: Rows, threads: int) -> Suspicion:
        """Record each forecaster's errors on the new rows, and look for a change in them."""
        unseen = np.ones(len(new), dtype=bool)
        surrogate = self.objective.surrogate
        if isinstance(surrogate, Committee):
            known = [earlier, *(self.archive[position].rows for position in self.relevant)]
            unseen = ~new.copies_in(known)
        x, y, unseen = new.x[::-1], new.y[::-1], unseen[::-1]
        numbers = np.arange(self.clock - len(new), self.clock)
        familiar = _familiar(x, earlier.x)
        suspicions, forecasters = [Suspicion()], list(self.forecasters)
        for target, forecaster in enumerate(forecasters):
            counts = np.flatnonzero(familiar & ~np.isnan(y[:, target]))
            if forecaster is not None and len(counts):
                forecasters[target] = tested = forecaster.tested(
                    x[counts], y[counts, target], numbers[counts], unseen[counts], threads
                )
                suspicions.append(tested.suspicion(len(counts), self.rows.x, self.clock))
        self.forecasters = forecasters
        return max(suspicions)

    def _open_regime(self, rows_since: int) -> None:
        ended, self.rows = self.rows[rows_since:], self.rows[:rows_since]
        if len(ended) >= _ROWS_TO_IDENTIFY:
            ended = ended[ended.informative(_REPEAT_BUDGET)][:REGIME_ROWS]
            ended = ended[without_wild(ended.y[:, 0])]
            memories = [
                f and Memory(f.surrogate.blend, f.typical_errors()) for f in self.forecasters
            ]
            elite = Elite.of(ended.x, ended.y[:, 0])
            regime = Regime(self.number, ended, self.network.surface, memories, elite)
            self.archive = with_regime(
                self.archive, regime, self.twin, self.parameters.archive_size
            )
        self.twin, self.identified = None, False
        self.number = self.numbers_used
        self.numbers_used += 1

    def _compare(self, threads: int) -> dict[int, list[Likeness | None]]:
        """How each regime that matters accounts for the present rows, target by target."""
        positions = [] if self.twin is None else [self.twin]
        if self.uses_committee and len(self.rows) < KERNEL_ROWS:
            positions += self.relevant
        elif not self.identified:
            positions += self.relevant[:2]
        recent = self.rows[: 2 * COMPARED_ROWS]
        targets = range(len(self.forecasters))
        return {
            position: [self.archive[position].likeness(recent, t, threads) for t in targets]
            for position in dict.fromkeys(positions)
        }

    def _identify(self, likenesses: dict[int, list[Likeness | None]]) -> bool:
        """Recall a regime that fits the rows, or drop one that they have come to contradict."""
        contradiction = {
            position: max((each.contradiction for each in by_target if each), default=np.inf)
            for position, by_target in likenesses.items()
        }
        if self.twin is not None and contradiction[self.twin] > _DROP_ABOVE:
            self.twin, self.number = None, self.numbers_used
            self.numbers_used += 1
        if self.identified or len(self.rows) < _ROWS_TO_IDENTIFY:
            return False
        self.identified = True
        self.twin = next((p for p, z in contradiction.items() if z < _RECALL_BELOW), None)
        if self.twin is None:
            return False
        self.number = self.archive[self.twin].number
        return True

    def _refit(
        self, target: int, likenesses: dict[int, list[Likeness | None]], occasion: Occasion
    ) -> Forecaster | None:
        previous = self.forecasters[target]
        sample = self._sample(target, likenesses if self.uses_committee else {})
        if not len(sample):
            return previous and replace(previous, record=Record()) if occasion.changed else previous
        kind = Committee if self.uses_committee else Network
        surrogate = kind.fit(sample, previous and previous.surrogate, occasion)
        own = sample.y[sample.source == 0]
        return Forecaster.after_fit(surrogate, own, previous, occasion.changed)

    def _sample(self, target: int, likenesses: dict[int, list[Likeness | None]]) -> Sample:
        """The regime's own rows, followed by those of earlier regimes, least stale first."""
        lenders = []
        for position, by_target in likenesses.items():
            if (likeness := by_target[target]) and likeness.staleness + likeness.offset**2 < T(
                "maxstale", 2
            ):
                if position == self.twin:
                    staleness = max(likeness.staleness - T("twinslack", 0.5) * likeness.noise, 0)
                else:
                    staleness = (
                        likeness.staleness
                        + likeness.offset**2
                        + T("stalefloor", 0.2) * likeness.noise
                        + 1e-9
                    )
                lenders.append((staleness, position))
        lenders.sort()
        parts = [self.rows, *(self.archive[position].rows for _, position in lenders)]
        rows = Rows.joined(parts) if lenders else self.rows
        source = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        staleness = np.array([0.0, *(staleness for staleness, _ in lenders)])[source]
        sample = Sample(rows.x, rows.y[:, target], source.astype(float), staleness)
        sample = sample[rows.informative(_REPEAT_BUDGET, target)][:REGIME_ROWS]
        return sample[without_wild(sample.y)]


def _familiar(x: Floats, known: Floats) -> Bools:
    """Which rows lie about within the known rows' ranges. Errors elsewhere are no sign of drift."""
    low, high = np.fmin.reduce(known), np.fmax.reduce(known)
    margin = 0.1 * (high - low)
    return ~((x < low - margin) | (x > high + margin)).any(axis=1)
