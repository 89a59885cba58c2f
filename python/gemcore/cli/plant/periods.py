"""The stretches of a stream between two drifts, and how each differs from the one before."""

import math
from dataclasses import dataclass, field

import numpy as np

from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats
from gemcore.cli.job import stored_rows
from gemcore.data.observations import without_outliers
from gemcore.optimize import Update
from gemcore.tables import Rows

_MOST_PERIODS, _SAMPLE_ROWS = 13, 256
_ROWS_PER_TERM, _LEAST_ROWS = 4, 10


@dataclass
class Period:
    regime: int
    start: int
    """How many of the stream's rows came before it."""
    sample: Rows
    """Every `stride`-th of its rows."""
    stride: int = 1
    recalled: bool = False

    def numbers(self, name: str) -> Floats:
        """A column's sampled values; none if it holds categories."""
        values = self.sample[name]
        return np.empty(0) if values.dtype == object else values[~np.isnan(values)]


@dataclass
class Periods:
    """The latest ones, oldest first."""

    kept: list[Period] = field(default_factory=list)

    @classmethod
    def resumed(cls, state: Fields | None) -> Periods:
        periods = cls()
        for part in state.parts("kept") if state else ():
            stored_rows(part, "sample")
            part.integer("stride", 1)
            periods.kept.append(part.record(Period))
        return periods

    def state(self) -> Tree:
        return {"kept": [dict(vars(period)) for period in self.kept]}

    def add(self, start: int, batch: Rows, update: Update) -> None:
        """A batch in which drift was found may hold rows of both sides, and is not sampled."""
        if update.drifted or not self.kept:
            empty = {name: values[:0].copy() for name, values in batch.items()}
            self.kept = [*self.kept[1 - _MOST_PERIODS :], Period(update.regime, start, empty)]
        own = self.kept[-1]
        own.recalled = update.recalled or (own.recalled and update.regime == own.regime)
        own.regime = update.regime
        first = (own.start - start) % own.stride
        if update.drifted or first >= len(next(iter(batch.values()))):
            return
        own.sample = {
            name: np.concatenate([own.sample[name], values[first :: own.stride]])
            for name, values in batch.items()
        }
        while len(next(iter(own.sample.values()))) > _SAMPLE_ROWS:
            own.sample = {name: values[::2].copy() for name, values in own.sample.items()}
            own.stride *= 2


def shift_at_like_inputs(before: Period, after: Period, outcome: str) -> tuple[float, float]:
    """In the outcome, by analysis of covariance; and its standard error. NaN if rows are few."""
    rows = {name: np.append(before.sample[name], after.sample[name]) for name in after.sample}
    y = rows.pop(outcome)
    is_after, usable = np.arange(len(y)) >= len(before.sample[outcome]), ~np.isnan(y)
    numbers = [v for v in rows.values() if v.dtype != object and not np.isnan(v).all()]
    for values in [y, *numbers]:
        for side in (is_after, ~is_after):
            (places,) = (side & usable).nonzero()
            if len(places) < _LEAST_ROWS:
                return math.nan, math.nan
            usable[places] = without_outliers(values[places]) & ~np.isnan(values[places])
    terms = [np.ones(usable.sum())]
    for values in numbers:
        u = (values[usable] - values[usable].mean()) / (values[usable].std() or 1)
        terms += [u, u**2]
    for values in (v[usable] for v in rows.values() if v.dtype == object):
        terms += [values == level for level in dict.fromkeys(values)]
    if usable.sum() < _ROWS_PER_TERM * len(terms):
        return math.nan, math.nan
    design, both = np.column_stack(terms), np.column_stack([is_after, y])[usable]
    side, left = (both - design @ np.linalg.lstsq(design, both, rcond=None)[0]).T
    if (contrast := side @ side) < 1:  # the two have no conditions in common
        return math.nan, math.nan
    errors = left - (shift := side @ left / contrast) * side
    lingering = np.clip(errors[1:] @ errors[:-1] / (errors @ errors or 1), 0, 0.95)
    variance = errors @ errors / (len(errors) - len(terms)) / contrast
    return float(shift), math.sqrt(variance * (1 + lingering) / (1 - lingering))
