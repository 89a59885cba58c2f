"""How well the method forecasts the latest rows, when it learns them again from nothing.

The errors that a model keeps of itself depend on how its rows were cut into calls. These do not.
"""

import math
from typing import NamedTuple

import numpy as np

from gemcore.checks import Floats
from gemcore.data.observations import Log
from gemcore.regress.estimate import Estimate
from gemcore.regress.process import Process, Setup

_BATCHES, _LONGEST_BATCH = 20, 50
_LEAST_ROWS = 10  # with an outcome, both to learn from and to test


class Backtest(NamedTuple):
    """The latest rows, oldest first, each forecast before its batch of `horizon` was learned."""

    actual: Floats
    predicted: Floats
    naive: Floats
    """The last reading before the batch, or the mean of all before it: whichever did better."""
    horizon: int

    @classmethod
    def of(cls, actual: Floats, predicted: Floats, naive: list[Floats], horizon: int) -> Backtest:
        return cls(actual, predicted, min(naive, key=lambda own: _mean_size(actual - own)), horizon)

    @property
    def error(self) -> float:
        """The mean absolute error."""
        return _mean_size(self.actual - self.predicted)

    @property
    def naive_error(self) -> float:
        return _mean_size(self.actual - self.naive)

    @property
    def skill(self) -> float:
        """The share of the naive error that is removed. NaN if there are too few rows to tell."""
        return 1 - self.error / self.naive_error if self.naive_error > 0 else math.nan


NO_BACKTEST = Backtest(np.empty(0), np.empty(0), np.empty(0), 0)


def latest_rows(process: Process) -> Log:
    """Those that the model still holds in their order, with its first target alone."""
    if process.memories:
        window = process.memories[0].window
        return Log(window.x, window.y[:, None], window.time)
    log = process.tracker.rows.as_log()
    return log._replace(targets=log.targets[:, :1].copy())


def backtest(process: Process, setup: Setup, sign: int = 1) -> Backtest:
    """On at most the later half of the rows. The user's outcomes are the model's times `sign`."""
    log = latest_rows(process)
    y = log.targets[:, 0]
    (known,) = (~np.isnan(y)).nonzero()
    if len(known) < 2 * _LEAST_ROWS:
        return NO_BACKTEST
    horizon = min(math.ceil(len(known) / 2 / _BATCHES), _LONGEST_BATCH)
    counts = range(max(len(known) // 2, len(known) - _BATCHES * horizon), len(known), horizon)
    # A batch begins just after a reading, so that sparse outcomes leave none empty.
    starts = [int(known[count - 1]) + 1 for count in counts]
    fresh, learned, parts = process.blank(), 0, []
    for count, start, stop in zip(counts, starts, [*starts[1:], len(y)], strict=True):
        fresh.learn(log.part(slice(learned, start)), setup)
        predicted, learned = _forecast(fresh.objective, log.part(slice(start, stop))), start
        parts.append(np.broadcast_arrays(predicted, y[start - 1], y[known[:count]].mean()))
    actual, (predicted, *naive) = sign * y[starts[0] :], sign * np.hstack(parts)
    return Backtest.of(actual, predicted, naive, horizon)


def _forecast(estimate: Estimate, rows: Log) -> Floats:
    if not (memory := estimate.leader):
        return estimate.predict(rows.x)
    transient = memory.predictor.forecast(memory.window, rows.x, rows.time)
    transient -= memory.predictor.function()(rows.x)
    return np.asarray(estimate.predict(rows.x) + transient).clip(*estimate.plausible)


def _mean_size(errors: Floats) -> float:
    sizes = np.abs(errors[~np.isnan(errors)])
    return float(sizes.mean()) if len(sizes) else math.nan
