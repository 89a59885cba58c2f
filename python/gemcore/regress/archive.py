"""Earlier regimes: what is kept of each, which are relevant now, and which to forget."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats
from gemcore.data.observations import Observations, without_outliers
from gemcore.regress.models.ensemble import Ensemble
from gemcore.regress.models.mean_function import MeanFunction, WeightedMean, evaluate
from gemcore.regress.models.rbf import RbfNetwork, rough_network
from gemcore.regress.parameters import GemParameters

REGIME_ROWS = 1000
REPEAT_BUDGET = 300
_RETRIEVAL_ROWS = 64
_UNNOTICED = 0.003  # of a usual error


def robust_variance(errors: Floats) -> float:
    tame = core.winsorised(errors)
    return float(tame @ tame) / len(tame)


def elite_of(rows: Observations) -> Floats:
    """The best rows, about which an anchor island begins."""
    best = rows.x.take(rows.y[:, 0].argsort()[: math.isqrt(len(rows))], 0)
    best[np.isnan(best)] = 0
    return best


@dataclass(frozen=True)
class ArchivedModel:
    """How a regime predicted one target, and its usual errors in that model's units."""

    means: dict[str, MeanFunction]
    """By member."""
    weights: dict[str, float]
    unit: float
    errors: Floats

    @classmethod
    def of(cls, ensemble: Ensemble, errors: Floats) -> ArchivedModel:
        means = ensemble.means()
        weights = dict.fromkeys(means, 0.0)
        for member, weight in zip(
            (ensemble.lead, *ensemble.others), ensemble.weights.tolist(), strict=True
        ):
            weights[(member or ensemble.lead).name] += weight
        return cls(means, weights, ensemble.lead.unit, errors)

    @cached_property
    def mean(self) -> WeightedMean:
        weights = np.array([self.weights[name] for name in self.means], np.float64)
        return WeightedMean(list(self.means.values()), weights, self.unit)

    @cached_property
    def noise(self) -> float:
        return robust_variance(self.errors)

    @cached_property
    def tolerance(self) -> float:
        """For predictions that are only compared with its usual errors."""
        return _UNNOTICED * self.unit * core.size_quantile(self.errors, 0.5)


@dataclass(frozen=True)
class Regime:
    number: int
    rows: Observations
    models: list[ArchivedModel | None]
    """One per target. The first is never None."""

    @classmethod
    def of(cls, number: int, rows: Observations, models: list[ArchivedModel | None]) -> Regime:
        rows = rows[rows.informative(REPEAT_BUDGET)].newest(REGIME_ROWS)
        return cls(number, rows[without_outliers(rows.y[:, 0])], models)

    @cached_property
    def network(self) -> MeanFunction:
        assert self.models[0]
        return self.models[0].means[RbfNetwork.name]

    @cached_property
    def elite(self) -> Floats:
        return elite_of(self.rows)

    def widened(self, width: int) -> Regime:
        return replace(self, rows=self.rows.widened(width))


def most_relevant(
    regimes: list[Regime], rows: Observations, parameters: GemParameters, seed: int
) -> list[int]:
    """The positions of the P regimes nearest to the newest `rows` by Eq. 1, nearest first."""
    if not regimes:
        return []
    kept = without_outliers(y := rows.y[:_RETRIEVAL_ROWS, 0]).nonzero()[0]
    x, y = rows.x.take(kept, 0), y[kept]
    network = rough_network(x, y, parameters, seed)
    predictions = evaluate([network, *(regime.network for regime in regimes)], x)
    temporary, earlier = predictions[0], predictions[1:]
    # Errors are relative to the spread of y, not to y: that survives y = 0, and any offset.
    spread = network.warp[1] - network.warp[0]
    error = np.abs((earlier - y) / spread).sum(axis=1)
    divergence = np.square(np.minimum(np.abs(earlier - temporary) / spread, 1e50)).sum(axis=1)
    distances = parameters.error_weight * error + parameters.divergence_weight * divergence
    positions: list[int] = distances.argsort(kind="stable").tolist()
    return positions[: max(parameters.anchors, 1)]


def with_regime(
    regimes: list[Regime], ended: Regime, recalled_regime: int | None, size: int
) -> list[Regime]:
    """The archive, oldest first, with `ended` added, or merged with the regime that it repeated."""
    regimes = list(regimes)
    if recalled_regime is not None:
        rows = Observations.joined([ended.rows, regimes.pop(recalled_regime).rows])
        ended = Regime.of(ended.number, rows, ended.models)
    regimes.append(ended)
    if len(regimes) > size:
        # The older of the two regimes that agree best is the one that will be missed least.
        predictions = evaluate([regime.network for regime in regimes], ended.rows.x[:32])
        gaps = np.abs(predictions[:, None] - predictions).sum(axis=2)
        gaps[np.tri(len(regimes), dtype=bool)] = np.inf
        del regimes[int(gaps.min(axis=1).argmin())]
    return regimes
