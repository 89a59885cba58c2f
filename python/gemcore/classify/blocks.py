"""Batches that were sorted by class, such as a day's frauds after its honest payments."""

import numpy as np

from gemcore.checks import Ints

_LEAST_RUN = 25  # rows, on average; shorter runs come by chance and do no harm


def dealt_out(codes: Ints) -> Ints | None:
    """An order that mixes the classes, and keeps each one's own rows' order.

    None unless the classes come in blocks. Learned as they come, the last would drown the others.
    """
    runs = 1 + np.count_nonzero(codes[1:] != codes[:-1])
    if runs == 1 or runs * _LEAST_RUN > len(codes):
        return None
    if runs > np.count_nonzero(np.bincount(codes + 1)):
        return None
    order = np.empty(len(codes), np.int64)
    # At random, since even spacing would be a pattern in the labels too.
    order[np.random.default_rng(0).permutation(codes).argsort(kind="stable")] = codes.argsort(
        kind="stable"
    )
    return order
