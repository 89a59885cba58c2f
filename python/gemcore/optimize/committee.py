"""The default surrogate: a kernel model, an envelope of bowls and GeM-EA's network, in a blend."""

from dataclasses import dataclass, replace

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import stored
from gemcore.checks import Bools, Floats, Ints
from gemcore.optimize.network import Network
from gemcore.optimize.surface import Surface
from gemcore.optimize.surrogate import Blend, Occasion, Sample
from gemcore.optimize.tunable import T

KERNEL_ROWS = int(T("krows", 400))
_EVIDENCE_ROWS = 300
# Where covariance.hpp puts the variances of drift (per 100 rows) and of noise.
_DRIFT, _NOISE = slice(6, 8), slice(8, 10)
_MIXES = np.array([(5 - a - b, a, b) for a in range(6) for b in range(6 - a)]) / 5


@stored("optimize.KernelTuning")
@dataclass(frozen=True)
class KernelTuning:
    variances: Floats
    lengths: Floats
    steps: Floats
    warp: Floats


@stored("optimize.Committee")
@dataclass(frozen=True)
class Committee:
    blend: Blend
    """Of the kernel model, the bowls and the network, in that order."""
    network: Network
    held_out: Floats
    tuning: KernelTuning
    variances: Floats
    factor: Floats
    bottoms: Floats
    """The lowest point of each bowl; no rows while there are too few rows for a bowl."""
    doubt: Floats
    misses: Floats
    """Each member's errors on the latest rows, made before it learned them."""
    sample: Sample
    """The rows that speak for the present."""

    @classmethod
    def fit(cls, sample: Sample, previous: "Committee | None", occasion: Occasion) -> "Committee":
        chosen = _kernel_rows(sample, previous, occasion)
        part = sample[chosen]
        effort = T("keffort", 2) * (200 / len(part)) ** 2 * min(1, occasion.new_rows / 50)
        kernel = core.fit_kernel_model(
            part.x,
            part.y,
            chosen.astype(float),
            part.source,
            part.staleness,
            start=previous and previous.tuning,
            iterations=min(max(round(effort), 1), 12),
            threads=occasion.threads,
        )
        surface = Surface(**kernel["surface"])
        trusted = _current_rows(sample, kernel["variances"])
        trusted[chosen[kernel["outliers"]]] = False
        current = sample[trusted]
        network = Network.fit(current, previous and previous.network, occasion)
        bowls, bottoms, doubt = _fit_bowls(current, previous, occasion) or (
            surface,
            current.x[:0],
            current.y[:0],
        )
        misses = previous.misses if previous else np.empty((3, 0))
        return cls(
            Blend([surface, bowls, network.surface], _weights(misses), kernel["unit"]),
            network,
            kernel["held_out"],
            KernelTuning(**kernel["tuning"]),
            kernel["variances"],
            kernel["factor"],
            bottoms,
            doubt,
            misses,
            current,
        )

    def spread(self, x: Floats, threads: int) -> Floats:
        """The uncalibrated standard deviation of a reading at each row, in the blend's units."""
        kernel = self.blend.members[0]
        return core.kernel_model_spread(kernel, self.variances, self.factor, x, threads)

    def judged(self, misses: Floats) -> "Committee":
        """With more evidence on the members: a row of scaled errors for each."""
        return replace(self, misses=np.hstack([self.misses, misses])[:, -_EVIDENCE_ROWS:])


def _kernel_rows(sample: Sample, previous: Committee | None, occasion: Occasion) -> Ints:
    """The kernel model's cost is cubic, so it takes the newest rows and the most promising."""
    if len(sample) <= KERNEL_ROWS or previous is None or not T("promising", 0.5):
        return np.arange(min(len(sample), KERNEL_ROWS))
    own = int(np.count_nonzero(sample.staleness < 0.01))
    if own <= KERNEL_ROWS or occasion.changed:
        return np.arange(KERNEL_ROWS)
    newest = int(KERNEL_ROWS * (1 - T("promising", 0.5)))
    # By prediction: choosing by y itself would favour the rows whose noise was lucky.
    promise = previous.blend(sample.x[newest:own], occasion.threads)
    older = newest + np.sort(promise.argsort()[: KERNEL_ROWS - newest])
    return np.concatenate([np.arange(newest), older])


def _current_rows(sample: Sample, variances: Floats) -> Bools:
    """Rows are kept while their staleness is less than the error that they help to remove."""
    age = np.arange(len(sample))
    coefficients = sample.x.shape[1] + 2
    staleness = sample.staleness + variances[_DRIFT].sum() * age / 100
    helpful = staleness * age <= T("helpful", 1) * coefficients * (
        variances[_NOISE].sum() + variances[0] * T("rough", 0)
    )
    return np.asarray(helpful | ((age < 200) & (sample.staleness == 0)))


def _fit_bowls(
    sample: Sample, previous: Committee | None, occasion: Occasion
) -> tuple[Surface, Floats, Floats] | None:
    if len(sample) < core.rows_per_bowl(sample.x.shape[1]):
        return None
    start = previous.blend.members[1] if previous and len(previous.bottoms) else None
    if start and len(start.shift) != sample.x.shape[1]:
        start = None
    work = max(len(sample), 200) * (sample.x.shape[1] + 10)
    attempts = round(T("attempts", 8) * 4000 / work * min(1, occasion.new_rows / 50))
    fields, bottoms, doubt = core.fit_bowls(
        sample.x, sample.y, occasion.units, start, max(attempts, 1), occasion.seed
    )
    return Surface(**fields), bottoms, doubt


def _weights(misses: Floats) -> Floats:
    """The mixes of the members, averaged by how well each would have predicted."""
    if misses.shape[1] < 10:
        return _MIXES[0]
    losses = np.log((np.abs(_MIXES @ misses) ** T("lossp", 0.5)).mean(axis=1) + 1e-300) / T(
        "lossp", 0.5
    )
    odds = np.exp(misses.shape[1] * T("sharp", 0.5) * (losses.min() - losses))
    weights = odds @ _MIXES / odds.sum()
    weights[weights < 0.05] = 0
    return np.asarray(weights / weights.sum())
