"""Trips, scrap and failed runs: outcomes far worse than all others, which the inputs bring about.

A smooth model cannot fit them, and one that sets them aside advises the dangerous region. So they
are kept from the other models, and their expected cost is added to what those predict.
"""

import math

import numpy as np

from gemcore._native import core
from gemcore.checks import Bools, Floats
from gemcore.data.summary import Summary
from gemcore.regress.models.mean_function import MeanFunction, WeightedMean

_LEAST_ROWS, _LEAST_LOSSES, _MOST_LOSSES = 20, 3, 128
# High outcomes are a step if this share of them have another as their nearest row, unless they
# vary so little beside the others that they are a fixed penalty.
_PURE, _FLAT = 0.85, 0.3
_ALIKE = 0.2  # of the gap between losses and other outcomes
_WIDTHS = (0.1, 0.15, 0.25, 0.4, 0.6)  # in standard deviations of the inputs
_EVIDENCE = 4.0  # in log-likelihood, that losses depend on the inputs
_RELEVANT = 3.0  # a z-score


def ordinary_range(x: Floats, y: Floats) -> tuple[float, float]:
    """The range of the outcomes that are neither outliers nor losses."""
    low, high, below_gap = core.ordinary_range(y)
    return low, high if below_gap is None or _is_a_step(x, y, below_gap) else below_gap


def is_ordinary(x: Floats, y: Floats) -> Bools:
    low, high = ordinary_range(x, y)
    return np.asarray((low <= y) & (y <= high))


def is_familiar_loss(x: Floats, y: Floats, known_x: Floats, known_y: Floats) -> Bools:
    """Which new rows are a fixed penalty, or like the known losses. They are no sign of drift.

    The known rows are newest first.
    """
    known_high = float(np.fmax.reduce(known_y))
    if np.maximum.reduce(y) < known_high - _ALIKE * (known_high - float(np.fmin.reduce(known_y))):
        return np.zeros(len(y), bool)
    both = np.concatenate([x, known_x]), np.concatenate([y, known_y])
    _, top, below_gap = core.ordinary_range(both[1])
    # Rows that have only now proved to be a step were still losses to the model that is tested.
    if below_gap is not None and not (
        _is_a_step(*both, below_gap) and _is_a_step(known_x, known_y, below_gap)
    ):
        top = below_gap
    if top == math.inf:
        return np.zeros(len(y), bool)
    # High rows that nothing ordinary has followed may be the beginning of a change.
    recovered = known_y[int((known_y <= top).argmax()) :]
    new, known = y[y > top], recovered[recovered > top]
    if not len(known):
        return (y > top) & (len(new) > 1 and not np.ptp(new))
    margin = _ALIKE * (known.min() - top)
    return np.asarray((known.min() - margin <= y) & (y <= known.max() + margin))


def _is_a_step(x: Floats, y: Floats, top: float) -> bool:
    """Whether the high outcomes are ordinary in a region of their own, such as a category's."""
    (high,) = (y > top).nonzero()
    if len(high) < _LEAST_ROWS or not (y <= top).any():
        return False
    if y[high].std() <= _FLAT * y[y <= top].std():
        return False
    u, probes = core.standardised(x), high[:: 1 + len(high) // 64]
    own, other = (core.nearest_distances(u[probes], rows, True) for rows in (u[high], u[y <= top]))
    return bool(np.mean(own < other) > _PURE)


def expected_loss(x: Floats, y: Floats, top: float, usual: WeightedMean) -> MeanFunction | None:
    """The mean of what outcomes above `top` add to the `usual` ones; None if they are lone."""
    present = ~np.isnan(y)
    x, y = x[present], y[present]
    is_loss = y > top
    if np.count_nonzero(is_loss) < _LEAST_LOSSES:
        return None
    columns, (losses,) = Summary.of(x), is_loss.nonzero()
    u, centres = core.standardised(x), losses[:: math.ceil(len(losses) / _MOST_LOSSES)]
    excess = np.maximum(y[centres] - usual(x[centres]), 0) * len(losses) / len(centres)
    metric = _relevance(u, is_loss)
    gaps = sum(
        (np.square(column[centres, None] - column) for column in u.T[metric > 0]),
        np.zeros((len(centres), len(u))),
    )
    gaps[np.arange(len(centres)), centres] = np.inf

    def fit(width: float) -> tuple[float, float, Floats]:
        near = np.exp(-gaps / (2 * width**2))
        density = near.sum(axis=1) + 1
        # How much likelier than chance each loss was, given the other rows about it.
        odds = (near[:, is_loss].sum(axis=1) + is_loss.mean()) / density / is_loss.mean()
        return float(np.log(odds).mean() * len(losses)), width, density

    fits = [fit(width) for width in _WIDTHS if metric.any()]
    scaling = columns.mean, columns.inverse_spread
    if not fits or (best := max(fit[0] for fit in fits)) < _EVIDENCE:
        frequent = len(losses) > 1 + len(y) // 50
        return MeanFunction.of(*scaling, excess.sum() / len(y)) if frequent else None
    _, width, density = next(fit for fit in fits if fit[0] == best)
    sharpness = np.full(len(centres), 0.5 / width**2)
    return MeanFunction.of(
        *scaling,
        0.0,
        metric=metric,
        centres=u[centres] * metric,
        sharpness=sharpness,
        weights=excess / density,
    )


def _relevance(u: Floats, is_loss: Bools) -> Floats:
    """1 for each input along which the losses lie otherwise than the rows do."""
    losses = u[is_loss]
    shift = np.abs(losses.mean(axis=0)) * math.sqrt(len(losses))
    spread = np.maximum(losses.var(axis=0), 0.01)
    narrowing = np.abs(np.log(spread)) * math.sqrt((len(losses) - 1) / 2)
    return np.asarray((np.maximum(shift, narrowing) > _RELEVANT) & u.any(axis=0), np.float64)
