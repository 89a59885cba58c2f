"""A bounded record of an optimiser's recommendations."""

from collections import deque
from collections.abc import Hashable
from typing import Any

import numpy as np

from gemcore.checkpoint import Fields, Saveable, State
from gemcore.checks import Floats, as_floats
from gemcore.interrupts import InterruptsHeld
from gemcore.optimize import Recommendation, Update

_POINTS = 1024
_FIELDS = ("rows", "logged", "regime", "predicted", "std")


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
    _table: Floats

    def __init__(self, outcome: str = "outcome") -> None:
        self.outcome, self.rows, self.batches = outcome, 0, 0
        self.settings, self.categories, self.drifts = [], {}, deque(maxlen=_POINTS)
        self._stride, self._table = 1, np.empty((0, len(_FIELDS)))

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
            self.settings = list(best.settings)
            widening = [(0, 0), (0, len(self.settings))]
            self._table = np.pad(self._table, widening, constant_values=np.nan)
        point = np.full(self._table.shape[1], np.nan)
        point[:3] = self.rows, logged.mean() if len(logged) else np.nan, update.regime
        if best:
            point[3:] = (
                best.predicted,
                best.std,
                *map(self._coded, *zip(*best.settings.items(), strict=True)),
            )
        kept = self._table[
            : -(-self.batches // self._stride)
        ]  # without a latest that is off stride
        if len(kept) == _POINTS:
            kept, self._stride = kept[::2], 2 * self._stride
        self._table = np.vstack([kept, point])
        self.batches += 1

    def column(self, name: str) -> Floats:
        """One of `rows`, `logged` (the batch's mean), `regime`, `predicted` and `std`."""
        return self._table[:, _FIELDS.index(name)].copy()

    def setting(self, name: Hashable) -> Floats:
        """A setting's recommended values; for a categorical one, places in `categories[name]`."""
        return self._table[:, len(_FIELDS) + self.settings.index(name)].copy()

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
                "table": self._table,
            },
        )

    def _resume(self, config: Fields, knowledge: Fields, cache: Fields | None) -> None:
        OptimizationHistory.__init__(self, **config.tree)
        self.rows, self.batches = map(knowledge.integer, ("rows", "batches"))
        self.settings = knowledge.value("settings", list)
        self.categories = knowledge.value("categories", dict)
        self.drifts.extend(knowledge.items("drifts", int))
        self._stride = knowledge.integer("stride", 1)
        self._table = knowledge.array("table", None, len(_FIELDS) + len(self.settings))

    def _coded(self, name: Hashable, value: Any) -> float:
        if isinstance(value, int | float) and name not in self.categories:
            return value
        known = self.categories.setdefault(name, [])
        if value not in known:
            known.append(value)
        return known.index(value)
