"""Logged rows as the optimiser keeps them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gemcore._native import core
from gemcore.checkpoint import stored
from gemcore.checks import Bools, Floats, Ints


@stored("optimize.Rows")
@dataclass(frozen=True)
class Rows:
    """Rows, newest first. Their arrays are never changed in place."""

    x: Floats
    y: Floats
    """A column per target: the objective, to be minimised, then the other outcomes."""
    keys: NDArray[np.uint64]
    """Equal for rows with the same x."""

    @classmethod
    def from_log(cls, x: Floats, y: Floats) -> "Rows":
        """From rows in the order of a log, oldest first."""
        x, y = x[::-1].copy(), y[::-1].copy()
        return cls(x, y, core.row_keys(x))

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        return cls(
            np.concatenate([part.x for part in parts]),
            np.concatenate([part.y for part in parts]),
            np.concatenate([part.keys for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, which: slice | Ints | Bools) -> "Rows":
        return Rows(self.x[which], self.y[which], self.keys[which])

    def widened(self, width: int) -> "Rows":
        """With zeros in the columns of categories that came later."""
        return Rows(np.pad(self.x, ((0, 0), (0, width - self.x.shape[1]))), self.y, self.keys)

    def informative(self, budget: int, target: int = 0) -> Ints | slice:
        """The rows worth fitting when points repeat.

        Each point keeps its newest readings, as many as an equal share of `budget` allows, and
        only one if they all agree.
        """
        first, repeat = core.find_repeats(self.keys)
        points = len(self) - np.count_nonzero(repeat)
        if points == len(self):
            return slice(None)
        wanted, y = repeat < max(1, budget // points), self.y[:, target]
        varies = np.bincount(first, wanted & (y != y[first])) > 0
        return np.flatnonzero((repeat == 0) | (wanted & varies[first]))

    def copies_in(self, others: Sequence["Rows"]) -> Bools:
        """Which of these rows `others` have too, with the same x and the same objective."""
        prints = np.concatenate([rows._fingerprints() for rows in (*others, self)])
        theirs = len(prints) - len(self)
        return np.asarray(core.find_repeats(prints)[0, theirs:] < theirs)

    def _fingerprints(self) -> NDArray[np.uint64]:
        # The last bits are left out, so that rounding does not tell two readings apart.
        return self.keys + (self.y[:, 0].view(np.uint64) >> np.uint64(12))


def without_wild(y: Floats) -> Bools:
    """Which readings are not NaN, nor among a few that lie far beyond all the others."""
    ordered = np.sort(y)
    ordered = ordered[: ordered.searchsorted(np.nan)]
    few = 1 + len(ordered) // 50
    if len(ordered) < 8:
        return ~np.isnan(y)
    low, high = ordered[few], ordered[-1 - few]
    reach = 3 * (high - low) or np.inf
    return np.asarray((y >= low - reach) & (y <= high + reach))
