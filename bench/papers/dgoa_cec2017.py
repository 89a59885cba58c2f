"""DGOA experiment 8: CEC 2017 in 30 dimensions, against L-SHADE and SciPy."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

from bench.papers.minimizers import ERROR_FLOOR, FUNCTIONS, final_error
from bench.papers.output import plot, print_table
from bench.papers.runner import Settings, Task

RUNS = {"auto": 5, "l-shade": 5, "scipy": 5, "goa": 3, "dgoa": 3}
COMPETITION = "cec2017_30d_mean_errors.csv"


def tasks(settings: Settings) -> Iterator[Task]:
    functions, budget = ([1, 5, 12, 21], 9_000) if settings.quick else (FUNCTIONS, 300_000)
    for method, runs in RUNS.items():
        for seed in settings.seeds(runs):
            for function in functions:
                yield {"method": method, "function": function, "budget": budget, "seed": seed}


def run(settings: Settings, method: str, function: int, budget: int, seed: int) -> Task:
    return {"error": final_error(method, function, 30, budget, seed)}


def report(settings: Settings, results: pd.DataFrame) -> None:
    errors = results.pivot_table("error", "function", "method", sort=False)
    runs = results.groupby("method", sort=False).seed.nunique().to_dict()
    print_table(f"Mean error; runs: {runs}", errors)
    compared = errors
    if settings.data is not None and not settings.quick:
        entries = pd.read_csv(settings.data_file(COMPETITION), index_col="function")
        entries = entries.loc[errors.index].clip(lower=ERROR_FLOOR)
        compared = errors.join(entries.add_suffix(" (quoted)"))
    summary = pd.DataFrame(
        {
            "mean error": compared.mean(),
            "geometric mean": compared.apply(stats.gmean),
            "average rank": compared.rank(axis=1).mean(),
            "functions where auto is lower": compared.gt(errors["auto"], axis=0).sum(),
            "Wilcoxon p against dgoa": compared.drop(columns="dgoa").apply(
                lambda column: stats.wilcoxon(np.log(column / errors["dgoa"])).pvalue
            ),
        }
    )
    print_table("Over all functions", summary.sort_values("average rank").rename_axis("method"))
    with plot(settings, "dgoa-cec2017", (7.5, 3)) as axes:
        for method, marker in zip(errors, "o+sv^", strict=False):
            axes.semilogy(errors[method], marker, label=method, markersize=5, fillstyle="none")
        axes.axhline(8.6e-3, color="grey", linestyle=":", label="claimed for DGOA")
        axes.set(xlabel="CEC 2017 function", ylabel="mean error")
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
