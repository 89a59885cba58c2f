"""The second stage of drift detection: have the inputs changed?"""

import numpy as np
from numpy.typing import ArrayLike

from gemcore.checkpoint import Fields, Saveable, State
from gemcore.checks import Floats, as_floats, check_number

_TAIL = 0.02
_LEAST_VALUES = 30  # that a column needs in both windows to be compared


class InputDrift(Saveable):
    """Compares each window's columns with those of a reference window. It needs no labels.

    The divergence is the largest Hellinger distance between a column's two normal fits. It runs
    from 0 to 1 and has no units. The window after an alarm becomes the reference.

    Parameters
    ----------
    tolerance : float
        The divergence that counts as drift. A shift of one standard deviation gives 0.34.
    """

    tolerance: float
    _reference: Floats | None

    def __init__(self, tolerance: float = 0.3) -> None:
        self.tolerance = check_number("tolerance", tolerance, 0, 1)
        self._reference = None

    def update(self, X: ArrayLike) -> float:
        """Take a window of rows, in which NaN is missing. Gives 0, or the divergence on drift."""
        rows = as_floats("X", X)
        if rows.ndim != 2 or not len(rows):
            raise ValueError(f"X has shape {rows.shape}; it must be rows of columns")
        with self._lock:
            return self._test(_moments(rows))

    def _state(self) -> State:
        return State({"tolerance": self.tolerance}, {"reference": self._reference})

    def _resume(self, config: Fields, knowledge: Fields, cache: Fields | None) -> None:
        InputDrift.__init__(self, **config.tree)
        if knowledge.tree["reference"] is not None:
            self._reference = knowledge.array("reference", 3, None)

    def _test(self, moments: Floats) -> float:
        if self._reference is None or self._reference.shape != moments.shape:
            self._reference = moments
            return 0.0
        divergence = _largest_distance(self._reference, moments)
        if divergence <= self.tolerance:
            return 0.0
        self._reference = None
        return divergence


def _moments(rows: Floats) -> Floats:
    """Each column's count, mean and variance, with its most extreme values pulled in."""
    counts = np.count_nonzero(~np.isnan(rows), axis=0)
    tails = (_TAIL * counts).astype(np.int64)
    low, high = np.take_along_axis(np.sort(rows, axis=0), np.array([tails, counts - 1 - tails]), 0)
    tame, sizes = rows.clip(low, high).clip(-1e150, 1e150), np.maximum(counts, 1)
    means = np.nansum(tame, axis=0) / sizes
    return np.array([counts, means, np.nansum((tame - means) ** 2, axis=0) / sizes])


def _largest_distance(first: Floats, second: Floats) -> float:
    known = np.minimum(first[0], second[0]) >= _LEAST_VALUES
    (_, mean_a, variance_a), (_, mean_b, variance_b) = first[:, known], second[:, known]
    # The floor lets a column be constant, in one window or in both.
    floor = 0.01 * (variance_a + variance_b + (mean_a - mean_b) ** 2) + 1e-300
    variance_a, variance_b = variance_a + floor, variance_b + floor
    total = variance_a + variance_b
    overlap = np.sqrt(2 * np.sqrt(variance_a) * np.sqrt(variance_b) / total)
    overlap *= np.exp(-((mean_a - mean_b) ** 2) / (4 * total))
    return float(np.sqrt(1 - overlap.min(initial=1.0)))
