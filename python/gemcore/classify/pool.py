"""The weights by which opinions are joined; see Pool in cpp/gemcore/classify/pooling.hpp."""

from collections.abc import Sequence

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Ints
from gemcore.classify.arrays import Singles, enlarged

_SIZE = core.MAX_OPINIONS
_IDENTITY = np.eye(_SIZE, dtype=np.float32)


class Pool:
    def __init__(self, trust: Sequence[float], variance: float, label_noise: float) -> None:
        self.trust = np.zeros(_SIZE, np.float32)
        self.trust[: len(trust)] = trust
        self.earlier_trust = self.trust.copy()  # as the window began
        self.covariance = variance * _IDENTITY
        self.tallies = np.zeros((core.TALLIES, _SIZE), np.float32)
        self.estimates, self.shares = np.zeros(core.ESTIMATES, np.float32), np.zeros(0, np.float32)
        self.estimates[core.NOISE], self.absent_from = label_noise, np.zeros(0, np.int64)
        self.arrived = np.zeros(0, np.int64)

    def arrays(self) -> tuple[Singles, Singles, Singles, Singles, Singles, Ints, Ints]:
        return (
            self.trust,
            self.covariance,
            self.tallies,
            self.estimates,
            self.shares,
            self.absent_from,
            self.arrived,
        )

    def grow(self, classes: int, time: int = 0) -> None:
        """A new class starts with an even share."""
        if new := classes - len(self.shares):
            kept = self.shares * (1 - new / classes)
            self.shares = enlarged(kept, classes, fill=1 / classes)
            self.absent_from = enlarged(self.absent_from, classes)
            self.arrived = enlarged(self.arrived, classes, fill=time)

    def reopen(self, variance: float) -> None:
        """Make the weights as unsure as at first. One that is fixed stays so."""
        self.covariance[:] = variance * _IDENTITY * (self.covariance != 0)

    def hand_over(self, opinion: int, successor: int) -> None:
        """A successor whose weight is fixed gains nothing."""
        self.trust[successor] += self.trust[opinion] * (self.covariance[successor, successor] != 0)
        self.trust[opinion] = 0

    def audit(self, opinion: int, goes_on: bool) -> float:
        """By what share the squared error would lately have been larger without this opinion."""
        self.tallies[core.AUDITED, opinion] = goes_on
        error, worth = (
            self.tallies.item(core.ERROR, opinion),
            self.tallies.item(core.WORTH, opinion),
        )
        return worth / (error + 1)

    def state(self) -> Tree:
        return dict(vars(self))

    def resume(self, state: Fields, stored: dict[str, int], present: dict[str, int]) -> None:
        """Opinions are matched by their member's name. A new one starts with no trust."""
        before, now = (
            [(name, k) for name, count in members.items() for k in range(count)]
            for members in (stored, present)
        )
        new = [at for at, opinion in enumerate(now) if opinion in before]
        old, trust = (
            [before.index(now[at]) for at in new],
            state.array("trust", None, dtype=np.float32),
        )
        if before == now and len(trust) == _SIZE:  # the core moves the spare places too
            new = old = list(range(_SIZE))
        self.trust[:] = self.earlier_trust[:] = self.arrived[:] = 0
        if "arrived" in state.tree:
            self.arrived = state.indices("arrived", len(self.shares))
        self.trust[new] = trust[old]
        if "earlier_trust" in state.tree:
            trust = state.array("earlier_trust", len(trust), dtype=np.float32)
        self.earlier_trust[new] = trust[old]
        covariance = state.array("covariance", len(trust), len(trust), dtype=np.float32)
        self.covariance[np.ix_(new, new)] = covariance[np.ix_(old, old)]
        if "label_noise" in state.tree:  # format 1
            self.estimates[core.NOISE] = state.array("label_noise", 1, dtype=np.float32)[0]
            return
        tallies = state.array("tallies", None, _SIZE, dtype=np.float32)
        self.tallies[: len(tallies), new] = tallies[:, old]
        self.estimates = state.array("estimates", core.ESTIMATES, dtype=np.float32)
        self.shares = state.array("shares", len(self.shares), dtype=np.float32)
        self.absent_from = state.indices("absent_from", len(self.shares))
