"""Batches that were sorted by class, such as a day's frauds after its honest payments."""

import numpy as np

from gemcore.checks import Ints

_LEAST_RUN = 25  # rows, on average; shorter runs come by chance and do no harm


def dealt_out(codes: Ints) -> Ints | None:
    """An order that spreads each class evenly and keeps its own rows' order.

    None unless the classes come in blocks. Learned as they come, the last would drown the others.
    """
    runs = 1 + np.count_nonzero(codes[1:] != codes[:-1])
    if runs == 1 or runs * _LEAST_RUN > len(codes):
        return None
    sizes = np.bincount(codes + 1)
    if runs > np.count_nonzero(sizes):
        return None
    by_class = codes.argsort(kind="stable")
    ranks = np.arange(len(codes)) - (sizes.cumsum() - sizes).repeat(sizes)
    order: Ints = by_class[((ranks + 0.5) / sizes.repeat(sizes)).argsort(kind="stable")]
    return order
