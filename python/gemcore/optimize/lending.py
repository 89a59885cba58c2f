"""What earlier regimes can say about the present one: how like it they are, and rows to lend."""

from dataclasses import dataclass

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats
from gemcore.optimize.archive import REGIME_ROWS, REPEAT_BUDGET, Regime
from gemcore.optimize.rows import Rows, without_wild
from gemcore.optimize.surrogate import Sample

# Two unrelated landscapes differ by twice the variance of either.
_UNRELATED = 2.0
# Of a `contradiction`.
SAME_BELOW, DIFFERENT_ABOVE = 3.0, 4.0


@dataclass(frozen=True)
class Likeness:
    """How an earlier regime accounts for one target in the present regime's rows."""

    regime: Regime
    rows: Rows
    errors: Floats
    """On the present rows, in the regime's units."""
    usual: Floats
    """Its errors in its own time."""

    @classmethod
    def of(cls, regime: Regime, rows: Rows, target: int, threads: int) -> "Likeness | None":
        memory = regime.memories[target]
        if target:
            rows = rows[~np.isnan(rows.y[:, target])]
        if memory is None or not len(rows) or not len(memory.errors):
            return None
        errors = memory.blend.errors(rows.x, rows.y[:, target], threads)
        return cls(regime, rows, errors, memory.errors)

    def contradiction(self) -> float:
        return contradiction(self.errors, self.usual, self.rows.x, len(self.regime.rows))

    def staleness(self, recalled: bool) -> float:
        """The variance of their difference, as a share of the outcome's.

        Its estimate is noisy, so a `recalled` regime gets the benefit of the doubt and others not.
        """
        errors, usual = core.winsorised(self.errors), core.winsorised(self.usual)
        noise = float(usual @ usual) / len(usual)
        excess = max(float(errors @ errors) / len(errors) - noise, 0)
        return max(excess - 0.5 * noise, 0) if recalled else excess + 0.2 * noise + 1e-9


def contradiction(errors: Floats, usual: Floats, x: Floats, learned_from: int) -> float:
    """The evidence, as a z-score, that a model's `errors` at `x` are not its `usual` ones."""
    rise, _ = core.error_rise(np.concatenate([usual, errors]), len(errors))
    return max(rise, core.error_tilt(errors, x, learned_from))


def training_sample(own: Rows, target: int, lenders: list[tuple[float, Regime]]) -> Sample:
    """The regime's `own` rows, then those of (staleness, regime) `lenders`, least stale first."""
    lenders = sorted((pair for pair in lenders if pair[0] < _UNRELATED), key=lambda pair: pair[0])
    rows, source = own, np.zeros(len(own))
    staleness = source
    if lenders:
        parts = [own, *(regime.rows for _, regime in lenders)]
        sizes = [len(part) for part in parts]
        rows = Rows.joined(parts)
        source = np.repeat(np.arange(len(parts), dtype=float), sizes)
        staleness = np.repeat([0.0, *(stale for stale, _ in lenders)], sizes)
    sample = Sample(rows.x, rows.y[:, target], source, staleness)
    sample = sample[rows.informative(REPEAT_BUDGET, target)][:REGIME_ROWS]
    kept = without_wild(sample.y)
    return sample if kept.all() else sample[kept]
