"""A year of minutes in one call: five slow settings, fifteen of context, and a planted optimum."""

import time
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from bench.logs import wandering
from bench.papers.output import print_table
from bench.papers.runner import Settings, Task
from gemcore import StreamOptimizer
from gemcore.checks import Floats


def tasks(settings: Settings) -> Iterator[Task]:
    return ({"seed": seed} for seed in settings.seeds(3))


def year(
    seed: int, rows: int = 525_600
) -> tuple[Floats, Floats, Floats, Callable[[Floats], Floats]]:
    """The settings, the outcome, the context, and the settings' true cost."""
    rng = np.random.default_rng(seed)
    X, context = wandering(rng, (rows, 5), 0.999), wandering(rng, (rows, 15), 0.999)
    X[:, :2] += 0.5 * context[:, :2]  # operators follow the load
    optimum = rng.uniform(-0.8, 0.8, 5)

    def cost(x: Floats) -> Floats:
        return 0.3 * (np.sqrt(1 + np.square(x - optimum).sum(axis=-1)) - 1)

    weather = np.sin(context[:, :6]).sum(axis=1) + 0.3 * context[:, 0] * context[:, 1]
    y = 50 + cost(X) + weather + 0.5 * wandering(rng, (rows,), 0.99) + rng.normal(0, 0.2, rows)
    return X, y, context, cost


def run(settings: Settings, seed: int) -> Task:
    X, y, context, cost = year(seed, 5000) if settings.quick else year(seed)
    optimizer, start = StreamOptimizer(seed=seed, threads=1), time.perf_counter()
    optimizer.tell(X, y, context)
    seconds, best = time.perf_counter() - start, optimizer.recommend(np.zeros(15))
    return {"captured": 1 - cost(best.x) / cost(X).mean(), "seconds": seconds}


def report(settings: Settings, results: pd.DataFrame) -> None:
    print_table("The share of the gain over the logged settings", results.set_index("seed"))
