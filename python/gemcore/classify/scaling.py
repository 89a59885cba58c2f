"""Online scaling. A scaler's `table` holds each input's centre, gain and stand-in for NaN."""

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import stored
from gemcore.checks import Floats

_HORIZON = 10_000  # rows that the moments remember
_LEAST_SPREAD = 1e-13  # relative to the mean; below it lies rounding error
_PRESENCE = 2.0  # standard deviations that set a rare value apart from an absent one


@stored("classify.Scaler")
class Scaler:
    """Standardises, or with `min_max` maps the range seen so far onto [0, 1]."""

    min_max: bool
    rows: float
    moments: Floats  # count, mean, variance
    extremes: Floats
    table: Floats

    def __init__(self, min_max: bool) -> None:
        self.min_max, self.rows = min_max, 0.0
        self.moments, self.extremes = np.zeros((3, 0)), np.zeros((2, 0))
        self.table = np.zeros((3, 0))

    def widen(self, values: Floats) -> None:
        """Add inputs, given their first values."""
        self.moments = np.hstack([self.moments, np.zeros((3, len(values)))])
        self.extremes = np.hstack([self.extremes, np.full((2, len(values)), np.nan)])
        self.table = np.hstack([self.table, _flag_table(np.nan_to_num(values))])

    def update(self, rows: Floats, *, afresh: bool) -> None:
        """Take in `rows`; with `afresh`, in place of all earlier ones."""
        retained = 0.0 if afresh else min(1.0, _HORIZON / self.rows)
        self.rows = retained * self.rows + len(rows)
        self._merge(core.robust_moments(rows), retained)
        count, mean, variance = self.moments
        if self.min_max:
            low = self.extremes[0] = np.fmin(self.extremes[0], np.fmin.reduce(rows))
            high = self.extremes[1] = np.fmax(self.extremes[1], np.fmax.reduce(rows))
            centre, spread, fill = low, 2 * (high / 2 - low / 2), mean
        else:
            spread = np.sqrt(variance)
            centre = fill = mean - _PRESENCE * spread * np.maximum(1 - 2 / self.rows * count, 0)
        varies = spread > _LEAST_SPREAD * np.abs(mean) + 1e-300
        self.table = np.array([centre, 1 / np.where(varies, spread, 1), fill])
        if not varies.all():
            self.table = np.where(varies, self.table, _flag_table(mean))

    def _merge(self, new: Floats, retained: float) -> None:
        count, mean, variance = self.moments
        count[:] = retained * count + new[0]
        share = new[0] / np.maximum(count, 1e-300)
        shift = new[1] - mean
        mean[:] = np.where(share == 1, new[1], mean + share * shift)
        variance += share * (new[2] - variance) + (share * shift) * ((1 - share) * shift)


def _flag_table(values: Floats) -> Floats:
    """For inputs that have had one value, as a category's has: 1 if present, 0 if absent."""
    table = np.zeros((3, len(values)))
    np.divide(1, values, out=table[1], where=np.abs(values) > 1e-300)
    return table
