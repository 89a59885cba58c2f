"""A swarm whose every agent is a live network, so that its loss is known without a trial."""

import math

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats
from gemcore.classify.members.member import Options
from gemcore.classify.members.mlp_bank import RIVALS, BankMember, MlpBank, averaging_horizon
from gemcore.classify.recent_rows import RecentRows
from gemcore.search import dgoa_move

_HIDDEN = [4]
_SLOWEST, _FASTEST, _MOST_MOMENTUM = 3e-3, 0.3, 0.5
_AGENTS = core.LANES
_CLONES = _AGENTS // 4
_CALM_STEP, _DRIFT_STEP = 0.05, 0.3
_CALM_ATTRACTION, _DRIFT_ATTRACTION = 0.3, 1.0
_COOLING = 0.7


class Swarm(BankMember):
    """After each window the worst networks become clones of the best, and DGOA makes one move."""

    name = "swarm"
    first_trust = (0.3,)

    def __init__(self, options: Options, recent: RecentRows) -> None:
        super().__init__(options, recent)
        hidden = options.hidden or _HIDDEN
        self.bank = MlpBank(RIVALS, hidden, batch_size=options.batch_size, seed=options.seed)
        self.random, self.heat = np.random.default_rng(options.seed), 1.0
        self._place(np.column_stack([np.linspace(0, 1, _AGENTS), self.random.random(_AGENTS)]))

    def expect_lateness(self, period: int) -> None:
        self.bank.average_over(averaging_horizon(period))

    def retune(self, start: int, time: int, severity: float) -> dict[str, float]:
        self.heat = _COOLING * self.heat + severity * (1 - _COOLING * self.heat)
        step = _CALM_STEP + self.heat * (_DRIFT_STEP - _CALM_STEP)
        attraction = _CALM_ATTRACTION + self.heat * (_DRIFT_ATTRACTION - _CALM_ATTRACTION)
        ranking = self.bank.traits[core.LOSS].argsort(kind="stable")
        rate, momentum, loss = self.bank.traits[:, ranking[0]].tolist()
        self.bank.clone(ranking[0], ranking[-_CLONES:])
        positions = dgoa_move(self.positions, self.positions[ranking[0]], step, attraction)
        if reseeded := math.ceil(severity * _AGENTS / 2):
            positions[ranking[-reseeded:]] = self.random.random((reseeded, 2))
        self._place(positions)
        best = {"learning_rate": rate, "momentum": momentum, "loss": loss / core.LOSS_HORIZON}
        return best | {"step": step, "attraction": attraction}

    def state(self) -> Tree:
        own = {"positions": self.positions, "heat": self.heat}
        return super().state() | own | {"random": self.random.bit_generator.state}

    def resume(self, state: Fields, version: int, time: int) -> None:
        super().resume(state, version, time)
        self.positions, self.heat = state.array("positions", _AGENTS, 2), state.number("heat")
        self.random = state.generator("random")

    def _place(self, positions: Floats) -> None:
        """Each agent's learning rate and momentum, from the unit square."""
        self.positions = positions
        self.bank.traits[core.RATE] = _SLOWEST * (_FASTEST / _SLOWEST) ** positions[:, 0]
        self.bank.traits[core.MOMENTUM] = _MOST_MOMENTUM * positions[:, 1]
