"""Earlier regimes: which are relevant now, which has come back, and which to forget."""

import math
from dataclasses import dataclass, replace

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import stored
from gemcore.checks import Floats
from gemcore.drift.residuals import error_rise, error_tilt, winsorised
from gemcore.optimize.parameters import GemParameters
from gemcore.optimize.rows import Rows
from gemcore.optimize.surface import Surface, evaluate
from gemcore.optimize.surrogate import Blend

REGIME_ROWS = 1000
COMPARED_ROWS = 100


@stored("optimize.Elite")
@dataclass(frozen=True)
class Elite:
    """A regime's best rows, as a normal distribution: mean + standard normal @ factor."""

    mean: Floats
    factor: Floats

    @classmethod
    def of(cls, x: Floats, y: Floats) -> "Elite":
        best = np.nan_to_num(x[y.argsort()[: math.isqrt(len(y))]])
        mean = best.sum(axis=0) / len(best)
        offsets = (best - mean) / math.sqrt(2 * len(best))
        # Half of the covariance is shrunk onto its diagonal.
        diagonal = np.diag(np.sqrt(np.einsum("ij,ij->j", offsets, offsets)))
        return cls(mean, np.concatenate([offsets, diagonal]))


@stored("optimize.Memory")
@dataclass(frozen=True)
class Memory:
    """How a regime predicted one target, and its usual errors in the blend's units."""

    blend: Blend
    errors: Floats


@dataclass(frozen=True)
class Likeness:
    """How an earlier regime accounts for one target in the present one's rows."""

    contradiction: float
    """A z-score."""
    staleness: float
    """The variance of the difference in shape, as a share of the outcome's variance."""
    offset: float
    """The difference in level, in standard deviations of the outcome."""
    noise: float


@stored("optimize.Regime")
@dataclass(frozen=True)
class Regime:
    number: int
    rows: Rows
    network: Surface
    memories: list[Memory | None]
    elite: Elite

    def merged_with(self, newer: "Regime") -> "Regime":
        rows = Rows.joined([newer.rows, self.rows])
        return replace(newer, number=self.number, rows=rows[rows.informative(400)][:REGIME_ROWS])

    def likeness(self, rows: Rows, target: int, threads: int) -> Likeness | None:
        memory = self.memories[target]
        rows = rows[~np.isnan(rows.y[:, target])]
        if memory is None or not len(rows) or not len(memory.errors):
            return None
        predicted = memory.blend(rows.x, threads)
        raw = np.clip(
            (rows.y[:, target] - predicted) / (memory.blend.unit_at(predicted) + 1e-200), -1e9, 1e9
        )
        rise, _ = error_rise(np.concatenate([memory.errors, raw]), len(raw))
        tilt = error_tilt(raw, rows.x, 1 + len(rows) / min(len(self.rows), 400))
        errors, usual = winsorised(raw), winsorised(memory.errors)
        noise = float(usual @ usual) / len(usual)
        offset = float(errors.mean())
        excess = float(errors @ errors) / len(errors) - offset**2 - noise
        return Likeness(max(rise, tilt), max(excess, 0), offset, noise)


def most_relevant(
    regimes: list[Regime], rows: Rows, parameters: GemParameters, seed: int
) -> list[int]:
    """The positions of the P regimes nearest to `rows` by Eq. 1, nearest first."""
    if not regimes:
        return []
    x, y = rows.x, np.ascontiguousarray(rows.y[:, 0])
    fields, _ = core.fit_network(
        x, y, [], None, math.isqrt(len(y)), parameters.ridge, 0, 0, parameters.residual, seed
    )
    predictions = evaluate([Surface(**fields), *(regime.network for regime in regimes)], x)
    temporary, earlier = predictions[0], predictions[1:]
    # Errors are relative to y's spread, not to y: that survives y = 0, and any offset.
    spread = fields["warp"][1] - fields["warp"][0]
    distances = parameters.error_weight * np.abs((earlier - y) / spread).sum(axis=1)
    distances += parameters.divergence_weight * np.square((earlier - temporary) / spread).sum(
        axis=1
    )
    return [int(i) for i in distances.argsort(kind="stable")[: max(parameters.anchors, 1)]]


def with_regime(regimes: list[Regime], regime: Regime, twin: int | None, size: int) -> list[Regime]:
    """The archive once `regime` has ended: merged with its `twin`, or added. Oldest first."""
    regimes = list(regimes)
    if twin is not None:
        regime = regimes.pop(twin).merged_with(regime)
    regimes.append(regime)
    if len(regimes) > size:
        # The older of the two regimes that agree best is the one that will be missed least.
        predictions = evaluate([r.network for r in regimes], regime.rows.x[:32])
        gaps = np.abs(predictions[:, None] - predictions).sum(axis=2)
        gaps[np.tri(len(regimes), dtype=bool)] = np.inf
        del regimes[int(gaps.min(axis=1).argmin())]
    return regimes
