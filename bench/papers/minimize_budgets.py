"""Not from a paper: `minimize` on small budgets, with and without its parts, beside its peers."""

from collections.abc import Iterator

import pandas as pd
from scipy import stats

from bench.papers.minimizers import FUNCTIONS, MINIMIZERS, final_error
from bench.papers.output import print_table
from bench.papers.runner import Settings, Task

CASES = [(2, 300), (10, 1000), (10, 10_000), (30, 10_000)]  # dimension and budget
METHODS = [name for name in MINIMIZERS if name not in ("scipy", "l-shade")]


def tasks(settings: Settings) -> Iterator[Task]:
    for dimension, budget in CASES[:1] if settings.quick else CASES:
        for method in METHODS:
            for seed in settings.seeds(3):
                yield {"method": method, "dimension": dimension, "budget": budget, "seed": seed}


def run(settings: Settings, method: str, dimension: int, budget: int, seed: int) -> Task:
    # The hybrid functions, and the compositions made of them, need more than two dimensions.
    functions = [f for f in FUNCTIONS if dimension > 2 or f <= 10 or 23 <= f <= 28]
    errors = [final_error(method, function, dimension, budget, seed) for function in functions]
    return {"error": stats.gmean(errors)}


def report(settings: Settings, results: pd.DataFrame) -> None:
    results["case"] = [f"d = {run.dimension}, {run.budget:,}" for run in results.itertuples()]
    table = results.pivot_table("error", "method", "case", stats.gmean, sort=False)
    print_table("Geometric mean of the errors on CEC 2017, by dimension and budget", table, ".4g")
