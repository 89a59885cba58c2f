"""Logged rows with numeric outcomes, as a model keeps them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Bools, Floats, Ints


class Log(NamedTuple):
    """Rows in their order, with NaN for missing outcomes."""

    x: Floats
    targets: Floats
    time: Floats

    def part(self, which: slice | Ints | Bools) -> Log:
        return Log(self.x[which], self.targets[which], self.time[which])

    def followed_by(self, new: Log) -> Log:
        """`new` may have more categories."""
        earlier = widened(self.x, new.x.shape[1]), self.targets, self.time
        return Log(*map(np.concatenate, zip(earlier, new, strict=True)))


@dataclass  # not frozen, since a batch makes dozens and that would triple their cost
class Observations:
    """Newest first. Their arrays are never changed in place."""

    x: Floats
    y: Floats
    """A column per target: the objective, to be minimised, then the other outcomes."""
    time: Floats
    """In rows of the usual spacing, from the start of the stream."""
    count: Floats
    """How many readings each stands for."""
    keys: NDArray[np.uint64]
    """Equal for rows with the same x."""

    @classmethod
    def from_log(cls, x: Floats, y: Floats, time: Floats) -> Observations:
        """From single readings in the order of a log, oldest first."""
        x = x[::-1].copy()
        return cls(x, y[::-1].copy(), time[::-1].copy(), np.ones(len(x)), core.row_keys(x))

    @classmethod
    def joined(cls, parts: Sequence[Observations]) -> Observations:
        fields = zip(*((own.x, own.y, own.time, own.count, own.keys) for own in parts), strict=True)
        return cls(*map(np.concatenate, fields))

    @classmethod
    def resumed(cls, state: Fields, width: int, targets: int) -> Observations:
        rows = len(x := state.array("x", None, width))
        y, time = state.array("y", rows, targets), state.array("time", rows)
        return cls(x, y, time, state.array("count", rows), state.array("keys", rows, dtype="u8"))

    def as_log(self) -> Log:
        return Log(self.x[::-1].copy(), self.y[::-1].copy(), self.time[::-1].copy())

    def state(self) -> Tree:
        return {"x": self.x, "y": self.y, "time": self.time, "count": self.count, "keys": self.keys}

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, at: slice | Ints | Bools) -> Observations:
        return Observations(self.x[at], self.y[at], self.time[at], self.count[at], self.keys[at])

    def newest(self, count: int) -> Observations:
        return self if len(self.keys) <= count else self[:count]

    def widened(self, width: int) -> Observations:
        return Observations(widened(self.x, width), self.y, self.time, self.count, self.keys)

    def informative(self, budget: int, target: int = 0) -> Ints | slice:
        """The rows worth fitting when points repeat.

        Each point keeps its newest readings, as many as an equal share of `budget` allows, and
        only one if they all agree.
        """
        found = core.find_repeats(self.keys)
        first, repeat = found[0], found[1]
        if not (repeats := np.count_nonzero(repeat)):
            return slice(None)
        wanted, y = repeat < max(1, budget // (len(self) - repeats)), self.y[:, target]
        varies = np.bincount(first, wanted & (y != y[first])) > 0
        return np.flatnonzero((repeat == 0) | (wanted & varies[first]))

    def pooled(self, kept: Ints, target: int) -> tuple[Floats, Floats]:
        """Outcomes and counts under which the `kept` rows stand for all those of their hold.

        A hold is a run of rows at one point. Its kept rows get its mean and share its count, and
        their scatter shrinks to what means of so many readings would have.
        """
        y, starts = self.y[:, target], np.append(True, self.keys[1:] != self.keys[:-1])
        if starts.all():
            return y, self.count
        hold, weight = starts.cumsum() - 1, np.where(np.isnan(y), 0, self.count)
        own, values = np.zeros(len(y)), np.nan_to_num(y)
        own[kept] = weight[kept]
        (total, mean), (part, part_mean) = (
            (
                size := np.maximum(np.bincount(hold, each), 1),
                np.bincount(hold, each * values) / size,
            )
            for each in (weight, own)
        )
        share = (part / total)[hold]
        return mean[hold] + (y - part_mean[hold]) * np.sqrt(share), self.count / share

    def copies_in(self, others: Sequence[Observations]) -> Bools:
        """Which of these rows `others` have too, with the same x and the same objective."""
        prints = np.concatenate([rows._fingerprints for rows in (*others, self)])
        theirs = len(prints) - len(self)
        return np.asarray(core.find_repeats(prints)[0, theirs:] < theirs)

    @cached_property
    def _fingerprints(self) -> NDArray[np.uint64]:
        # The last bits are left out, so that rounding does not tell two readings apart.
        return self.keys + (self.y[:, 0].view(np.uint64) >> np.uint64(12))


def widened(x: Floats, width: int) -> Floats:
    """With zeros in the columns of categories that came later."""
    return x if x.shape[1] == width else np.pad(x, ((0, 0), (0, width - x.shape[1])))


def without_outliers(y: Floats) -> Bools:
    """Which readings are not NaN, nor among a few that lie far beyond all the others."""
    return core.without_outliers(y)
