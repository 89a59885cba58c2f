"""Where the logged rows give support, and the ties that hold among their columns."""

import math
from dataclasses import dataclass

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats, Ints
from gemcore.data.summary import Summary

_SLACK = 1e-6


@dataclass(frozen=True)
class Support:
    """The points within `radius` of one of `rows`, after x -> (x - shift) @ whitening."""

    shift: Floats
    whitening: Floats
    rows: Floats
    radius: float

    @classmethod
    def of_settings(cls, x: Floats, settings: list[int]) -> Support:
        """Settings like some that have been run, in whatever context."""
        summary = Summary.of(x)
        shift, scaling = summary.mean, np.diag(summary.inverse_spread)[:, settings]
        rows = (x - shift) @ scaling
        return cls(shift, scaling, rows, core.size_quantile(core.spacing(rows), 0.75) + _SLACK)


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
    def of(cls, x: Floats, point: Floats, settings: list[int], share: float) -> Collinearity:
        """For the `settings` columns, with the others as they are in `point`."""
        context = [column for column in range(x.shape[1]) if column not in settings]
        order, given = context + settings, len(context)
        summary = Summary.of(x)
        shift, scale = summary.mean, summary.inverse_spread
        u = ((x - shift) * scale)[:, order]
        # In Cholesky's order, the settings are whitened given the context.
        factor = np.linalg.cholesky(u.T @ u / len(u) + core.THINNEST_TIE**2 * np.eye(len(order)))
        whitening, colouring = np.empty_like(factor), np.empty_like(factor)
        whitening[order] = scale[order, None] * np.linalg.inv(factor).T
        colouring[:, order] = factor.T * summary.spread[order]

        rows = (x - shift) @ whitening
        moved = rows.copy()
        moved[:, :given] = ((point - shift) @ whitening)[:given]
        context_gaps = np.square(rows - moved).sum(axis=1)
        spacing = core.size_quantile(core.spacing(rows), share)
        # However strange the context, the settings of the rows nearest to it stay allowed.
        radius = math.sqrt(spacing**2 + context_gaps.min()) + _SLACK
        return cls(
            Support(shift, whitening, rows, radius),
            shift + moved @ colouring,
            context_gaps.argsort(kind="stable"),
            colouring[given:],
        )
