"""Where the logged rows give support, and the ties that hold among their columns."""

import math
from dataclasses import dataclass

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats
from gemcore.optimize.tunable import T

_ROWS, _PROBES = 400, 128
# Rounding keeps a tie from being exact; this is how thin one is taken to be, at the least.
_THINNEST = 1e-4


@dataclass(frozen=True)
class Support:
    """The points within `radius` of one of `rows`, after x -> (x - shift) @ whitening."""

    shift: Floats
    whitening: Floats
    rows: Floats
    radius: float
    starts: Floats
    """The logged settings, moved along their ties to the present context; nearest first."""
    axes: Floats
    """Directions in which the settings can move without breaking a tie."""


def fills_its_box(x: Floats, probes: Floats) -> bool:
    """Whether the rows leave no empty region that `probes`, spread over their box, could find."""
    spread = x.std(axis=0)
    varies = spread > 1e-13 * np.abs(x[0])
    if len(x) < 2 or not varies.any():
        return True
    u, probes = x[:, varies] / spread[varies], probes[:, varies] / spread[varies]
    own = core.nearest_distances(u[: len(probes)], u, True)
    gaps = core.nearest_distances(probes, u, False)
    return bool(gaps.mean() < 1.1 * own.mean() + 3 * own.std() * math.sqrt(2 / len(own)))


def find_support(x: Floats, point: Floats, free: list[int]) -> Support:
    """The support for the `free` columns, with the others as they are in `point`."""
    fixed = np.setdiff1d(np.arange(x.shape[1]), free)
    order = np.concatenate([fixed, free]).astype(int)
    shift, spread = x.mean(axis=0), x.std(axis=0)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-13 * np.abs(shift))
    u = ((x - shift) * scale)[:, order]
    # In Cholesky's order, the free columns are whitened given the fixed ones.
    factor = np.linalg.cholesky(u.T @ u / len(u) + _THINNEST**2 * np.eye(len(order)))
    whitening = np.empty_like(factor)
    whitening[order] = scale[order, None] * np.linalg.inv(factor).T
    rows = (x - shift) @ whitening
    here = ((point - shift) @ whitening)[: len(fixed)]
    context_gaps = np.square(rows[:, : len(fixed)] - here).sum(axis=1)

    spacing = core.nearest_distances(rows[:_PROBES], rows, True)
    spacing = spacing[np.isfinite(spacing)]
    typical = float(np.quantile(spacing, T("radiusq", 0.5))) if len(spacing) else 0.0
    radius = math.sqrt(typical**2 + context_gaps.min()) + 1e-6

    colouring = np.empty_like(factor)
    colouring[:, order] = factor.T * spread[order]
    moved = rows[context_gaps.argsort(kind="stable")]
    moved[:, : len(fixed)] = here
    return Support(
        shift, whitening, rows, radius, shift + moved @ colouring, colouring[len(fixed) :]
    )
