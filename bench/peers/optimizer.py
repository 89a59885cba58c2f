"""One batch (tell and recommend) against what a user would write with SciPy."""

import itertools
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.interpolate import RBFInterpolator
from scipy.optimize import differential_evolution

from bench.peers.timing import Comparison, seconds_per_call
from gemcore import Categorical, StreamOptimizer
from gemcore.checks import Floats

_SIZES = [(10, 50), (2, 50), (30, 50), (100, 50), (10, 1), (10, 1000), (10, 10_000)]


def stream(dimension: int, rows: int) -> Iterator[tuple[Floats, Floats]]:
    """Batches from a noisy, rippled bowl that jumps every 250 rows, or every 5 larger batches."""
    rng = np.random.default_rng(1000)
    weights = rng.uniform(0.3, 1, dimension)
    while True:
        centre = rng.uniform(-3, 3, dimension)
        for _ in range(max(250 // rows, 5)):
            X = rng.uniform(-5, 5, (rows, dimension))
            y = ((X - centre) ** 2 + np.sin(X)) @ weights
            yield X, y * rng.normal(1, 0.05, rows)


def scipy_batch(X: Floats, y: Floats) -> object:
    """Population 300 for 50 generations, on an interpolant of the last 200 rows."""
    model = RBFInterpolator(X[-200:], y[-200:])
    return differential_evolution(
        lambda points: model(points.T),
        [(-5, 5)] * X.shape[1],
        init=np.random.default_rng(0).uniform(-5, 5, (300, X.shape[1])),
        maxiter=50,
        tol=0,
        polish=False,
        vectorized=True,
        updating="deferred",
        rng=0,
    )


def seconds_per_batch(method: str, dimension: int, rows: int, as_frame: bool = False) -> float:
    """The mean, so that the batches in which a regime changes count too."""
    optimizer = StreamOptimizer([(-5, 5)] * dimension, method=method, seed=0)
    for X, y in itertools.islice(stream(dimension, 50), 40 if dimension < 100 else 10):
        optimizer.tell(X, y)
    count = 5 if rows > 50 else 20 if dimension > 10 else 100
    batches: list[tuple[Any, Floats]] = list(itertools.islice(stream(dimension, rows), count))
    if as_frame:
        batches = [(pd.DataFrame(X), y) for X, y in batches]
    start = time.perf_counter()
    for X, y in batches:
        optimizer.tell(X, y)
        optimizer.recommend()
    return (time.perf_counter() - start) / count


def seconds_with_conditions() -> float:
    """As the first size, with two of the columns context, one a category, and a limit."""
    bounds = {f"x{at}": (-5, 5) for at in range(7)} | {"tool": Categorical(["a", "b", "c"])}
    optimizer, batches = StreamOptimizer(bounds, seed=0), []
    for X, y in itertools.islice(stream(10, 50), 140):
        tool = np.array(["a", "b", "c"])[np.digitize(X[:, 7], [-2, 2])]
        settings = dict(zip(bounds, [*X.T[:7], tool], strict=True))
        batches.append((settings, y, X[:, 8:], {"heat": X[:, 0] + 0.3 * X[:, 1] * X[:, 8]}))
    for batch in batches[:40]:
        optimizer.tell(*batch)
    start = time.perf_counter()
    for batch in batches[40:]:
        optimizer.tell(*batch)
        optimizer.recommend(limits={"heat": (None, 1)})
    return (time.perf_counter() - start) / 100


def comparisons() -> Iterator[Comparison]:
    for dimension, rows in _SIZES:
        X, y = next(stream(dimension, 200))
        peer = seconds_per_call(lambda X=X, y=y: scipy_batch(X, y), budget=0.5)
        for method in ("gem-ea", "auto"):
            case = f"`{method}`, d = {dimension}, batch of {rows:,}"
            yield Comparison(case, seconds_per_batch(method, dimension, rows), "SciPy", peer)
            if (dimension, rows) == _SIZES[0]:
                ours = seconds_per_batch(method, dimension, rows, as_frame=True)
                yield Comparison(f"{case}, data frame", ours, "SciPy", peer)
    plain, case = seconds_per_batch("auto", 10, 50), "with context, a limit and a category"
    yield Comparison(case, seconds_with_conditions(), "without them", plain)

    X, y = next(stream(10, 200))
    points, model = next(stream(10, 100_000))[0], RBFInterpolator(X, y)
    optimizer = StreamOptimizer([(-5, 5)] * 10, seed=0)
    optimizer.tell(X, y)
    for asked in (points[:1], points):
        ours = seconds_per_call(lambda asked=asked: optimizer.predict(asked))
        peer = seconds_per_call(lambda asked=asked: model(asked))
        yield Comparison(f"`predict`, {len(asked):,} at a time", ours, "SciPy", peer)
