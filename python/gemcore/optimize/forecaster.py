"""One target's surrogate, with the record of errors that calibrates it."""

from dataclasses import dataclass, replace

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import stored
from gemcore.checks import Bools, Floats, Ints
from gemcore.optimize.committee import Committee
from gemcore.optimize.network import Network
from gemcore.optimize.record import Record
from gemcore.optimize.surface import evaluate
from gemcore.optimize.surrogate import Blend, Occasion, Sample

_NORMAL_90 = 1.645
_TYPICAL_ROWS = 100
_SETTLING_FITS = 12


@stored("optimize.Forecaster")
@dataclass(frozen=True)
class Forecaster:
    surrogate: Network | Committee
    record: Record
    stand_in: Floats
    """Estimated errors, in the blend's units, for use until the record is long enough."""
    calibration: float

    @classmethod
    def fit(
        cls,
        sample: Sample,
        previous: "Forecaster | None",
        prior: Blend | None,
        occasion: Occasion,
        as_committee: bool,
    ) -> "Forecaster":
        surrogate: Network | Committee
        if as_committee:
            last = previous.surrogate if previous else None
            last = last if isinstance(last, Committee) else None
            surrogate = Committee.fit(sample, last, prior, occasion)
        else:
            surrogate = Network.fit_without_outlier(sample, prior, occasion)
        record = previous.record if previous else Record()
        if len(record) >= core.LEAST_REFERENCE:
            return cls(
                surrogate, record, np.empty(0), core.size_quantile(record.errors, 0.9) / _NORMAL_90
            )
        own = sample.y[sample.source == 0][: min(len(surrogate.held_out), _TYPICAL_ROWS)]
        held_out = surrogate.held_out[: len(own)]
        stand_in = held_out / surrogate.blend.unit_at(own - held_out)
        return cls(surrogate, record, stand_in, previous.calibration if previous else 1.0)

    @property
    def is_settled(self) -> bool:
        """Whether more fits to rows of the same kind would change it little."""
        if isinstance(self.surrogate, Committee) and self.surrogate.kernel.fits < _SETTLING_FITS:
            return False
        return len(self.typical_errors()) >= core.LEAST_REFERENCE

    def predict(self, x: Floats, threads: int = 1) -> Floats:
        return self.surrogate.blend(x, threads)

    def std(self, x: Floats, predicted: Floats, threads: int = 1) -> Floats:
        spread = self.surrogate.spread(x, threads)
        return self.calibration * spread * self.surrogate.blend.unit_at(predicted)

    def typical_errors(self) -> Floats:
        """The latest errors in the blend's units."""
        if len(self.record) < core.LEAST_REFERENCE:
            return self.stand_in
        return (self.record.errors * self.record.spreads)[-_TYPICAL_ROWS:]

    def doubt(self, y: Floats) -> Floats:
        """The usual error of the model itself, noise aside, where the outcome is `y`."""
        errors = self.typical_errors()
        median = core.size_quantile(errors, 0.5) if len(errors) else 1.0
        return median * self.surrogate.own_share * self.surrogate.blend.unit_at(y)

    def after_calm(self, rows: int) -> "Forecaster":
        """Once so many rows have been passed over, since they held nothing new."""
        surrogate = self.surrogate
        if isinstance(surrogate, Committee):
            surrogate = replace(surrogate, kernel=surrogate.kernel.steadied(rows))
        # The record's numbers must go on pointing at the rows that were kept.
        return replace(self, surrogate=surrogate, record=self.record.renumbered(rows))

    def tested(
        self, x: Floats, y: Floats, numbers: Ints, unseen: Bools, threads: int
    ) -> "Forecaster":
        """With its errors on new rows recorded. Only `unseen` rows can tell the members apart."""
        surrogate, blend = self.surrogate, self.surrogate.blend
        by_member = evaluate(blend.members, x, threads)
        predicted = blend.weights @ by_member
        spreads = surrogate.spread(x, threads)
        # The floor keeps rounding errors from counting, and the ratios finite.
        scale = np.maximum(spreads * blend.unit_at(predicted), 1e-13 * np.abs(y) + 1e-100)
        if isinstance(surrogate, Committee):
            surrogate = surrogate.judged(np.clip((y - by_member) / scale, -30, 30)[:, unseen])
        new = Record((y - predicted) / scale, spreads, numbers)
        return replace(self, surrogate=surrogate, record=self.record.followed_by(new))
