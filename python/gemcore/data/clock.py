"""Users' times as times in rows of the usual spacing, which is what dead time and lag are in."""

import math
from typing import Any, NamedTuple

import numpy as np

from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats, as_floats, is_missing
from gemcore.data.frames import as_series

_GAPS = 101  # the first ones, whose median is the usual spacing
_LONGEST_GAP = 1e6  # rows; all is forgotten by then


class Clock(NamedTuple):
    now: float = -1.0
    """The time of the last row."""
    stamp: float = math.nan
    """The same as the user gave it; in seconds if it was a date."""
    gaps: Floats = np.empty(0)

    @classmethod
    def resumed(cls, state: Fields) -> Clock:
        return cls(state.number("now"), state.number("stamp"), state.array("gaps", None))

    def state(self) -> Tree:
        return self._asdict()

    def advanced(self, time: Any, rows: int) -> tuple[Clock, Floats]:
        """Past so many more rows, and their times. A row with none is one step after the last."""
        if time is None or not rows:
            later = Clock(self.now + rows, math.nan if rows else self.stamp, self.gaps)
            return later, self.now + np.arange(1.0, rows + 1)
        stamps = _as_numbers(time)
        if stamps.shape != (rows,):
            raise ValueError(f"time has shape {stamps.shape}, but there are {rows} rows")
        stamps = np.append(self.stamp, stamps)
        if len(back := np.flatnonzero(stamps < np.fmax.accumulate(stamps))):
            raise ValueError(f"time goes back at row {back[0] - 1}; rows must come oldest first")
        steps = np.diff(stamps)
        gaps = np.append(self.gaps, steps[steps > 0][: _GAPS - len(self.gaps)])
        spacing = np.sort(gaps)[len(gaps) // 2] if len(gaps) else 1.0
        times = (
            self.now + np.minimum(np.nan_to_num(steps / spacing, nan=1.0), _LONGEST_GAP).cumsum()
        )
        return Clock(float(times[-1]), float(stamps[-1]), gaps), times


def _as_numbers(time: Any) -> Floats:
    values = as_series(time).values
    if values.dtype == object and any(hasattr(value, "toordinal") for value in values):
        return np.array([math.nan if is_missing(value) else _seconds(value) for value in values])
    if values.dtype.kind in "mM":
        spans = values - np.datetime64(0, "s") if values.dtype.kind == "M" else values
        return np.asarray(spans / np.timedelta64(1, "s"))
    return as_floats("time", values)


def _seconds(moment: Any) -> float:
    """A moment with no zone is taken as it reads, and not as this computer's local time."""
    if getattr(moment, "tzinfo", None):
        return float(moment.timestamp())
    return float((np.datetime64(moment) - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
