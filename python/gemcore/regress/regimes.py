"""Follows the stream: tests new rows, opens and recalls regimes, and refits the surrogates."""

import math
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from gemcore._native import core
from gemcore.checks import Bools, Floats, Ints
from gemcore.data.observations import Observations
from gemcore.drift.residuals import Change, ResidualHistory
from gemcore.regress.archive import REGIME_ROWS, ArchivedModel, Regime, most_relevant, with_regime
from gemcore.regress.calibration import CalibratedModel, Test
from gemcore.regress.losses import is_familiar_loss
from gemcore.regress.method import Method
from gemcore.regress.models.ensemble import Ensemble, WarmStart
from gemcore.regress.models.gaussian_process import PROCESS_ROWS, spread_rows
from gemcore.regress.models.mean_function import MeanFunction
from gemcore.regress.models.rbf import RbfNetwork
from gemcore.regress.models.surrogate import FitContext, TrainingSet
from gemcore.regress.parameters import GemParameters
from gemcore.regress.skimming import calm_rows
from gemcore.regress.transfer import DIFFERENT_ABOVE, SAME_BELOW, RegimeMatch, training_set

_ROWS_TO_IDENTIFY = 30
_COMPARED_ROWS = 128
_TESTED_ROWS = 256  # of one step
_FAMILIAR = 0.1  # how far outside the known rows' ranges an error still counts, as a share of them

Matches = dict[int, list[RegimeMatch | None]]
"""By position in the archive, then by target."""


@dataclass
class RegimeTracker:
    """Its methods replace fields and never change them in place, so a shallow copy is a backup."""

    parameters: GemParameters
    method: Method
    rows: Observations
    """The present regime's own rows."""
    models: list[CalibratedModel | None]
    """One per target; None until the target has had a value."""
    clock: int = 0
    number: int = 0
    archive: list[Regime] = field(default_factory=list)
    relevant: list[int] = field(default_factory=list)
    recalled_regime: int | None = None
    """The position in the archive of the regime that has come back."""
    identified: bool = True
    """Whether the archive has been searched for the present regime."""
    has_gap: bool = False
    tests: list[tuple[Ints, Test] | None] = field(default_factory=list)
    """By target: the ages of the last step's rows that were tested, and how they went."""

    @classmethod
    def blank(cls, parameters: GemParameters, method: Method) -> RegimeTracker:
        nothing = Observations.from_log(np.empty((0, 0)), np.empty((0, 1)), np.empty(0))
        return cls(parameters, method, nothing, [None])

    @property
    def network(self) -> MeanFunction:
        assert self.models[0]
        return self.models[0].surrogate.fitted[RbfNetwork.name].mean

    def pass_over(self, x: Floats, targets: Floats) -> int:
        """Count the first rows of a log as seen while they hold nothing new. Returns how many."""
        calm = len(x)
        for y, model in zip(targets.T, self.models, strict=True):
            calm = calm_rows(model, x[:calm], y[:calm], len(self.rows))
        if calm:
            self.models = [f and f.after_calm(calm) for f in self.models]
            self.clock += calm
        return calm

    def widen(self, width: int) -> bool:
        """Make room for new categories, if there are any."""
        if is_narrow := len(self.rows) and width > self.rows.x.shape[1]:
            self.rows = self.rows.widened(width)
            self.archive = [regime.widened(width) for regime in self.archive]
        return bool(is_narrow)

    def refit(self, box: Floats, seed: int, threads: int) -> None:
        self._learn(False, 0, box, seed, threads)

    def leave_out(self, rows: int) -> None:
        """Count so many rows as seen. The next ones are no test of a model that has missed them."""
        self.clock, self.has_gap = self.clock + rows, True
        self.models = [
            m and replace(m, residuals=m.residuals.renumbered(rows)) for m in self.models
        ]

    def end_regime(self) -> None:
        """Within rows that were left out."""
        self._open_regime(0)

    def absorb(self, new: Observations, box: Floats, seed: int, threads: int) -> tuple[float, bool]:
        """Learn `new` rows. Returns the severity of any drift, and whether a regime came back."""
        change = self._append(new, threads)
        return change.severity if change else 0.0, self._learn(
            change is not None, len(new), box, seed, threads
        )

    def reopen(self, time: float, box: Floats, seed: int, threads: int) -> None:
        """Begin a new regime at `time`, where something else has found a change."""
        rows = max(int(np.count_nonzero(self.rows.time >= time)), 1)
        self._open_regime(rows)
        self._learn(True, rows, box, seed, threads)

    def _learn(self, changed: bool, new_rows: int, box: Floats, seed: int, threads: int) -> bool:
        if changed or not self.identified or len(self.rows) <= _COMPARED_ROWS:
            self.relevant = most_relevant(self.archive, self.rows, self.parameters, seed)
        matches = self.matches(threads)
        recalled = self._identify(matches)
        context = FitContext(
            self.parameters,
            related=[self.archive[at].rows for at in self.relevant[: self.parameters.anchors]],
            box=box,
            new_rows=new_rows,
            changed=changed,
            seed=seed,
            threads=threads,
        )
        self.models = [self._refit(target, matches, context) for target in range(len(self.models))]
        return recalled

    def _append(self, new: Observations, threads: int) -> Change | None:
        """Add the rows to the present regime or, from where it changed, to a new one."""
        self.clock, self.tests = self.clock + len(new), []
        if self.has_gap or not len(self.rows):
            self.rows = (
                Observations.joined([new, self.rows])[:REGIME_ROWS] if len(self.rows) else new
            )
            self.has_gap = False
            return None
        tested = self._tested(new, threads)
        self.rows = Observations.joined([new, self.rows])
        since = self.clock - len(new)
        found = (
            f.residuals.change(since, f.stand_in, self.rows.x, self.clock) for f in tested if f
        )
        change = max(filter(None, found), default=None)
        if change:
            self._open_regime(self.clock - change.first_row)
        else:
            self.models = tested
        self.rows = self.rows.newest(REGIME_ROWS)
        return change

    def _tested(self, new: Observations, threads: int) -> list[CalibratedModel | None]:
        """The models, with their errors on the new rows recorded."""
        known = [self.rows, *(self.archive[at].rows for at in self.relevant)]
        tested, self.tests = [], [None] * len(self.models)
        for target, (y, model) in enumerate(zip(new.y.T, self.models, strict=True)):
            (ages,) = (~np.isnan(y)).nonzero()
            if model and len(ages):
                if len(ages) > _TESTED_ROWS:
                    ages = ages[spread_rows(len(ages), _TESTED_ROWS)]
                ages = ages[::-1]
                x, numbers = new.x.take(ages, 0), self.clock - 1 - ages
                numbers[core.outside_ranges(x, self.rows.x[:PROCESS_ROWS], _FAMILIAR)] = -1
                numbers[is_familiar_loss(x, y[ages], self.rows.x, self.rows.y[:, target])] = -1
                model, test = model.tested(
                    x, y[ages], numbers, partial(_unseen, new, known, ages), threads
                )
                self.tests[target] = ages, test
            tested.append(model)
        return tested

    def _open_regime(self, rows_since: int) -> None:
        ended, self.rows = self.rows[rows_since:], self.rows[:rows_since]
        if len(ended) >= _ROWS_TO_IDENTIFY:
            models = [
                ArchivedModel.of(m.surrogate, m.typical_errors()) if m else None
                for m in self.models
            ]
            regime = Regime.of(self.number, ended, models)
            size = self.parameters.archive_size
            self.archive = with_regime(self.archive, regime, self.recalled_regime, size)
        self.models = [f and replace(f, residuals=ResidualHistory()) for f in self.models]
        self._renumber()
        self.identified = False

    def _renumber(self) -> None:
        self.recalled_regime = None
        self.number = 1 + max([self.number, *(regime.number for regime in self.archive)])

    def matches(self, threads: int) -> Matches:
        """How each regime that matters accounts for the present rows."""
        positions = [] if self.recalled_regime is None else [self.recalled_regime]
        positions += self.method.transfer.candidates(self.relevant, len(self.rows))
        if not self.identified:
            positions += self.relevant[:1]
        if not positions:
            return {}
        recent, targets = self.rows.newest(_COMPARED_ROWS), range(len(self.models))
        return {
            at: [RegimeMatch.of(self.archive[at], recent, target, threads) for target in targets]
            for at in dict.fromkeys(positions)
        }

    def _identify(self, matches: Matches) -> bool:
        """Recall a regime that fits the rows, or drop one that they have come to contradict."""

        def contradiction(at: int) -> float:
            return max((each.contradiction() for each in matches[at] if each), default=math.inf)

        if (
            self.recalled_regime is not None
            and contradiction(self.recalled_regime) > DIFFERENT_ABOVE
        ):
            self._renumber()
        if self.identified or len(self.rows) < _ROWS_TO_IDENTIFY:
            return False
        self.identified = True
        self.recalled_regime = next((at for at in matches if contradiction(at) < SAME_BELOW), None)
        if self.recalled_regime is not None:
            self.number = self.archive[self.recalled_regime].number
        return self.recalled_regime is not None

    def training_set(self, target: int, matches: Matches) -> TrainingSet:
        own = {at: match for at, by_target in matches.items() if (match := by_target[target])}
        return training_set(
            self.rows,
            target,
            self.method.transfer.donors(own, self.recalled_regime),
            self.method.screen,
        )

    def _refit(self, target: int, matches: Matches, context: FitContext) -> CalibratedModel | None:
        previous = self.models[target]
        rows = self.training_set(target, matches)
        if not len(rows):
            return previous
        start = previous.surrogate.warm_start() if previous else WarmStart.cold(self.method.members)
        if (
            context.changed
            and self.relevant
            and (nearest := self.archive[self.relevant[0]].models[target])
        ):
            start = start._replace(means=nearest.means)
        ensemble = Ensemble.fit(self.method.members, rows, start, context)
        if previous:
            return CalibratedModel.of(ensemble, rows, previous.residuals, previous.calibration)
        return CalibratedModel.of(ensemble, rows, ResidualHistory(), 1.0)


def _unseen(new: Observations, known: list[Observations], rows: Ints) -> Bools:
    return ~new.copies_in(known)[rows]
