"""Fingerprints of the latest rows, by which a later export's rows are known again."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Ints
from gemcore.tables import Rows
from gemcore.tables.hashing import mixed, value_hashes
from gemcore.tables.times import NO_TIME

REMEMBERED_ROWS = 100_000
OPENING_ROWS = 16
NO_OUTCOME = 128  # a bit of `blanks`, whose others count the missing results

Marks: TypeAlias = NDArray[np.void]
MARK = np.dtype(
    [("key", "<u8"), ("time", "<i8"), ("stream", "<u4"), ("results", "<u4"), ("blanks", "u1")]
)


def marks_of(
    rows: Rows, times: Ints, inputs: list[str], by: str | None, results: list[str], outcome: int
) -> Marks:
    """`results` may be filled in later. The first `outcome` of them make the outcome."""
    marks = np.zeros(len(times), MARK)
    keys = found = np.zeros(len(times), np.uint64)
    for name in inputs:
        keys = mixed(keys, value_hashes(rows[name]))
    for place, name in enumerate(results):
        hashes = value_hashes(rows[name])
        found = mixed(found, hashes)
        marks["blanks"] += (hashes == 0) & (place < NO_OUTCOME - 1)
        marks["blanks"] |= (hashes == 0) * np.uint8(NO_OUTCOME if place < outcome else 0)
    marks["key"], marks["time"], marks["results"] = keys, times, found
    if by:
        marks["stream"] = value_hashes(rows[by])
    return marks


@dataclass
class Extent:
    """How much of one export has been read, by row and not by byte."""

    rows: int = 0
    total: int = 0  # of the rows' fingerprints
    first: int = 0
    opening: int = 0  # 0 until its first rows are known, or if they are too much alike to tell by

    def add(self, marks: Marks) -> None:
        if not self.rows and len(marks):
            self.first, self.opening = int(marks["key"][0]), opening_of(marks)
        self.rows += len(marks)
        self.total = (self.total + total_of(marks)) % 2**64


def total_of(marks: Marks) -> int:
    return int(mixed(marks["key"], marks["results"].astype(np.uint64)).sum())


def opening_of(marks: Marks) -> int:
    keys = mixed(marks["key"], marks["results"].astype(np.uint64))[:OPENING_ROWS]
    return int(keys.sum()) if len(set(keys.tolist())) == OPENING_ROWS else 0


class Ledger:
    """A row's place is its number in the whole log, from 0."""

    def __init__(self, rows: int = 0) -> None:
        self.clear()
        self.rows = rows

    def clear(self) -> None:
        self.rows = 0
        self.earliest = NO_TIME  # of all rows, also those that are forgotten; NO_TIME if unknown
        self._parts = [np.zeros(0, MARK)]
        self._count = 0

    def add(self, marks: Marks) -> None:
        times = marks["time"][marks["time"] != NO_TIME]
        if len(times) and (not self.rows or times.min() < self.earliest):
            self.earliest = int(times.min())
        self._parts.append(marks)
        self.rows, self._count = self.rows + len(marks), self._count + len(marks)
        if self._count > 2 * REMEMBERED_ROWS or len(self._parts) > 1000:
            self.latest()

    def latest(self) -> Marks:
        """The marks of the last rows, which may be changed in place."""
        if len(self._parts) > 1:
            self._parts = [np.concatenate(self._parts)[-REMEMBERED_ROWS:]]
            self._count = len(self._parts[0])
        return self._parts[0]

    def state(self) -> Tree:
        return {"rows": self.rows, "earliest": self.earliest, "marks": self.latest()}

    @classmethod
    def resumed(cls, state: Fields) -> "Ledger":
        ledger = cls(state.integer("rows"))
        ledger.earliest = state.integer("earliest", NO_TIME, 2**63 - 1)
        marks: Any = state.array("marks", None, dtype=MARK)
        if len(marks) > ledger.rows:
            raise ValueError("the marks of the rows do not fit their count")
        ledger._parts, ledger._count = [marks], len(marks)
        return ledger
