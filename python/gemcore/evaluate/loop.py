"""The score of a policy whose advice is applied to a simulated plant."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from gemcore.checks import Bools, Floats, check_integer

if TYPE_CHECKING:  # `classify` and `regress` import this package, and would start later
    from gemcore.optimize import StreamOptimizer
    from gemcore.problems import Plant, Readings


class Policy(Protocol):
    def tell(self, settings: Floats, readings: Readings) -> None: ...

    def ask(self, context: Floats, current: Floats | None, max_step: Floats) -> Floats:
        """The settings to hold next. `current` is None before the first row."""


@dataclass(frozen=True)
class LoopScore:
    """By row, from where the policy took over."""

    settings: Floats
    regret: Floats
    over_limit: Bools


@dataclass(frozen=True)
class OptimizerPolicy:
    """Runs each trial that the optimiser proposes or, unless it is to `explore`, each "move"."""

    optimizer: StreamOptimizer
    plant: Plant
    explore: bool = True

    def tell(self, settings: Floats, readings: Readings) -> None:
        context = readings.context if readings.context.size else None
        self.optimizer.tell(settings, readings.cost, context, readings.outcomes or None)

    def ask(self, context: Floats, current: Floats | None, max_step: Floats) -> Floats:
        from gemcore.optimize import InfeasibleError

        stay = self.plant.operators[0] if current is None else current
        if not (self.explore or self.optimizer.rows_seen):
            return stay
        try:
            best = self.optimizer.recommend(
                context if context.size else None,
                limits=self.plant.limits,
                current=stay,
                max_step=max_step,
                explore=self.explore,
            )
        except InfeasibleError:
            return stay
        return np.asarray(best.x, float) if self.explore or best.verdict == "move" else stay


def closed_loop(
    plant: Plant, policy: Policy | None, hold_rows: int = 10, max_step: float = 0.15
) -> LoopScore:
    """The policy is told the operators' rows, and then sets the plant every `hold_rows` rows.

    A step may be `max_step` of a setting's range. With no policy, the operators go on.
    """
    hold_rows, (low, high) = check_integer("hold_rows", hold_rows, 1), ranges(plant)
    held, current = [], None
    while (row := plant.row) < plant.rows:
        stop = min(row + hold_rows, plant.history if row < plant.history else plant.rows)
        settings = plant.operators[row:stop]
        if policy and row >= plant.history:
            asked = policy.ask(plant.context[row], current, max_step * (high - low))
            settings = np.tile(asked, (stop - row, 1))
        readings, current = plant.run(settings), settings[-1]
        if policy:
            policy.tell(settings, readings)
        if row >= plant.history:
            held.append((settings, readings.regret, readings.over_limit))
    return LoopScore(*map(np.concatenate, zip(*held, strict=True)))


def ranges(plant: Plant) -> Floats:
    """The lowest value of each setting, and the highest."""
    from gemcore.optimize.variables import Domain

    return np.array([Domain.of(name, own)[:2] for name, own in plant.bounds.items()], float).T
