"""What a move is worth, how sure that is, and whether the evidence justifies making it."""

import math
from typing import Literal, NamedTuple

import numpy as np

from gemcore.checks import Floats
from gemcore.regress.estimate import Estimate
from gemcore.regress.noise_map import NORMAL_90

# A search goes where the model errs in its favour, and no basis has the true shape. This share of
# a promised gain is added to its standard error, and the interval reaches lower than higher.
_BIAS = 0.15


class Gain(NamedTuple):
    value: float
    interval: tuple[float, float]
    verdict: Literal["move", "hold"]

    @classmethod
    def of(cls, estimate: Estimate, best: Floats, current: Floats, free: int) -> "Gain":
        """Of `best` over `current`, where a search chose the values of so many `free` settings."""
        points = np.array([best, current])
        new, old = estimate.predict(points).tolist()
        (a, shared), (_, b) = estimate.covariance(points).tolist()
        value, error = old - new, math.sqrt(max(a + b - 2 * shared, 0))
        # The best of many points always looks good. Scheffé's bound holds for them all at once.
        is_proven = (
            value > error * math.sqrt(_chi_square_95(max(free, 1))) and estimate.has_enough_rows
        )
        reach = NORMAL_90 * math.hypot(error, _BIAS * value)
        lowest, highest = estimate.plausible
        interval = max(value - reach, old - highest), min(value + reach, old - lowest)
        return cls(value, interval, "move" if is_proven else "hold")


NO_GAIN = Gain(0.0, (0.0, 0.0), "hold")


def _chi_square_95(freedom: int) -> float:
    """By Wilson and Hilferty's approximation."""
    return float(freedom * (1 - 2 / (9 * freedom) + NORMAL_90 * math.sqrt(2 / (9 * freedom))) ** 3)
