"""A year of minutes in one call: five slow settings, fifteen of context, and a planted optimum."""

import time
from collections.abc import Iterator

import numpy as np
import pandas as pd

from bench.logs import wandering
from bench.papers.output import print_table
from bench.papers.runner import Settings, Task
from gemcore import StreamOptimizer
from gemcore.checks import Floats


def tasks(settings: Settings) -> Iterator[Task]:
    return ({"seed": seed} for seed in settings.seeds(3))


def run(settings: Settings, seed: int) -> Task:
    rng, rows = np.random.default_rng(seed), 5000 if settings.quick else 525_600
    X, context = wandering(rng, (rows, 5), 0.999), wandering(rng, (rows, 15), 0.999)
    X[:, :2] += 0.5 * context[:, :2]  # operators follow the load
    optimum = rng.uniform(-0.8, 0.8, 5)

    def cost(x: Floats) -> Floats:
        return 0.3 * (np.sqrt(1 + np.square(x - optimum).sum(axis=-1)) - 1)

    weather = np.sin(context[:, :6]).sum(axis=1) + 0.3 * context[:, 0] * context[:, 1]
    y = 50 + cost(X) + weather + 0.5 * wandering(rng, (rows,), 0.99) + rng.normal(0, 0.2, rows)
    optimizer, start = StreamOptimizer(seed=seed, threads=1), time.perf_counter()
    optimizer.tell(X, y, context)
    seconds, best = time.perf_counter() - start, optimizer.recommend(np.zeros(15))
    return {"captured": 1 - cost(best.x) / cost(X).mean(), "seconds": seconds}


def report(settings: Settings, results: pd.DataFrame) -> None:
    print_table("The share of the gain over the logged settings", results.set_index("seed"))
