"""DGOA experiment 3: accuracy, time and memory as a drifting stream grows to 10 million rows."""

import pickle
import time
from collections.abc import Iterator

import pandas as pd

from bench.papers.classifying import classifier
from bench.papers.output import print_table
from bench.papers.runner import Settings, Task
from gemcore.problems import DriftingClasses

BATCH = 10_000
ROWS = 10**7


def tasks(settings: Settings) -> Iterator[Task]:
    for seed in settings.seeds(1):
        for method in ("auto", "dgoa"):
            yield {"method": method, "rows": ROWS // 1000 if settings.quick else ROWS, "seed": seed}


def run(settings: Settings, method: str, rows: int, seed: int) -> Task:
    import psutil

    model, process = classifier(method, seed), psutil.Process()
    right, seconds, peak, marks = 0, 0.0, 0, []
    for X, y in DriftingClasses(features=6, seed=seed).batches(rows, BATCH):
        start = time.process_time()
        right += (model.test_then_train(X, y) == y).sum()
        seconds += time.process_time() - start
        peak = max(peak, process.memory_info().rss)
        if model.rows_seen == BATCH * 10 ** len(marks):
            marks.append(
                {
                    "rows": f"{model.rows_seen:,}",
                    "accuracy": 100 * right / model.rows_seen,
                    "µs for a row": 1e6 * seconds / model.rows_seen,
                    "process, MB": peak / 1e6,
                    "model, MB": len(pickle.dumps(model)) / 1e6,
                }
            )
    return {"marks": marks}


def report(settings: Settings, results: pd.DataFrame) -> None:
    marks = [mark | {"method": run.method} for run in results.itertuples() for mark in run.marks]
    table = pd.DataFrame(marks).groupby(["method", "rows"], sort=False).mean()
    print_table("By row, with an abrupt drift every 5,000 rows", table, ".2f")
