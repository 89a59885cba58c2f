"""The model of a process: regimes with their local ensembles, and each target's long memory."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from gemcore.checks import Floats, Ints
from gemcore.data.observations import Log, Observations, widened
from gemcore.data.summary import Summary
from gemcore.regress.estimate import NO_ERRORS, ErrorRecord, Estimate
from gemcore.regress.losses import is_familiar_loss
from gemcore.regress.memory.basis import Roles
from gemcore.regress.memory.long_memory import LEAP, SLIGHT, LongMemory
from gemcore.regress.memory.running_fit import MOST_ROWS
from gemcore.regress.memory.window import WINDOW_ROWS
from gemcore.regress.regimes import RegimeTracker
from gemcore.regress.steps import steps

_SAMPLE_ROWS = 256
_USUAL, _LATELY = 3.0, 1024  # standard deviations, and rows
_SETTLED_ROWS, _LEAST_LEAP_ROWS = 100, 4


class Setup(NamedTuple):
    roles: Roles
    box: Floats
    """The width of each column's bounds; infinite if it has none."""
    seed: int
    threads: int


def seed_at(seed: int, clock: int) -> int:
    """Seeds follow from the count of rows, so there is no random state for a read to change."""
    return (seed * 0x9E3779B97F4A7C15 + clock) % 2**64


@dataclass
class Process:
    """Its methods replace fields and never change them in place, so `copy` is a backup."""

    tracker: RegimeTracker
    memories: list[LongMemory] = field(default_factory=list)
    """One per target, if the method has a long memory."""
    records: list[ErrorRecord] = field(default_factory=list)
    sample: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """The inputs of every `stride`-th row."""
    stride: int = 1
    _estimates: dict[int, Estimate | None] = field(default_factory=dict)

    def copy(self) -> Process:
        # Not `copy.copy`, which takes several times as long.
        tracker = RegimeTracker(**vars(self.tracker))
        memories = [LongMemory(**vars(memory)) for memory in self.memories]
        return Process(tracker, memories, list(self.records), self.sample, self.stride)

    def in_doubt(self, rng: np.random.Generator) -> Process:
        """See `LongMemory.in_doubt`."""
        return replace(self, memories=[own.in_doubt(rng) for own in self.memories], _estimates={})

    def blank(self) -> Process:
        return Process(RegimeTracker.blank(self.tracker.parameters, self.tracker.method))

    def estimate(self, target: int) -> Estimate | None:
        """None until the target has had a value."""
        if target not in self._estimates:
            local, memory = (
                self.tracker.models[target],
                self.memories[target] if self.memories else None,
            )
            record = self.records[target] if self.records else NO_ERRORS
            self._estimates[target] = (
                Estimate(local, memory, record, self.sample) if local else None
            )
        return self._estimates[target]

    @property
    def objective(self) -> Estimate:
        if (estimate := self.estimate(0)) is None:
            raise ValueError("the optimiser has learned no rows yet; call tell first")
        return estimate

    @property
    def regime(self) -> int:
        """Its number. One that has come back has its old one."""
        return self.tracker.number if self._recalled_number is None else self._recalled_number

    @property
    def _recalled_number(self) -> int | None:
        """If it is the long memory that has recalled the regime."""
        if not self.memories or (number := self.memories[0].sums.past.recalled_number) is None:
            return None
        return number if self.objective.leader else None

    def learn(self, log: Log, setup: Setup) -> tuple[float, bool]:
        """Returns the severity of any drift, and whether a regime came back."""
        tracker, targets = self.tracker, log.targets.shape[1]
        if not tracker.clock:
            tracker.models = [None] * targets
            self.start_memories(log.part(slice(0)), setup)
        if tracker.widen(log.x.shape[1]):
            tracker.refit(setup.box, seed_at(setup.seed, tracker.clock), setup.threads)
        (places,) = (~np.isnan(log.targets[:, 0])).nonzero()
        known = log if len(places) == len(log.x) else log.part(places)
        severity, recalled, done = 0.0, False, 0
        was_recalled = self.memories[0].sums.past.recalled_number if self.memories else None
        for step in steps(tracker, known.x, known.targets, lambda: self._estimate_now().is_in_time):
            stop = int(places[min(step.stop, len(places)) - 1]) + 1
            start = max(int(places[step.start]), stop - MOST_ROWS)
            has_moved = (
                start > done and self._remember(log.part(slice(done, start)), setup) is not None
            )
            if has_moved and tracker.has_gap:
                tracker.end_regime()
                severity = max(severity, SLIGHT)
            found = self._step(
                log.part(slice(start, stop)), known.part(step), places[step] - start, setup
            )
            severity, recalled, done = max(severity, found[0]), recalled or found[1], stop
            for memory in self.memories:
                memory.number = tracker.number
        if done < len(log.x):
            self._remember(log.part(slice(done, None)), setup)
        self._estimates = {}
        if (number := self._recalled_number) is not None:
            return severity, number != was_recalled
        return severity, recalled and tracker.recalled_regime is not None

    def start_memories(self, log: Log, setup: Setup) -> None:
        """From rows that the tracker has had already."""
        count = log.targets.shape[1] * self.tracker.method.long_memories
        self.memories = [LongMemory.blank(setup.roles) for _ in range(count)]
        self.records = [NO_ERRORS] * count
        self._remember(log, setup)

    def _step(self, log: Log, known: Log, places: Ints, setup: Setup) -> tuple[float, bool]:
        """`known` are the rows that have an outcome, and `places` says where they lie in `log`."""
        tracker = self.tracker
        fitting = setup.box, seed_at(setup.seed, tracker.clock), setup.threads
        severity, recalled = tracker.absorb(Observations.from_log(*known), *fitting)
        if severity:
            self._remember(log, setup, changed_at=float(tracker.rows.time[-1]))
            return severity, recalled
        if (leap := self._leap(known)) is not None:
            tracker.reopen(leap, *fitting)
            self._remember(log, setup, changed_at=leap)
            return 1.0, False
        self._record_errors(log, places[::-1])
        if (moved := self._remember(log, setup)) is not None and self._estimate_now().leader:
            tracker.reopen(moved, *fitting)
            return SLIGHT, False
        return 0.0, recalled

    def _leap(self, new: Log) -> float | None:
        """The time from which the latest outcomes are all far from the long memory's forecast.

        The tracker does not test rows outside the last few hundred's range, as trials often are.
        """
        if not self.memories or not (memory := self.memories[0]).is_in_time:
            return None
        window, y = memory.window, new.targets[:, 0]
        if not memory.is_fitted or window.end < _SETTLED_ROWS:
            return None
        predictor = memory.predictor
        errors = y - predictor.forecast(window, new.x, new.time)
        is_far = errors * np.sign(errors[-1]) > LEAP * math.sqrt(predictor.noise_variance)
        if (rows := int(np.append(is_far[::-1], False).argmin())) < _LEAST_LEAP_ROWS:
            return None
        x, known = new.x[-rows:], (part[window.regime][::-1] for part in (window.x, window.y))
        is_sure = (np.square(errors[-rows:]) > LEAP**2 * predictor.variances(x)).all()
        if not (is_sure and memory.filters.basis.covers(x)):
            return None
        return None if is_familiar_loss(x, y[-rows:], *known).any() else float(new.time[-rows])

    def _estimate_now(self) -> Estimate:
        self._estimates = {}
        return self.objective

    def _remember(self, log: Log, setup: Setup, changed_at: float | None = None) -> float | None:
        """Gives the time from which the settings' effects on the objective have changed, if so."""
        moved = None
        for start in range(0, len(log.x) if self.memories else 0, MOST_ROWS):
            x, targets, time = log.part(slice(start, start + MOST_ROWS))
            self._add_to_sample(x)
            ahead, usual = log.x[start + MOST_ROWS :], self._usual_context(setup.roles)
            for target, memory in enumerate(self.memories):
                memory.threads, memory.usual = setup.threads, usual
                found = memory.learn(setup.roles, x, targets[:, target], time, changed_at, ahead)
                if found is not None and not memory.is_in_time:  # it must earn its weight again
                    self.records[target] = NO_ERRORS
                moved = found if found is not None and not target else moved
        return moved

    def _usual_context(self, roles: Roles) -> Floats | None:
        """Far out, polynomials miss a context's effect, and a slow one stays there for many rows.

        That looks like a change. Context that settles at a new level soon counts as usual.
        """
        memory, is_free = self.memories[0], roles.is_setting | roles.is_category
        if not memory.is_slow or memory.window.end < WINDOW_ROWS or is_free.all():
            return None
        ever, lately = Summary.of(self.sample), Summary.of(memory.window.x[-_LATELY::8].copy())
        level, reach = widened(lately.mean[None], len(is_free))[0], _USUAL * ever.spread
        ends = np.minimum(ever.mean - reach, level), np.maximum(ever.mean + reach, level)
        return np.where(is_free | (ever.spread == 0), np.nan, ends)

    def _add_to_sample(self, x: Floats) -> None:
        new = x[-self.memories[0].window.end % self.stride :: self.stride]
        if len(new) or x.shape[1] > self.sample.shape[1]:
            self.sample = np.concatenate([widened(self.sample, x.shape[1]), new])
        while len(self.sample) > _SAMPLE_ROWS:
            self.sample, self.stride = self.sample[::2].copy(), 2 * self.stride

    def _record_errors(self, log: Log, by_age: Ints) -> None:
        """On the rows that the tracker has just tested. `by_age` gives their places in `log`."""
        for target, (memory, tested) in enumerate(
            zip(self.memories, self.tracker.tests, strict=False)
        ):
            if tested and memory.is_fitted:
                rows, test = by_age[tested[0]], tested[1]
                if not (kept := test.unseen & (rows >= 0)).any():
                    continue
                rows = rows.clip(0)
                x, y, predictor = log.x[rows], log.targets[rows, target], memory.predictor
                errors = y - predictor.forecast(memory.window, log.x, log.time)[rows]
                new = ErrorRecord(x, y, test.errors, errors, test.units, predictor.std(x))
                self.records[target] = self.records[target].followed_by(new.part(kept))
