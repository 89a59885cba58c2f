"""Numbers and lists as a reader wants them: with no more digits than the evidence supports."""

import math
from collections.abc import Sequence
from typing import Any

from gemcore.cli.console import counted

_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))


def rounded(value: Any, margin: float = 0.0) -> str:
    """To the first digit of `margin`, or its second after a 1 or 2; else to three digits."""
    if value is None or value != value:
        return "unknown"
    if not isinstance(value, float):
        return str(value)
    unit = margin / 3 if 0 < margin < math.inf else abs(value) / 100
    if not 0 < unit < math.inf:
        return f"{value:g}"
    places = -math.floor(math.log10(unit))
    value = round(value, places) + 0.0  # never "-0"
    if places > 7 or abs(value) >= 1e13:
        return f"{value:.{max(math.floor(math.log10(abs(value) or unit)) + places + 1, 1)}g}"
    return f"{value:,.{max(places, 0)}f}"


def with_range(value: float, low: float, high: float) -> str:
    """Such as "17 (90% range 10 to 23)"."""
    margin = (high - low) / 2
    return f"{rounded(value, margin)} (90% range {rounded(low, margin)} to {rounded(high, margin)})"


def percent(share: float, places: int = 1) -> str:
    """Never 0% or 100% by rounding alone."""
    if math.isnan(share):
        return "-"
    while places < 4 and 0 < share < 1 and round(100 * share, places) in (0, 100):
        places += 1
    return f"{share:.{places}%}"


def joined(parts: Sequence[str], most: int = 6) -> str:
    """Such as "a, b and c"."""
    if len(parts) > most:
        parts = [*parts[: most - 1], f"{len(parts) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def duration(seconds: float) -> str:
    noun, size = next((unit for unit in _UNITS if seconds >= 2 * unit[1]), _UNITS[-1])
    return counted(max(round(seconds / size), 1), noun)
