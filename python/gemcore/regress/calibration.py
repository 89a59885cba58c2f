"""One target's surrogate, with the residuals that calibrate it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Tree
from gemcore.checks import Bools, Floats, Ints
from gemcore.drift.residuals import ResidualHistory
from gemcore.regress.models.ensemble import Ensemble
from gemcore.regress.models.mean_function import evaluate
from gemcore.regress.models.surrogate import TrainingSet
from gemcore.regress.noise_map import NORMAL_90

_TYPICAL_ROWS = 100
_LOSS = 6  # an error, in standard deviations of the outcome


class Test(NamedTuple):
    """How a model did on some rows."""

    unseen: Bools
    errors: Floats
    units: Floats
    """Its uncalibrated standard deviations."""


@dataclass(frozen=True)
class CalibratedModel:
    surrogate: Ensemble
    residuals: ResidualHistory
    stand_in: Floats
    """Estimated errors, in the model's units, for use until the residuals are enough."""
    calibration: float

    @classmethod
    def of(
        cls, surrogate: Ensemble, rows: TrainingSet, residuals: ResidualHistory, calibration: float
    ) -> CalibratedModel:
        """The last `calibration` stays while the residuals are too few."""
        if len(residuals) >= core.LEAST_REFERENCE:
            calibration = max(
                core.size_quantile(_ordinary(residuals).errors, 0.9) / NORMAL_90, 1e-12
            )
            return cls(surrogate, residuals, np.empty(0), calibration)
        own = rows.y[rows.source == 0][: min(len(surrogate.lead.held_out), _TYPICAL_ROWS)]
        held_out = surrogate.lead.held_out[: len(own)]
        stand_in = held_out / surrogate.mean.unit_at(own - held_out)
        return cls(surrogate, residuals, stand_in, calibration)

    @property
    def is_settled(self) -> bool:
        """Whether more fits to rows of the same kind would change it little."""
        return self.surrogate.lead.is_settled and len(self.typical_errors()) >= core.LEAST_REFERENCE

    def predict(self, x: Floats, threads: int = 1) -> Floats:
        return self.surrogate.mean(x, threads)

    def std(self, x: Floats, predicted: Floats, threads: int = 1) -> Floats:
        spread = self.surrogate.lead.std(x, threads)
        return self.calibration * spread * self.surrogate.mean.unit_at(predicted)

    def typical_errors(self) -> Floats:
        """The latest errors in the model's units."""
        if len(self.residuals) < core.LEAST_REFERENCE:
            return self.stand_in
        residuals = _ordinary(self.residuals)
        return (residuals.errors * residuals.spreads)[-_TYPICAL_ROWS:]

    def std_error(self, y: Floats) -> Floats:
        """The usual error of the model itself, noise aside, where the outcome is `y`."""
        errors = self.typical_errors()
        median = core.size_quantile(errors, 0.5) if len(errors) else 1.0
        own_share = math.sqrt(self.surrogate.lead.flexibility)
        return median * own_share * self.surrogate.mean.unit_at(y)

    def after_calm(self, rows: int) -> CalibratedModel:
        """Once so many rows have been passed over, since they held nothing new."""
        surrogate = replace(self.surrogate, lead=self.surrogate.lead.after_calm(rows))
        # The residuals' numbers must go on pointing at the rows that were kept.
        return replace(self, surrogate=surrogate, residuals=self.residuals.renumbered(rows))

    def usual_error(self) -> float:
        """The median size of its errors on rows that were new to it."""
        ensemble = self.surrogate
        if not ensemble.errors.size:
            return 0.0
        scaled = core.size_quantile(ensemble.weights @ ensemble.errors, 0.5)
        x = ensemble.rows.x[:1]
        return float(
            scaled * ensemble.lead.std(x, 1)[0] * ensemble.mean.unit_at(self.predict(x))[0]
        )

    def covariance(self, x: Floats) -> Floats:
        units = self.calibration * self.surrogate.mean.unit_at(self.predict(x))
        return np.asarray(self.surrogate.lead.covariance(x) * units * units[:, None])

    def tested(
        self, x: Floats, y: Floats, numbers: Ints, unseen: Callable[[], Bools], threads: int
    ) -> tuple[CalibratedModel, Test]:
        """With its errors on new rows recorded. Only `unseen` rows can tell the members apart."""
        surrogate, mean = self.surrogate, self.surrogate.mean
        by_member = evaluate(mean.members, x, threads)
        predicted = mean.weights @ by_member
        spreads = surrogate.lead.std(x, threads)
        # The floor keeps rounding errors from counting, and the ratios finite.
        scale = np.maximum(spreads * mean.unit_at(predicted), 1e-13 * np.abs(y) + 1e-100)
        test = Test(unseen() if surrogate.others else np.ones(len(y), bool), y - predicted, scale)
        if surrogate.others:
            surrogate = surrogate.judged(((y - by_member) / scale)[:, test.unseen])
        residuals = self.residuals.followed_by(
            ResidualHistory(test.errors / scale, spreads, numbers)
        )
        return CalibratedModel(surrogate, residuals, self.stand_in, self.calibration), test

    def state(self) -> Tree:
        return self.surrogate.state() | {
            "residuals": self.residuals.state(),
            "calibration": self.calibration,
        }

    def cache(self) -> Tree:
        return self.surrogate.cache() | {"stand_in": self.stand_in}


def _ordinary(residuals: ResidualHistory) -> ResidualHistory:
    """Without the errors on losses, which the model has left out on purpose."""
    kept = np.abs(residuals.errors * residuals.spreads) < _LOSS
    return residuals[kept] if len(kept) / 2 < np.count_nonzero(kept) < len(kept) else residuals
