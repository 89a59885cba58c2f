"""What the columns of some rows look like."""

from typing import NamedTuple

from gemcore._native import core
from gemcore.checks import Floats


class Summary(NamedTuple):
    """By column, ignoring NaN. One with no value has NaN for its extremes and 0 for the rest."""

    low: Floats
    high: Floats
    mean: Floats
    spread: Floats
    """The standard deviation; 0 if it is only rounding."""
    present: Floats
    """The number of values."""
    inverse_spread: Floats
    """0 for a constant column."""

    @classmethod
    def of(cls, x: Floats) -> Summary:
        rows = core.summarise_columns(x)
        return cls(rows[0], rows[1], rows[2], rows[3], rows[4], rows[5])
