"""Small simulated plants for the optimiser's tests."""

import numpy as np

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
