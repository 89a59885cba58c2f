"""A bounded record of an optimiser's recommendations."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np

from gemcore.checkpoint import Fields, Saveable, State
from gemcore.checks import Floats, as_floats
from gemcore.interrupts import InterruptsHeld

if TYPE_CHECKING:
    from gemcore.optimize import Recommendation, Update

_POINTS = 1024
_FIELDS = ("rows", "logged", "regime", "predicted", "std")
_GAINS = ("gain", "gain_low", "gain_high", "move")


class OptimizationHistory(Saveable):
    """What was logged and recommended over time, for the charts.

    Past 1,024 batches it keeps every second, then every fourth and so on, and the latest.

    Parameters
    ----------
    outcome : str
        The name of what is optimised.
    """

    outcome: str
    rows: int
    batches: int
    settings: list[Hashable]
    categories: dict[Hashable, list[Hashable]]  # of the settings that are not numbers
    drifts: deque[int]
    _stride: int
    _table: Floats  # by batch: _FIELDS and the advised settings, then _GAINS and the actual ones

    def __init__(self, outcome: str = "outcome") -> None:
        self.outcome, self.rows, self.batches = outcome, 0, 0
        self.settings, self.categories, self.drifts = [], {}, deque(maxlen=_POINTS)
        self._stride, self._table = 1, np.empty((0, len(_FIELDS + _GAINS)))

    def add(self, y: Any, update: Update, best: Recommendation | None) -> None:
        """Record a batch: its outcomes, what `tell` made of it, and the recommendation if any."""
        with self._lock, InterruptsHeld():
            self._add(np.ravel(as_floats("y", y)), update, best)

    def _add(self, logged: Floats, update: Update, best: Recommendation | None) -> None:
        self.rows += len(logged)
        logged = logged[~np.isnan(logged)]
        if update.drifted:
            self.drifts.append(self.rows)
        if best and not self.settings:
            self.settings, earlier = list(best.settings), self._table
            self._table = np.full((len(earlier), self._width), np.nan)
            self._table[:, :3] = earlier[:, :3]
        point = np.full(self._width, np.nan)
        point[:3] = self.rows, logged.mean() if len(logged) else np.nan, update.regime
        if best:
            advised = [self._coded(name, best.settings[name]) for name in self.settings]
            actual = [self._coded(name, best.current.get(name)) for name in self.settings]
            gains = best.gain, *best.gain_interval, best.verdict == "move"
            point[3:] = best.predicted, best.std, *advised, *gains, *actual
        on_stride = -(-self.batches // self._stride)  # the latest may be off it
        kept = self._table[:on_stride]
        if len(kept) == _POINTS:
            kept, self._stride = kept[::2], 2 * self._stride
        self._table = np.vstack([kept, point])
        self.batches += 1

    def column(self, name: str) -> Floats:
        """By batch, one of these.

        `rows`, `logged` (the batch's mean outcome), `regime`, `predicted`, `std`, `gain`,
        `gain_low`, `gain_high`, and `move`, which is 1 for that verdict and 0 for "hold".
        """
        at = self._gains_at + _GAINS.index(name) if name in _GAINS else _FIELDS.index(name)
        return self._table[:, at].copy()

    def setting(self, name: Hashable) -> Floats:
        """A setting's recommended values; for a categorical one, places in `categories[name]`."""
        return self._table[:, len(_FIELDS) + self.settings.index(name)].copy()

    def actual(self, name: Hashable) -> Floats:
        """Likewise, the values from which each gain was measured."""
        return self._table[:, self._gains_at + len(_GAINS) + self.settings.index(name)].copy()

    @property
    def _gains_at(self) -> int:
        return len(_FIELDS) + len(self.settings)

    @property
    def _width(self) -> int:
        return self._gains_at + len(_GAINS) + len(self.settings)

    def _state(self) -> State:
        return State(
            {"outcome": self.outcome},
            {
                "rows": self.rows,
                "batches": self.batches,
                "settings": self.settings,
                "categories": self.categories,
                "drifts": list(self.drifts),
                "stride": self._stride,
                "table": self._table[:, : self._gains_at],
                "gains": self._table[:, self._gains_at :],
            },
        )

    def _resume(self, config: Fields, knowledge: Fields, cache: Fields | None) -> None:
        OptimizationHistory.__init__(self, **config.tree)
        self.rows, self.batches = map(knowledge.integer, ("rows", "batches"))
        self.settings = knowledge.value("settings", list)
        self.categories = knowledge.value("categories", dict)
        self.drifts.extend(knowledge.items("drifts", int))
        self._stride = knowledge.integer("stride", 1)
        table = knowledge.array("table", None, self._gains_at)
        gains = np.full((len(table), self._width - self._gains_at), np.nan)
        if "gains" in knowledge.tree:  # gemcore 0.1 had none
            gains = knowledge.array("gains", *gains.shape)
        self._table = np.hstack([table, gains])

    def _coded(self, name: Hashable, value: Any) -> float:
        if value is None:
            return np.nan
        if isinstance(value, int | float) and name not in self.categories:
            return value
        known = self.categories.setdefault(name, [])
        if value not in known:
            known.append(value)
        return known.index(value)
