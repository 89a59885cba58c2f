"""A bounded record of what happened at the end of each window."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gemcore.checkpoint import stored
from gemcore.checks import Floats
from gemcore.classify.method import Tuning

_LENGTH = 1000
_FIELDS = ("rows", "error", *Tuning._fields)


class DriftEvent(NamedTuple):
    """An alarm, raised when `rows` rows had been learned. `severity` runs from 0 to 1."""

    rows: int
    severity: float


@stored("classify.Record")
class Record:
    """The latest windows, and apart from them the latest alarms, which reach further back."""

    windows: int
    table: Floats
    alarm_count: int
    alarms: deque[tuple[int, float]]

    def __init__(self) -> None:
        self.windows, self.table = 0, np.zeros((_LENGTH, len(_FIELDS)))
        self.alarm_count, self.alarms = 0, deque(maxlen=_LENGTH)

    def add(self, rows: int, error: float, tuning: Tuning) -> None:
        self.table[self.windows % _LENGTH] = rows, error, *tuning
        self.windows += 1
        if tuning.severity:
            self.alarm_count += 1
            self.alarms.append((rows, tuning.severity))

    def trace(self) -> dict[str, NDArray[Any]]:
        order = np.arange(max(0, self.windows - _LENGTH), self.windows) % _LENGTH
        columns = dict(zip(_FIELDS, self.table[order].T, strict=True))
        return columns | {"rows": columns["rows"].astype(np.int64)}
