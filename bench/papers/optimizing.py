"""What the optimiser's studies share."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bench.papers.runner import Settings, Task
from bench.papers.table_1 import PUBLISHED
from gemcore import StreamOptimizer
from gemcore.evaluate import Track, paper_ratio, track, track_controls
from gemcore.optimize.parameters import method_named
from gemcore.problems import DriftingProblem, SDDObench

METHODS = ("auto", "gem-ea")
CONTROLS = ("centre", "best row", "elite mean")
INSTANCE = ["function", "drift"]


def sddobench_tasks(
    settings: Settings, runs: int, drifts: tuple[str, ...] = SDDObench.DRIFTS
) -> Iterator[Task]:
    functions = ("F1", "F4", "F8") if settings.quick else SDDObench.FUNCTIONS
    for seed, function, drift in itertools.product(settings.seeds(runs), functions, drifts):
        yield {"function": function, "drift": drift, "seed": seed}


def sddobench(
    settings: Settings, function: str, drift: str, seed: int, environments: int = 60
) -> SDDObench:
    return SDDObench(function, drift, seed=seed, environments=3 if settings.quick else environments)


def follow(problem: DriftingProblem, protocol: str, method: str, **parameters: Any) -> Track:
    optimizer = StreamOptimizer(
        problem.bounds,
        method=method,
        seed=problem.seed,
        threads=1,
        parameters=replace(method_named(method).parameters, **parameters),
    )
    return track(optimizer, problem.batches(protocol, problem.seed))


def scores(problem: DriftingProblem, protocol: str, method: str) -> Task:
    """The scores of a method or, for "controls", of each control."""
    if method == "controls":
        tracks = track_controls(problem, problem.batches(protocol, problem.seed))
    else:
        tracks = {method: follow(problem, protocol, method)}
    return {
        "scores": [
            {
                "name": name,
                "offline": run.offline_error,
                "online": run.online_error,
                "tracking": run.tracking_error,
                "batches": len(run.errors),
                "changes": int(run.changed.sum()),
                "alarms": int(run.alarms.sum()),
                "detections": run.detections(),
            }
            for name, run in tracks.items()
        ]
    }


def by_name(results: pd.DataFrame) -> pd.DataFrame:
    """A row for each run of each method and control."""
    runs = results.explode("scores", ignore_index=True)
    return runs.drop(columns="scores").join(pd.DataFrame(list(runs.scores)))


def means(runs: pd.DataFrame, index: list[str], score: str) -> pd.DataFrame:
    table = runs.pivot_table(score, index, "name")
    return table[[name for name in (*METHODS, *CONTROLS) if name in table]]


def geometric_mean(values: pd.Series) -> float:
    return float(np.exp(np.log(values).mean()))


def ratio_to_paper(errors: pd.Series) -> float:
    """The paper ratio of mean errors that are indexed by instance."""
    return paper_ratio(errors, PUBLISHED["GeM-EA"].loc[errors.index])


def tracking_table(errors: pd.DataFrame, level: str) -> pd.DataFrame:
    """Mean errors by `level`, with geometric means of the default's ratios and the worst ratio."""
    better = errors[["gem-ea", "elite mean"]].min(axis=1)
    ratios = pd.DataFrame(
        {"÷ gem-ea": errors.auto / errors["gem-ea"], "÷ better": errors.auto / better}
    )
    groups = ratios.groupby(level)
    summary = groups.agg(geometric_mean).assign(worst=groups["÷ better"].max())
    summary.loc["all"] = [*ratios.agg(geometric_mean), summary.worst.max()]
    return errors.groupby(level).mean().reindex(summary.index).join(summary)
