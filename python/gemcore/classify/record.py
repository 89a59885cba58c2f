"""A bounded record of what happened at the end of each window."""

from collections import deque
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats
from gemcore.classify.arrays import enlarged
from gemcore.drift.events import DriftEvent

_LENGTH = 1000
_FIELDS = ("rows", "error", "severity", "learning_rate", "momentum", "loss", "step", "attraction")


class WindowLog:
    """The latest windows, and apart from them the latest alarms, which reach further back."""

    windows: int
    table: Floats
    alarm_count: int
    alarms: deque[DriftEvent]

    def __init__(self) -> None:
        self.windows, self.table = 0, np.zeros((0, len(_FIELDS)))
        self.alarm_count, self.alarms = 0, deque(maxlen=_LENGTH)

    def add(self, rows: int, entries: dict[str, float], columns: Iterable[Hashable]) -> None:
        if self.windows == len(self.table) < _LENGTH:
            self.table = enlarged(self.table, min(4 * self.windows + 4, _LENGTH), len(_FIELDS))
        self.table[self.windows % _LENGTH] = [
            rows,
            *[entries.get(name, np.nan) for name in _FIELDS[1:]],
        ]
        self.windows += 1
        if entries["severity"]:
            self.alarm_count += 1
            self.alarms.append(DriftEvent(rows, entries["severity"], columns))

    def trace(self) -> dict[str, NDArray[Any]]:
        order = np.arange(max(0, self.windows - _LENGTH), self.windows) % _LENGTH
        columns = dict(zip(_FIELDS, self.table[order].T, strict=True))
        return columns | {"rows": columns["rows"].astype(np.int64)}

    def state(self) -> Tree:
        alarms = {
            "alarm_count": self.alarm_count,
            "alarms": [(*e, *e.columns) for e in self.alarms],
        }
        return {"windows": self.windows, "table": self.table[: self.windows], **alarms}

    def resume(self, state: Fields) -> None:
        self.windows, self.alarm_count = map(state.integer, ("windows", "alarm_count"))
        self.table = state.array("table", min(self.windows, _LENGTH), len(_FIELDS))
        self.alarms.extend(
            DriftEvent(rows, severity, columns)
            for rows, severity, *columns in state.items("alarms", tuple)
        )
