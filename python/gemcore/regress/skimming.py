"""Passes over the older rows of a long call, while a sample of them holds nothing new.

A regime keeps only its newest rows, so the older ones matter only if they show a change.
"""

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats
from gemcore.regress.calibration import CalibratedModel
from gemcore.regress.transfer import SAME_BELOW, contradiction

_STRIDE = 23  # a prime, which does not lock onto days or shifts
# So many large errors among so many in a row are a change, if only a short one.
_BURST, _BURST_SPAN = 6, 8


def calm_rows(model: CalibratedModel | None, x: Floats, y: Floats, learned_from: int) -> int:
    """How many of the first rows, oldest first, the model accounts for."""
    known = np.flatnonzero(~np.isnan(y))
    if not len(known):
        return len(y)
    probes = known[:: max(_STRIDE * len(known) // len(y), 1)]
    if not model or not model.is_settled:
        return int(known[0])
    points, usual = x.take(probes, 0), model.typical_errors()
    errors = model.surrogate.mean.errors(points, y[probes])
    large = np.abs(errors) > core.size_quantile(usual, 0.9)
    bursts = np.flatnonzero(np.convolve(large, np.ones(_BURST_SPAN)) >= _BURST)
    calm = int(bursts[0]) - _BURST_SPAN if len(bursts) else len(probes)
    if (
        calm < core.LEAST_REFERENCE
        or contradiction(errors[:calm], usual, points[:calm], learned_from) > SAME_BELOW
    ):
        return int(known[0])
    return len(y) if calm == len(probes) else int(probes[calm])
