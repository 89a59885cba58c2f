"""Which inputs differ from before a drift, in themselves or in what they say of the classes."""

import math

import numpy as np

from gemcore._native import core
from gemcore.classify.recent_rows import RecentRows

_LEAST_ROWS = 5  # that a class needs on both sides to be compared
_LEAST_SHARE = 0.2  # of the largest move
_MOST_ROWS = 2000  # on either side


def moved_inputs(recent: RecentRows, start: int, change: int, time: int) -> list[int]:
    """Those whose mean or size within the classes differs significantly, the clearest first."""
    sides = [
        recent.slot_numbers(first, min(stop, first + _MOST_ROWS))
        for first, stop in ((start, change), (max(change, time - _MOST_ROWS), time))
    ]
    if not all(map(len, sides)) or not recent.width:
        return []
    rows = np.array([np.bincount(recent.labels[side], minlength=recent.classes) for side in sides])
    # NumPy's matrix product would leave its own threads spinning on the cores that ours need.
    sums = np.array([core.class_sums(recent.arrays(), recent.classes, side) for side in sides])
    sums = sums.reshape(2, recent.classes, 3, recent.width)
    if (shared := rows.min(axis=0) >= _LEAST_ROWS).any():
        rows, sums = rows[:, shared], sums[:, shared]
    else:  # all rows are compared as one class
        rows, sums = rows.sum(axis=1, keepdims=True), sums.sum(axis=1, keepdims=True)
    shares = 1 / rows[..., None, None]
    means, squares = sums[:, :, :2] * shares, sums[:, :, 2:] * shares  # side, class, kind, input
    spread = ((squares - means**2).max(axis=0) + 1e-3) * shares.sum(axis=0)
    of_means, of_sizes = ((means[0] - means[1]) ** 2 / spread).sum(axis=0)  # squared t statistics
    scores = of_means + of_sizes / 2
    freedom, rarity = 1.5 * rows.shape[1], math.log(1000 * recent.width)
    by_chance = freedom + 2 * math.sqrt(freedom * rarity) + 2 * rarity  # Laurent and Massart, 2000
    least = max(by_chance, _LEAST_SHARE * scores.max())
    return [at for at in (-scores).argsort(kind="stable").tolist() if scores[at] > least]
