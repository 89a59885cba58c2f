"""A Gaussian process that warps the outcome and discounts old rows."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Bools, Floats, Ints
from gemcore.regress.models.mean_function import MeanFunction
from gemcore.regress.models.surrogate import FitContext, Lead, TrainingSet

PROCESS_ROWS = 320
_YOUNG_ROWS = 200
_MOST_ITERATIONS = _SETTLING_FITS = 12
_UNNOTICED = 0.01  # of the noise's variance
_ROUGH = 1e-3  # of the noise's spread, for predictions that only choose and weigh rows
_DRIFT_PARTS = slice(core.FIRST_DRIFT_PART, core.WANDER_PART)
_NOISE_PARTS = slice(core.WANDER_PART, None)
_RIPPLE_CHANCE = 1 / 8  # that a model which is no longer young looks for ripples
_STALE = 0.01  # of the outcome's variance


class Hyperparameters(NamedTuple):
    """Where the next fit starts. cpp/gemcore/gp/gaussian_process.hpp defines the arrays."""

    variances: Floats
    lengths: Floats
    steps: Floats
    warp: Floats
    fits: int
    """How many they have been handed down through."""


@dataclass(frozen=True)
class GaussianProcess(Lead):
    name = "gaussian process"

    next_start: Hyperparameters
    variances: Floats
    factor: Floats

    @classmethod
    def fit_and_screen(
        cls, rows: TrainingSet, prior: MeanFunction | None, learned: Tree, context: FitContext
    ) -> tuple[Self, TrainingSet]:
        rows = rows.without_outlying_inputs()
        start = Hyperparameters(**learned) if learned else None
        # Rows are chosen and weighed by prediction, since y itself would favour lucky noise.
        expected = rows.y[: _reach(rows)]
        if prior and not context.changed:
            noise = start.variances[_NOISE_PARTS].sum() if start else 0
            expected = prior(rows.x[: len(expected)], context.threads, _ROUGH * math.sqrt(noise))
        chosen = _chosen_rows(expected)
        part = rows[chosen] if len(expected) > PROCESS_ROWS else rows[:PROCESS_ROWS]
        iterations = round(2 * context.novelty * (_YOUNG_ROWS / len(part)) ** 2)
        if context.new_rows > PROCESS_ROWS:  # none of the rows that `start` came from is left
            iterations = max(iterations, 2)
        fit = core.fit_gaussian_process(
            part.x,
            part.y,
            expected[chosen],
            chosen.astype(float),
            part.source,
            part.staleness,
            part.count,
            start=start,
            iterations=min(max(iterations, 1), _MOST_ITERATIONS),
            seek_ripples=len(rows) <= _YOUNG_ROWS or context.chance < _RIPPLE_CHANCE,
            threads=context.threads,
        )
        trusted = _fresh_enough(rows, fit.pop("drift_per_row"), fit.pop("noise"))
        trusted[chosen[fit.pop("outliers")]] = False
        mean = MeanFunction(**fit.pop("function"))
        learned = fit.pop("hyperparameters") | {"fits": start.fits + 1 if start else 1}
        kept = rows if np.count_nonzero(trusted) == len(rows) else rows[trusted.nonzero()[0]]
        return cls(mean, next_start=Hyperparameters(**learned), **fit), kept

    def std(self, x: Floats, threads: int) -> Floats:
        return core.gaussian_process_std(self.mean, self.variances, self.factor, x, threads)

    def covariance(self, x: Floats) -> Floats:
        return core.gaussian_process_covariance(self.mean, self.variances, self.factor, x)

    @property
    def is_settled(self) -> bool:
        return self.next_start.fits >= _SETTLING_FITS

    def after_calm(self, rows: int) -> Self:
        """With no more drift than could have gone unnoticed over so many rows.

        A fit sees only a few hundred rows, and would take dozens of steps to learn as much.
        """
        variances = self.next_start.variances.copy()
        most = _UNNOTICED * variances[_NOISE_PARTS].sum() * core.DRIFT_ROWS / rows
        variances[_DRIFT_PARTS] = np.minimum(variances[_DRIFT_PARTS], most)
        return replace(self, next_start=self.next_start._replace(variances=variances))

    def hyperparameters(self) -> Tree:
        return self.next_start._asdict()

    @classmethod
    def read(cls, arrays: Fields, version: int) -> Tree:
        lengths, variances = (
            arrays.array("lengths", None),
            arrays.array("variances", core.VARIANCE_PARTS),
        )
        steps, warp = arrays.array("steps", len(lengths)), arrays.array("warp", 4)
        return Hyperparameters(variances, lengths, steps, warp, arrays.integer("fits"))._asdict()

    def cache(self) -> Tree:
        return super().cache() | {"variances": self.variances, "factor": self.factor}

    @classmethod
    def from_cache(cls, cache: Fields, learned: Tree, width: int) -> Self:
        shared = cls._shared_fields(cache, width)
        rows, variances = len(shared[0].centres), cache.array("variances", core.VARIANCE_PARTS)
        return cls(
            *shared, Hyperparameters(**learned), variances, cache.array("factor", rows, rows)
        )


def spread_rows(count: int, wanted: int = PROCESS_ROWS) -> Ints:
    """The newest of `count` rows, and an even spread of the others, which recall other contexts."""
    if count <= wanted:
        return np.arange(count)
    newest = PROCESS_ROWS // 2
    others = np.arange(wanted - newest) * (count - newest) // (wanted - newest)
    return np.concatenate([np.arange(newest), newest + others])


def _reach(rows: TrainingSet) -> int:
    """How far back rows may be chosen from: stale ones only to make up the number."""
    return max(int(np.count_nonzero(rows.staleness < _STALE)), PROCESS_ROWS)


def _chosen_rows(expected: Floats) -> Ints:
    """The cost is cubic in the rows, so take a spread of them, and the most promising."""
    if len(expected) <= PROCESS_ROWS:
        return np.arange(len(expected))
    priority = expected.copy()
    priority[spread_rows(len(expected), 3 * PROCESS_ROWS // 4)] = -np.inf
    return np.sort(priority.argsort(kind="stable")[:PROCESS_ROWS])


def _fresh_enough(rows: TrainingSet, drift_per_row: float, noise: float) -> Bools:
    """A row helps while its staleness is below the error of a bowl fitted to the newer rows."""
    age = np.arange(len(rows))
    helps = (rows.staleness + drift_per_row * age) * age <= (rows.x.shape[1] + 2) * noise
    return np.asarray(helps | ((age < _YOUNG_ROWS) & (rows.staleness == 0)))
