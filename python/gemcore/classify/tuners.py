"""The two ways to choose learning rates and momenta at the end of a window."""

import copy
import math
from typing import NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import stored
from gemcore.checks import Floats
from gemcore.classify.memory import Window
from gemcore.classify.swarm import LANES, LIVE, LOSS, MOMENTUM, RATE, VELOCITY, Singles, Swarm
from gemcore.search import Searcher, dgoa_move
from gemcore.search.searcher import improves, lowest

# The paper's search: bounds of (learning rate, momentum), and 30 agents × 20 iterations.
_PAPER_LOW, _PAPER_HIGH = np.array([1e-4, 0.1]), np.array([0.1, 0.99])
_PAPER_TRIALS = 600

_SLOWEST, _FASTEST = np.array([[3e-3], [1e-3]]), np.array([[0.3], [0.1]])  # rates, by block
_MOST_MOMENTUM = 0.5
_CALM_MOVE, _DRIFT_MOVE = np.array([0.05, 0.3]), np.array([0.3, 1.0])  # step and attraction
_COOLING = 0.7
_CLONES = LANES // 4
_LOSS_HORIZON = 500  # rows; as in cpp/gemcore/swarm.cpp


class Tuning(NamedTuple):
    """The best network's settings and mean loss, and how the swarm was moved."""

    learning_rate: float
    momentum: float
    loss: float
    step: float
    attraction: float


@stored("classify.WindowTuner")
class WindowTuner:
    """The paper's tuner: candidates retrain on the last window, and the winner trains the next."""

    searcher: Searcher
    searched: bool
    start: Singles  # the weights as the window began

    def __init__(self, searcher: Searcher, swarm: Swarm) -> None:
        if not isinstance(searcher, Searcher):
            raise TypeError(f"searcher is {searcher!r}; it must have ask, tell and restart methods")
        points = np.asarray(copy.deepcopy(searcher).ask())
        if points.shape[1:] != (2,) or not (np.abs(points - 0.5) <= 0.5).all():
            raise ValueError("searcher must ask for points within the bounds [(0, 1), (0, 1)]")
        self.searcher, self.searched = copy.deepcopy(searcher), False
        swarm.traits[0, [RATE, MOMENTUM]] = (_PAPER_LOW + _PAPER_HIGH)[:, None] / 2
        self.begin(swarm)

    def begin(self, swarm: Swarm) -> None:
        """Note where the next trials start from."""
        self.start = swarm.copies[0, LIVE, :, 0].copy()

    def tune(self, swarm: Swarm, window: Window, severity: float, threads: int) -> Tuning:
        if self.searched:
            self.searcher.restart(severity)
        self.searched = True
        move = [float(getattr(self.searcher, name, math.nan)) for name in ("step", "attraction")]
        (rate, momentum), loss = self._search(swarm, window, threads)
        swarm.traits[0, RATE], swarm.traits[0, MOMENTUM] = rate, momentum
        if not np.isfinite(swarm.copies[0, LIVE, :, 0]).all():  # the last winner blew up
            swarm.copies[0, LIVE], swarm.copies[0, VELOCITY] = self.start[:, None], 0
        self.begin(swarm)
        return Tuning(rate, momentum, loss, *move)

    def _search(self, swarm: Swarm, window: Window, threads: int) -> tuple[Floats, float]:
        examples = core.scale_rows(window.rows, window.scaling), window.labels, window.weights
        network, batch_size = swarm.architecture(), int(swarm.plans[0, 0])
        best, least, left = swarm.traits[0, [RATE, MOMENTUM], 0], math.nan, _PAPER_TRIALS
        while left > 0 and len(points := self.searcher.ask()):
            pairs = _PAPER_LOW + (_PAPER_HIGH - _PAPER_LOW) * np.clip(points, 0, 1)
            losses = core.trial_losses(network, self.start, *examples, batch_size, pairs, threads)
            self.searcher.tell(losses.copy())
            leader = lowest(losses[:left])[0]
            if improves(losses[leader], least):
                best, least = pairs[leader], float(losses[leader])
            left -= len(points)
        return best.astype(np.float64), least


@stored("classify.LiveTuner")
class LiveTuner:
    """The default tuner: every agent is a live network, so its loss is known without a trial.

    After each window the worst networks become clones of the best, and the swarm makes one move.
    """

    positions: Floats  # block, lane, (rate, momentum) in the unit square
    heat: float

    def __init__(self, swarm: Swarm) -> None:
        self.positions, self.heat = swarm.random.random((len(swarm.plans), LANES, 2)), 1.0
        self.positions[..., 0] = np.linspace(0, 1, LANES)
        self._apply(swarm)

    def begin(self, swarm: Swarm) -> None:
        """Live networks need no starting point."""

    def tune(self, swarm: Swarm, window: Window, severity: float, threads: int) -> Tuning:
        block, lane = divmod(int(swarm.traits[:, LOSS].argmin()), LANES)
        rate, momentum, loss = swarm.traits[block, :, lane].tolist()
        self.heat = _COOLING * self.heat + severity * (1 - _COOLING * self.heat)
        step, attraction = (_CALM_MOVE + self.heat * (_DRIFT_MOVE - _CALM_MOVE)).tolist()
        for block, ranking in enumerate(swarm.traits[:, LOSS].argsort(kind="stable")):
            positions = self.positions[block]
            swarm.clone(block, ranking[0], ranking[-_CLONES:])
            positions[:] = dgoa_move(positions, positions[ranking[0]], step, attraction)
            if count := math.ceil(severity * LANES / 2):
                positions[ranking[-count:]] = swarm.random.random((count, 2))
        self._apply(swarm)
        return Tuning(rate, momentum, loss / _LOSS_HORIZON, step, attraction)

    def _apply(self, swarm: Swarm) -> None:
        swarm.traits[:, RATE] = _SLOWEST * (_FASTEST / _SLOWEST) ** self.positions[..., 0]
        swarm.traits[:, MOMENTUM] = _MOST_MOMENTUM * self.positions[..., 1]
