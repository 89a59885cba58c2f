"""Errors of a regressor on a stream, beside those of two forecasts that ignore the inputs."""

import math
from typing import Any

import numpy as np

from gemcore.checkpoint import Fields, Saveable, State
from gemcore.checks import Floats, as_floats, check_integer
from gemcore.evaluate.arrivals import Arrivals
from gemcore.interrupts import InterruptsHeld
from gemcore.regress.noise_map import NORMAL_90

_CURVE_POINTS, _LATEST_ROWS = 512, 1000
_MODELS = ("", "last_value_", "mean_")
# The totals of a span. The sizes and the squares of errors are there for each of `_MODELS`.
_ROWS, _JUDGED, _HELD, _SIZES, _SQUARES, _TOTALS = 0, 1, 2, slice(3, 6), slice(6, 9), 9


class RegressionScores(Saveable):
    """Running scores, in bounded memory.

    One baseline repeats the latest outcome that had arrived, and the other gives the mean of all
    that had. A row is scored if it has an outcome and a prediction, and some outcome had arrived.

    Parameters
    ----------
    warm_up : int
        Rows at the start that are not scored.
    delay : int
        How many rows late outcomes reach the baselines. Give the regressor's delay.

    Examples
    --------
    >>> scores = RegressionScores()
    >>> scores.update([1.0, 3.0, 5.0], [None, 2.0, 5.0])
    >>> scores.summary()["mae"], scores.summary()["last_value_mae"]
    (0.5, 2.0)
    """

    warm_up: int
    delay: int
    rows_seen: int
    _waiting: Floats  # the outcomes that have not reached the baselines
    _arrived: Floats  # the latest that has, their sum and their count
    _span: int
    _totals: Floats
    _moments: Floats  # of the scored outcomes: the first, and the sum and squares about it
    _latest: Floats

    def __init__(self, *, warm_up: int = 0, delay: int = 0) -> None:
        self.warm_up = check_integer("warm_up", warm_up, 0)
        self.delay = check_integer("delay", delay, 0)
        self.rows_seen, self._span = 0, 10
        self._waiting, self._arrived = np.empty(0), np.array([np.nan, 0, 0])
        self._totals, self._moments = np.zeros((_TOTALS, 0)), np.array([np.nan, 0, 0])
        self._latest = np.empty((4, 0))

    def update(self, y: Any, predicted: Any, std: Any = None, baselines: Any = None) -> None:
        """Take the next rows. The intervals' coverage needs `std`.

        For outcomes that came in some other order, `baselines` has the last outcome and the mean
        as they stood when each row was predicted.
        """
        y, predicted = as_floats("y", y).ravel(), as_floats("predicted", predicted).ravel()
        std = np.full(len(y), np.nan) if std is None else as_floats("std", std).ravel()
        given = None if baselines is None else as_floats("baselines", baselines)
        if not len(y) == len(predicted) == len(std) or (
            given is not None and given.shape != (2, len(y))
        ):
            raise ValueError("y, predicted, std and each baseline must have one value for each row")
        with self._lock, InterruptsHeld():
            errors = np.vstack([predicted, self._baselines(y) if given is None else given]) - y
            (scored,) = (~np.isnan(errors.sum(axis=0))).nonzero()
            scored = scored[scored >= self.warm_up - self.rows_seen]
            if len(scored):
                places = self.rows_seen + scored
                self._add(places, errors[:, scored], std[scored], y[scored])
                newest = np.array([places + 1, y[scored], predicted[scored], std[scored]])
                self._latest = np.hstack([self._latest, newest])[:, -_LATEST_ROWS:].copy()
            self.rows_seen += len(y)

    def summary(self) -> dict[str, float]:
        """`rows` scored, `mae`, `rmse`, `r2`, the `coverage` of the 90% intervals, and the errors
        of the baselines, such as `last_value_mae` and `mean_rmse`. What is undefined is NaN."""
        return self.pooled([self])

    @staticmethod
    def pooled(streams: list[RegressionScores]) -> dict[str, float]:
        """The summary of several streams together. `r2` is about each stream's own mean."""
        totals, scatter = np.zeros(_TOTALS), 0.0
        for own in streams:
            with own._lock:
                totals += (sums := own._totals.sum(axis=1))
                scatter += own._moments[2] - own._moments[1] ** 2 / max(sums[_ROWS], 1)
        rows = totals[_ROWS] or math.nan
        found: dict[str, float] = {"rows": int(totals[_ROWS])}
        for model, size, square in zip(_MODELS, totals[_SIZES], totals[_SQUARES], strict=True):
            found |= {f"{model}mae": float(size / rows), f"{model}rmse": math.sqrt(square / rows)}
        return found | {
            "r2": float(1 - totals[_SQUARES][0] / scatter) if scatter > 0 else math.nan,
            "coverage": float(totals[_HELD] / (totals[_JUDGED] or math.nan)),
        }

    def curve(self) -> dict[str, Floats]:
        """The three mean absolute errors over time, in at most 512 spans that end at `rows`."""
        with self._lock:
            spans = np.flatnonzero(self._totals[_ROWS])
            means = self._totals[_SIZES][:, spans] / self._totals[_ROWS, spans]
            ends = np.minimum((spans + 1.0) * self._span, self.rows_seen)
        return {"rows": ends, **{f"{m}mae": mae for m, mae in zip(_MODELS, means, strict=True)}}

    def latest(self) -> dict[str, Floats]:
        """The last 1,000 scored `rows`, from 1, with their `actual`, `predicted` and `std`."""
        return dict(zip(("rows", "actual", "predicted", "std"), self._latest.copy(), strict=True))

    def _baselines(self, y: Floats) -> Floats:
        new, before, self._waiting = Arrivals.of(self._waiting, y, self.delay, np.isfinite)
        last, total, count = self._arrived
        lasts, totals = np.append(last, new), np.append(total, new).cumsum()
        self._arrived = np.array([lasts[-1], totals[-1], count + len(new)])
        return np.array([lasts[before], totals[before] / np.maximum(count + before, 1)])

    def _add(self, places: Any, errors: Floats, std: Floats, y: Floats) -> None:
        totals = self._totals
        while places[-1] >= self._span * _CURVE_POINTS:
            even = np.pad(totals, ((0, 0), (0, totals.shape[1] % 2)))
            self._span, totals = 2 * self._span, even[:, ::2] + even[:, 1::2]
        spans, sizes = places // self._span, np.abs(errors)
        is_covered = sizes[0] <= NORMAL_90 * std
        parts: Floats = np.vstack([np.ones(len(y)), ~np.isnan(std), is_covered, sizes, sizes**2])
        new = np.stack([np.bincount(spans, part, totals.shape[1]) for part in parts])
        new[:, : totals.shape[1]] += totals
        first = y[0] if np.isnan(self._moments[0]) else self._moments[0]
        sums = self._moments[1:] + np.array([(y - first).sum(), np.square(y - first).sum()])
        self._totals, self._moments = new, np.append(first, sums)

    def _state(self) -> State:
        names = "waiting", "arrived", "span", "totals", "moments", "latest"
        own = {name: getattr(self, f"_{name}") for name in names}
        return State({"warm_up": self.warm_up, "delay": self.delay}, own | {"rows": self.rows_seen})

    def _resume(self, config: Fields, knowledge: Fields, cache: Fields | None) -> None:
        RegressionScores.__init__(self, **config.tree)
        self.rows_seen, self._span = knowledge.integer("rows"), knowledge.integer("span", 1)
        self._waiting, self._arrived = (
            knowledge.array("waiting", None),
            knowledge.array("arrived", 3),
        )
        self._totals = knowledge.array("totals", _TOTALS, None)
        self._moments, self._latest = (
            knowledge.array("moments", 3),
            knowledge.array("latest", 4, None),
        )
