"""Moving cones under the fresh protocol, in 2 to 30 dimensions."""

import itertools
from collections.abc import Iterator

import pandas as pd

from bench.papers import optimizing
from bench.papers.output import print_table
from bench.papers.runner import Settings, Task
from gemcore.problems import MovingCones

_SHAPES = {"1 cone": (1, False), "5 cones": (5, False), "5 rugged cones": (5, True)}


def tasks(settings: Settings) -> Iterator[Task]:
    methods = (*optimizing.METHODS, "controls")
    for values in itertools.product(settings.seeds(10), _SHAPES, (2, 5, 10, 30), methods):
        yield dict(zip(("seed", "shape", "dimension", "method"), values, strict=True))


def run(settings: Settings, seed: int, shape: str, dimension: int, method: str) -> Task:
    problem = MovingCones(dimension, *_SHAPES[shape], seed, 2 if settings.quick else 30)
    return optimizing.scores(problem, "fresh", method)


def report(settings: Settings, results: pd.DataFrame) -> None:
    runs = optimizing.by_name(results)
    errors = optimizing.means(runs, ["dimension", "shape"], "tracking")
    print_table(f"Tracking error, mean of {runs.seed.nunique()} runs", errors)
    print_table("Over the shapes", optimizing.tracking_table(errors, "dimension"))
