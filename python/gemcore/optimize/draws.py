"""Random functions of the settings: what the process may be like, given the model's doubt."""

import math

import numpy as np
from numpy.polynomial import chebyshev

from gemcore._native import core
from gemcore.checks import Floats
from gemcore.optimize.box import Box
from gemcore.optimize.holds import Holds
from gemcore.regress.estimate import Estimate
from gemcore.regress.memory.basis import Basis
from gemcore.regress.models.mean_function import MeanFunction, Series, WeightedMean

_DEGREE = 3
_NODES = chebyshev.chebpts1(_DEGREE + 1)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, _DEGREE))[1:].T
# What a trial gives up so that no change goes unseen, in standard errors of its own outcome. With
# less, a change costs more before it is seen than is saved, if one comes every few hundred trials.
_PROBING = 0.12
_RETESTING = 0.5  # of that, for settings that cannot move a little
_IF_RECALLED = 0.5  # the share of the doubt that is drawn in a regime that has been explored before


def drawn(
    estimate: Estimate, box: Box, centre: Floats, holds: Holds, rng: np.random.Generator
) -> WeightedMean:
    """The mean, plus a draw of its error along each setting's axis through `centre`."""
    mean, centre = estimate.mean, centre.clip(box.lower, box.upper)
    free = np.flatnonzero(box.upper > box.lower).tolist()
    if not free:
        return mean
    choices = [at for at in box.category_columns if at in free]
    numeric = [at for at in free if at not in choices]
    on_axes, on_choices = _along_axes(box, centre, numeric), _each_choice(box, centre, choices)
    series = _errors(estimate, on_axes, rng).reshape(-1, len(_NODES)) @ _TO_SERIES
    by_choice = _errors(estimate, on_choices, rng)
    is_untried = ~np.vstack([holds.x, estimate.rows()[0]])[:, choices].any(axis=0)
    by_choice -= is_untried * 3 * estimate.spread * rng.exponential(size=len(choices))

    noise = float(estimate.usual_std(centre[None])[0]) / math.sqrt(holds.readings)
    cost = _PROBING * noise / math.sqrt(len(numeric) + len(box.categories))
    # This slope moves the lowest point of a parabola to where the parabola is `cost` higher.
    curvatures = 2 * estimate.usual_mean(on_axes).reshape(-1, len(_NODES)) @ _TO_SERIES[:, 1]
    series[:, 0] += rng.choice([-2, 2], len(numeric)) * np.sqrt(cost * curvatures.clip(0))
    # A bound, a whole number or a category is left only for a real loss. With Cauchy's tails that
    # happens as rarely as the loss is large.
    series[:, 0] += _RETESTING * cost * rng.standard_cauchy(len(numeric))
    by_choice += _RETESTING * cost * rng.standard_cauchy(len(choices))

    places = [at * core.DEGREES + degree for at in numeric for degree in range(1, _DEGREE + 1)]
    places += [at * core.DEGREES + 1 for at in choices]
    terms = np.column_stack([places, np.zeros(len(places), np.int64)])
    basis = Basis(terms, box.lower, box.upper, box.upper > box.lower)
    error = basis.function(0.0, Series(terms, np.append(series, by_choice / 2)))
    return WeightedMean([*mean.members, error], np.append(mean.weights, 1), mean.unit)


def distance_from(box: Box, point: Floats) -> WeightedMean:
    """Squared, with the box's sides as units."""
    widths = np.nan_to_num(box.upper - box.lower)
    scale = np.divide(1, widths, out=np.zeros(len(widths)), where=widths > 0)
    squares = np.outer([0, 1, 0, 0], np.sign(scale))
    return WeightedMean.of(MeanFunction.of(np.nan_to_num(point), scale, 0.0, powers=squares))


def _along_axes(box: Box, centre: Floats, columns: list[int]) -> Floats:
    points = np.tile(centre, (len(columns), len(_NODES), 1))
    for axis, at in zip(points, columns, strict=True):
        axis[:, at] = box.lower[at] + (box.upper[at] - box.lower[at]) * (_NODES + 1) / 2
    return points.reshape(-1, len(centre))


def _each_choice(box: Box, centre: Floats, columns: list[int]) -> Floats:
    points = np.tile(centre, (len(columns), 1))
    for point, at in zip(points, columns, strict=True):
        point[next(own for own in box.categories if at in own)], point[at] = 0, 1
    return points


def _errors(estimate: Estimate, points: Floats, rng: np.random.Generator) -> Floats:
    """One joint draw of the model's errors at these points."""
    if not len(points):
        return np.empty(0)
    root = core.covariance_root(estimate.covariance(points))
    is_recalled = estimate.leader and estimate.leader.sums.past.recalled_number is not None
    return np.asarray((_IF_RECALLED if is_recalled else 1) * rng.standard_normal(len(root)) @ root)
