"""The latest labelled rows, their scaling, and the index in which neighbours are found."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from gemcore._native import core
from gemcore.checkpoint import stored
from gemcore.checks import Bools, Floats, Ints
from gemcore.classify.block import Singles, aligned_zeros

# These follow cpp/gemcore/neighbours.hpp and scaling.hpp.
NEIGHBOUR_ROWS, _NEIGHBOUR_TILE = 2048, 128
_SCALING_ROWS, _CLIP = 5, 6

_NEIGHBOUR_FEATURES = 12
_LEAST_RELEVANCE = 0.05  # relative to the greatest
_LARGEST_DISTANCE = 30_000  # fits in 16 bits
_CHECKED_ROWS, _FITTED_ROWS = 128, 512

Codes: TypeAlias = NDArray[np.int32]


@stored("classify.Memory")
class Memory:
    """A ring of at least `rows` rows. The core writes to it; a row's time counts from 0."""

    rows: Floats
    inputs: Singles  # the rows, scaled, each after a 1
    labels: Codes
    weights: Singles
    mistakes: Bools
    scaling: Floats
    neighbours: tuple[NDArray[np.int16], Ints, Singles]  # points, features, stretch
    oldest: int  # the time of the oldest row that still counts

    def __init__(self, rows: int) -> None:
        capacity = 1 << (rows - 1).bit_length()
        self.rows, self.inputs = np.zeros((capacity, 0)), np.ones((capacity, 1), np.float32)
        self.labels = np.zeros(capacity, np.int32)
        self.weights = np.zeros(capacity, np.float32)
        self.mistakes = np.zeros(capacity, np.bool_)
        self.scaling, self.oldest = np.zeros((_SCALING_ROWS, 0)), 0
        self.index_neighbours(np.empty(0), time=0)

    @property
    def width(self) -> int:
        return int(self.rows.shape[1])

    def state(self) -> tuple[Floats, Singles, Codes, Singles, Bools, Floats]:
        """The memory as the core takes it."""
        return self.rows, self.inputs, self.labels, self.weights, self.mistakes, self.scaling

    def slots(self, start: int, stop: int) -> Ints | slice:
        """Where the rows from time `start` to `stop` lie."""
        first, capacity = start % len(self.rows), len(self.rows)
        if first + stop - start <= capacity:
            return slice(first, first + stop - start)
        return np.arange(start, stop) % capacity

    def widen(self, values: Floats) -> None:
        """Add inputs, given their first values."""
        if len(values):
            shape = len(self.rows), len(values)
            self.rows = np.hstack([self.rows, np.full(shape, np.nan)])
            self.inputs = np.hstack([self.inputs, np.zeros(shape, np.float32)])
            added = core.fit_scaling(values[None], np.zeros((_SCALING_ROWS, len(values))))
            self.scaling = np.hstack([self.scaling, added])

    def standardise(self, time: int) -> None:
        """Refit the inputs whose scaling no longer suits them. A steady scale helps learning."""
        start = max(0, min(self.oldest, time - _FITTED_ROWS))
        if time > _FITTED_ROWS:
            columns = core.ill_scaled(self.inputs, self._sample(start, time, _CHECKED_ROWS))
        else:
            columns = np.arange(self.width)
        if len(columns):
            rows = self.rows[self._sample(start, time, _FITTED_ROWS)[:, None], columns]
            self._rescale(columns, core.fit_scaling(rows, self.scaling[:, columns]), time)

    def scale_to_unit_range(self, low: Floats, high: Floats, *, time: int) -> None:
        """Min-max scaling, under which a missing value counts as the middle."""
        half_range = high / 2 - low / 2
        (columns,) = np.nonzero(half_range > 1e-300)
        scaling = np.broadcast_arrays(low[columns], 0.5 / half_range[columns], 1.0, 0.0, 0.5)
        self._rescale(columns, np.array(scaling), time)

    def index_neighbours(self, relevance: Floats, time: int) -> None:
        """Index the rows on their most relevant inputs, each stretched by its relevance."""
        features = (-relevance).argsort(kind="stable")[:_NEIGHBOUR_FEATURES]
        greatest = relevance[features]
        features = features[greatest >= _LEAST_RELEVANCE * greatest[:1]]
        stretch = greatest[: len(features)] + 1e-30
        stretch = _LARGEST_DISTANCE / (2 * _CLIP) * stretch / stretch.sum()
        shape = NEIGHBOUR_ROWS // _NEIGHBOUR_TILE, len(features) + 1, _NEIGHBOUR_TILE
        self.neighbours = aligned_zeros(shape, np.int16), features, stretch.astype(np.float32)
        core.index_neighbours(self.neighbours, self.state(), time)

    def _sample(self, start: int, stop: int, rows: int) -> Ints:
        """The slots of about so many rows. An odd stride does not lock onto even cycles."""
        return np.arange(start, stop, (stop - start) // rows | 1) % len(self.rows)

    def _rescale(self, columns: Ints, scaling: Floats, time: int) -> None:
        changed = columns[(scaling != self.scaling[:, columns]).any(axis=0)]
        self.scaling[:, columns] = scaling
        if len(changed):
            scaled = core.scale_rows(self.rows[:time].take(changed, 1), self.scaling[:, changed])
            self.inputs[:time, changed + 1] = scaled[:, 1:]
