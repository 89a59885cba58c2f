"""The default method: a live swarm, one wide network, and nearest neighbours."""

import math

import numpy as np

from gemcore.checkpoint import stored
from gemcore.checks import Floats
from gemcore.classify.block import LANES, LOSS, MOMENTUM, RATE, Block
from gemcore.classify.memory import NEIGHBOUR_ROWS, Memory
from gemcore.classify.method import Pool, Tuning, new_pool
from gemcore.drift import ErrorDrift
from gemcore.search import dgoa_move

_SWARM_HIDDEN = [4]
_SLOWEST, _FASTEST, _MOST_MOMENTUM = 3e-3, 0.3, 0.5
_CLONES = LANES // 4
_CALM_STEP, _DRIFT_STEP = 0.05, 0.3
_CALM_ATTRACTION, _DRIFT_ATTRACTION = 0.3, 1.0
_COOLING = 0.7
_LOSS_HORIZON = 500  # rows; as in cpp/gemcore/swarm.cpp

_WIDE_HIDDEN = [4]  # in each lane
_WIDE_BATCH, _WIDE_REPLAYS, _WIDE_RATE, _WIDE_HORIZON = 8, 24, 0.12, 64
_SHORTEST_HORIZON = 8

# The swarm, the wide network, three votes of neighbours, the last label, the recent labels.
_FIRST_TRUST = [0.3, 0.4, 0.05, 0.1, 0.15, 0.0, 0.0]
_TRUST_VARIANCE, _FIRST_NOISE = 0.05, 0.05

_ALARM_SIGMAS = 4.0
_SETTLING_WINDOWS = 4


@stored("classify.LiveMethod")
class LiveMethod:
    """Every agent of the swarm is a live network, so its loss is known without a trial.

    After each window the worst networks become clones of the best, and DGOA makes one move.
    """

    blocks: list[Block]
    memory: Memory
    pool: Pool
    positions: Floats  # each agent's learning rate and momentum, in the unit square
    heat: float
    calm_windows: int
    detector: ErrorDrift
    random: np.random.Generator

    def __init__(self, hidden: list[int] | None, batch_size: int, window: int, seed: int) -> None:
        swarm = Block("rivals", hidden or _SWARM_HIDDEN, batch_size=batch_size, seed=seed)
        wide = Block(
            "joined", _WIDE_HIDDEN, batch_size=_WIDE_BATCH, replays=_WIDE_REPLAYS, seed=seed
        )
        wide.traits[RATE] = _WIDE_RATE
        self.blocks, self.memory = [swarm, wide], Memory(2 * window + NEIGHBOUR_ROWS)
        self.pool = new_pool(_FIRST_TRUST, _TRUST_VARIANCE, _FIRST_NOISE)
        self.random = np.random.default_rng(seed)
        self.heat, self.calm_windows, self.detector = 1.0, 0, ErrorDrift(sigmas=_ALARM_SIGMAS)
        self._place(np.column_stack([np.linspace(0, 1, LANES), self.random.random(LANES)]))
        self.expect_lateness(1)

    def expect_lateness(self, period: int) -> bool:
        # Averaged weights age better than the live ones, but follow a change more slowly.
        swarm, wide = self.blocks
        horizon = period // 3
        swarm.average_over(horizon if horizon >= _SHORTEST_HORIZON else 0)
        wide.average_over(max(horizon, _WIDE_HORIZON))
        return True

    def grow(self, values: Floats, classes: int) -> None:
        self.memory.widen(values)
        for block in self.blocks:
            block.grow(self.memory.width, classes)

    def tune(self, start: int, time: int, threads: int) -> Tuning:
        mistakes = self.memory.mistakes[self.memory.slots(start, time)]
        severity = self.detector.update(mistakes) if start else 0.0  # the first is no baseline
        self.calm_windows = 0 if severity else self.calm_windows + 1
        if severity:
            self.memory.oldest = start + self.detector.onset
        self.heat = _COOLING * self.heat + severity * (1 - _COOLING * self.heat)
        step = _CALM_STEP + self.heat * (_DRIFT_STEP - _CALM_STEP)
        attraction = _CALM_ATTRACTION + self.heat * (_DRIFT_ATTRACTION - _CALM_ATTRACTION)

        swarm = self.blocks[0]
        ranking = swarm.traits[LOSS].argsort(kind="stable")
        rate, momentum, loss = swarm.traits[:, ranking[0]].tolist()
        swarm.clone(ranking[0], ranking[-_CLONES:])
        positions = dgoa_move(self.positions, self.positions[ranking[0]], step, attraction)
        if reseeded := math.ceil(severity * LANES / 2):
            positions[ranking[-reseeded:]] = self.random.random((reseeded, 2))
        self._place(positions)
        return Tuning(severity, rate, momentum, loss / _LOSS_HORIZON, step, attraction)

    def refit(self, start: int, time: int) -> None:
        # With prompt labels the networks make up for a stale scale, so a calm stream can wait.
        can_wait = self.calm_windows > _SETTLING_WINDOWS and not self.blocks[0].horizon
        if not can_wait or self.calm_windows % _SETTLING_WINDOWS == 0:
            self.memory.standardise(time)
            self.memory.index_neighbours(self.blocks[1].relevance(), time)

    def _place(self, positions: Floats) -> None:
        self.positions, traits = positions, self.blocks[0].traits
        traits[RATE] = _SLOWEST * (_FASTEST / _SLOWEST) ** positions[:, 0]
        traits[MOMENTUM] = _MOST_MOMENTUM * positions[:, 1]
