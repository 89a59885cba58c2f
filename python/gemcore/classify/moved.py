"""Which inputs differ from before a drift, in themselves or in what they say of the classes."""

import math

import numpy as np

from gemcore.checks import Bools, Floats
from gemcore.classify.arrays import Singles
from gemcore.classify.recent_rows import RecentRows

_LEAST_ROWS = 5  # that a class needs on both sides to be compared
_LEAST_SHARE = 0.2  # of the largest move
_MOST_ROWS = 2000  # on either side


def moved_inputs(recent: RecentRows, start: int, change: int, time: int) -> list[int]:
    """Those whose mean or size within the classes differs significantly, the clearest first."""
    sides = [
        recent.slots(first, min(stop, first + _MOST_ROWS))
        for first, stop in ((start, change), (max(change, time - _MOST_ROWS), time))
    ]
    labels = [recent.labels[side] for side in sides]
    sizes = [np.bincount(each, minlength=recent.classes) for each in labels]
    shared = np.flatnonzero(np.minimum(*sizes) >= _LEAST_ROWS)
    # With no class in common, all rows are compared as one.
    groups = [each == shared[:, None] if len(shared) else each[None] >= 0 for each in labels]
    if not all(map(len, labels)) or not recent.width:
        return []
    inputs = [recent.inputs[side, 1:] for side in sides]
    scores = _chi_squares(groups, inputs) + _chi_squares(groups, [np.abs(x) for x in inputs]) / 2
    freedom, rarity = 1.5 * len(groups[0]), math.log(1000 * recent.width)
    by_chance = freedom + 2 * math.sqrt(freedom * rarity) + 2 * rarity  # Laurent and Massart, 2000
    least = max(by_chance, _LEAST_SHARE * scores.max())
    return [at for at in (-scores).argsort(kind="stable").tolist() if scores[at] > least]


def _chi_squares(groups: list[Bools], inputs: list[Singles]) -> Floats:
    """Each input's squared t statistics, summed over the groups."""
    means, variances, shares = [], [], []
    for members, values in zip(groups, inputs, strict=True):
        shares.append(1 / members.sum(axis=1, keepdims=True))
        weights = (members * shares[-1]).astype(np.float32)
        means.append(weights @ values)
        variances.append(weights @ values**2 - means[-1] ** 2)
    spread = (np.maximum(*variances) + 1e-3) * (shares[0] + shares[1])
    found: Floats = ((means[0] - means[1]) ** 2 / spread).sum(axis=0)
    return found
