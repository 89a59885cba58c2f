"""One wide network, which learns in small batches and replays older rows."""

import copy
from typing import Self

from gemcore._native import core
from gemcore.checks import Floats
from gemcore.classify.members.member import Options
from gemcore.classify.members.mlp_bank import JOINED, BankMember, MlpBank, averaging_horizon
from gemcore.classify.recent_rows import RecentRows

_HIDDEN = [4]  # in each lane
_BATCH, _REPLAYS, _RATE, _LEAST_HORIZON = 8, 24, 0.12, 64


class WideNetwork(BankMember):
    name = "wide network"
    first_trust = (0.4,)

    def __init__(self, options: Options, recent: RecentRows) -> None:
        super().__init__(options, recent)
        self.bank = MlpBank(JOINED, _HIDDEN, batch_size=_BATCH, replays=_REPLAYS, seed=options.seed)
        self.bank.traits[core.RATE] = _RATE
        self.expect_lateness(1)

    def expect_lateness(self, period: int) -> None:
        self._average_over(max(averaging_horizon(period), _LEAST_HORIZON))

    def frozen(self, recent: RecentRows) -> Self:
        frozen = self._copy_for(recent)
        frozen.bank = copy.copy(self.bank)
        frozen.bank.copies = self.bank.copies.copy()
        return frozen

    def relevance(self) -> Floats:
        return core.input_relevance(self.bank.arrays())
