"""All that is known of one target: from the local ensemble or the long memory."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields
from gemcore.checks import Bools, Floats
from gemcore.data.observations import widened
from gemcore.regress.calibration import CalibratedModel
from gemcore.regress.losses import expected_loss
from gemcore.regress.memory.long_memory import LongMemory
from gemcore.regress.models.gaussian_process import PROCESS_ROWS
from gemcore.regress.models.mean_function import MeanFunction, WeightedMean
from gemcore.regress.noise_map import NoiseMap

BIAS = 0.3  # no model has the true shape, so an effect has this relative error too
_RECORD_ROWS, _COMPARED_ROWS = 1000, 300
_HANDICAP = 0.5  # the local ensemble's errors must be this much smaller, where it is easily fooled
_EXACT = 0.1  # the memory's noise over the local ensemble's error
_CAUTION = 1.0  # standard errors
_CLEARLY = 2.0  # a z-score
_NORMAL_50 = 0.674
_SPARE_ROWS = 10
_NEWEST_ROWS = 64
_FULL = (1.0, 100.0)  # of a share and of a percentage


class ErrorRecord(NamedTuple):
    """Errors on rows that had not been learned, oldest first."""

    x: Floats
    y: Floats
    local: Floats
    memory: Floats
    unit: Floats
    """The local ensemble's standard deviation at each row."""
    memory_unit: Floats
    """The long memory's."""

    @classmethod
    def resumed(cls, state: Fields, width: int) -> ErrorRecord:
        x = state.array("x", None, None)
        if x.shape[1] > width:
            raise ValueError("the errors' inputs do not fit the columns")
        return cls(x, *(state.array(name, len(x)) for name in cls._fields[1:]))

    def part(self, which: Bools) -> ErrorRecord:
        return self if which.all() else ErrorRecord(*(each[which] for each in self))

    def followed_by(self, new: ErrorRecord) -> ErrorRecord:
        pairs = zip(self._replace(x=widened(self.x, new.x.shape[1])), new, strict=True)
        return ErrorRecord(*(np.concatenate(pair)[-_RECORD_ROWS:] for pair in pairs))


NO_ERRORS = ErrorRecord(np.empty((0, 0)), *np.empty((5, 0)))


@dataclass(frozen=True)
class Estimate:
    local: CalibratedModel
    memory: LongMemory | None
    record: ErrorRecord
    sample: Floats
    """Inputs spread evenly over all the rows that the memory has had."""

    @cached_property
    def leader(self) -> LongMemory | None:
        """The long memory if it answers; None if the local ensemble does.

        A mix of the two would predict a little better, but would place the optimum worse.
        """
        memory, record = self.memory, self._ordinary_errors
        if not memory or not memory.is_fitted:
            return None
        if memory.window.has_ties:
            return memory
        if len(record.y) < core.LEAST_REFERENCE and memory.is_in_time:
            return memory
        # A memory that is all but exact need not wait for rows to test it, which may never come.
        if (
            memory.is_exact
            and math.sqrt(memory.predictor.noise_variance) < _EXACT * self.local.usual_error()
        ):
            return memory
        local, own = (np.abs(_surprises(errors)) for errors in (record.local, record.memory))
        if memory.is_in_time:
            recent = slice(-_COMPARED_ROWS, None)
            return None if local[recent].sum() < _HANDICAP * own[recent].sum() else memory
        # On independent rows its one advantage is that it holds more of them. It must show that it
        # is better until it holds far more, when errors can no longer tell the two apart.
        is_seasoned = memory.window.is_seasoned
        if len(record.y) < PROCESS_ROWS and not is_seasoned:
            return None
        lead = (local - own) / record.unit[1:]
        return (
            memory
            if lead.sum() >= (-1) ** is_seasoned * _CLEARLY * math.sqrt(lead @ lead)
            else None
        )

    @property
    def is_in_time(self) -> bool:
        """Whether it is the long memory's, on rows that depend on those before them."""
        return bool(self.leader and self.leader.is_in_time)

    @cached_property
    def mean(self) -> WeightedMean:
        return self._with_loss(self.usual_mean)

    def predict(self, x: Floats, threads: int = 1) -> Floats:
        """The settled outcome."""
        predicted, (low, high) = self.mean(x, threads), self.plausible
        if low > -math.inf:
            np.maximum(predicted, low, out=predicted)
        return np.minimum(predicted, high, out=predicted) if high < math.inf else predicted

    def mean_to_search(self, point: Floats, reference: Floats) -> WeightedMean:
        """In the context of `point`. It is higher where less is known than at `reference`."""
        if not self.leader:
            return self._with_loss(self.local.surrogate.mean_to_search())
        if not self.is_in_time:
            return self.mean
        return self.mean_with_doubt(point, _CAUTION, reference)

    def mean_with_doubt(
        self, point: Floats, caution: float, reference: Floats | None = None
    ) -> WeightedMean:
        """The long memory's, in the context of `point`, and `caution` standard errors more."""
        assert self.leader
        function = self.leader.predictor.function_in_context(point, reference, caution)
        return self._with_loss(self._alone(function))

    @property
    def spread(self) -> float:
        """The standard deviation of the outcome in the present regime."""
        return float(self.local.surrogate.rows.y.std())

    @cached_property
    def plausible(self) -> tuple[float, float]:
        """An outcome keeps the sign that it has had, and an end that it has run up against."""
        if not self.has_enough_rows:
            return -math.inf, math.inf
        y = self.local.surrogate.rows.y
        if self.memory and (known := self.memory.window.y[self.memory.window.informative]).size:
            y = np.append(y, known)
        low, high = float(y.min()), float(y.max())
        ends = 0.0 if low >= 0 else -math.inf, 0.0 if high <= 0 else math.inf
        return low if -low in _FULL else ends[0], high if high in _FULL else ends[1]

    @cached_property
    def has_enough_rows(self) -> bool:
        """For errors to be told from effects."""
        rows = self.local.surrogate.rows
        needed = _SPARE_ROWS + min(2 * rows.x.shape[1], _COMPARED_ROWS)
        return max(rows.count.sum(), len(self.record.y) if self.leader else 0) >= needed

    def rows(self) -> tuple[Floats, Floats]:
        """Inputs that speak for the present, newest first, and how good each is."""
        if not self.leader:
            return self.local.surrogate.rows.x, self.local.surrogate.rows.y
        x = np.concatenate([self.sample, self.leader.window.x[-_NEWEST_ROWS:]])[::-1].copy()
        return x, self.mean(x)

    def std_error(self, y: Floats) -> Floats:
        """The median error of the model itself, noise aside, where the outcome is `y`."""
        if not self.leader:
            return self.local.std_error(y)
        variances = self.leader.predictor.variances(self.leader.window.x[-_NEWEST_ROWS // 2 :])
        return np.full(len(y), _NORMAL_50 * math.sqrt(variances.mean()))

    def std(self, x: Floats, threads: int = 1) -> Floats:
        """Of a reading at each row."""
        std = self.usual_std(x, threads)
        if self._loss and self.memory:
            y, top = self.memory.window.y, self.memory.window.ordinary[1]
            loss = self._loss(x, threads)
            std = np.sqrt(std**2 + loss * np.maximum(y[y > top].mean() - top - loss, 0))
        return std

    def usual_std(self, x: Floats, threads: int = 1) -> Floats:
        """Of a reading that is no loss."""
        if self.leader:
            std = self.leader.predictor.std(x) * self._noise_map(x)
        else:
            std = self.local.std(x, self.local.predict(x, threads), threads)
            if self._noise_map.lines:
                std *= self._noise_map(x) / self.local.calibration
        return std if self.has_enough_rows else np.maximum(std, self._ignorance)

    def covariance(self, x: Floats) -> Floats:
        """Of the settled outcome among a few points, up to a level that they share."""
        covariance = (self.leader.predictor if self.leader else self.local).covariance(x)
        if not self.has_enough_rows:
            covariance += self._ignorance**2 * (x[:, None] == x).all(axis=2)
        return covariance

    @cached_property
    def usual_mean(self) -> WeightedMean:
        """Where there is no loss."""
        return (
            self._alone(self.leader.predictor.function())
            if self.leader
            else self.local.surrogate.mean
        )

    def _alone(self, function: MeanFunction) -> WeightedMean:
        """The local lead comes first, with no weight, since that gives a mean its units."""
        local = self.local.surrogate.mean
        return WeightedMean([local.members[0], function], np.array([0.0, 1.0]), local.unit)

    @cached_property
    def _loss(self) -> MeanFunction | None:
        if not self.memory or math.isinf(top := (window := self.memory.window).ordinary[1]):
            return None
        return expected_loss(window.x[window.regime], window.y[window.regime], top, self.usual_mean)

    def _with_loss(self, usual: WeightedMean) -> WeightedMean:
        if not self._loss:
            return usual
        return WeightedMean([*usual.members, self._loss], np.append(usual.weights, 1), usual.unit)

    @property
    def _ignorance(self) -> float:
        """With so few rows, all that they differ by may be noise, and they may understate it."""
        y = self.local.surrogate.rows.y
        return float(y.std() * (1 + 4 / len(y)))

    @cached_property
    def _ordinary_errors(self) -> ErrorRecord:
        """Without those on losses, or made before the models had learned to leave them out."""
        record = self.record
        if (
            not self.memory
            or math.isinf(top := self.memory.window.ordinary[1])
            or not len(record.y)
        ):
            return record
        span = top - record.y.min()
        return record.part(
            (record.y <= top) & (np.maximum(abs(record.local), abs(record.memory)) < span)
        )

    @cached_property
    def _noise_map(self) -> NoiseMap:
        record = self._ordinary_errors
        if len(record.y) < core.LEAST_REFERENCE:
            return NoiseMap(1.0, [])
        if self.leader:
            # Errors from when it knew less, as on the first trials, are not noise.
            units = np.maximum(record.memory_unit, math.sqrt(self.leader.predictor.noise_variance))
            return NoiseMap.fit(record.x, record.memory / units)
        return NoiseMap.fit(record.x, record.local / record.unit)


def _surprises(errors: Floats) -> Floats:
    """What is left of errors once each is predicted from the one before."""
    return np.asarray(
        errors[1:] - errors[:-1] * (errors[1:] @ errors[:-1]) / (errors @ errors + 1e-300)
    )
