"""The second stage of drift detection: have the inputs changed?"""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from gemcore.checkpoint import Fields, Saveable, State
from gemcore.checks import Floats, as_floats, check_number
from gemcore.data.frames import named_columns

_TAIL = 0.02
_LEAST_VALUES = 30  # that a column needs in both windows to be compared
_ROUNDING = 1e-12  # relative
_FLAG_SHARE = 0.1  # a column in which fewer values differ from the median is a flag
_DEAD_SHARE = 0.02  # of the rows: a column with fewer values, which had them in half, has died
_CHANCE = 1e-4  # of an alarm from a window's sampling error alone

# The rows of a summary, which has a column for each column.
_COUNT, _MEAN, _VARIANCE, _MEDIAN, _OFF_MEDIAN, _PRESENT = range(_STATISTICS := 6)


class InputDrift(Saveable):
    """Compares each window's columns with those of a reference window. It needs no labels.

    The divergence is the largest Hellinger distance between a column's two normal fits, or between
    a flag's two rates. It runs from 0 to 1 and has no units; a column that stops having values
    gives 1. A distance that windows so small could show by chance does not count. The window after
    an alarm becomes the reference, and a column with few values there waits for a better one.

    Parameters
    ----------
    tolerance : float
        The divergence that counts as drift. A shift of one standard deviation gives 0.34.

    Attributes
    ----------
    columns : list
        The names or positions of the columns that moved in the last window, furthest first.
    """

    tolerance: float
    columns: list[Hashable]
    _names: list[Hashable]
    _reference: Floats

    def __init__(self, tolerance: float = 0.3) -> None:
        self.tolerance = check_number("tolerance", tolerance, 0, 1)
        self.columns, self._names, self._reference = [], [], np.zeros((_STATISTICS, 0))

    def update(self, X: Any) -> float:
        """Take a window of rows, in which NaN is missing. Gives 0, or the divergence on drift.

        Named columns are matched by name, and others by position.
        """
        if named := named_columns("X", X):
            rows = np.column_stack([as_floats("X", s.values, [name]) for name, s in named.items()])
        else:
            rows = as_floats("X", X)
        if rows.ndim != 2 or not len(rows):
            raise ValueError(f"X has shape {rows.shape}; it must be rows of columns")
        with self._lock:
            return self._test(list(named or range(rows.shape[1])), _summary(rows))

    def _state(self) -> State:
        known = {"reference": self._reference, "names": self._names, "columns": self.columns}
        return State({"tolerance": self.tolerance}, known)

    def _resume(self, config: Fields, knowledge: Fields, cache: Fields | None) -> None:
        InputDrift.__init__(self, **config.tree)
        if "names" in knowledge.tree:
            self._names, self.columns = (knowledge.value(n, list) for n in ("names", "columns"))
            self._reference = knowledge.array("reference", _STATISTICS, len(self._names))
        elif knowledge.tree["reference"] is not None:  # format 1 has only the moments
            moments = knowledge.array("reference", 3, None)
            self._names = list(range(moments.shape[1]))
            self._reference = np.pad(
                moments, [(0, _STATISTICS - 3), (0, 0)], constant_values=np.nan
            )

    def _test(self, names: list[Hashable], summary: Floats) -> float:
        places = {name: at for at, name in enumerate(self._names)}
        if len(names) == len(places) and places.keys().isdisjoint(names):
            places = {name: at for at, name in enumerate(names)}  # only one side has names
        blank = np.pad(self._reference, [(0, 0), (0, 1)])
        reference = blank[:, [places.get(name, -1) for name in names]]
        distances = _distances(reference, summary)
        moved = np.count_nonzero(distances > self.tolerance)
        self.columns = [names[at] for at in (-distances).argsort(kind="stable")[:moved]]
        if moved:
            self._names, self._reference = [], summary[:, :0]
            return float(distances.max())
        is_poor = (reference[_COUNT] < _LEAST_VALUES) | (2 * reference[_COUNT] < summary[_COUNT])
        self._names, self._reference = names, np.where(is_poor, summary, reference)
        return 0.0


def _summary(rows: Floats) -> Floats:
    """The mean and the variance are of each column with its most extreme values pulled in."""
    counts = np.count_nonzero(~np.isnan(rows), axis=0)
    tails, rows = (_TAIL * counts).astype(np.int64), rows.clip(-1e150, 1e150)
    ranks = np.array([tails, counts // 2, counts - 1 - tails])
    low, median, high = np.take_along_axis(np.sort(rows, axis=0), ranks, 0)
    tame, sizes = rows.clip(low, high), np.maximum(counts, 1)
    means = np.nansum(tame, axis=0) / sizes
    variances = np.nansum((tame - means) ** 2, axis=0) / sizes
    off = np.count_nonzero(np.abs(rows - median) > _ROUNDING * np.abs(median), axis=0) / sizes
    return np.array([counts, means, variances, median, off, counts / len(rows)])


def _distances(first: Floats, second: Floats) -> Floats:
    shift, medians = first[_MEAN] - second[_MEAN], first[_MEDIAN] - second[_MEDIAN]
    # The floor lets a column be constant, in one window or in both.
    floor = 0.01 * (first[_VARIANCE] + second[_VARIANCE] + shift**2) + 1e-300
    floor += (_ROUNDING * first[_MEAN]) ** 2
    a, b = first[_VARIANCE] + floor, second[_VARIANCE] + floor
    overlap = np.sqrt(2 * np.sqrt(a) * np.sqrt(b) / (a + b)) * np.exp(-(shift**2) / (4 * (a + b)))
    p, q = first[_OFF_MEDIAN], second[_OFF_MEDIAN]
    is_flag = (np.minimum(p, q) < _FLAG_SHARE) & (abs(medians) <= _ROUNDING * abs(first[_MEDIAN]))
    squares = 1 - np.where(is_flag, np.sqrt(p * q) + np.sqrt((1 - p) * (1 - q)), overlap)
    # Without drift, 8 × rows × distance² is about chi-squared with two degrees of freedom.
    rows = first[_COUNT] * second[_COUNT] / np.maximum(first[_COUNT] + second[_COUNT], 1)
    counts = 4 * rows * squares > math.log(max(len(rows), 1) / _CHANCE)
    counts &= np.minimum(first[_COUNT], second[_COUNT]) >= _LEAST_VALUES
    has_died = (first[_PRESENT] >= 0.5) & (second[_PRESENT] < _DEAD_SHARE)
    has_died &= first[_COUNT] >= _LEAST_VALUES
    return np.asarray(np.where(has_died, 1.0, np.sqrt(np.where(counts, squares, 0))))
