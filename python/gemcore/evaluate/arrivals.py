"""What a baseline knows at each row, when outcomes reach it some rows late."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gemcore.checks import Bools, Ints


class Arrivals(NamedTuple):
    outcomes: NDArray[Any]
    """Those that arrive during the new rows, without the missing ones."""
    before: Ints
    """By new row, how many of them have arrived when it is predicted."""
    waiting: NDArray[Any]
    """The queue for the next rows."""

    @classmethod
    def of(
        cls, waiting: NDArray[Any], new: NDArray[Any], delay: int, is_known: Callable[[Any], Bools]
    ) -> Arrivals:
        queue = np.append(waiting, new)
        due, rest = np.split(queue, [max(0, len(queue) - delay)])
        known, before = is_known(due), np.arange(len(due) - len(new), len(due)).clip(0)
        if not known.all():
            due, before = due[known], np.append(0, known.cumsum())[before]
        return cls(due, before, rest.copy())
