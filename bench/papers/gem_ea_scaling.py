"""GeM-EA's claim of linear time: the surrogate's fit, and whole streams, against their rows."""

import math
import time
from collections.abc import Iterator

import numpy as np
import pandas as pd

from bench.papers.output import print_table
from bench.papers.runner import Settings, Task
from bench.peers.timing import seconds_per_call
from gemcore import StreamOptimizer
from gemcore._native import core


def tasks(settings: Settings) -> Iterator[Task]:
    yield from ({"rows": 10**power} for power in range(2, 4 if settings.quick else 6))


def run(settings: Settings, rows: int) -> Task:
    X = np.random.default_rng(settings.seeds(1)[0]).uniform(-5, 5, (rows, 10))
    y = ((X - 1) ** 2).sum(axis=1)
    centres = math.isqrt(rows)
    fit = seconds_per_call(
        lambda: core.fit_network(X, y, [], None, centres, 0.01, 1e-4, 0, True, 0)
    )
    optimizer, start = StreamOptimizer(method="gem-ea", seed=0, threads=1), time.process_time()
    for first in range(0, rows, 50):
        optimizer.tell(X[first : first + 50], y[first : first + 50])
        optimizer.recommend()
    return {"one fit to all rows": fit, "stream, in batches of 50": time.process_time() - start}


def report(settings: Settings, results: pd.DataFrame) -> None:
    seconds = results.set_index("rows")
    growth = np.log(seconds.iloc[-1] / seconds.iloc[-2]) / math.log(10)
    print_table("Seconds", seconds)
    print_table("Exponent of the last step", growth.to_frame("exponent"))
