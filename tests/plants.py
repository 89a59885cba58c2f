"""Small simulated plants for the optimiser's tests."""

import numpy as np
from scipy.signal import lfilter

from gemcore import StreamOptimizer

METHODS = ["auto", "gem-ea"]
OPTIMUM = np.array([2.0, -3.0, 1.0])
BOUNDS = [(-5, 5)] * 3


def bowl_rows(rng, rows=200, optimum=OPTIMUM, noise=0.0):
    X = rng.uniform(-5, 5, (rows, len(optimum)))
    return X, ((X - optimum) ** 2).sum(axis=1) + noise * rng.normal(size=rows)


def told(X, y, bounds=BOUNDS, method="auto", **columns):
    optimizer = StreamOptimizer(bounds, method=method, seed=0)
    optimizer.tell(X, y, **columns)
    return optimizer


def feed(optimizer, rng, batches, optimum=OPTIMUM, noise=1.0):
    return [optimizer.tell(*bowl_rows(rng, 50, optimum, noise)) for _ in range(batches)]


def wandering(rng, shape, retention=0.95):
    """Series of unit variance, each value much like the last."""
    noise = rng.normal(size=shape)
    noise[1:] *= np.sqrt(1 - retention**2)
    return lfilter([1], [1, -retention], noise, axis=0)


def delayed(values, dead_time, time_constant):
    values = np.concatenate([np.full(dead_time, values[0]), values[: len(values) - dead_time]])
    kept = np.exp(-1 / time_constant) if time_constant else 0
    return lfilter([1 - kept], [1, -kept], values, zi=[kept * values[0]])[0]


def streamed(X, y, bounds=None, rows=50, context=None, **options):
    optimizer = StreamOptimizer(bounds, seed=0, **options)
    for start in range(0, len(y), rows):
        part = slice(start, start + rows)
        optimizer.tell(X[part], y[part], None if context is None else context[part])
    return optimizer
