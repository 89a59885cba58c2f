"""All that is known of one target: the local ensemble and the long memory, weighed."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields
from gemcore.checks import Bools, Floats
from gemcore.data.observations import widened
from gemcore.regress.calibration import CalibratedModel
from gemcore.regress.losses import expected_loss
from gemcore.regress.memory.long_memory import LongMemory
from gemcore.regress.models.ensemble import mixing_weights
from gemcore.regress.models.mean_function import MeanFunction, WeightedMean
from gemcore.regress.noise_map import NoiseMap

_RECORD_ROWS, _COMPARED_ROWS = 1000, 300
_LINGERING = 2.0  # a redundancy, above which noise is taken to linger
_HANDICAP = 0.5  # the local ensemble's errors must be this much smaller, where it is easily fooled
_EXACT = 0.1  # the memory's noise over the local ensemble's error
_CAUTION = 1.0  # standard errors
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

    @classmethod
    def empty(cls) -> "ErrorRecord":
        return cls(np.empty((0, 0)), *np.empty((4, 0)))

    @classmethod
    def resumed(cls, state: Fields, width: int) -> "ErrorRecord":
        x = state.array("x", None, None)
        if x.shape[1] > width:
            raise ValueError("the errors' inputs do not fit the columns")
        return cls(x, *(state.array(name, len(x)) for name in cls._fields[1:]))

    def part(self, which: Bools) -> "ErrorRecord":
        return self if which.all() else ErrorRecord(*(each[which] for each in self))

    def followed_by(self, new: "ErrorRecord") -> "ErrorRecord":
        pairs = zip(self._replace(x=widened(self.x, new.x.shape[1])), new, strict=True)
        return ErrorRecord(*(np.concatenate(pair)[-_RECORD_ROWS:] for pair in pairs))


@dataclass(frozen=True)
class Estimate:
    local: CalibratedModel
    memory: LongMemory | None
    record: ErrorRecord
    sample: Floats
    """Inputs spread evenly over all the rows that the memory has had."""

    @cached_property
    def is_in_time(self) -> bool:
        """Whether rows depend on those before them. The local ensemble would then be misled."""
        memory = self.memory
        return bool(
            memory
            and (
                memory.is_slow
                or memory.noise.redundancy > _LINGERING
                or memory.dynamics.settling.any()
            )
        )

    @cached_property
    def share(self) -> float:
        """The long memory's weight."""
        memory, record = self.memory, self._ordinary_errors
        if not memory or not memory.is_fitted:
            return 0.0
        if memory.window.has_ties:
            return 1.0
        errors = np.array([record.local, record.memory])[:, -_COMPARED_ROWS:]
        if errors.shape[1] < core.LEAST_REFERENCE:
            return float(self.is_in_time)
        if self.is_in_time:
            local, own = (np.abs(_surprises(each)).mean() for each in errors)
            return float(not local < _HANDICAP * own)
        # Rows that are logged again test neither, yet they may have made the memory exact.
        noise = memory.unit * math.sqrt(memory.fitted.noise)
        if memory.fitted.spare_rows >= _SPARE_ROWS and noise < _EXACT * core.size_quantile(
            errors[0], 0.5
        ):
            return 1.0
        return float(mixing_weights(errors / record.unit[-_COMPARED_ROWS:])[1])

    @property
    def leads(self) -> bool:
        return self.share == 1 and self.is_in_time

    @cached_property
    def remembered(self) -> MeanFunction:
        assert self.memory
        return self.memory.function()

    @cached_property
    def loss(self) -> MeanFunction | None:
        if not self.memory or math.isinf(top := (window := self.memory.window).ordinary[1]):
            return None
        usual = self.remembered if self.share else self.local.surrogate.lead.mean
        return expected_loss(window.x[window.regime], window.y[window.regime], top, usual)

    @cached_property
    def mean(self) -> WeightedMean:
        return self._joined(self.local.surrogate.mean, self.share and self.remembered)

    def predict(self, x: Floats, threads: int = 1) -> Floats:
        """The settled outcome."""
        predicted, (low, high) = self.mean(x, threads), self.plausible
        if low > -math.inf:
            np.maximum(predicted, low, out=predicted)
        return np.minimum(predicted, high, out=predicted) if high < math.inf else predicted

    @cached_property
    def plausible(self) -> tuple[float, float]:
        """An outcome keeps the sign that it has had, and an end that it has run up against."""
        y = self.local.surrogate.rows.y
        low, high = (float(y.min()), float(y.max())) if self.has_enough_rows else (-1.5, 1.5)
        ends = 0.0 if low >= 0 else -math.inf, 0.0 if high <= 0 else math.inf
        return low if -low in _FULL else ends[0], high if high in _FULL else ends[1]

    @cached_property
    def has_enough_rows(self) -> bool:
        """For errors to be told from effects."""
        rows = self.local.surrogate.rows
        return len(rows) >= _SPARE_ROWS + min(2 * rows.x.shape[1], 100) or (
            self.share == 1 and len(self.record.y) >= 100
        )

    def mean_to_search(self, point: Floats, reference: Floats) -> WeightedMean:
        """In the context of `point`. It is higher where less is known than at `reference`."""
        own = (
            self.memory.function_in_context(point, reference, _CAUTION)
            if self.memory and self.share and self.is_in_time
            else self.share and self.remembered
        )
        return self._joined(self.local.surrogate.mean_to_search(), own)

    def rows(self) -> tuple[Floats, Floats]:
        """Inputs that speak for the present, newest first, and how good each is."""
        if self.share < 1 or not self.memory or not self.is_in_time:
            return self.local.surrogate.rows.x, self.local.surrogate.rows.y
        x = np.concatenate([self.sample, self.memory.window.x[-_NEWEST_ROWS:]])[::-1].copy()
        return x, self.mean(x)

    def std_error(self, y: Floats) -> Floats:
        """The usual error of the model itself, noise aside, where the outcome is `y`."""
        local = (1 - self.share) * self.local.std_error(y)
        return local + self.share * self._usual_error if self.share else local

    def std(self, x: Floats, threads: int = 1) -> Floats:
        """Of a reading at each row."""
        usual = self._uncalibrated_std(x, threads)
        std = usual * self._noise_map(x)
        if not self.has_enough_rows:
            std = np.maximum(std, self._ignorance)
        if self.loss and self.memory:
            window = self.memory.window
            size = np.mean(window.y[window.y > window.ordinary[1]]) - window.ordinary[1]
            loss = self.loss(x, threads)
            std = np.sqrt(std**2 + loss * np.maximum(size - loss, 0))
        return std

    def covariance(self, x: Floats) -> Floats:
        """Of the settled outcome among a few points, up to a level that they share."""
        covariance = np.zeros((len(x), len(x)))
        if self.share < 1:
            covariance += (1 - self.share) * self.local.covariance(x)
        if self.share and self.memory:
            covariance += self.share * self.memory.covariance(x)
        if not self.has_enough_rows:
            covariance += self._ignorance**2 * (x[:, None] == x).all(axis=2)
        return covariance

    @property
    def _ignorance(self) -> float:
        """With so few rows, all that they differ by may be noise, and they may understate it."""
        y = self.local.surrogate.rows.y
        return float(y.std() * (1 + 4 / len(y)))

    @cached_property
    def _ordinary_errors(self) -> ErrorRecord:
        top = self.memory.window.ordinary[1] if self.memory else math.inf
        return self.record if math.isinf(top) else self.record.part(self.record.y <= top)

    def _joined(self, local: WeightedMean, own: Any) -> WeightedMean:
        added = [(own, self.share)] if self.share else []
        added += [(self.loss, 1.0)] if self.loss else []
        if not added:
            return local
        weights = np.append((1 - self.share) * local.weights, [weight for _, weight in added])
        return WeightedMean(
            [*local.members, *(function for function, _ in added)], weights, local.unit
        )

    @cached_property
    def _usual_error(self) -> float:
        assert self.memory
        return 0.674 * math.sqrt(
            self.memory.variances(self.sample[:: 1 + len(self.sample) // 32]).mean()
        )

    def _uncalibrated_std(self, x: Floats, threads: int) -> Floats:
        if self.share == 1 and self.memory:
            return np.sqrt(self.memory.variances(x) + self.memory.noise_variance)
        return self.local.std(x, self.local.predict(x, threads), threads)

    @cached_property
    def _noise_map(self) -> NoiseMap:
        record = self._ordinary_errors
        if len(record.x) < core.LEAST_REFERENCE:
            return NoiseMap(1.0, [])
        errors = record.local + self.share * (record.memory - record.local)
        if self.share == 1 and self.memory:
            return NoiseMap.fit(record.x, errors / math.sqrt(self.memory.noise_variance))
        found = NoiseMap.fit(record.x, errors / record.unit)
        return found if found.lines else NoiseMap(1.0, [])


def _surprises(errors: Floats) -> Floats:
    """What is left of errors once each is predicted from the one before."""
    return np.asarray(
        errors[1:] - errors[:-1] * (errors[1:] @ errors[:-1]) / (errors @ errors + 1e-300)
    )
