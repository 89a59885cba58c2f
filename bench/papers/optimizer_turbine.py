"""The gas turbine log: next-batch error against river's forest, and support for each answer."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from bench.papers.optimizing import METHODS
from bench.papers.output import print_table
from bench.papers.runner import Settings, Task
from gemcore import StreamOptimizer
from gemcore.checks import Floats

_SETTINGS, _CONTEXT = ["TIT", "TAT", "CDP"], ["AT", "AP", "AH", "AFDP", "TEY"]
_BATCH = 50


def tasks(settings: Settings) -> Iterator[Task]:
    for method in (*METHODS, "river ARF", "last batch's mean"):
        seeds = settings.seeds(3)
        yield from ({"method": method, "seed": seed} for seed in seeds)


def run(settings: Settings, method: str, seed: int) -> Task:
    log = pd.read_csv(settings.data_file("gas_turbine.csv"), nrows=500 if settings.quick else None)
    batches = [log[first : first + _BATCH] for first in range(0, len(log), _BATCH)]
    extras: Task = {}
    if method in METHODS:
        predicted, extras = _follow(log, batches, method, seed)
    elif method == "river ARF":
        predicted = _forest(batches, seed)
    else:
        predicted = np.repeat([batch.NOX.mean() for batch in batches], _BATCH)[: len(log) - _BATCH]
    errors = predicted - log.NOX.to_numpy()[_BATCH:]
    return {"MAE": np.abs(errors).mean(), "RMSE": np.sqrt(np.mean(errors**2)), **extras}


def report(settings: Settings, results: pd.DataFrame) -> None:
    table = results.drop(columns="seed").groupby("method", sort=False).mean()
    print_table(f"NOX in the next batch, mean of {results.seed.nunique()} runs", table, ".4g")


def _follow(
    log: pd.DataFrame, batches: list[pd.DataFrame], method: str, seed: int
) -> tuple[Floats, Task]:
    optimizer = StreamOptimizer(method=method, seed=seed, threads=1)
    predictions, answers, alarms = [], [], 0
    for batch in batches:
        X, context = batch[_SETTINGS], batch[_CONTEXT]
        if optimizer.rows_seen:
            predictions.append(optimizer.predict(X, context, return_std=True))
        alarms += optimizer.tell(X, batch.NOX, context).drifted
        answers.append([*optimizer.recommend().x, *context.iloc[-1]])
    predicted, std = np.hstack(predictions)
    rows, points = log[_SETTINGS + _CONTEXT].to_numpy(), np.array(answers)
    return predicted, {
        "in 90% intervals": np.mean(np.abs(predicted - log.NOX[_BATCH:]) <= 1.645 * std),
        "alarms": alarms,
        "near a row": _share_near(rows, points),
        "near in settings alone": _share_near(
            rows[:, : len(_SETTINGS)], points[:, : len(_SETTINGS)]
        ),
    }


def _share_near(rows: Floats, points: Floats) -> float:
    """The share of points as near to a row as 99% of the rows are, in standardised columns."""
    spread = rows.std(axis=0)
    tree = KDTree(rows / spread)
    usual = np.quantile(tree.query(rows / spread, 2)[0][:, 1], 0.99)
    return float(np.mean(tree.query(points / spread)[0] <= usual))


def _forest(batches: list[pd.DataFrame], seed: int) -> Floats:
    from river.forest import ARFRegressor

    forest, predicted = ARFRegressor(seed=seed), []
    for batch in batches:
        rows = batch[_SETTINGS + _CONTEXT].to_dict("records")
        predicted += [forest.predict_one(row) for row in rows]
        for row, y in zip(rows, batch.NOX, strict=True):
            forest.learn_one(row, y)
    return np.array(predicted[_BATCH:])
