"""SDDObench under the fresh protocol: tracking error and drift alarms."""

from collections.abc import Iterator

import pandas as pd

from bench.papers import optimizing
from bench.papers.gem_ea_table import tasks as table_tasks
from bench.papers.output import print_table
from bench.papers.runner import Settings, Task


def tasks(settings: Settings) -> Iterator[Task]:
    return table_tasks(settings)


def run(settings: Settings, function: str, drift: str, seed: int, method: str) -> Task:
    return optimizing.scores(optimizing.sddobench(settings, function, drift, seed), "fresh", method)


def report(settings: Settings, results: pd.DataFrame) -> None:
    runs = optimizing.by_name(results)
    errors = optimizing.means(runs, optimizing.INSTANCE, "tracking")
    print_table(f"Tracking error, mean of {runs.seed.nunique()} runs", errors)
    print_table("Over the drifts", optimizing.tracking_table(errors, "function"))
    for method in optimizing.METHODS:
        own = runs[runs.name == method]
        sudden = own[own.drift == "D3"].groupby("function").sum(numeric_only=True)
        steady = own[own.drift == "D1"].groupby("function")
        table = {
            "D3 precision": sudden.detections / sudden.alarms,
            "D3 recall": sudden.detections / sudden.changes,
            "D1 alarms per 100 batches": 100 * steady.alarms.sum() / steady.batches.sum(),
        }
        print_table(f"{method}: alarms within two batches", pd.DataFrame(table), ".3f")
