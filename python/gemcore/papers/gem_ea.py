"""GeM-EA: one meta-learned network for each regime, searched by islands over the whole box.

Its parts are shared with the default: retrieval by Eq. 1 (`regress.archive`), the network of Eq. 2
(`regress.models.rbf`) and the islands of Algorithm 1 (`optimize.island_search`).
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats
from gemcore.data.observations import without_outliers
from gemcore.optimize.box import Box
from gemcore.optimize.island_search import Goal, Plan
from gemcore.optimize.parameters import OptimizerMethod
from gemcore.optimize.request import Request
from gemcore.optimize.space import Space
from gemcore.regress.estimate import Estimate
from gemcore.regress.method import Method
from gemcore.regress.models.ensemble import Members
from gemcore.regress.models.mean_function import MeanFunction
from gemcore.regress.models.rbf import RbfNetwork, fit_network
from gemcore.regress.models.surrogate import FitContext, Lead, TrainingSet
from gemcore.regress.parameters import GemParameters
from gemcore.regress.transfer import Transfer

_ROWS_TO_JUDGE = 30


@dataclass(frozen=True)
class LoneNetwork(Lead):
    """The network by itself. Its standard deviation is the same everywhere."""

    name = RbfNetwork.name

    @classmethod
    def fit_and_screen(
        cls, rows: TrainingSet, prior: MeanFunction | None, learned: Tree, context: FitContext
    ) -> tuple[Self, TrainingSet]:
        """Fit again without the worst row, if it alone makes up most of the squared error."""
        mean, held_out = fit_network(rows, prior, context)
        squares = np.square(held_out)
        if len(rows) >= _ROWS_TO_JUDGE and 2 * core.largest_size(squares) > squares.sum():
            rows = rows[squares < squares.max()]
            mean, held_out = fit_network(rows, prior, context)
        coefficients = len(mean.centres) + mean.powers.size
        return cls(mean, held_out, 1.0, min(coefficients / len(rows), 1)), rows

    @classmethod
    def from_cache(cls, cache: Fields, learned: Tree, width: int) -> Self:
        return cls(*cls._shared_fields(cache, width))

    @cached_property
    def _spread(self) -> float:
        low, high, *_ = self.mean.warp.tolist()
        error = math.sqrt(self.held_out @ self.held_out / len(self.held_out))
        return float(max(error / (high - low), 1e-9))

    def std(self, x: Floats, threads: int) -> Floats:
        return np.zeros(len(x)) + self._spread


def _whole_box(goal: Goal, model: Estimate, space: Space, request: Request, seed: int) -> Plan:
    return Plan(goal, Box.around(space, request, *request.reach))


GEM_EA = OptimizerMethod(
    Method(Members(LoneNetwork, []), Transfer(), lambda x, y: without_outliers(y), long_memories=0),
    _whole_box,
    GemParameters(),
)
