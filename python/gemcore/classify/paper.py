"""The DGOA paper's method: one network, whose learning rate and momentum are searched for."""

import copy
import math

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import stored
from gemcore.checks import Floats, Ints
from gemcore.classify.block import LIVE, MOMENTUM, RATE, VELOCITY, Block, Singles
from gemcore.classify.memory import Memory
from gemcore.classify.method import Pool, Tuning, new_pool
from gemcore.drift import ErrorDrift, InputDrift
from gemcore.search import DGOA, Searcher
from gemcore.search.searcher import improves, lowest

_HIDDEN = [20]
_LOWEST, _HIGHEST = np.array([1e-4, 0.1]), np.array([0.1, 0.99])  # learning rate, momentum
_TRIALS = 30 * 20


@stored("classify.PaperMethod")
class PaperMethod:
    """Candidates retrain on the window that has just ended, and the winner trains on the next."""

    blocks: list[Block]
    memory: Memory
    pool: Pool
    searcher: Searcher
    start: Singles  # the weights as the window began
    extremes: Floats  # of each input
    error_drift: ErrorDrift
    input_drift: InputDrift

    def __init__(
        self,
        hidden: list[int] | None,
        batch_size: int,
        window: int,
        seed: int,
        searcher: Searcher | None,
    ) -> None:
        self.searcher = DGOA([(0, 1)] * 2, seed=seed) if searcher is None else _checked(searcher)
        self.blocks = [Block("plain", hidden or _HIDDEN, batch_size=batch_size, seed=seed)]
        self.memory, self.pool = Memory(window + batch_size), new_pool([1.0])
        self.extremes = np.empty((2, 0))
        self.error_drift, self.input_drift = ErrorDrift(), InputDrift()
        self._begin_window((_LOWEST + _HIGHEST) / 2)

    def expect_lateness(self, period: int) -> bool:
        return False

    def grow(self, values: Floats, classes: int) -> None:
        self.memory.widen(values)
        self.extremes = np.hstack([self.extremes, np.full((2, len(values)), np.nan)])
        self.blocks[0].grow(self.memory.width, classes)
        self._begin_window(self.blocks[0].traits[[RATE, MOMENTUM], 0].astype(np.float64))

    def tune(self, start: int, time: int, threads: int) -> Tuning:
        slots, network = self.memory.slots(start, time), self.blocks[0]
        severity = max(
            self.error_drift.update(self.memory.mistakes[slots]),
            self.input_drift.update(self.memory.rows[slots]),
        )
        if start:
            self.searcher.restart(severity)
        move = [float(getattr(self.searcher, name, math.nan)) for name in ("step", "attraction")]
        winner, loss = self._search(slots, threads)
        if not np.isfinite(network.copies[LIVE, :, 0]).all():  # the last winner blew up
            network.copies[LIVE], network.copies[VELOCITY] = self.start[:, None], 0
        network.revive(self.memory.inputs[slots])
        self._begin_window(winner)
        return Tuning(severity, winner[0], winner[1], loss, *move)

    def refit(self, start: int, time: int) -> None:
        rows = np.vstack([self.extremes, self.memory.rows[self.memory.slots(start, time)]])
        self.extremes = np.array([np.fmin.reduce(rows), np.fmax.reduce(rows)])
        self.memory.scale_to_unit_range(*self.extremes, time=time)

    def _begin_window(self, settings: Floats) -> None:
        network = self.blocks[0]
        network.traits[[RATE, MOMENTUM]] = settings[:, None]
        self.start = network.copies[LIVE, :, 0].copy()

    def _search(self, slots: Ints | slice, threads: int) -> tuple[Floats, float]:
        """The settings with the least test-then-train loss over a window, and that loss."""
        network, memory = self.blocks[0], self.memory
        window = memory.inputs[slots], memory.labels[slots], memory.weights[slots]
        best, least, left = (_LOWEST + _HIGHEST) / 2, math.nan, _TRIALS
        while left > 0 and len(points := self.searcher.ask()):
            pairs = _LOWEST + (_HIGHEST - _LOWEST) * np.clip(points, 0, 1)
            losses = core.trial_losses(
                network.architecture(), self.start, *window, network.batch_size, pairs, threads
            )
            leader, loss, _ = lowest(losses[:left])
            if improves(loss, least):
                best, least = pairs[leader], loss
            self.searcher.tell(losses)
            left -= len(points)
        return best, least


def _checked(searcher: Searcher) -> Searcher:
    if not isinstance(searcher, Searcher) or isinstance(searcher, type):
        raise TypeError(
            f"searcher is {searcher!r}; it must be an object with ask, tell and restart"
        )
    points = np.asarray(copy.deepcopy(searcher).ask())
    if points.shape[1:] != (2,) or not (np.abs(points - 0.5) <= 0.5).all():
        raise ValueError("searcher must ask for points within the bounds [(0, 1), (0, 1)]")
    return copy.deepcopy(searcher)
