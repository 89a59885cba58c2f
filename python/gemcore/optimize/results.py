"""What `tell` and `recommend` return."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Literal

from numpy.typing import NDArray


@dataclass(frozen=True)
class Update:
    """What a call to `tell` showed.

    Attributes
    ----------
    drifted
        Whether the process changed.
    severity
        From 0 (no change) to 1 (nothing that was known still holds).
    regime
        The number of the present regime. One that comes back has its old number.
    recalled
        Whether these rows showed that an earlier regime has come back.
    skipped
        The number of rows left out because `y` was missing, or for one of the last three reasons.
    imputed
        The number of missing settings and context values that were filled in.
    coded
        The number of values, such as -9999, that were taken as codes for a missing one.
    stopped
        The number of rows left out because the plant stood still.
    frozen
        The number of outcomes left out because their meter had frozen.
    """

    drifted: bool
    severity: float
    regime: int
    recalled: bool
    skipped: int
    imputed: int
    coded: int = 0
    stopped: int = 0
    frozen: int = 0


@dataclass(frozen=True, eq=False)
class Recommendation:
    """The best settings found.

    Attributes
    ----------
    x
        The settings in order: floats, or objects if any setting is categorical.
    settings
        The same by name, or by position if they have no names.
    predicted, std
        The outcome expected there, and the standard deviation of one reading about it.
    regime
        The number of the present regime.
    outcomes
        What is expected of the other logged outcomes there.
    trace
        The best settings after each generation of the search.
    gain, gain_interval
        How much better `x` is than the current settings, once the process has settled, and the
        (low, high) range that holds the true gain nine times in ten.
    verdict
        "move" if the evidence justifies going to `x`, or if the current settings are not allowed.
    hold_rows
        For how many rows to keep to `x`, so that the process settles and gives a reading of it.
    current
        The settings that the gain is measured from, by name. One that is unknown is None.
    unfamiliar_context
        The columns of the context that lie far outside all logged rows, where advice is a guess.
    """

    x: NDArray[Any]
    settings: dict[Hashable, Any]
    predicted: float
    std: float
    regime: int
    outcomes: dict[Hashable, float]
    trace: NDArray[Any] = field(repr=False)
    gain: float = math.nan
    gain_interval: tuple[float, float] = (math.nan, math.nan)
    verdict: Literal["move", "hold"] = "hold"
    hold_rows: int = 1
    current: dict[Hashable, Any] = field(default_factory=dict)
    unfamiliar_context: list[Hashable] = field(default_factory=list)
