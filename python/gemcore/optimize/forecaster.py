"""One target's surrogate, with the record of errors that calibrates it and shows drift."""

from dataclasses import dataclass, field, replace

import numpy as np

from gemcore.checkpoint import stored
from gemcore.checks import Bools, Floats, Ints
from gemcore.drift.residuals import (
    LEAST_REFERENCE,
    error_rise,
    error_tilt,
    upper_decile,
)
from gemcore.optimize.committee import Committee
from gemcore.optimize.network import Network
from gemcore.optimize.surface import evaluate
from gemcore.optimize.tunable import T

Surrogate = Network | Committee

NORMAL_90 = 1.645
ALARM = T("alarm", 4.5)
_RECORD_ROWS = 300
_LOOK_BACK = 50
# Leaving one row out flatters a model, so those errors are enlarged while they stand in.
_STAND_IN_MARGIN = 1.5


@dataclass(frozen=True, order=True)
class Suspicion:
    """The strongest sign of a change, as a z-score, and the number of the row where it began."""

    evidence: float = 0.0
    first_row: int = 0
    severity: float = 0.0


@stored("optimize.Record")
@dataclass(frozen=True)
class Record:
    """Errors made in this regime on rows that had not yet been learned, oldest first."""

    errors: Floats = field(default_factory=lambda: np.empty(0))
    """In standard deviations, as the surrogate gave them."""
    spreads: Floats = field(default_factory=lambda: np.empty(0))
    numbers: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))

    def __len__(self) -> int:
        return len(self.errors)

    def __getitem__(self, which: slice | Bools) -> "Record":
        return Record(self.errors[which], self.spreads[which], self.numbers[which])

    def followed_by(self, new: "Record") -> "Record":
        return Record(
            np.concatenate([self.errors[-_RECORD_ROWS:], new.errors]),
            np.concatenate([self.spreads[-_RECORD_ROWS:], new.spreads]),
            np.concatenate([self.numbers[-_RECORD_ROWS:], new.numbers]),
        )


@stored("optimize.Forecaster")
@dataclass(frozen=True)
class Forecaster:
    surrogate: Surrogate
    record: Record
    stand_in: Floats
    """Estimated errors, in the blend's units, for use until the record is long enough."""
    calibration: float

    @classmethod
    def after_fit(
        cls, surrogate: Surrogate, y: Floats, previous: "Forecaster | None", changed: bool
    ) -> "Forecaster":
        """`y` holds the outcomes of the surrogate's first rows that are the regime's own."""
        record = Record() if changed or previous is None else previous.record
        calibration = previous.calibration if previous else 1.0
        if len(record) >= LEAST_REFERENCE:
            return cls(surrogate, record, np.empty(0), upper_decile(record.errors) / NORMAL_90)
        held_out = surrogate.held_out[: len(y)]
        stand_in = held_out / surrogate.blend.unit_at(y[: len(held_out)] - held_out)
        return cls(surrogate, record, stand_in[:_RECORD_ROWS], calibration)

    def predict(self, x: Floats, threads: int) -> Floats:
        return self.surrogate.blend(x, threads)

    def std(self, x: Floats, predicted: Floats, threads: int) -> Floats:
        spread = self.surrogate.spread(x, threads)
        return self.calibration * spread * self.surrogate.blend.unit_at(predicted)

    def typical_errors(self) -> Floats:
        """The latest errors in the blend's units."""
        if len(self.record) < LEAST_REFERENCE:
            return self.stand_in
        return (self.record.errors * self.record.spreads)[-2 * _LOOK_BACK :]

    def tested(
        self, x: Floats, y: Floats, numbers: Ints, unseen: Bools, threads: int
    ) -> "Forecaster":
        """With its errors on new rows recorded. Only `unseen` rows can tell the members apart."""
        surrogate, blend = self.surrogate, self.surrogate.blend
        by_member = evaluate(blend.members, x, threads)
        predicted = blend.weights @ by_member
        spreads = surrogate.spread(x, threads)
        scale = np.maximum(spreads * blend.unit_at(predicted), 1e-12 * np.abs(predicted) + 1e-200)
        if isinstance(surrogate, Committee):
            surrogate = surrogate.judged(np.clip((y - by_member) / scale, -30, 30)[:, unseen])
        new = Record(np.clip((y - predicted) / scale, -1e9, 1e9), spreads, numbers)
        return replace(self, surrogate=surrogate, record=self.record.followed_by(new))

    def suspicion(self, new: int, inputs: Floats, clock: int) -> Suspicion:
        """Look for a change in or shortly before the `new` last errors.

        `inputs` are the regime's rows, newest first, and the newest has the number `clock` - 1.
        """
        errors, numbers = self.record.errors, self.record.numbers
        if len(errors) - new < LEAST_REFERENCE:
            stand_in = _STAND_IN_MARGIN * self.stand_in / self.record.spreads.mean()
            errors = np.concatenate([stand_in, errors])
        rise, after = error_rise(errors, min(new + _LOOK_BACK, len(numbers)))

        window = min(max(new, _LOOK_BACK), len(numbers))
        ages = clock - 1 - numbers[-window:]
        tilt = 0.0
        if ages[0] < len(inputs) and window < len(inputs):
            inflation = 1 + T("infl", 1) * window / (min(len(inputs) - window, 400))
            tilt = error_tilt(errors[-window:], inputs[ages], inflation)
        if max(rise, tilt) < ALARM:
            return Suspicion()
        after = after if rise > 3 else window
        before, since = np.abs(errors[:-after]), np.abs(errors[-after:])
        growth = np.median(since) / (np.median(before) + 1e-300) if len(before) else 2
        return Suspicion(
            max(rise, tilt), int(numbers[-after]), float(max(1 - 1 / max(growth, 1), 0.05))
        )
