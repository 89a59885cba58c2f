"""What `tell` and `recommend` return."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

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
        The number of rows left out because `y` was missing.
    imputed
        The number of missing settings and context values that were filled in.
    """

    drifted: bool
    severity: float
    regime: int
    recalled: bool
    skipped: int
    imputed: int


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
    """

    x: NDArray[Any]
    settings: dict[Hashable, Any]
    predicted: float
    std: float
    regime: int
    outcomes: dict[Hashable, float]
    trace: NDArray[Any] = field(repr=False)
