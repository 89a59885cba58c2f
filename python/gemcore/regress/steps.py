"""Cuts the rows of one call into the steps that are tested and then learned."""

from collections.abc import Callable, Iterator

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats
from gemcore.data.observations import without_outliers
from gemcore.regress.archive import REGIME_ROWS
from gemcore.regress.models.rbf import rough_network
from gemcore.regress.parameters import GemParameters
from gemcore.regress.regimes import RegimeTracker

_LEAST_STEP_ROWS = 50
_SKIMMED_ROWS = 10_000  # at one look
# A model of so many rows can test a step of any length.
_MATURE_ROWS = 200
_ROUGH_ROWS = 128
_BREAK = 4.0  # a z-score


def steps(
    tracker: RegimeTracker, x: Floats, targets: Floats, is_idle: Callable[[], bool]
) -> Iterator[slice]:
    """The tracker must absorb each step before the next is asked for.

    Between steps it passes over rows that hold nothing new, though never the newest REGIME_ROWS.
    While it `is_idle`, since the long memory answers and watches for changes, it passes over all.
    """
    done, older = 0, len(x) - REGIME_ROWS
    while done < len(x):
        held = len(tracker.rows)
        if held >= _MATURE_ROWS and done + REGIME_ROWS < older and is_idle():
            tracker.leave_out(older - done)
            done = older
        elif held >= _MATURE_ROWS and done < older:
            ahead = slice(done, min(done + _SKIMMED_ROWS, older))
            done += tracker.pass_over(x[ahead], targets[ahead])
            if done == ahead.stop < older:
                continue
        size = min(REGIME_ROWS if held >= _MATURE_ROWS else held, len(x) - done)
        # The tracker finds one change in a step, so a step must not run on into another.
        for y in targets.T:
            if size > _LEAST_STEP_ROWS:
                size = _alike_rows(x[done : done + size], y[done : done + size], tracker.parameters)
        size = max(size, _LEAST_STEP_ROWS)
        yield slice(done, done + size)
        done += size


def _alike_rows(x: Floats, y: Floats, parameters: GemParameters) -> int:
    """How many of the first rows one rough model accounts for equally well."""
    kept = np.flatnonzero(without_outliers(y))
    if len(kept) < _LEAST_STEP_ROWS:
        return len(y)
    points, values, stride = x.take(kept, 0), y[kept], len(kept) // _ROUGH_ROWS | 1
    network = rough_network(points[::stride], values[::stride], parameters, seed=0)
    alike = core.first_break(values - network(points), points, _BREAK)
    return len(y) if alike == len(kept) else int(kept[alike])
