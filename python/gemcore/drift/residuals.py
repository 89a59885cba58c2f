"""A surrogate's errors on rows that it had not yet learned, and the signs of drift in them."""

import math
from dataclasses import dataclass, field

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Bools, Floats, Ints
from gemcore.data.summary import Summary

_HISTORY_ROWS = 300
_LOOK_BACK = 50
_ALARM = 4.5  # a z-score
# Each refit rescales the errors a little, which the test for a rise would take for evidence.
_REFIT_ALLOWANCE = 1.0
# Leaving one row out flatters a model, so such errors are enlarged while they stand in.
_STAND_IN_MARGIN = 1.5
# Errors this many times the usual upper decile are a change, however noise lingers or inputs move.
_GLARING = 3
# In standard deviations of the outcome: too small to count at all, and large enough to glare.
_NEGLIGIBLE, _MATERIAL = 1e-3, 0.2
_LEAST_SEVERITY = 0.05


@dataclass(frozen=True, order=True)
class Change:
    severity: float
    first_row: int


@dataclass(frozen=True)
class ResidualHistory:
    """The present regime's errors, oldest first."""

    errors: Floats = field(default_factory=lambda: np.empty(0))
    """In standard deviations, as the surrogate gave them."""
    spreads: Floats = field(default_factory=lambda: np.empty(0))
    """Those standard deviations, in the model's units."""
    numbers: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    """Of the rows; -1 for one outside the known ranges, where an error is no sign of drift."""

    @classmethod
    def resumed(cls, state: Fields, clock: int) -> "ResidualHistory":
        rows = len(errors := state.array("errors", None))
        return cls(
            errors,
            state.array("spreads", rows),
            state.indices("numbers", rows, low=-1, below=clock),
        )

    def state(self) -> Tree:
        return {"errors": self.errors, "spreads": self.spreads, "numbers": self.numbers}

    def __len__(self) -> int:
        return len(self.errors)

    def __getitem__(self, which: slice | Bools) -> "ResidualHistory":
        return ResidualHistory(self.errors[which], self.spreads[which], self.numbers[which])

    def followed_by(self, new: "ResidualHistory") -> "ResidualHistory":
        return ResidualHistory(
            np.concatenate([self.errors[-_HISTORY_ROWS:], new.errors]),
            np.concatenate([self.spreads[-_HISTORY_ROWS:], new.spreads]),
            np.concatenate([self.numbers[-_HISTORY_ROWS:], new.numbers]),
        )

    def renumbered(self, by: int) -> "ResidualHistory":
        return ResidualHistory(self.errors, self.spreads, self.numbers + by * (self.numbers >= 0))

    def change(self, since: int, stand_in: Floats, inputs: Floats, clock: int) -> Change | None:
        """A change in, or shortly before, the rows numbered from `since`.

        `inputs` are the regime's rows, newest first, and the newest has the number `clock` - 1.
        """
        familiar = self[self.numbers >= 0]
        numbers, spread = familiar.numbers, familiar.spreads.sum() / max(len(familiar), 1)
        errors = familiar.errors * (np.abs(familiar.errors * familiar.spreads) > _NEGLIGIBLE)
        new = len(numbers) - int(numbers.searchsorted(since))
        if not new:
            return None
        if len(errors) - new < core.LEAST_REFERENCE:
            errors = np.concatenate([_STAND_IN_MARGIN * stand_in / spread, errors])
        rise, after = core.error_rise(errors, min(new + _LOOK_BACK, len(numbers)))
        if not after:
            return None
        before = errors[:-after]
        usual, now = core.size_quantile(before, 0.9), core.size_quantile(errors[-after:], 0.5)
        window = min(max(new, _LOOK_BACK), len(numbers))
        ages = clock - 1 - numbers[-window:]
        span = max(int(ages[0]) + 1, window)  # with the rows in between, which were not tested
        if not (rise > _ALARM and now > _GLARING * usual and now * spread > _MATERIAL):
            if span >= len(inputs):
                return None
            lingering = core.persistence(core.winsorised(before))
            rise = rise / math.sqrt(lingering) - _REFIT_ALLOWANCE
            tilt = core.error_tilt(errors[-window:], inputs[ages], len(inputs) - span, lingering)
            if max(rise, tilt) < _ALARM or _have_moved(inputs, span):
                return None
            after = after if rise > 2 else window
        severity = 1 - core.size_quantile(before, 0.5) / (now + 1e-300)
        return Change(max(severity, _LEAST_SEVERITY), int(numbers[-after]))


def _have_moved(inputs: Floats, window: int) -> bool:
    """Whether the newest rows lie off to one side, where the model may simply be less good."""
    u = core.standardised(inputs[: window + _HISTORY_ROWS])
    new, old = Summary.of(u[:window]), Summary.of(u[window:])
    return bool((np.abs(new.mean - old.mean) > old.spread + 1e-9).any())
