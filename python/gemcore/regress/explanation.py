"""What a model of a process has learned, in its user's names and units."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gemcore.checks import Bools, Floats
from gemcore.data.scales import Scale
from gemcore.data.schema import Schema
from gemcore.data.summary import Summary
from gemcore.regress.backtest import Backtest
from gemcore.regress.estimate import BIAS
from gemcore.regress.importance import variance_of_category, variance_of_number
from gemcore.regress.memory.basis import Roles
from gemcore.regress.memory.dynamics import Dynamics
from gemcore.regress.memory.long_memory import LongMemory
from gemcore.regress.noise_map import NORMAL_90
from gemcore.regress.precedent import TAILS, shares_of_context, usual_ranges
from gemcore.regress.process import Process

_POINTS, _ROWS = 25, 512


@dataclass(frozen=True, eq=False)
class Effect:
    """What the outcome does, once it has settled, if one input moves and the others stay.

    Attributes
    ----------
    values
        Points along the input's logged range, or its categories.
    present
        Its last logged value. The other inputs are at theirs.
    change, low, high
        The outcome at each of `values` less that at `present`, and a 90% band.
    rows
        The share of the logged rows that lie nearest to each value.
    supported
        Whether each value has been logged with the other inputs much as they are now.
    dead_time, time_constant
        In rows: how long the input takes to begin to act, and then to have 63% of its effect.
    follows_context
        For a setting, the share of its variance that the context accounts for.
    """

    values: NDArray[Any] = field(repr=False)
    present: Any
    change: Floats = field(repr=False)
    low: Floats = field(repr=False)
    high: Floats = field(repr=False)
    rows: Floats = field(repr=False)
    supported: Bools = field(repr=False)
    dead_time: float
    time_constant: float
    follows_context: float

    def at(self, value: Any) -> float:
        """The change at one value of the input. Beyond the curve, it is that at the nearer end."""
        if self.values.dtype == object:
            return float(self.change[self.values.tolist().index(value)])
        return float(np.interp(value, self.values, self.change))


@dataclass(frozen=True, eq=False)
class Explanation:
    """What a model has learned.

    Attributes
    ----------
    importance
        Each input's share of what the model explains, largest first. The shares add up to 1.
    effects
        Each input's `Effect`.
    dead_time, time_constant
        In rows, of the most important setting; or input, if there are no settings.
    backtest
        The `actual`, `predicted` and `naive` outcomes of the latest rows.
    skill
        1 less the model's mean absolute error over the naive forecast's: 1 is perfect, and 0 no
        better than naive. It is NaN with under 20 rows.
    """

    importance: dict[Hashable, float]
    effects: dict[Hashable, Effect] = field(repr=False)
    dead_time: float
    time_constant: float
    skill: float
    backtest: Backtest = field(repr=False)
    _inputs: Mapping[Hashable, Input] = field(repr=False)
    _rows: Floats = field(repr=False)
    _point: Floats = field(repr=False)

    def usual_ranges(self, changes: Mapping[Any, Any]) -> dict[Hashable, tuple[float, float]]:
        """Each numeric input's logged range, given the others at the last row but for `changes`."""
        point = self._point.copy()
        for name, value in changes.items():
            columns, categories, scale = self._inputs[name]
            if categories:
                point[columns] = [value == category for category in categories]
            else:
                point[columns] = scale.forward(np.array(value)) if scale else value
        ranges, found = usual_ranges(self._rows, point), {}
        for name, ((at, *_), categories, scale) in self._inputs.items():
            if not categories:
                low, high = (scale.back(ranges[:, at]) if scale else ranges[:, at]).tolist()
                found[name] = low, high
        return found


class Input(NamedTuple):
    """One of the user's columns, and where it is among the model's."""

    columns: list[int]
    categories: list[Hashable] | None = None
    scale: Scale | None = None

    @classmethod
    def all_of(cls, schema: Schema, scales: Mapping[int, Scale]) -> dict[Hashable, Input]:
        return {
            name: cls(
                schema.inputs_of(name), list(schema.levels.get(name, ())) or None, scales.get(at)
            )
            for name, at in schema.inputs.items()
        }


class Fit(NamedTuple):
    """What is needed of a model. All is in the model's units."""

    predict: Callable[[Floats], Floats]
    covariance: Callable[[Floats], Floats]
    rows: Floats
    """A few hundred inputs that speak for the present."""
    is_setting: Bools
    dynamics: Dynamics

    @classmethod
    def of_process(cls, process: Process, roles: Roles) -> Fit:
        own, memories = process.objective, process.memories
        dynamics = memories[0].filters.dynamics if memories else Dynamics.stated(roles)
        return cls(own.predict, own.covariance, own.rows()[0], roles.is_setting, dynamics)

    @classmethod
    def of_memory(cls, memory: LongMemory) -> Fit:
        """It must be fitted."""
        own, x = memory.predictor, memory.window.x
        rows, is_setting = x[:: -1 - len(x) // _ROWS].copy(), memory.roles.is_setting
        settled = own.function().__call__
        return cls(settled, own.covariance, rows, is_setting, memory.filters.dynamics)


def explain(
    fit: Fit, inputs: Mapping[Hashable, Input], point: Floats, test: Backtest, sign: int = 1
) -> Explanation:
    """About `point`, a row in the model's units. The user's outcome is the model's times `sign`."""
    means, is_setting = Summary.of(fit.rows).mean, fit.is_setting
    x, point = (np.where(np.isnan(each), means, each) for each in (fit.rows, point))
    (lowest, highest), followed = usual_ranges(x, point), shares_of_context(x, is_setting)
    effects, variances = {}, {}
    for name, own in inputs.items():
        at = own.columns[0]
        if own.categories:
            variances[name] = variance_of_category(fit.predict, x, own.columns)
            curve = _across_categories(x, point, own)
        else:
            variances[name] = variance_of_number(fit.predict, x, at)
            curve = _along_range(x, point, own, lowest[at], highest[at])
        change, error = _changes(fit, point, own.columns, curve.inputs)
        effects[name] = Effect(
            curve.values,
            curve.present,
            sign * change,
            sign * change - NORMAL_90 * error,
            sign * change + NORMAL_90 * error,
            curve.rows,
            curve.supported,
            float(fit.dynamics.dead_time[at]),
            float(fit.dynamics.time_constant[at]),
            float(followed[own.columns].mean()),
        )
    ranked, total = sorted(inputs, key=lambda name: -variances[name]), sum(variances.values())
    main = effects[next((n for n in ranked if is_setting[inputs[n].columns[0]]), ranked[0])]
    importance = {name: variances[name] / total if total else 1 / len(ranked) for name in ranked}
    return Explanation(
        importance, effects, main.dead_time, main.time_constant, test.skill, test, inputs, x, point
    )


class _Curve(NamedTuple):
    inputs: Floats
    """What the input's columns hold at each point."""
    values: NDArray[Any]
    present: Any
    rows: Floats
    supported: Bools


def _across_categories(x: Floats, point: Floats, own: Input) -> _Curve:
    values, rows = np.fromiter(own.categories or (), object), x[:, own.columns].mean(axis=0)
    return _Curve(np.eye(len(values)), values, values[point[own.columns].argmax()], rows, rows > 0)


def _along_range(x: Floats, point: Floats, own: Input, lowest: float, highest: float) -> _Curve:
    logged, present = x[:, own.columns[0]], point[own.columns[0]]
    grid = np.unique(np.append(logged, present))
    if len(grid) > _POINTS:
        low, high = np.quantile(logged, TAILS, method="nearest")
        grid = np.linspace(min(low, present), max(high, present), _POINTS)
    middles = (grid[1:] + grid[:-1]) / 2
    rows = np.bincount(middles.searchsorted(logged), minlength=len(grid)) / len(logged)
    first, last = middles.searchsorted([min(lowest, present), max(highest, present)])
    places, shown = np.arange(len(grid)), np.append(grid, present)
    shown = own.scale.back(shown) if own.scale else shown
    supported = (first <= places) & (places <= last)
    return _Curve(grid[:, None], shown[:-1], float(shown[-1]), rows, supported)


def _changes(fit: Fit, point: Floats, columns: list[int], values: Floats) -> tuple[Floats, Floats]:
    """In the outcome, as `columns` go from `point` to each of `values`; and their errors."""
    points = np.tile(point, (1 + len(values), 1))
    points[1:, columns] = values
    predicted, covariance = fit.predict(points), fit.covariance(points)
    change = predicted[1:] - predicted[0]
    variance = covariance.diagonal()[1:] + covariance[0, 0] - 2 * covariance[0, 1:]
    return change, np.hypot(np.sqrt(variance.clip(0)), BIAS * change)
