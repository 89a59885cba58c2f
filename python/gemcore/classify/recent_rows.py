"""The latest labelled rows and their scaling, which all members read."""

import copy
from collections import deque
from typing import Self

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Bools, Floats, Ints
from gemcore.classify.arrays import Codes, Singles, enlarged
from gemcore.classify.layout import NO_COLUMNS

type FeatureMap = tuple[Ints, Singles, int]  # see cpp/gemcore/classify/trees.hpp

_CHECKED_ROWS, _FITTED_ROWS = 128, 512
_TOKEN_ROWS = 256


class RecentRows:
    """A ring of at least `rows` rows. The core writes to it; a row's time counts from 0.

    One that `grows` starts small, since a fleet may have many models that have seen few rows.
    """

    rows: Floats
    inputs: Singles  # the rows, scaled, each after a 1
    labels: Codes
    weights: Singles
    mistakes: Bools
    scaling: Floats
    oldest: int  # the time of the oldest row that still counts

    def __init__(self, rows: int, grows: bool = False) -> None:
        self.most_rows = 1 << (rows - 1).bit_length()
        capacity = min(self.most_rows, core.NEIGHBOUR_TILE) if grows else self.most_rows
        self.rows, self.inputs = np.zeros((capacity, 0)), np.ones((capacity, 1), np.float32)
        self.labels = np.zeros(capacity, np.int32)
        self.weights = np.zeros(capacity, np.float32)
        self.mistakes = np.zeros(capacity, np.bool_)
        self.scaling, self.oldest, self.classes = np.zeros((core.SCALING_ROWS, 0)), 0, 0
        self.layout = NO_COLUMNS
        self.with_tokens: deque[Floats] = deque(maxlen=_TOKEN_ROWS)  # the latest rows, whole

    @property
    def width(self) -> int:
        return int(self.rows.shape[1])

    @property
    def is_frozen(self) -> bool:
        return not len(self.rows)

    def feature_map(self) -> FeatureMap:
        """The inputs as the trees take them."""
        layout, width = self.layout, self.width
        return layout.feature[:width], layout.code[:width], layout.features[width]

    def frozen(self) -> Self:
        """A copy with the labels and the scaling, but no rows."""
        frozen = copy.copy(self)
        frozen.rows, frozen.inputs = self.rows[:0].copy(), self.inputs[:0].copy()
        for name in ("labels", "weights", "mistakes", "scaling"):
            setattr(frozen, name, getattr(self, name).copy())
        frozen.with_tokens = deque()
        return frozen

    def resumed_frozen(self, state: Fields, time: int) -> Self:
        """An earlier state of these rows."""
        frozen = self.frozen()
        frozen._resume_labels(state, time)
        width = frozen.scaling.shape[1]
        if width > self.width or frozen.classes > self.classes:
            raise ValueError("an earlier concept does not fit the rows")
        frozen.rows, frozen.inputs = np.zeros((0, width)), np.zeros((0, width + 1), np.float32)
        return frozen

    def arrays(self) -> tuple[Floats, Singles, Codes, Singles, Bools, Floats]:
        """The ring as the core takes it."""
        return self.rows, self.inputs, self.labels, self.weights, self.mistakes, self.scaling

    def slots(self, start: int, stop: int) -> Ints | slice:
        """Where the rows from time `start` to `stop` lie."""
        first, capacity = start % len(self.rows), len(self.rows)
        if first + stop - start <= capacity:
            return slice(first, first + stop - start)
        return self.slot_numbers(start, stop)

    def slot_numbers(self, start: int, stop: int, step: int = 1) -> Ints:
        return np.arange(start, stop, step) & (len(self.rows) - 1)  # a power of two

    def make_room(self, time: int) -> None:
        """For the rows before `time`. No row moves, as the ring wraps only at its full size."""
        if len(self.labels) < min(time, self.most_rows):
            room = min(max(1 << (time - 1).bit_length(), 4 * len(self.labels)), self.most_rows)
            for name in ("rows", "inputs", "labels", "weights", "mistakes"):
                ring = getattr(self, name)
                setattr(self, name, enlarged(ring, room, *ring.shape[1:]))

    def widen(self, values: Floats) -> None:
        """Add inputs, given their first values."""
        if len(values):
            shape = len(self.rows), len(values)
            self.rows = np.hstack([self.rows, np.full(shape, np.nan)])
            self.inputs = np.hstack([self.inputs, np.zeros(shape, np.float32)])
            added = core.fit_scaling(values[None], np.zeros((core.SCALING_ROWS, len(values))))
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

    def state(self, time: int) -> Tree:
        """Its rows are in the order of their slots."""
        kept = {
            name: getattr(self, name)[:time] for name in ("rows", "labels", "weights", "mistakes")
        }
        ends = np.array([len(row) for row in self.with_tokens], np.int64).cumsum()
        kept |= {"token_cells": np.concatenate([*self.with_tokens, []]), "token_ends": ends}
        return kept | {"scaling": self.scaling, "oldest": self.oldest, "classes": self.classes}

    def resume(self, state: Fields, time: int, cache: Fields | None) -> None:
        self._resume_labels(state, time)
        capacity, width = len(self.labels), self.scaling.shape[1]
        count, self.rows = min(time, capacity), np.full((capacity, width), np.nan)
        self.rows[:count] = state.array("rows", count, width)
        if "token_ends" in state.tree:
            cells, ends = state.array("token_cells", None), state.indices("token_ends", None)
            self.with_tokens.extend(np.split(cells, ends)[:-1])
        self.inputs = core.scale_rows(self.rows, self.scaling)
        if cache:
            self.inputs[:count] = cache.array("inputs", count, width + 1, dtype=np.float32)

    def _resume_labels(self, state: Fields, time: int) -> None:
        self.scaling = state.array("scaling", core.SCALING_ROWS, None)
        self.oldest, self.classes = state.integer("oldest", 0, time), state.integer("classes")
        for name in ("labels", "weights", "mistakes"):
            ring = getattr(self, name)
            ring[:time] = state.array(name, min(time, len(ring)), dtype=ring.dtype)

    def _sample(self, start: int, stop: int, rows: int) -> Ints:
        """The slots of about so many rows. An odd stride does not lock onto even cycles."""
        return self.slot_numbers(start, stop, (stop - start) // rows | 1)

    def _rescale(self, columns: Ints, scaling: Floats, time: int) -> None:
        changed = columns[(scaling != self.scaling[:, columns]).any(axis=0)]
        self.scaling[:, columns] = scaling
        if len(changed):
            core.rescale(self.arrays(), changed, time)
