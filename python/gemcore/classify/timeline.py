"""What depends on the order of the rows before they are learned: history and late labels."""

from typing import NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import stored
from gemcore.checks import Floats, Ints, with_plain_strides
from gemcore.classify.labels import UNLABELLED

_HISTORY_RATES = np.array([1, 1 / 8, 1 / 64])


class Lesson(NamedTuple):
    """Encoded rows. Weights of None are all 1."""

    rows: Floats
    codes: Ints
    weights: Floats | None

    def usable(self) -> Ints:
        """The rows that teach something."""
        labelled = self.codes != UNLABELLED
        return np.flatnonzero(labelled if self.weights is None else labelled & (self.weights > 0))

    def part(self, which: Ints | slice) -> "Lesson":
        weights = None if self.weights is None else self.weights[which]
        return Lesson(self.rows[which], self.codes[which], weights)


@stored("classify.History")
class History:
    """Puts before each row its distances from three moving averages of the first `columns`."""

    averages: Floats

    def __init__(self, columns: int) -> None:
        self.averages = np.full((len(_HISTORY_RATES), columns), np.nan)

    def extend(self, rows: Floats) -> Floats:
        tracked = with_plain_strides(rows)[:, : self.averages.shape[1]]
        return np.hstack([core.trailing_deviations(tracked, _HISTORY_RATES, self.averages), rows])


@stored("classify.Backlog")
class Backlog:
    """Rows that have been predicted and whose labels are not yet due, oldest first."""

    delay: int
    count: int
    start: int
    rows: Floats  # the arrays have spare room after the last row, so that adding one is cheap
    codes: Ints
    weights: Floats

    def __init__(self, delay: int) -> None:
        self.delay, self.count, self.start = delay, 0, 0
        self.rows, self.codes, self.weights = np.empty((0, 0)), np.empty(0, np.int64), np.empty(0)

    def push(self, lesson: Lesson) -> Lesson:
        """Add rows, and give back those that fall due."""
        added, width = lesson.rows.shape
        if self.start + self.count + added > len(self.codes) or width > self.rows.shape[1]:
            self._move(2 * self.count + added, width)
        room = slice(self.start + self.count, self.start + self.count + added)
        self.rows[room], self.codes[room] = lesson.rows, lesson.codes
        self.weights[room] = 1 if lesson.weights is None else lesson.weights
        self.count += added
        return self._pop(max(0, self.count - self.delay))

    def drain(self, width: int) -> Lesson:
        self._move(self.count, width)
        return self._pop(self.count)

    def _pop(self, count: int) -> Lesson:
        due = slice(self.start, self.start + count)
        self.start, self.count = due.stop, self.count - count
        return Lesson(self.rows, self.codes, self.weights).part(due)

    def _move(self, capacity: int, width: int) -> None:
        kept = slice(self.start, self.start + self.count)
        rows = np.full((capacity, width), np.nan)
        rows[: self.count, : self.rows.shape[1]] = self.rows[kept]
        spare = 0, capacity - self.count
        self.rows, self.start = rows, 0
        self.codes, self.weights = (
            np.pad(self.codes[kept], spare),
            np.pad(self.weights[kept], spare),
        )
