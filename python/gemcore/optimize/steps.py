"""Cuts the rows of one call into the steps that are tested and then learned."""

from collections.abc import Iterator

from gemcore.checks import Floats
from gemcore.optimize.archive import REGIME_ROWS
from gemcore.optimize.tracker import Tracker

_LEAST_STEP_ROWS = 50
_SKIMMED_ROWS = 10_000  # at one look
# A model of so many rows can test a step of any length.
_MATURE_ROWS = 200


def steps(tracker: Tracker, x: Floats, targets: Floats) -> Iterator[slice]:
    """The tracker must absorb each step before the next is asked for.

    Between steps it passes over rows that hold nothing new, though never the newest REGIME_ROWS.
    """
    done, older = 0, len(x) - REGIME_ROWS
    while done < len(x):
        held = len(tracker.rows)
        if held >= _MATURE_ROWS and done < older:
            ahead = slice(done, min(done + _SKIMMED_ROWS, older))
            done += tracker.pass_over(x[ahead], targets[ahead])
            if done == ahead.stop < older:
                continue
        size = REGIME_ROWS if held >= _MATURE_ROWS else max(held, _LEAST_STEP_ROWS)
        yield slice(done, done + size)
        done += size
