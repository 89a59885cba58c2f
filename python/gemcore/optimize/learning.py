"""All that an optimiser has learned, and how a call to `tell` adds to it."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats
from gemcore.data.clock import Clock
from gemcore.data.observations import Log, widened
from gemcore.optimize.intake import Intake
from gemcore.optimize.results import Update
from gemcore.optimize.space import Space
from gemcore.regress.process import Process

_NEAR = 0.1  # of a logged range


class Learned(NamedTuple):
    """It is replaced whole and never changed, so readers need no lock and Ctrl-C harms nothing."""

    space: Space
    process: Process
    outcomes: tuple[Hashable, ...] = ()
    seen: Floats = np.empty((2, 0))
    """The lowest and the highest value of each column, in the user's units."""
    latest: Floats = np.empty(0)
    """The last value of each column, likewise."""
    clock: Clock = Clock()
    intake: Intake = Intake()

    def __deepcopy__(self, memo: object) -> Learned:
        return self

    @property
    def is_blank(self) -> bool:
        return not self.process.tracker.clock

    def ready_to_explore(self) -> Learned:
        """Trials can begin before any row, if the bounds are all given."""
        space = self.space
        if not self.is_blank:
            return self
        unbounded = [repr(setting.name) for setting in space.variables if not setting.is_bounded]
        if unbounded or not space.variables:
            which = ", ".join(unbounded) or "each setting"
            raise ValueError(f"exploring from an empty log needs bounds for {which}")
        unknown = np.full((2, space.width), np.nan)
        return self._replace(seen=unknown, latest=self.latest if len(self.latest) else unknown[0])

    def unfamiliar_context(self, point: Floats) -> list[Hashable]:
        """The numeric columns in which `point`, in the user's units, is far outside the log."""
        context, far = self.space.context, []
        for name, at in context.inputs.items():
            low, high = self.seen[:, at].tolist()
            beyond = max(low - point[at], point[at] - high)
            if name not in context.levels and beyond > _NEAR * (high - low):
                far.append(name)
        return far

    def told(
        self, space: Space, x: Floats, targets: Floats, time: Any, seed: int, threads: int
    ) -> tuple[Learned, Update]:
        """`space` is what the rows `x` have made of this one's."""
        if not len(x):
            return self, Update(False, 0.0, self.process.regime, False, 0, 0)
        clock, times = self.clock.advanced(time, len(x))
        intake, log, earlier, counts = self.intake.admit(
            Log(x, targets, times), space.settings.all_inputs
        )
        skipped = len(x) - len(log.x) + core.count_missing(log.targets[:, 0])
        if not len(log.x) or (self.is_blank and skipped == len(x)):
            # The next trial steps on from a first one that failed.
            latest = np.array(x[-1, : self.space.width]) if self.is_blank else self.latest
            update = Update(False, 0.0, self.process.regime, False, skipped, 0, *counts)
            return self._replace(clock=clock, latest=latest), update
        imputed = (
            space.missing(log.x[~np.isnan(log.targets[:, 0])]) if core.count_missing(log.x) else 0
        )
        base = self
        if earlier is not None:
            whole = earlier.followed_by(log) if len(earlier.x) else log
            scaled = space.with_scales_for(whole.x)
            # The first rows were learned before there was anything to judge them beside.
            if scaled is not space or intake.faulty_before != self.intake.faulty:
                base, space, log = Learned(space, self.process.blank()), scaled, whole
        process = base.process.copy()
        setup = space.setup(seed, threads)
        severity, recalled = process.learn(log._replace(x=space.in_models_units(log.x)), setup)
        seen = _extremes(base.seen, log)
        latest = _carried_forward(np.empty(0) if base.is_blank else base.latest, log.x)
        update = Update(severity > 0, severity, process.regime, recalled, skipped, imputed, *counts)
        return Learned(space, process, self.outcomes, seen, latest, clock, intake), update


def _extremes(seen: Floats, log: Log) -> Floats:
    """Of the rows that have an outcome."""
    y = log.targets[:, 0]
    ends = core.summarise_columns(log.x[~np.isnan(y)] if core.count_missing(y) else log.x)[:2]
    if seen.size:
        earlier = widened(seen, ends.shape[1])
        np.fmin(earlier[0], ends[0], out=ends[0])
        np.fmax(earlier[1], ends[1], out=ends[1])
    return ends


def _carried_forward(latest: Floats, x: Floats) -> Floats:
    """The last value of each column that is not missing, in `x` or else in `latest`."""
    if len(x) and not core.count_missing(x[-1]):
        return np.array(x[-1])
    earlier = np.full(x.shape[1], 0.0 if len(latest) else np.nan)  # new categories were off
    earlier[: len(latest)] = latest
    rows = np.vstack([earlier, x])[::-1]
    return np.asarray(rows[np.isnan(rows).argmin(axis=0), np.arange(x.shape[1])])
