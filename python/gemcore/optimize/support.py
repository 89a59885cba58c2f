"""Where the logged rows give support, and the ties that hold among their columns."""

import math
from dataclasses import dataclass

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats, Ints
from gemcore.drift.residuals import size_quantile
from gemcore.optimize.box import Box

_PROBES = 128
# Rounding keeps a tie from being exact; this is how thin one is taken to be, at the least.
_THINNEST = 1e-4
_SLACK = 1e-6


def fills_its_box(x: Floats, settings: list[int], box: Box, rng: np.random.Generator) -> bool:
    """Whether the `settings` columns are free of ties, and leave no gap in their ranges."""
    numeric = [column for column in settings if column not in box.category_columns]
    if _any_tied(x, numeric):
        return False
    # Without gaps, random settings are about as near to a row as the rows are to each other.
    probes = x[np.arange(_PROBES) % len(x)]
    low, high = x[:, settings].min(axis=0), x[:, settings].max(axis=0)
    probes[:, settings] = low + (high - low) * rng.random((_PROBES, len(settings)))
    probes[:, box.integers] = np.rint(probes[:, box.integers])
    for columns in box.categories:
        probes[:, columns] = x[rng.integers(len(x), size=_PROBES)][:, columns]
    scale = _inverse_spread(x)
    own = _spacing(x * scale)
    gaps = core.nearest_distances(probes * scale, x * scale, False)
    return bool(gaps.mean() <= 1.1 * own.mean() + 3 * own.std() * math.sqrt(2 / len(own)))


@dataclass(frozen=True)
class Support:
    """The points within `radius` of one of `rows`, after x -> (x - shift) @ whitening."""

    shift: Floats
    whitening: Floats
    rows: Floats
    radius: float

    @classmethod
    def of_settings(cls, x: Floats, settings: list[int]) -> "Support":
        """Settings like some that have been run, in whatever context."""
        shift, scaling = x.mean(axis=0), np.diag(_inverse_spread(x))[:, settings]
        rows = (x - shift) @ scaling
        return cls(shift, scaling, rows, size_quantile(_spacing(rows), 0.75) + _SLACK)


@dataclass(frozen=True)
class Ties:
    """How the settings move with each other and with the context."""

    support: Support
    """It is whitened, which makes a step off a tie as long as the tie is thin."""
    moved_rows: Floats
    """The logged rows, moved along their ties to the present context."""
    by_context: Ints
    """Their order, by how near their own context is to the present one."""
    axes: Floats
    """Directions in which the settings can move without breaking a tie."""

    @classmethod
    def of(cls, x: Floats, point: Floats, settings: list[int]) -> "Ties":
        """For the `settings` columns, with the others as they are in `point`."""
        context = [column for column in range(x.shape[1]) if column not in settings]
        order, given = context + settings, len(context)
        shift, scale = x.mean(axis=0), _inverse_spread(x)
        u = ((x - shift) * scale)[:, order]
        # In Cholesky's order, the settings are whitened given the context.
        factor = np.linalg.cholesky(u.T @ u / len(u) + _THINNEST**2 * np.eye(len(order)))
        whitening, colouring = np.empty_like(factor), np.empty_like(factor)
        whitening[order] = scale[order, None] * np.linalg.inv(factor).T
        colouring[:, order] = factor.T * x.std(axis=0)[order]

        rows = (x - shift) @ whitening
        moved = rows.copy()
        moved[:, :given] = ((point - shift) @ whitening)[:given]
        context_gaps = np.square(rows - moved).sum(axis=1)
        # However strange the context, the settings of the rows nearest to it stay allowed.
        radius = math.sqrt(size_quantile(_spacing(rows), 0.5) ** 2 + context_gaps.min()) + _SLACK
        return cls(
            Support(shift, whitening, rows, radius),
            shift + moved @ colouring,
            context_gaps.argsort(kind="stable"),
            colouring[given:],
        )


def _any_tied(x: Floats, columns: list[int]) -> bool:
    """Whether the other columns explain clearly more of one of these than they would by chance."""
    count, width = x.shape
    u = (x - x.mean(axis=0)) * _inverse_spread(x)
    correlation = u.T @ u / count
    np.fill_diagonal(correlation, 1 + _THINNEST**2)
    unexplained = 1 / np.linalg.inv(correlation).diagonal()[columns]
    return bool((unexplained < 0.8 * (1 - (width + 5 * math.sqrt(2 * width)) / count)).any())


def _inverse_spread(x: Floats) -> Floats:
    spread = x.std(axis=0)
    varies = spread > 1e-13 * np.abs(x[0])
    return np.asarray(np.divide(1, spread, out=np.zeros_like(spread), where=varies))


def _spacing(rows: Floats) -> Floats:
    """The distance from some of the rows to the nearest row that differs; 0 if none does."""
    distances = core.nearest_distances(rows[:: 1 + len(rows) // _PROBES], rows, True)
    return np.where(np.isfinite(distances), distances, 0.0)
