"""What earlier regimes can say about the present one: how like it they are, and its rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gemcore._native import core
from gemcore.checks import Bools, Floats
from gemcore.data.observations import Observations
from gemcore.regress.archive import (
    REGIME_ROWS,
    REPEAT_BUDGET,
    ArchivedModel,
    Regime,
    robust_variance,
)
from gemcore.regress.models.gaussian_process import PROCESS_ROWS
from gemcore.regress.models.surrogate import TrainingSet

Screen = Callable[[Floats, Floats], Bools]
"""From inputs and outcomes, which rows are fit to learn."""

# Two unrelated landscapes differ by twice the variance of either.
_UNRELATED = 2.0
# Of a `contradiction`.
SAME_BELOW, DIFFERENT_ABOVE = 3.0, 4.0


@dataclass(frozen=True)
class RegimeMatch:
    """How an earlier regime accounts for one target in the present regime's rows."""

    regime: Regime
    model: ArchivedModel
    rows: Observations
    errors: Floats
    """On the present rows, in the regime's units."""

    @classmethod
    def of(
        cls, regime: Regime, rows: Observations, target: int, threads: int
    ) -> RegimeMatch | None:
        model = regime.models[target]
        if target:
            rows = rows[~np.isnan(rows.y[:, target])]
        if model is None or not len(rows) or not len(model.errors):
            return None
        errors = model.mean.errors(rows.x, rows.y[:, target], threads, model.tolerance)
        return cls(regime, model, rows, errors)

    def contradiction(self) -> float:
        return contradiction(self.errors, self.model.errors, self.rows.x, len(self.regime.rows))

    def staleness(self, recalled: bool) -> float:
        """The variance of their difference, as a share of the outcome's.

        Its estimate is noisy, so a `recalled` regime gets the benefit of the doubt and others not.
        """
        noise = self.model.noise
        excess = max(robust_variance(self.errors) - noise, 0)
        return max(excess - 0.5 * noise, 0) if recalled else excess + 0.2 * noise + 1e-9


class Transfer:
    """By itself, none: each regime learns from its own rows alone."""

    def candidates(self, relevant: list[int], own_rows: int) -> list[int]:
        """Which of the `relevant` regimes to match with the present one."""
        return []

    def donors(
        self, matches: dict[int, RegimeMatch], recalled: int | None
    ) -> list[tuple[float, Regime]]:
        """The regimes whose rows are to be added, each after its staleness."""
        return []


class RowTransfer(Transfer):
    """A young regime borrows the rows of relevant ones, and a recalled regime keeps its own."""

    def candidates(self, relevant: list[int], own_rows: int) -> list[int]:
        return relevant if own_rows < PROCESS_ROWS else []

    def donors(
        self, matches: dict[int, RegimeMatch], recalled: int | None
    ) -> list[tuple[float, Regime]]:
        return [(match.staleness(at == recalled), match.regime) for at, match in matches.items()]


def contradiction(errors: Floats, usual: Floats, x: Floats, learned_from: int) -> float:
    """The evidence, as a z-score, that a model's `errors` at `x` are not its `usual` ones."""
    rise, _ = core.error_rise(np.concatenate([usual, errors]), len(errors))
    return max(rise, core.error_tilt(errors, x, learned_from))


def training_set(
    own: Observations, target: int, donors: list[tuple[float, Regime]], screen: Screen
) -> TrainingSet:
    """The regime's `own` rows, then those of (staleness, regime) `donors`, least stale first."""
    donors = sorted((pair for pair in donors if pair[0] < _UNRELATED), key=lambda pair: pair[0])
    rows, source = own, np.zeros(len(own))
    staleness = source
    if donors:
        parts = [own, *(regime.rows for _, regime in donors)]
        sizes = [len(part) for part in parts]
        rows = Observations.joined(parts)
        source = np.repeat(np.arange(len(parts), dtype=float), sizes)
        staleness = np.repeat([0.0, *(stale for stale, _ in donors)], sizes)
    y, count = rows.y[:, target], rows.count
    informative = rows.informative(REPEAT_BUDGET, target)
    if isinstance(informative, slice):
        training = TrainingSet(rows.x, y, source, staleness, count)
    else:
        y, count = rows.pooled(informative, target)
        training = TrainingSet(rows.x, y, source, staleness, count)[informative]
    if len(training) > REGIME_ROWS:
        training = training[:REGIME_ROWS]
    kept = screen(training.x, training.y)
    return training if np.count_nonzero(kept) == len(kept) else training[kept]
