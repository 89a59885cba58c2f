"""Which parts earn their place, and the sensitivity to P and τ, on one period of D5."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from bench.papers import optimizing
from bench.papers.output import print_table
from bench.papers.runner import Settings, Task

_PARTS: dict[str, dict[str, Any]] = {
    "whole": {},
    "no meta-learning": {"meta_learning": False},
    "no residual": {"residual": False},
    "no replay": {"replay": False},
}
_VARIANTS = {
    "gem-ea": _PARTS
    | {f"P = {p}": {"anchors": p} for p in (1, 2, 8)}
    | {f"τ = {tau}": {"migration_interval": tau} for tau in (1, 5, 25)},
    "auto": {
        "whole": {},
        "with meta-learning": {"meta_learning": True},
        "no residual": {"residual": False},
        "with replay": {"replay": True, "population": 300},
        "four times the generations": {"generations": 200},
    },
}


def tasks(settings: Settings) -> Iterator[Task]:
    for method, variants in _VARIANTS.items():
        for task in optimizing.sddobench_tasks(settings, 2 if method == "auto" else 5, ("D5",)):
            yield from (task | {"method": method, "variant": variant} for variant in variants)


def run(
    settings: Settings, function: str, drift: str, seed: int, method: str, variant: str
) -> Task:
    problem = optimizing.sddobench(settings, function, drift, seed, environments=20)
    track = optimizing.follow(problem, "published", method, **_VARIANTS[method][variant])
    return {
        "offline": track.offline_error,
        "tracking": track.tracking_error,
        "online": track.online_error,
    }


def report(settings: Settings, results: pd.DataFrame) -> None:
    for method, runs in results.groupby("method"):
        columns = {}
        for score in ("offline", "tracking", "online"):
            errors = runs.pivot_table(score, ["function", "seed"], "variant", sort=False)
            logs = np.log(errors.div(errors.pop("whole"), axis=0))
            columns[score] = np.exp(logs.mean())
            columns[f"{score} p"] = logs.apply(lambda log: stats.ttest_1samp(log, 0).pvalue)
        title = f"{method}: error over that of the whole method (geometric mean; paired t-test)"
        print_table(title, pd.DataFrame(columns), ".3f")
