"""How much of a model's variation each input accounts for.

Rows are moved only a short way, as for accumulated local effects. Shuffling a column instead would
ask the model about rows that never occur, where inputs go together.
"""

from collections.abc import Callable

import numpy as np

from gemcore.checks import Floats

_BINS = 12


def variance_of_number(predict: Callable[[Floats], Floats], x: Floats, column: int) -> float:
    """That of the input's mean effect, plus that of its interactions with the others."""
    values = x[:, column]
    edges = np.unique(np.quantile(values, np.linspace(0, 1, _BINS + 1), method="nearest"))
    if len(edges) < 2:
        return 0.0
    bins = (edges.searchsorted(values) - 1).clip(0)
    moved = np.tile(x, (2, 1))
    moved[:, column] = edges[np.append(bins, bins + 1)]
    lower, upper = predict(moved).reshape(2, -1)
    rises = np.bincount(bins, upper - lower) / np.bincount(bins)
    mean_effect = np.interp(values, edges, np.append(0, rises.cumsum()))
    own_slopes = (upper - lower - rises[bins]) / np.diff(edges)[bins]
    return float(mean_effect.var() + np.square(own_slopes * values.std()).mean())


def variance_of_category(
    predict: Callable[[Floats], Floats], x: Floats, columns: list[int]
) -> float:
    """Categories have no neighbours, so each row takes those of a few others."""
    moved = np.tile(x, (_BINS, 1))
    moved[:, columns] = np.random.default_rng(0).permutation(moved[:, columns])
    return float(predict(moved).reshape(_BINS, -1).var(axis=0, ddof=1).mean())
