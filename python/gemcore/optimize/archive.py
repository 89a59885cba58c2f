"""Earlier regimes: what is kept of each, which are relevant now, and which to forget."""

import math
from dataclasses import dataclass, replace

import numpy as np

from gemcore.checkpoint import stored
from gemcore.checks import Floats
from gemcore.optimize.network import rough_network
from gemcore.optimize.parameters import GemParameters
from gemcore.optimize.rows import Rows, without_wild
from gemcore.optimize.surface import Surface, evaluate
from gemcore.optimize.surrogate import Blend

REGIME_ROWS = 1000
REPEAT_BUDGET = 300
_RETRIEVAL_ROWS = 64


@stored("optimize.Elite")
@dataclass(frozen=True)
class Elite:
    """A regime's best rows as a normal distribution, with its covariance shrunk halfway to its
    diagonal. A draw is mean + standard normal @ factor.
    """

    mean: Floats
    factor: Floats

    @classmethod
    def of(cls, rows: Rows) -> "Elite":
        best = rows.x[rows.y[:, 0].argsort()[: math.isqrt(len(rows))]]
        best[np.isnan(best)] = 0
        mean = best.sum(axis=0) / len(best)
        offsets = (best - mean) / math.sqrt(2 * len(best))
        diagonal = np.diag(np.sqrt(np.square(offsets).sum(axis=0)))
        return cls(mean, np.asarray(np.linalg.qr(np.concatenate([offsets, diagonal]), mode="r")))


@stored("optimize.Memory")
@dataclass(frozen=True)
class Memory:
    """How a regime predicted one target, and its usual errors in the blend's units."""

    blend: Blend
    errors: Floats


@stored("optimize.Regime")
@dataclass(frozen=True)
class Regime:
    number: int
    rows: Rows
    network: Surface
    memories: list[Memory | None]
    elite: Elite

    @classmethod
    def of(
        cls, number: int, rows: Rows, network: Surface, memories: list[Memory | None]
    ) -> "Regime":
        rows = rows[rows.informative(REPEAT_BUDGET)][:REGIME_ROWS]
        rows = rows[without_wild(rows.y[:, 0])]
        return cls(number, rows, network, memories, Elite.of(rows))

    def widened(self, width: int) -> "Regime":
        return replace(self, rows=self.rows.widened(width))


def most_relevant(
    regimes: list[Regime], rows: Rows, parameters: GemParameters, seed: int
) -> list[int]:
    """The positions of the P regimes nearest to the newest `rows` by Eq. 1, nearest first."""
    if not regimes:
        return []
    kept = np.flatnonzero(without_wild(rows.y[:_RETRIEVAL_ROWS, 0]))
    x, y = rows.x[kept], rows.y[kept, 0]
    network = rough_network(x, y, parameters, seed)
    predictions = evaluate([network, *(regime.network for regime in regimes)], x)
    temporary, earlier = predictions[0], predictions[1:]
    # Errors are relative to the spread of y, not to y: that survives y = 0, and any offset.
    spread = network.warp[1] - network.warp[0]
    error = np.abs((earlier - y) / spread).sum(axis=1)
    divergence = np.square(np.clip((earlier - temporary) / spread, -1e50, 1e50)).sum(axis=1)
    distances = parameters.error_weight * error + parameters.divergence_weight * divergence
    positions: list[int] = distances.argsort(kind="stable").tolist()
    return positions[: max(parameters.anchors, 1)]


def with_regime(regimes: list[Regime], ended: Regime, twin: int | None, size: int) -> list[Regime]:
    """The archive, oldest first, with `ended` added or merged with the `twin` that it repeated."""
    regimes = list(regimes)
    if twin is not None:
        rows = Rows.joined([ended.rows, regimes.pop(twin).rows])
        ended = Regime.of(ended.number, rows, ended.network, ended.memories)
    regimes.append(ended)
    if len(regimes) > size:
        # The older of the two regimes that agree best is the one that will be missed least.
        predictions = evaluate([regime.network for regime in regimes], ended.rows.x[:32])
        gaps = np.abs(predictions[:, None] - predictions).sum(axis=2)
        gaps[np.tri(len(regimes), dtype=bool)] = np.inf
        del regimes[int(gaps.min(axis=1).argmin())]
    return regimes
