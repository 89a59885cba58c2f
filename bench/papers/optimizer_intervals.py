"""The share of the next batch's rows in nominal 90% intervals, on stationary streams."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bench.papers import optimizing
from bench.papers.output import print_table
from bench.papers.runner import Settings, Task
from gemcore import StreamOptimizer


def tasks(settings: Settings) -> Iterator[Task]:
    for task in optimizing.sddobench_tasks(settings, 10, ("D1",)):
        yield from (task | {"method": method} for method in optimizing.METHODS)


def run(settings: Settings, function: str, drift: str, seed: int, method: str) -> Task:
    problem = optimizing.sddobench(settings, function, drift, seed, environments=6)
    optimizer, inside = StreamOptimizer(problem.bounds, method=method, seed=seed, threads=1), []
    for batch in problem.batches("fresh", seed):
        if optimizer.rows_seen:
            predicted, std = optimizer.predict(batch.X, return_std=True)
            inside.append(np.abs(batch.y - predicted) <= 1.645 * std)
        optimizer.tell(batch.X, batch.y)
    return {"inside": np.mean(inside)}


def report(settings: Settings, results: pd.DataFrame) -> None:
    table = results.pivot_table("inside", "method", "function")
    print_table(f"Share inside, mean of {results.seed.nunique()} runs", table, ".3f")
