"""What sets the default and the paper's method apart in the committee that runs both."""

from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from gemcore.checks import Floats
from gemcore.classify.block import Block, Singles
from gemcore.classify.memory import Memory

_OPINIONS = 8  # as in cpp/gemcore/pooling.hpp

Pool: TypeAlias = tuple[Singles, Singles, Singles]


class Tuning(NamedTuple):
    """How a window went: its drift, the best network's settings and loss, and the swarm's move."""

    severity: float
    learning_rate: float
    momentum: float
    loss: float
    step: float
    attraction: float


class Method(Protocol):
    """The members of a committee, and how they are scaled and tuned."""

    blocks: list[Block]
    memory: Memory
    pool: Pool

    def expect_lateness(self, period: int) -> bool:
        """Prepare for labels that are up to `period` rows late; False if that changes nothing."""

    def grow(self, values: Floats, classes: int) -> None:
        """Add inputs, given their first `values`, and classes."""

    def tune(self, start: int, time: int, threads: int) -> Tuning:
        """Test the window from `start` to `time` for drift, and choose the next one's rates."""

    def refit(self, start: int, time: int) -> None:
        """Bring the scaling up to date with the rows from `start` to `time`."""


def new_pool(trust: list[float], variance: float = 0.0, noise: float = 0.0) -> Pool:
    """The first trust in each opinion, its covariance, and the first guess at the label noise."""
    weights = np.zeros(_OPINIONS, np.float32)
    weights[: len(trust)] = trust
    return weights, variance * np.eye(_OPINIONS, dtype=np.float32), np.full(1, noise, np.float32)
