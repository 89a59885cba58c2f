"""Fingerprints of the latest rows, by which a later export's rows are known again."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Bools, Ints
from gemcore.exports.hashing import mixed, value_hashes
from gemcore.tables import Rows
from gemcore.tables.times import DAY, NO_TIME, swap_day_and_month

REMEMBERED_ROWS = 100_000
OPENING_ROWS = 16
NO_OUTCOME = 128  # a bit of `blanks`, whose others count the missing results

type Marks = NDArray[np.void]
MARK = np.dtype(
    [("key", "<u8"), ("time", "<i8"), ("stream", "<u4"), ("results", "<u4"), ("blanks", "u1")]
)
SPAN = np.dtype([("stream", "<u4"), ("first", "<i8"), ("last", "<i8")])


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
    """A row's place is its number in the whole log, from 0.

    Of the rows that are too old to keep, it has the span of each stream's times on each day.
    """

    def __init__(self, rows: int = 0) -> None:
        """It has no marks for these `rows`, and takes them to be all that came before the next."""
        self.clear()
        self.rows = rows

    def clear(self) -> None:
        self.rows = self._count = 0
        self._unmarked_before = NO_TIME
        self._parts, self._spans = [np.zeros(0, MARK)], np.zeros(0, SPAN)

    def add(self, marks: Marks) -> None:
        if self.rows and not self._count and len(marks):
            self._unmarked_before = int(marks["time"][0])
        self._parts.append(marks)
        self.rows, self._count = self.rows + len(marks), self._count + len(marks)
        if self._count > 2 * REMEMBERED_ROWS or len(self._parts) > 1000:
            self.latest()

    def latest(self) -> Marks:
        """The marks of the last rows, which may be changed in place."""
        if len(self._parts) > 1:
            old, kept = np.split(np.concatenate(self._parts), [-REMEMBERED_ROWS])
            self._parts, self._count = [kept], len(kept)
            if len(old := old[old["time"] != NO_TIME]):
                spans = np.zeros(len(old), SPAN)
                spans["stream"], spans["first"], spans["last"] = (
                    old["stream"],
                    old["time"],
                    old["time"],
                )
                self._spans = _merged(np.concatenate([self._spans, spans]))
        return self._parts[0]

    def forgotten(self) -> Callable[[Marks], Bools]:
        """What tells whether rows lie among those that are, as of now, too old to keep."""
        self.latest()
        spans, before = self._spans, self._unmarked_before
        days = _days(spans["stream"], spans["first"])

        def test(marks: Marks) -> Bools:
            times = marks["time"]
            old: Bools = (times != NO_TIME) & (times < before)
            if len(spans):
                near = spans[np.searchsorted(days, _days(marks["stream"], times)) % len(spans)]
                within = (near["first"] <= times) & (times <= near["last"])
                old |= within & (near["stream"] == marks["stream"])
            return old

        return test

    def swap_day_and_month(self) -> None:
        known, spans = self.latest(), self._spans.copy()
        known["time"] = swap_day_and_month(known["time"])
        for end in ("first", "last"):
            spans[end] = swap_day_and_month(spans[end])
        self._spans = _merged(spans) if len(spans) else spans

    def state(self) -> Tree:
        own = {"marks": self.latest(), "spans": self._spans}
        return own | {"rows": self.rows, "unmarked_before": self._unmarked_before}

    @classmethod
    def resumed(cls, state: Fields) -> Ledger:
        ledger = cls(state.integer("rows"))
        ledger._unmarked_before = state.integer("unmarked_before", NO_TIME, 2**62)
        marks: Any = state.array("marks", None, dtype=MARK)
        if len(marks) > ledger.rows:
            raise ValueError("the marks of the rows do not fit their count")
        ledger._parts, ledger._count = [marks], len(marks)
        ledger._spans = state.array("spans", None, dtype=SPAN)
        return ledger


def _days(streams: NDArray[Any], times: Ints) -> Ints:
    return np.asarray((times // DAY << 32) + streams.astype(np.int64))


def _merged(spans: NDArray[np.void]) -> NDArray[np.void]:
    """One for each day and stream, in the order of `_days`."""
    days = _days(spans["stream"], spans["first"])
    order = np.argsort(days, kind="stable")
    starts = np.flatnonzero(np.append(True, np.diff(days[order]) != 0))
    merged = spans[order[starts]]
    merged["first"] = np.minimum.reduceat(spans["first"][order], starts)
    merged["last"] = np.maximum.reduceat(spans["last"][order], starts)
    return merged
