"""Random functions of the settings: what the process may be like, given the model's doubt."""

import math

import numpy as np
from numpy.polynomial import chebyshev

from gemcore._native import core
from gemcore.checks import Floats
from gemcore.optimize.box import Box
from gemcore.optimize.holds import Holds
from gemcore.regress.memory.basis import Basis
from gemcore.regress.models.mean_function import MeanFunction, Series, WeightedMean
from gemcore.regress.process import Process

_DEGREE = 2
_BOLDNESS = 1.0
_PROBING = 0.15


def drawn(
    process: Process, target: int, box: Box, centre: Floats, holds: Holds, rng: np.random.Generator
) -> WeightedMean:
    """The mean, plus a draw of its error along each setting's axis through `centre`."""
    estimate, centre = process.estimate(target), centre.clip(box.lower, box.upper)
    assert estimate
    choices = [at for at in box.category_columns if box.upper[at] > box.lower[at]]
    numeric = [at for at in np.flatnonzero(box.upper > box.lower).tolist() if at not in choices]
    if not numeric + choices:
        return estimate.mean
    nodes = chebyshev.chebpts1(_DEGREE + 1)
    points = np.tile(centre, (len(numeric) * len(nodes) + len(choices), 1))
    for axis, at in zip(
        np.split(points, len(nodes) * np.arange(1, len(numeric) + 1)), numeric, strict=False
    ):
        axis[:, at] = box.lower[at] + (box.upper[at] - box.lower[at]) * (nodes + 1) / 2
    for point, at in zip(points[len(numeric) * len(nodes) :], choices, strict=True):
        point[next(own for own in box.categories if at in own)], point[at] = 0, 1
    root = core.covariance_root(estimate.covariance(points))
    errors = _BOLDNESS * rng.standard_normal(len(root)) @ root
    to_series = np.linalg.inv(chebyshev.chebvander(nodes, _DEGREE))[1:].T
    along, by_choice = np.split(errors, [len(numeric) * len(nodes)])
    coefficients = along.reshape(-1, len(nodes)) @ to_series
    shape = estimate.mean(points[: len(along)]).reshape(-1, len(nodes)) @ to_series

    noise = float(estimate.std(centre[None])[0]) / math.sqrt(holds.readings)
    cost = _PROBING * noise / (len(numeric) + len(box.categories)) ** 0.5
    coefficients[:, 0] += rng.choice([-1, 1], len(numeric)) * np.sqrt(
        8 * cost * shape[:, 1].clip(0)
    )
    coefficients[:, 0] += 0.5 * cost * rng.standard_cauchy(len(numeric))
    by_choice += 0.5 * cost * rng.standard_cauchy(len(choices))
    is_untried = ~holds.x[:, choices].any(axis=0) & ~estimate.rows()[0][:, choices].any(axis=0)
    by_choice -= (
        is_untried * np.ptp(estimate.local.surrogate.rows.y) * rng.exponential(1, len(choices))
    )

    terms = [(at * core.DEGREES + 1 + k, 0) for at in numeric for k in range(_DEGREE)]
    terms += [(at * core.DEGREES + 1, 0) for at in choices]
    error = _series(box, terms, np.append(coefficients, by_choice / 2))
    mean = estimate.mean
    return WeightedMean([*mean.members, error], np.append(mean.weights, 1), mean.unit)


def distance_from(box: Box, lowest: Floats) -> WeightedMean:
    """The squared distance from `lowest`, with the box's sides as units."""
    widths = np.nan_to_num(box.upper - box.lower)
    scale = np.divide(1, widths, out=np.zeros(len(widths)), where=widths > 0)
    powers = np.array([0 * scale, np.sign(scale)])
    return WeightedMean.of(MeanFunction.of(np.nan_to_num(lowest), scale, 0.0, powers=powers))


def _series(box: Box, terms: list[tuple[int, int]], coefficients: Floats) -> MeanFunction:
    basis = Basis(np.array(terms, np.int64), box.lower, box.upper, box.upper > box.lower)
    return basis.function(0.0, Series(basis.terms, coefficients))
