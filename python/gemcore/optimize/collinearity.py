"""Where the logged rows give support, and the ties that hold among their columns."""

import math
from dataclasses import dataclass

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats, Ints
from gemcore.data.summary import Summary
from gemcore.optimize.box import Box

_PROBES = 128
# Rounding keeps a tie from being exact; this is how thin one is taken to be, at the least.
_THINNEST = 1e-4
_SLACK = 1e-6


def fills_its_box(x: Floats, settings: list[int], box: Box, rng: np.random.Generator) -> bool:
    """Whether the `settings` columns are free of ties, and leave no gap in their ranges."""
    summary, categorical = Summary.of(x), box.category_columns
    scale = summary.inverse_spread
    rows = (x - summary.mean) * scale
    if _any_tied(rows, [column for column in settings if column not in categorical]):
        return False
    # Without gaps, random settings are about as near to a row as the rows are to each other.
    probes = x[np.arange(_PROBES) % len(x)]
    low, high = summary.low[settings], summary.high[settings]
    probes[:, settings] = low + (high - low) * rng.random((_PROBES, len(settings)))
    probes[:, box.integers] = np.rint(probes[:, box.integers])
    for columns in box.categories:
        probes[:, columns] = x[rng.integers(len(x), size=_PROBES)][:, columns]
    own = Summary.of(_spacing(rows)[:, None])
    gaps = core.nearest_distances((probes - summary.mean) * scale, rows, False)
    chance = 3 * own.spread[0] * math.sqrt(2 / own.present[0])
    return bool(gaps.sum() / _PROBES <= 1.1 * own.mean[0] + chance)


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
        summary = Summary.of(x)
        shift, scaling = summary.mean, np.diag(summary.inverse_spread)[:, settings]
        rows = (x - shift) @ scaling
        return cls(shift, scaling, rows, core.size_quantile(_spacing(rows), 0.75) + _SLACK)


@dataclass(frozen=True)
class Collinearity:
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
    def of(cls, x: Floats, point: Floats, settings: list[int], share: float) -> "Collinearity":
        """For the `settings` columns, with the others as they are in `point`."""
        context = [column for column in range(x.shape[1]) if column not in settings]
        order, given = context + settings, len(context)
        summary = Summary.of(x)
        shift, scale = summary.mean, summary.inverse_spread
        u = ((x - shift) * scale)[:, order]
        # In Cholesky's order, the settings are whitened given the context.
        factor = np.linalg.cholesky(u.T @ u / len(u) + _THINNEST**2 * np.eye(len(order)))
        whitening, colouring = np.empty_like(factor), np.empty_like(factor)
        whitening[order] = scale[order, None] * np.linalg.inv(factor).T
        colouring[:, order] = factor.T * summary.spread[order]

        rows = (x - shift) @ whitening
        moved = rows.copy()
        moved[:, :given] = ((point - shift) @ whitening)[:given]
        context_gaps = np.square(rows - moved).sum(axis=1)
        # However strange the context, the settings of the rows nearest to it stay allowed.
        radius = (
            math.sqrt(core.size_quantile(_spacing(rows), share) ** 2 + context_gaps.min()) + _SLACK
        )
        return cls(
            Support(shift, whitening, rows, radius),
            shift + moved @ colouring,
            context_gaps.argsort(kind="stable"),
            colouring[given:],
        )


def _any_tied(u: Floats, columns: list[int]) -> bool:
    """Whether the others explain clearly more of one of these `columns` than chance would."""
    count, width = u.shape
    correlation = u.T @ u / count
    np.fill_diagonal(correlation, 1 + _THINNEST**2)
    unexplained = 1 / np.linalg.inv(correlation).diagonal()[columns]
    return bool((unexplained < 0.8 * (1 - (width + 5 * math.sqrt(2 * width)) / count)).any())


def _spacing(rows: Floats) -> Floats:
    """The distance from some of the rows to the nearest row that differs; 0 if none does."""
    return core.nearest_distances(rows[:: 1 + len(rows) // _PROBES], rows, True)
