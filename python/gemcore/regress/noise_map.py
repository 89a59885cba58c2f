"""How the size of the errors depends on the inputs."""

from typing import Any, NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats
from gemcore.data.summary import Summary

NORMAL_90 = 1.645
_ROWS_PER_BIN, _MOST_BINS, _MOST_INPUTS = 40, 10, 3
_REACH = 1.75  # standard deviations, which the bins span on each side
_PRIOR_ROWS = 1
_EVIDENCE = 3.5  # a z-score


class NoiseMap(NamedTuple):
    """A factor on a standard deviation: a constant, times a broken line in each of a few inputs."""

    scale: float
    lines: list[tuple[int, Floats, Floats]]

    @classmethod
    def fit(cls, x: Floats, errors: Floats) -> NoiseMap:
        """From errors in standard deviations, so that nine in ten fall within NORMAL_90."""
        sizes = np.abs(errors)
        lines: list[tuple[int, Floats, Floats]] = []
        bins = min(len(errors) // _ROWS_PER_BIN, _MOST_BINS)
        while bins > 1 and len(lines) < _MOST_INPUTS and sizes.any():
            # The root of an error's size is about normal.
            roots = np.sqrt(np.minimum(sizes, 3 * core.size_quantile(sizes, 0.9) + 1e-300))
            evidence, at, middles, means = _most_telling(x, roots, bins)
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


def _most_telling(x: Floats, roots: Floats, bins: int) -> tuple[float, int, Floats, Floats]:
    """The column between whose bins `roots` differ most, after the z-score of that.

    Then each bin's middle, and its mean.
    """
    u = core.standardised(x).clip(-_REACH, _REACH - 1e-9)
    cells = ((u + _REACH) * (bins / (2 * _REACH))).astype(np.int64) + bins * np.arange(u.shape[1])
    offsets = np.repeat(roots - roots.mean(), u.shape[1])
    counts, sums = (
        np.bincount(cells.ravel(), each, bins * u.shape[1]).reshape(-1, bins)
        for each in (None, offsets)
    )
    freedom = np.maximum(np.count_nonzero(counts, axis=1) - 1, 1)
    ratios = (sums**2 / np.maximum(counts, 1)).sum(axis=1) / (freedom * roots.var() + 1e-300)
    scores = z_score(ratios / core.persistence(roots), freedom)
    at = int(scores.argmax())
    filled, values = counts[at] > 0, np.nan_to_num(x[:, at], nan=Summary.of(x).mean[at])
    middles = np.bincount(cells[:, at] - bins * at, values, bins)[filled] / counts[at, filled]
    means = roots.mean() + sums[at, filled] / (counts[at, filled] + _PRIOR_ROWS)
    return float(scores[at]), at, middles, means


def z_score(ratio: Any, freedom: Any) -> Any:
    """Wilson and Hilferty's normal score of a chi-square over its degrees of freedom."""
    spread = np.sqrt(2 / (9 * freedom))
    return (np.cbrt(ratio) - 1 + spread**2) / spread
