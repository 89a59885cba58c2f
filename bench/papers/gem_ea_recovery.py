"""GeM-EA's Figure 2: the error of each generation in the last ten environments of F4 under D4."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bench.papers import optimizing
from bench.papers.output import plot, print_table
from bench.papers.runner import Settings, Task

_BATCHES = 4  # in an environment


def tasks(settings: Settings) -> Iterator[Task]:
    for method in optimizing.METHODS:
        yield from ({"method": method, "seed": seed} for seed in settings.seeds(10))


def run(settings: Settings, method: str, seed: int) -> Task:
    problem = optimizing.sddobench(settings, "F4", "D4", seed)
    return {
        "errors": optimizing.follow(problem, "published", method).by_generation[-10 * _BATCHES :]
    }


def report(settings: Settings, results: pd.DataFrame) -> None:
    table = {}
    with plot(settings, "gem-ea-recovery", (7, 2.8)) as axes:
        for method, runs in results.groupby("method"):
            errors = np.mean(list(runs.errors), axis=0)
            axes.semilogy(
                np.arange(errors.size) / errors[:_BATCHES].size, errors.ravel(), label=method, lw=1
            )
            first, last = (
                errors[::_BATCHES].mean(axis=0),
                errors[_BATCHES - 1 :: _BATCHES].mean(axis=0),
            )
            table[method] = {
                "generation 1": first[0],
                "generation 10": first[9],
                "generation 50": first[-1],
                "after the last batch": last[-1],
            }
        axes.set(xlabel="environment (4 batches of 50 generations each)", ylabel="error")
        axes.set_ylim(0.01, 200)  # an exact fit would stretch the scale down to rounding error
        axes.legend(ncols=2)
    print_table("Error in the first batch after a change", pd.DataFrame(table).T)
