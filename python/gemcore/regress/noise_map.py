"""How the size of the errors depends on the inputs."""

import math
from typing import Any, NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats

NORMAL_90 = 1.645
_ROWS_PER_BIN, _MOST_BINS, _MOST_INPUTS = 40, 10, 3
_EVIDENCE = 3.5  # a z-score


class NoiseMap(NamedTuple):
    """A factor on a standard deviation: a constant, times a broken line in each of a few inputs."""

    scale: float
    lines: list[tuple[int, Floats, Floats]]

    @classmethod
    def fit(cls, x: Floats, errors: Floats) -> "NoiseMap":
        """From errors in standard deviations, so that nine in ten fall within NORMAL_90."""
        sizes = np.abs(errors)
        lines: list[tuple[int, Floats, Floats]] = []
        bins = min(len(errors) // _ROWS_PER_BIN, _MOST_BINS)
        while bins > 1 and len(lines) < _MOST_INPUTS and sizes.any():
            # The root of an error's size is about normal.
            roots = np.sqrt(np.minimum(sizes, 3 * core.size_quantile(sizes, 0.9) + 1e-300))
            found = [(*_binned(values, roots, bins), at) for at, values in enumerate(x.T)]
            evidence, middles, means, at = max(found, key=lambda each: each[0])
            if not evidence > _EVIDENCE:
                break
            lines.append((at, middles, 2 * np.log(np.maximum(means / roots.mean(), 0.1))))
            sizes = np.abs(errors) / cls(1.0, lines)(x)
        return cls(core.size_quantile(sizes, 0.9) / NORMAL_90, lines)

    def __call__(self, x: Floats) -> Floats:
        logs = np.zeros(len(x))
        for at, middles, values in self.lines:
            logs += np.nan_to_num(np.interp(x[:, at], middles, values))
        return np.asarray(self.scale * np.exp(logs))


def _binned(values: Floats, roots: Floats, bins: int) -> tuple[float, Floats, Floats]:
    """The z-score that `roots` differ between bins of `values`; each bin's middle and mean."""
    present = ~np.isnan(values)
    values, roots = values[present], roots[present]
    edges = np.sort(values)[len(values) * np.arange(1, bins) // bins] if len(values) else values
    which = np.unique(edges.searchsorted(values), return_inverse=True)[1]
    counts = np.bincount(which)
    if len(counts) < 2:
        return 0.0, values, roots
    middles, means = (np.bincount(which, each) / counts for each in (values, roots))
    ratio = counts @ np.square(means - roots.mean()) / (len(counts) - 1) / (roots.var() + 1e-300)
    return z_score(ratio / core.persistence(roots), len(counts) - 1), middles, means


def z_score(ratio: Any, freedom: int) -> Any:
    """Wilson and Hilferty's normal score of a chi-square over its degrees of freedom."""
    spread = math.sqrt(2 / (9 * freedom))
    return (np.cbrt(ratio) - 1 + spread**2) / spread
