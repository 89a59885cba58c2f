"""What a move is worth, how sure that is, and whether the evidence justifies making it."""

import math
from typing import Literal, NamedTuple

import numpy as np

from gemcore.checks import Floats
from gemcore.regress.estimate import BIAS, Estimate
from gemcore.regress.noise_map import NORMAL_90

_NORMAL_80, _NORMAL_95 = 0.842, NORMAL_90  # one-sided


class Gain(NamedTuple):
    value: float
    interval: tuple[float, float]
    verdict: Literal["move", "hold"]

    @classmethod
    def of(cls, estimate: Estimate, best: Floats, current: Floats, free: int) -> Gain:
        """Of `best` over `current`, where a search chose the values of so many `free` settings."""
        points = np.array([best, current])
        new, old = estimate.predict(points).tolist()
        (a, shared), (_, b) = estimate.covariance(points).tolist()
        value, error = old - new, math.sqrt(max(a + b - 2 * shared, 0))
        # The best of many points always looks good. Scheffé's bound holds for them all at once.
        is_proven = value > error * _scheffe(free, _NORMAL_95) and estimate.has_enough_rows
        # The bias is a factor, so there is more room above the gain than below it.
        below, above = (
            math.hypot(z * error, value * math.expm1(side * NORMAL_90 * BIAS))
            for z, side in ((_scheffe(free, _NORMAL_80), -1), (NORMAL_90, 1))
        )
        lowest, highest = estimate.plausible
        interval = max(value - below, old - highest), min(value + above, old - lowest)
        return cls(value, interval, "move" if is_proven else "hold")


NO_GAIN = Gain(0.0, (0.0, 0.0), "hold")
UNKNOWN_GAIN = Gain(math.nan, (math.nan, math.nan), "hold")


def _scheffe(freedom: int, z: float) -> float:
    """The root of a chi-square's quantile with this normal score, by Wilson and Hilferty."""
    spread = 2 / (9 * freedom)
    return max(math.sqrt(freedom * (1 - spread + z * math.sqrt(spread)) ** 3), NORMAL_90)
