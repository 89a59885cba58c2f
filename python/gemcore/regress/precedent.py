"""How the logged inputs go together, which says what has been tried and what has not."""

import numpy as np

from gemcore.checks import Bools, Floats
from gemcore.data.summary import Summary

TAILS = (0.005, 0.995)
_ROWS_PER_COLUMN = 4  # with fewer, any column seems to follow from the others


def usual_ranges(x: Floats, point: Floats) -> Floats:
    """Each column's low and high end, given the others at `point`, by linear regression."""
    columns = Summary.of(x)
    if len(x) < _ROWS_PER_COLUMN * len(point):
        return np.array([columns.low, columns.high])
    u = (np.vstack([point, x]) - columns.mean) * columns.inverse_spread
    precision = np.linalg.inv(u[1:].T @ u[1:] / len(x) + 1e-6 * np.eye(len(point)))
    residuals = u @ precision / precision.diagonal() * columns.spread
    return np.asarray(point - residuals[0] + np.quantile(residuals[1:], TAILS, axis=0))


def shares_of_context(x: Floats, is_setting: Bools) -> Floats:
    """By column: a setting's adjusted R² on the context and its squares, and 0 for the rest."""
    columns, shares = Summary.of(x), np.zeros(len(is_setting))
    u = (x - columns.mean) * columns.inverse_spread
    context, settings = u[:, ~is_setting], u[:, is_setting]
    features = np.column_stack([np.ones(len(u)), context, context**2])
    if settings.size and context.size and len(u) >= _ROWS_PER_COLUMN * features.shape[1]:
        left = settings - features @ np.linalg.lstsq(features, settings, rcond=None)[0]
        unexplained = np.square(left).sum(axis=0) / (len(u) - features.shape[1])
        shares[is_setting] = np.where(settings.any(axis=0), 1 - unexplained, 0).clip(0)
    return shares
