"""The latest labelled rows, and the index in which their nearest neighbours are found."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gemcore._native import core
from gemcore.checkpoint import stored
from gemcore.checks import Bools, Floats, Ints
from gemcore.classify.swarm import LANES, Singles, aligned_zeros

_NEIGHBOUR_GROUPS = 128
_NEIGHBOUR_FEATURES = 16
NEIGHBOUR_ROWS = _NEIGHBOUR_GROUPS * LANES

MemoryState = tuple[Floats, NDArray[np.int32], Singles, Bools, Floats]


class Window(NamedTuple):
    """A stretch of the memory, with the scaling that was in force."""

    rows: Floats
    labels: NDArray[np.int32]
    weights: Singles
    mistakes: Bools
    scaling: Floats


@stored("classify.Memory")
class Memory:
    """A ring of at least `rows` raw rows. The core writes to it."""

    rows: Floats
    labels: NDArray[np.int32]
    weights: Singles
    mistakes: Bools

    def __init__(self, rows: int) -> None:
        capacity = 1 << (rows - 1).bit_length()
        self.rows = np.zeros((capacity, 0))
        self.labels = np.zeros(capacity, np.int32)
        self.weights = np.zeros(capacity, np.float32)
        self.mistakes = np.zeros(capacity, np.bool_)

    def widen(self, extra: int) -> None:
        self.rows = np.hstack([self.rows, np.full((len(self.rows), extra), np.nan)])

    def window(self, start: int, stop: int, scaling: Floats) -> Window:
        """The rows from time `start` to `stop`."""
        first, capacity = start % len(self.rows), len(self.rows)
        wraps = first + stop - start > capacity
        slots = np.arange(start, stop) % capacity if wraps else slice(first, first + stop - start)
        return Window(
            self.rows[slots], self.labels[slots], self.weights[slots], self.mistakes[slots], scaling
        )

    def state(self, scaling: Floats) -> MemoryState:
        return self.rows, self.labels, self.weights, self.mistakes, scaling


def neighbour_index(
    relevance: Floats, memory: MemoryState, time: int
) -> tuple[Singles, Ints, Singles]:
    """The rows before `time` on their most relevant inputs, each stretched by its relevance."""
    features = np.argsort(-relevance, kind="stable")[:_NEIGHBOUR_FEATURES]
    stretch = relevance[features] / relevance.max(initial=1e-30)
    points = aligned_zeros(_NEIGHBOUR_GROUPS, len(features), LANES)
    index = points, features, stretch.astype(np.float32)
    if len(features):
        core.index_neighbours(index, memory, time)
    return index
