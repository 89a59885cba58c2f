"""The latest rows as holds: runs of rows at the same settings."""

import math
from typing import NamedTuple

import numpy as np

from gemcore.checks import Bools, Floats
from gemcore.optimize.space import Space
from gemcore.regress.process import Process

_MOST_HOLDS = 400
_RECENT_HOLDS, _RECENT_ROWS = 10, 500


class Holds(NamedTuple):
    """Oldest first."""

    x: Floats
    """The last row of each."""
    failed: Bools
    """Whether it gave no outcome, or mostly ones far worse than all others."""
    readings: float
    """How many outcomes the latest ones had, as a median."""
    first_x: Floats
    """The first row of each."""

    @classmethod
    def of(cls, process: Process, space: Space) -> Holds:
        if process.memories:
            window = process.memories[0].window
            x, y, top = window.x, window.y, window.ordinary[1]
        else:
            x, y, top = process.tracker.rows.x[::-1], process.tracker.rows.y[::-1, 0], math.inf
        settings = np.nan_to_num(x[:, space.roles.is_setting])
        (starts,) = np.append(True, (settings[1:] != settings[:-1]).any(axis=1)).nonzero()
        starts = starts[-_MOST_HOLDS:]
        good, bad = (np.add.reduceat(rows, starts, dtype=int) for rows in (y <= top, y > top))
        readings = max(float(np.sort(good[-_RECENT_HOLDS:])[len(good[-_RECENT_HOLDS:]) // 2]), 1)
        return cls(x[np.append(starts[1:], len(x)) - 1], good <= bad, readings, x[starts])


def rows_to_hold(process: Process) -> int:
    """Until 95% of a step has arrived in every outcome, and then until each has had a reading."""
    settling = interval = 0.0
    for memory in process.memories:
        dynamics, y = memory.filters.dynamics, memory.window.y[-_RECENT_ROWS:]
        settling = max(settling, dynamics.settling[memory.roles.is_setting].max())
        if readings := np.count_nonzero(~np.isnan(y)):
            interval = max(interval, len(y) / readings)
    return math.ceil(settling) + max(round(interval), 1)
