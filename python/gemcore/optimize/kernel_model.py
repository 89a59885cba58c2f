"""The kernel model: a Gaussian process that warps the outcome and discounts old rows."""

from dataclasses import dataclass, replace

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import stored
from gemcore.checks import Bools, Floats, Ints
from gemcore.optimize.surface import Surface
from gemcore.optimize.surrogate import Occasion, Sample

KERNEL_ROWS = 320
_YOUNG_ROWS = 200
_MOST_ITERATIONS = 12
_UNNOTICED = 0.01  # of the noise's variance
# These follow cpp/gemcore/covariance.hpp.
_DRIFT_PARTS, _NOISE_PARTS, _DRIFT_ROWS = slice(6, 8), slice(8, 11), 100
_RIPPLE_CHANCE = 1 / 8  # that a model which is no longer young looks for ripples
_STALE = 0.01  # of the outcome's variance


@stored("optimize.KernelTuning")
@dataclass(frozen=True)
class KernelTuning:
    """Where the next fit starts. cpp/gemcore/kernel_model.hpp gives the meaning of the fields."""

    variances: Floats
    lengths: Floats
    steps: Floats
    warp: Floats


@stored("optimize.KernelModel")
@dataclass(frozen=True)
class KernelModel:
    surface: Surface
    tuning: KernelTuning
    held_out: Floats
    variances: Floats
    factor: Floats
    unit: float
    flexibility: float
    fits: int
    """How many fits the tuning has been handed down through."""

    @classmethod
    def fit(
        cls, sample: Sample, previous: "KernelModel | None", occasion: Occasion
    ) -> tuple["KernelModel", Bools]:
        """The model, and which rows it finds neither wild nor stale, for the other members."""
        # Rows are chosen and weighed by prediction, since y itself would favour lucky noise.
        expected = sample.y
        if previous and not occasion.changed:
            expected = previous.surface(sample.x[: _reach(sample)], occasion.threads)
        chosen = _chosen_rows(expected[: _reach(sample)])
        part = sample[chosen]
        iterations = round(2 * occasion.novelty * (_YOUNG_ROWS / len(part)) ** 2)
        if occasion.new_rows > KERNEL_ROWS:  # none of the rows that the tuning came from is left
            iterations = max(iterations, 2)
        fit = core.fit_kernel_model(
            part.x,
            part.y,
            expected[chosen],
            chosen.astype(float),
            part.source,
            part.staleness,
            start=previous.tuning if previous else None,
            iterations=min(max(iterations, 1), _MOST_ITERATIONS),
            seek_ripples=len(sample) <= _YOUNG_ROWS or occasion.chance < _RIPPLE_CHANCE,
            threads=occasion.threads,
        )
        trusted = _fresh_enough(sample, fit.pop("drift_per_row"), fit.pop("noise"))
        trusted[chosen[fit.pop("outliers")]] = False
        fit.update(surface=Surface(**fit["surface"]), tuning=KernelTuning(**fit["tuning"]))
        return cls(**fit, fits=previous.fits + 1 if previous else 1), trusted

    def steadied(self, calm_rows: int) -> "KernelModel":
        """With no more drift than could have gone unnoticed over so many rows.

        A fit sees only a few hundred rows, and would take dozens of steps to learn as much.
        """
        variances = self.tuning.variances.copy()
        most = _UNNOTICED * variances[_NOISE_PARTS].sum() * _DRIFT_ROWS / calm_rows
        variances[_DRIFT_PARTS] = np.minimum(variances[_DRIFT_PARTS], most)
        return replace(self, tuning=replace(self.tuning, variances=variances))

    def spread(self, x: Floats, threads: int) -> Floats:
        return core.kernel_model_spread(self.surface, self.variances, self.factor, x, threads)


def spread_rows(count: int, wanted: int = KERNEL_ROWS) -> Ints:
    """The newest of `count` rows, and an even spread of the others, which recall other contexts."""
    if count <= wanted:
        return np.arange(count)
    newest = KERNEL_ROWS // 2
    others = np.arange(wanted - newest) * (count - newest) // (wanted - newest)
    return np.concatenate([np.arange(newest), newest + others])


def _reach(sample: Sample) -> int:
    """How far back rows may be chosen from: stale ones only to make up the number."""
    return max(int(np.count_nonzero(sample.staleness < _STALE)), KERNEL_ROWS)


def _chosen_rows(expected: Floats) -> Ints:
    """The cost is cubic in the rows, so take a spread of them, and the most promising."""
    if len(expected) <= KERNEL_ROWS:
        return np.arange(len(expected))
    priority = expected.copy()
    priority[spread_rows(len(expected), 3 * KERNEL_ROWS // 4)] = -np.inf
    return np.sort(priority.argsort(kind="stable")[:KERNEL_ROWS])


def _fresh_enough(sample: Sample, drift_per_row: float, noise: float) -> Bools:
    """A row helps while its staleness is below the error of a bowl fitted to the newer rows."""
    age = np.arange(len(sample))
    helps = (sample.staleness + drift_per_row * age) * age <= (sample.x.shape[1] + 2) * noise
    return np.asarray(helps | ((age < _YOUNG_ROWS) & (sample.staleness == 0)))
