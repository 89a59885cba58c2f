"""Sixteen small networks, each with its own learning rate and momentum, that vote by loss."""

import numpy as np

from gemcore._native import core
from gemcore.classify.members.member import Options, Window
from gemcore.classify.members.mlp_bank import RIVALS, BankMember, MlpBank, averaging_horizon
from gemcore.classify.recent_rows import RecentRows

_HIDDEN = [4]
_RATES = np.geomspace(3e-3, 0.3, core.LANES)
_MOMENTA = np.resize([0.0, 0.25, 0.5], core.LANES)
_DEAD_LOSS = 2.0  # times the best network's


class Swarm(BankMember):
    """After each window the worst network, if it is far behind, becomes a clone of the best."""

    name = "swarm"
    first_trust = (0.3,)
    heir = "wide network"

    def __init__(self, options: Options, recent: RecentRows) -> None:
        super().__init__(options, recent)
        hidden = options.hidden or _HIDDEN
        self.bank = MlpBank(RIVALS, hidden, batch_size=options.batch_size, seed=options.seed)
        self.bank.traits[core.RATE], self.bank.traits[core.MOMENTUM] = _RATES, _MOMENTA

    def expect_lateness(self, period: int) -> None:
        self._average_over(averaging_horizon(period))

    def retune(self, window: Window) -> dict[str, float]:
        losses = self.bank.traits[core.LOSS]
        best, worst = int(losses.argmin()), int(losses.argmax())
        rate, momentum, loss = self.bank.traits[: core.LOSS + 1, best].tolist()
        if losses[worst] > _DEAD_LOSS * loss:
            self.bank.clone(best, worst)
        return {"learning_rate": rate, "momentum": momentum, "loss": loss / core.LOSS_HORIZON}
