"""The recent trend of each column, for rows that are a time series."""

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats, with_plain_strides

HISTORY_RATES = np.array([1, 1 / 8, 1 / 64])


class History:
    """Puts before each row its distances from three moving averages of the first `columns`."""

    averages: Floats

    def __init__(self, columns: int) -> None:
        self.averages = np.full((len(HISTORY_RATES), columns), np.nan)

    def extend(self, rows: Floats) -> Floats:
        tracked = with_plain_strides(rows)[:, : self.averages.shape[1]]
        return np.hstack([core.trailing_deviations(tracked, HISTORY_RATES, self.averages), rows])
