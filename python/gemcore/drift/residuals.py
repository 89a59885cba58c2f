"""A surrogate's errors on rows that it had not yet learned, and the signs of drift in them."""

from dataclasses import dataclass, field

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Bools, Floats, Ints


@dataclass(frozen=True, order=True)
class Change:
    severity: float
    first_row: int


@dataclass
class ResidualHistory:
    """The present regime's errors, oldest first."""

    errors: Floats = field(default_factory=lambda: np.empty(0))
    """In standard deviations, as the surrogate gave them."""
    spreads: Floats = field(default_factory=lambda: np.empty(0))
    """Those standard deviations, in the model's units."""
    numbers: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    """Of the rows; -1 for one outside the known ranges, where an error is no sign of drift."""

    @classmethod
    def resumed(cls, state: Fields, clock: int) -> ResidualHistory:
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

    def __getitem__(self, which: slice | Bools) -> ResidualHistory:
        return ResidualHistory(self.errors[which], self.spreads[which], self.numbers[which])

    def followed_by(self, new: ResidualHistory) -> ResidualHistory:
        return ResidualHistory(
            np.concatenate([self.errors[-core.HISTORY_ROWS :], new.errors]),
            np.concatenate([self.spreads[-core.HISTORY_ROWS :], new.spreads]),
            np.concatenate([self.numbers[-core.HISTORY_ROWS :], new.numbers]),
        )

    def renumbered(self, by: int) -> ResidualHistory:
        return ResidualHistory(self.errors, self.spreads, self.numbers + by * (self.numbers >= 0))

    def change(self, since: int, stand_in: Floats, inputs: Floats, clock: int) -> Change | None:
        """A change in, or shortly before, the rows numbered from `since`.

        `inputs` are the regime's rows, newest first, and the newest has the number `clock` - 1.
        """
        found = core.find_change(
            self.errors, self.spreads, self.numbers, since, stand_in, inputs, clock
        )
        return Change(*found) if found else None
