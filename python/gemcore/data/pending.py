"""Labelled rows, and those that wait for their labels to fall due."""

from typing import NamedTuple

import numpy as np

from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Bools, Floats, Ints

UNLABELLED = -1


class LabelledBatch(NamedTuple):
    """Encoded rows. Weights of None are all 1."""

    rows: Floats
    codes: Ints
    weights: Floats | None

    def usable(self) -> Ints:
        """The rows that teach something."""
        labelled = self.codes != UNLABELLED
        usable: Bools = labelled if self.weights is None else labelled & (self.weights > 0)
        return usable.nonzero()[0]

    def part(self, which: Ints | slice) -> LabelledBatch:
        weights = None if self.weights is None else self.weights[which]
        return LabelledBatch(self.rows[which], self.codes[which], weights)


class PendingLabels:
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

    def push(self, batch: LabelledBatch) -> LabelledBatch:
        """Add rows, and give back those that fall due."""
        added, width = batch.rows.shape
        if self.start + self.count + added > len(self.codes) or width > self.rows.shape[1]:
            self._move(2 * self.count + added, max(width, self.rows.shape[1]))
        room = slice(self.start + self.count, self.start + self.count + added)
        self.rows[room, :width], self.codes[room] = batch.rows, batch.codes
        self.weights[room] = 1 if batch.weights is None else batch.weights
        self.count += added
        return self._pop(max(0, self.count - self.delay))

    def drain(self, width: int) -> LabelledBatch:
        self._move(self.count, max(width, self.rows.shape[1]))
        return self._pop(self.count)

    def state(self) -> Tree:
        kept = slice(self.start, self.start + self.count)
        return {"rows": self.rows[kept], "codes": self.codes[kept], "weights": self.weights[kept]}

    def resume(self, state: Fields, width: int, classes: int) -> None:
        self.rows = state.array("rows", None, None)
        self.count = len(self.rows)
        if self.count > self.delay or self.rows.shape[1] > width:
            raise ValueError("the rows that wait for their labels do not fit")
        self.codes = state.indices("codes", self.count, low=UNLABELLED, below=classes)
        self.weights = state.array("weights", self.count)

    def _pop(self, count: int) -> LabelledBatch:
        due = slice(self.start, self.start + count)
        self.start, self.count = due.stop, self.count - count
        return LabelledBatch(self.rows, self.codes, self.weights).part(due)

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
