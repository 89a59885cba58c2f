"""How often a long memory does the work that costs more than adding rows to its sums."""

import enum
from typing import NamedTuple


class Care(enum.Enum):
    """The most that it does with some rows."""

    SUMS = enum.auto()
    TUNING = enum.auto()  # of the noise; and tests for a change
    TIMING = enum.auto()  # and searches for dead times, with rests while they show no news
    SEARCH = enum.auto()  # at every tuning


class Schedule(NamedTuple):
    care: Care = Care.TIMING
    rows_per_fit: int = 200
    """While it is young."""
    tuning_gaps: tuple[float, float] = 1.0, 0.3
    """As shares of the rows so far: if they are independent, and if they are in time."""
    longest_tuning_gap: int = 65_536
    weighing_gap: float = 0.5
    """As a share of the rows since the change."""
    is_prompt: bool = True
    """Whether a far wider range, a change, or late news of one brings the next tuning forward."""
