"""The scale on which the model sees a column: its own, its steps, or a logarithm."""

from typing import NamedTuple

import numpy as np

from gemcore.checks import Floats

_DECADES = 100  # the ratio of a column's large values to its small ones, from which it is skewed
_LEAST_ROWS = 20


class Scale(NamedTuple):
    """A value x is seen as (x - origin) / unit, or as the inverse sinh of that if `is_log`.

    That is a logarithm for all but the smallest values, and still holds 0 and negative ones.
    """

    origin: float = 0.0
    unit: float = 1.0
    is_log: bool = False

    @classmethod
    def logarithmic(cls, smallest: float) -> Scale:
        return cls(0.0, smallest / 10, True)

    def forward(self, values: Floats) -> Floats:
        scaled = (values - self.origin) / self.unit
        return np.arcsinh(scaled) if self.is_log else np.round(scaled, 9)

    def back(self, values: Floats) -> Floats:
        if self.is_log:
            return np.asarray(self.unit * np.sinh(values))
        # So that three steps of 0.1 read 0.3.
        return np.round(self.origin + self.unit * values, 11 - int(np.floor(np.log10(self.unit))))

    def slope(self, value: float) -> float:
        """Of `back`."""
        return self.unit * (float(np.cosh(value)) if self.is_log else 1)


def small_value_if_skewed(values: Floats) -> float | None:
    """For a column that spans decades, and whose values would otherwise crowd at the low end."""
    ordered = np.sort(values[~np.isnan(values)])
    positive = ordered[ordered > 0]
    if len(positive) < max(_LEAST_ROWS, 0.9 * len(ordered)) or ordered[0] < 0:
        return None
    low, median, high = positive[np.array([1, 10, 19]) * len(positive) // 20]
    if high < _DECADES * low or median > 0.15 * high:
        return None
    return float(low)
