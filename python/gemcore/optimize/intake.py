"""From the rows of a call to those that the model learns: screened, timed, and on their scales."""

from typing import NamedTuple

import numpy as np

from gemcore.checkpoint import Fields, Tree
from gemcore.data.observations import Log
from gemcore.data.screening import Findings

_KEPT_ROWS = 512


class Counts(NamedTuple):
    """See `Update`."""

    coded: int = 0
    stopped: int = 0
    frozen: int = 0


class Intake(NamedTuple):
    """The latest rows as they were given. New ones are judged beside them."""

    recent: Log = Log(np.empty((0, 0)), np.empty((0, 1)), np.empty(0))
    is_whole: bool = True
    """Whether they are all the rows so far, so that the model could begin again from them."""
    faulty: int = 0
    """How many of them are faulty."""
    faulty_before: int = 0
    """How many of those before the last call are now seen to be."""

    @classmethod
    def resumed(cls, state: Fields | None, width: int, targets: int) -> Intake:
        if state is None:
            return cls(is_whole=False)
        if not (rows := len(time := state.array("time", None))):
            return cls(is_whole=state.value("is_whole", bool))
        recent = Log(state.array("x", rows, width), state.array("targets", rows, targets), time)
        return cls(recent, state.value("is_whole", bool), state.integer("faulty"))

    def state(self) -> Tree:
        return self.recent._asdict() | {"is_whole": self.is_whole, "faulty": self.faulty}

    def admit(self, new: Log, settings: list[int]) -> tuple[Intake, Log, Log | None, Counts]:
        """Gives the new rows, cleaned; and the earlier ones too if they are the whole stream.

        Those are None otherwise.
        """
        known = len(self.recent.x)
        both = new
        if known:
            both = self.recent.followed_by(new)
        found = Findings.of(both.x, both.targets, settings)
        old, own = slice(known), slice(known, None)
        kept = Log(*(part[-_KEPT_ROWS:].copy() for part in both))
        is_whole = self.is_whole and len(both.x) <= _KEPT_ROWS
        if not found:
            return Intake(kept, is_whole), new, both.part(old) if self.is_whole else None, Counts()
        faulty = found.faulty()
        intake = Intake(kept, is_whole, int(faulty.sum()), int(faulty[old].sum()))
        coded_x, coded_y, stopped, frozen = found.part(own)
        counts = Counts(int(coded_x.sum() + coded_y.sum()), int(stopped.sum()), int(frozen.sum()))
        return (
            intake,
            _cleaned(new, found.part(own)),
            _cleaned(both.part(old), found.part(old)) if self.is_whole else None,
            counts,
        )


def _cleaned(log: Log, found: Findings) -> Log:
    x = np.where(found.coded_x, np.nan, log.x)
    targets = np.where(found.coded_y | found.frozen, np.nan, log.targets)
    return Log(x, targets, log.time).part(~found.stopped)
