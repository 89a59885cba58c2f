"""When a stream's rows were logged, in bounded space."""

from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats, Ints

_DETAIL = 128  # a time is kept for about one row in so many of its age


@dataclass
class Timeline:
    """Rows count from 1. The older they are, the fewer keep their times."""

    rows: int = 0
    numbers: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    times: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """In microseconds since 1970."""

    @classmethod
    def resumed(cls, state: Fields | None) -> Timeline:
        if state is None:
            return cls()
        numbers = state.indices("numbers", None)
        return cls(state.integer("rows"), numbers, state.array("times", len(numbers), dtype="i8"))

    def state(self) -> Tree:
        return dict(vars(self))

    def extend(self, times: Ints) -> None:
        (known,) = (~np.isnat(times.view("datetime64[us]"))).nonzero()
        first, self.rows = self.rows + 1, self.rows + len(times)
        if len(known):
            numbers = np.concatenate([self.numbers, first + known])
            # By the lowest bit of its number, so that it does not matter how rows came in blocks.
            kept = (numbers & -numbers) * _DETAIL > numbers[-1] - numbers
            kept[0] = True
            self.numbers, self.times = numbers[kept], np.append(self.times, times[known])[kept]

    def if_whole(self, rows: int) -> Timeline | None:
        """Itself, if it can date a stream of so many rows. One from an old state began too late."""
        return self if self.rows >= rows and len(self.times) and np.ptp(self.times) else None

    def dates(self, rows: Floats) -> NDArray[np.datetime64]:
        """A clock that goes back is taken to stand still."""
        times = np.interp(rows, self.numbers, np.maximum.accumulate(self.times))
        return times.round().astype(np.int64).astype("datetime64[us]")

    def seconds_per_row(self) -> float:
        """Of late."""
        steps = np.diff(self.times) / np.diff(self.numbers)
        return float(np.median(steps[-_DETAIL:])) / 1e6

    def text(self, row: int, with_time: bool = False) -> str:
        """Such as "3 Oct 2019". The time of day is added if it tells rows apart."""
        moment: datetime = self.dates(np.array([row], float))[0].item()
        days = self.times.view("timedelta64[us]") / np.timedelta64(1, "D")
        is_timed = (days % 1).any() and (with_time or np.ptp(days) < 30)
        return f"{moment.day} {moment:%b %Y}" + (f", {moment:%H:%M}" if is_timed else "")
