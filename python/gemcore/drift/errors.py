"""The first stage of drift detection: has the error rate risen?"""

import math

import numpy as np
from numpy.typing import ArrayLike

from gemcore.checkpoint import Saveable, stored
from gemcore.checks import as_floats, check_number

_BASELINE_WINDOWS = 20  # the baseline's memory
_RUNS = 10  # parts of a window, whose means show how errors cluster


@stored("drift.ErrorDrift")
class ErrorDrift(Saveable):
    """Compares each window's mean error with the baseline since the last alarm.

    Only a rise counts. After an alarm, the next window starts a new baseline, so that one change
    gives one alarm.

    Parameters
    ----------
    threshold : float
        The relative rise that counts as drift. The DGOA paper uses 0.1.
    sigmas : float
        The standard errors that the rise must also exceed. They allow for errors that come in
        runs, and for the differences among the baseline's windows. The paper has no such test.
    """

    threshold: float
    sigmas: float
    _windows: int
    _baseline: float
    _within: float
    _between: float

    def __init__(self, threshold: float = 0.1, sigmas: float = 0.0) -> None:
        self.threshold = check_number("threshold", threshold, 0)
        self.sigmas = check_number("sigmas", sigmas, 0)
        self._windows, self._baseline, self._within, self._between = 0, 0.0, 0.0, 0.0

    def update(self, errors: ArrayLike) -> float:
        """Take a window's errors, such as 1 for a wrong label and 0 for a right one.

        Returns
        -------
        float
            0 without drift; else the share of the window's error that is new, up to 1.
        """
        values = as_floats("errors", errors)
        if values.ndim != 1 or not len(values) or not values.min() >= 0:
            raise ValueError("errors must be a flat list of numbers, none negative or missing")
        level, within = _mean_and_its_variance(values)
        rise = level - self._baseline
        if self._windows and rise > max(self.threshold * self._baseline, self._noise(within)):
            self._windows = 0
            return rise / level
        if -rise > self._noise(within) > 0:
            self._windows = 0  # the learner has improved, so the old level is no baseline
        self._windows = min(self._windows + 1, _BASELINE_WINDOWS)
        share = 1 / self._windows
        self._baseline += share * rise
        self._within += share * (within - self._within)
        self._between = (1 - share) * (self._between + share * rise**2)
        return 0.0

    def _noise(self, within: float) -> float:
        """How far a window's mean may stray from the baseline by chance."""
        variance = max((within + self._within) / 2, self._between)
        return self.sigmas * math.sqrt(variance * (1 + 1 / max(self._windows, 1)))


def _mean_and_its_variance(values: np.ndarray) -> tuple[float, float]:
    count, runs = len(values), min(_RUNS, len(values))
    mean = float(values.sum()) / count
    independent = (float(values @ values) / count - mean**2) / count
    offsets = values[: count - count % runs].reshape(runs, -1).sum(axis=1) / (count // runs) - mean
    return mean, max(independent, float(offsets @ offsets) / max(runs * (runs - 1), 1))
