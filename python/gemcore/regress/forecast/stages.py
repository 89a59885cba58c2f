"""The arrays of the core's forecaster, which cpp/gemcore/forecast/forecaster.hpp describes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.checkpoint.state import stored_members
from gemcore.checks import Floats
from gemcore.data.screening import CODES
from gemcore.regress.memory.long_memory import LongMemory

# Places in `Counts`, in a `Forecast`, and in a logged row.
OBSERVED, LEARNED, NEWEST, QUEUED, BACKLOG, ROW_STOP, BACKLOG_STOP, ALARM = range(8)
GIVEN, SKIPPED, CODED = range(8, 11)
FORECAST_MEAN, FORECAST_STD = 3, 4
SERIAL, OUTCOME, PREDICTED, LAST, LEVEL, _, INPUTS = range(7)
_STEADY_ERRORS = slice(12, 15)  # in `Errors`: of the level, the long memory and the network

_MEMBER, _VERSION = "forecaster", 3
_FIRST_ROOM, _GROWTH = 32, 4
_ROOM_OF_VERSION_1 = 512  # its linear models had full sums from the start
_RIDGES, _HELD = ("steady", "linear", "spread"), 7  # a place in their totals
_LEAD = 0.9
_CODES = CODES[CODES >= 999].tolist()  # a smaller one is as likely to be a reading


class Layout(NamedTuple):
    width: int
    features: int
    room: int
    delay: int
    history: bool
    seed: int


class Stages:
    def __init__(self, delay: int, history: bool, seed: int) -> None:
        self.arrays: dict[str, NDArray[Any]] = {}
        self._lay_out(Layout(0, 0, _FIRST_ROOM, delay, history, seed))
        self.counts[[ROW_STOP, BACKLOG_STOP]] = _FIRST_ROOM

    def __getstate__(self) -> tuple[Layout, dict[str, NDArray[Any]]]:
        return self.layout, self.arrays

    def __setstate__(self, state: tuple[Layout, dict[str, NDArray[Any]]]) -> None:
        self.view = core.view_forecaster(state[1], state[0], _CODES)
        self.layout, self.arrays = state
        self.counts: Floats = self.arrays["counts"][0]

    def count(self, place: int) -> int:
        return int(self.counts[place])

    @property
    def memory_leads(self) -> bool:
        """Whether its recent errors are clearly below those of the level and of the network."""
        level, memory, network = self.arrays["errors"][0, _STEADY_ERRORS].tolist()
        return bool(memory < _LEAD * min(level, network))

    @property
    def forecast_size(self) -> int:
        return int(self.arrays["queue"].shape[1])

    def widen(self, width: int) -> None:
        self._lay_out(self.layout._replace(width=width))

    def make_room(self) -> None:
        if self.count(OBSERVED) >= self.layout.room:
            self._lay_out(self.layout._replace(room=_GROWTH * self.layout.room))

    def mark_categories(self, is_category: NDArray[np.bool_]) -> None:
        self.arrays["inputs"][:, 0] = is_category[: self.layout.width]

    def backlog(self) -> Floats:
        return self.arrays["backlog"][: self.count(BACKLOG)]

    def recent(self, rows: int) -> Floats:
        """Oldest first."""
        ring, end = self.arrays["recent"], self.count(OBSERVED)
        return ring.take(np.arange(max(end - min(rows, len(ring)), 0), end), axis=0, mode="wrap")

    def follow(self, memory: LongMemory) -> None:
        """Predict with what it has now learned."""
        function, dynamics = memory.predictor.function(), memory.filters.dynamics
        basis, series = memory.filters.basis, function.series
        assert series
        if len(basis.terms) != self.layout.features:
            self._lay_out(self.layout._replace(features=len(basis.terms)))
        own, lags = self.arrays, dynamics.time_constant[basis.inputs[:, 0]]
        inputs = np.column_stack([function.shift, function.scale, dynamics.dead_time])
        own["process.inputs"][: len(inputs)] = np.nan_to_num(inputs)
        own["process.offset"][:], own["process.terms"][:] = function.offset, basis.terms
        own["process.features"][:, 0] = series.coefficients
        own["process.features"][:, 1] = np.exp(-1 / np.maximum(lags, 1e-2)) * (lags > 0)
        core.follow_process(self.view)

    def state(self) -> Tree:
        arrays = self.arrays | {"backlog": self.backlog()}
        sizes = {name: getattr(self.layout, name) for name in Layout._fields[:3]}
        return {"members": [{"type": _MEMBER, "version": _VERSION, "arrays": arrays | sizes}]}

    def resume(self, state: Fields, widest: int) -> None:
        member = stored_members(state, {_MEMBER: _VERSION})[_MEMBER]
        stored, version = member.part("arrays"), member.integer("version")
        width, features = stored.integer("width", 0, widest), stored.integer("features")
        layout = Layout(width, features, stored.integer("room", 1), *self.layout[3:])
        counts, arrays = stored.array("counts", 1, len(self.counts))[0], {}
        if not (counts >= 0).all() or not counts[QUEUED] <= counts[OBSERVED] <= layout.room:
            raise ValueError("the counts of rows do not fit together")
        if version == 1:
            layout = layout._replace(room=max(layout.room, _ROOM_OF_VERSION_1))
        older = _ridges_of_older(stored) if version < _VERSION else {}
        for name, ((rows, columns), dtype) in core.forecaster_shapes(layout).items():
            kept = int(counts[BACKLOG]) if name == "backlog" else rows
            shape = (None, None) if version == 1 else (kept, columns)
            own = older[name] if name in older else stored.array(name, *shape, dtype=dtype)
            arrays[name] = _resized(own, rows, columns)
        self.__setstate__((layout, arrays))

    def _lay_out(self, layout: Layout) -> None:
        arrays = {}
        for name, (shape, dtype) in core.forecaster_shapes(layout).items():
            old = self.arrays.get(name)
            if old is None:
                arrays[name] = np.zeros(shape, dtype)
            else:
                arrays[name] = old if old.shape == shape else _resized(old, *shape)
        self.__setstate__((layout, arrays))


def _ridges_of_older(stored: Fields) -> dict[str, Floats]:
    """Until version 3, one array had either a ridge's rows or the lower triangle of its sums."""
    arrays = {}
    for name in _RIDGES:
        both, totals = (stored.array(f"{name}.{part}", None, None) for part in ("sums", "totals"))
        has_rows, square = totals[:, _HELD:].any(), both[: both.shape[1]]
        arrays[f"{name}.rows"] = both * has_rows
        arrays[f"{name}.sums"] = np.zeros((square.shape[1],) * 2)
        if not has_rows and len(square) == square.shape[1]:
            arrays[f"{name}.sums"] = np.tril(square) + np.tril(square, -1).T
    return arrays


def _resized(old: NDArray[Any], rows: int, columns: int) -> NDArray[Any]:
    new = np.zeros((rows, columns), old.dtype)
    new[: len(old), : old.shape[1]] = old[:rows]
    return new
