"""Rows that have been predicted, and wait under their ids for labels that come in any order."""

import datetime
import uuid
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats, Ints, is_missing
from gemcore.data.frames import value_list

MOST_ROWS = 1_000_000
MOST_BYTES = 1 << 28

_MISSING_CELL = np.float64(np.nan).tobytes()
_SETTLED_IDS = 100_000  # are kept, to tell a second label from one for an id that was never seen


class IdCounts(NamedTuple):
    """What became of the ids given to `remember` and `label`."""

    waiting: int
    """Rows that have no label yet."""
    unknown: int
    """Labels for which no row was waiting, other than the repeated ones."""
    repeated: int
    """Second labels, which are ignored, and rows that replaced a waiting row of the same id."""
    expired: int
    """Rows that were dropped without a label, oldest first, to make room."""


class WaitingRows:
    """It holds whatever numbers a model makes of a row. Later rows may be wider."""

    def __init__(self) -> None:
        self.remembered = 0  # rows in all, which gives each its serial number
        self._rows: OrderedDict[Hashable, tuple[int, bytes]] = OrderedDict()
        self._settled: OrderedDict[Hashable, None] = OrderedDict()
        self._bytes = self._unknown = self._repeated = self._expired = 0

    @property
    def counts(self) -> IdCounts:
        return IdCounts(len(self._rows), self._unknown, self._repeated, self._expired)

    def __contains__(self, key: Hashable) -> bool:
        return key in self._rows

    def knows(self, key: Hashable) -> bool:
        """Whether its row waits, or has lately had its label."""
        return key in self._rows or key in self._settled

    def add(self, ids: list[Hashable], rows: Floats) -> None:
        """Requires `ids` from `check_ids`."""
        for place, key in enumerate(ids):  # NumPy is slow to begin iterating over rows
            if replaced := self._rows.pop(key, None):
                self._repeated += 1
                self._bytes -= len(replaced[1])
            self._settled.pop(key, None)
            self._rows[key] = self.remembered, rows[place].tobytes()
            self.remembered += 1
        self._bytes += rows.nbytes
        while len(self._rows) > MOST_ROWS or self._bytes > MOST_BYTES:
            self._bytes -= len(self._rows.popitem(last=False)[1][1])
            self._expired += 1

    def match(self, ids: list[Hashable]) -> tuple[list[int], list[Hashable]]:
        """The places in `ids` of waiting rows, oldest row first; and the other ids.

        Nothing changes. Of an id that stands twice, the first place counts.
        """
        places: dict[int, int] = {}
        strays = []
        for place, key in enumerate(ids):
            if (found := self._rows.get(key)) and found[0] not in places:
                places[found[0]] = place
            else:
                strays.append(key)
        return [places[serial] for serial in sorted(places)], strays

    def widest(self, ids: list[Hashable]) -> int:
        """The most cells that any of these matched rows has."""
        return max((len(self._rows[key][1]) for key in ids), default=0) // 8

    def take(self, ids: list[Hashable], width: int) -> tuple[Floats, Ints]:
        """Remove matched rows. Gives them, filled up with NaN, and their serial numbers."""
        cells, serials = bytearray(), []
        for key in ids:
            serial, row = self._rows.pop(key)
            self._bytes -= len(row)
            self._settled[key] = None
            cells += row + _MISSING_CELL * (width - len(row) // 8)
            serials.append(serial)
        while len(self._settled) > _SETTLED_IDS:
            self._settled.popitem(last=False)
        return np.ndarray((len(ids), width), buffer=cells), np.array(serials, np.int64)

    def count_strays(self, ids: list[Hashable]) -> None:
        """Those that `match` left over, once its rows have been taken."""
        repeated = sum(key in self._settled for key in ids)
        self._repeated += repeated
        self._unknown += len(ids) - repeated

    def state(self) -> Tree:
        stored = list(self._rows.values())
        return {
            "ids": list(self._rows),
            "serials": np.array([serial for serial, _ in stored], np.int64),
            "widths": np.array([len(row) // 8 for _, row in stored], np.int64),
            "cells": np.frombuffer(b"".join(row for _, row in stored)),
            "settled": list(self._settled),
            "remembered": self.remembered,
            "unknown": self._unknown,
            "repeated": self._repeated,
            "expired": self._expired,
        }

    def resume(self, state: Fields, width: int) -> None:
        """No row may be wider than `width`."""
        ids = state.value("ids", list)
        self.remembered, self._unknown, self._repeated, self._expired = map(
            state.integer, ("remembered", "unknown", "repeated", "expired")
        )
        serials = state.indices("serials", len(ids), below=self.remembered)
        ends = state.indices("widths", len(ids), below=width + 1).cumsum()
        cells = state.array("cells", int(ends[-1]) if ids else 0)
        rows = [row.tobytes() for row in np.split(cells, ends)[:-1]]
        self._rows = OrderedDict(zip(ids, zip(serials.tolist(), rows, strict=True), strict=True))
        self._settled = OrderedDict.fromkeys(state.value("settled", list))
        self._bytes = cells.nbytes


def check_ids(ids: Any, rows: int | None = None) -> list[Hashable]:
    """One id for each row, in a form that a checkpoint can hold. A single id may be bare."""
    if type(ids) in (int, str) and rows in (1, None):
        return [ids]
    if isinstance(ids, np.ndarray) and ids.dtype.kind == "M":
        ids = ids.astype("datetime64[us]")  # finer ones would turn into integers
    values = value_list("ids", ids, rows, "ids")
    if set(map(type, values)) <= {int, str}:
        return values
    return [_plain_id(value, row) for row, value in enumerate(values)]


def _plain_id(value: Any, row: int) -> Hashable:
    if isinstance(value, tuple):
        return tuple(_plain_id(part, row) for part in value)
    if is_missing(value):
        raise ValueError(f"ids has no value at row {row}")
    if isinstance(value, uuid.UUID):
        return str(value)
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]")
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, datetime.datetime):  # pandas' subclass cannot be saved
        return datetime.datetime.combine(value.date(), value.timetz())
    if not isinstance(value, int | float | str | bytes | datetime.date):
        raise TypeError(
            f"ids holds {value!r:.60} at row {row}; an id must be a number, text, a time, a UUID "
            "or a tuple of those"
        )
    return value
