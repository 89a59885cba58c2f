"""One log of 40,000 rows, told in batches of 50, 1,000 and 10,000."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from bench.papers import optimizing
from bench.papers.output import print_table
from bench.papers.runner import Settings, Task
from gemcore import StreamOptimizer
from gemcore.problems import MovingCones, SDDObench

_PROBLEMS = ("F1", "F4", "F5", "F8", "cones")
_BATCHES = (50, 1000, 10_000)
_JUDGED_EVERY = 10_000
_REGIME_ROWS = {"short": (100, 1000), "long": (1000, 20_000)}
_SEED_OFFSET = 1000  # the seeds before these guided the handling of long calls


def tasks(settings: Settings) -> Iterator[Task]:
    problems = _PROBLEMS[-2:] if settings.quick else _PROBLEMS
    cases = settings.seeds(10), problems, _REGIME_ROWS, optimizing.METHODS, _BATCHES
    for values in itertools.product(*cases):
        yield dict(zip(("seed", "name", "regimes", "method", "batch"), values, strict=True))


def run(settings: Settings, seed: int, name: str, regimes: str, method: str, batch: int) -> Task:
    seed += _SEED_OFFSET
    problem = (
        MovingCones(5, 5, seed=seed, environments=100)
        if name == "cones"
        else SDDObench(name, "D3", seed=seed, environments=100)
    )
    rng, rows = np.random.default_rng(seed), _JUDGED_EVERY * (1 if settings.quick else 4)
    landscapes = list(problem.landscapes())
    regime = np.repeat(
        np.arange(len(landscapes)), rng.integers(*_REGIME_ROWS[regimes], len(landscapes))
    )[:rows]
    X = rng.uniform(-problem.half_width, problem.half_width, (rows, problem.dimension))
    y = np.concatenate([landscapes[number](X[regime == number]) for number in np.unique(regime)])
    y *= rng.normal(1, 0.05, rows)

    optimizer, errors = StreamOptimizer(problem.bounds, method=method, seed=seed, threads=1), []
    for end in range(batch, rows + 1, batch):
        optimizer.tell(X[end - batch : end], y[end - batch : end])
        if end % _JUDGED_EVERY == 0:
            errors.append(landscapes[regime[end - 1]].error(optimizer.recommend().x))
    return {"error": float(np.exp(np.log(errors).mean()))}


def report(settings: Settings, results: pd.DataFrame) -> None:
    errors = results.pivot_table(
        "error", ["regimes", "method", "batch"], "name", optimizing.geometric_mean
    )
    errors["all"] = errors.apply(optimizing.geometric_mean, axis=1)
    print_table(
        f"Error after each 10,000 rows, geometric mean of {results.seed.nunique()} runs", errors
    )
