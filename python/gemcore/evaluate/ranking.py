"""How well probabilities put a class's rows before the others, in bounded memory."""

import math

import numpy as np

from gemcore.checks import Floats, Ints

MOST_CLASSES = 16  # that are ranked: the first to come
BINS = 1024

_LARGEST_LOG_ODDS = 12


def add_rows(counts: Ints, chances: Floats, truth: Ints) -> None:
    """`chances` are by class and row. `counts` are by class, whether a row is of that class, and
    the bin of its log-odds."""
    for code, (own, shares) in enumerate(zip(counts, chances, strict=False)):
        shares = np.fmin(np.fmax(shares, 1e-9), 1 - 1e-9)
        places = (np.log(shares / (1 - shares)) / _LARGEST_LOG_ODDS + 1) * (BINS / 2)
        bins = places.clip(0, BINS - 1).astype(np.int64) + BINS * (truth == code)
        own += np.bincount(bins, minlength=2 * BINS).reshape(2, BINS)


def with_classes(counts: Ints, classes: int) -> Ints:
    """The rows before a class first came gave it no chance."""
    if not (new := min(classes, MOST_CLASSES) - len(counts)):
        return counts
    added = np.zeros((new, 2, BINS), np.int64)
    added[:, 0, 0] = counts[:1].sum()
    return np.concatenate([counts, added])


def roc_auc(counts: Ints) -> float:
    """Of one class's counts. Rows in one bin are tied."""
    others, own = counts.astype(np.float64)
    pairs = float(own.sum() * others.sum())
    return float(own @ (others.cumsum() - others / 2)) / pairs if pairs else math.nan


def average_precision(counts: Ints) -> float:
    rows, own = counts.sum(axis=0)[::-1], counts[1, ::-1]
    precisions = own.cumsum() / np.maximum(rows.cumsum(), 1)
    return float(own @ precisions / own.sum()) if own.any() else math.nan


def precision_at(counts: Ints, alerts: int) -> float:
    rows, own = np.append(0, counts.sum(axis=0)[::-1]).cumsum(), np.append(0, counts[1, ::-1])
    return (
        float(np.interp(alerts, rows, own.cumsum()) / min(alerts, rows[-1]))
        if rows[-1]
        else math.nan
    )
