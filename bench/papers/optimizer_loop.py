"""Advice that is applied to simulated plants, beside their operators, GP-UCB and BoTorch."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from bench.papers.loop_rivals import BoTorch, GpUcb
from bench.papers.output import print_table
from bench.papers.runner import Settings, Task
from gemcore import StreamOptimizer, problems
from gemcore.evaluate import OptimizerPolicy, Policy, closed_loop

_RIVALS = {"GP-UCB": GpUcb, "BoTorch": BoTorch}
_POLICIES = ("operators", *_RIVALS, "follow", "explore")
_QUICK_ROWS = 200


def tasks(settings: Settings) -> Iterator[Task]:
    plants = [kind.__name__ for kind in problems.PLANTS]
    for values in itertools.product(settings.seeds(3), plants, _POLICIES):
        yield dict(zip(("seed", "plant", "policy"), values, strict=True))


def run(settings: Settings, seed: int, plant: str, policy: str) -> Task:
    process = getattr(problems, plant)(seed)
    if settings.quick:
        process.rows = process.history + _QUICK_ROWS
    score = closed_loop(process, _policy(policy, process, seed))
    return {"regret": score.regret.mean(), "over_limit": score.over_limit.mean()}


def report(settings: Settings, results: pd.DataFrame) -> None:
    means = results.groupby(["plant", "policy"], sort=False).mean()
    regret, over = (means[name].unstack(sort=False) for name in ("regret", "over_limit"))
    # A rival that breaks the limit is not doing the job.
    regret["÷ best rival"] = regret.explore / regret[over <= 0.1].drop(
        columns=["follow", "explore"]
    ).min(axis=1)
    print_table(f"Mean regret of {results.seed.nunique()} runs", regret)
    print_table("Share of rows over a limit", over[over.any(axis=1)])
    print(f"\nGeometric mean of the ratios: {np.exp(np.log(regret['÷ best rival']).mean()):.2f}")


def _policy(name: str, plant: problems.Plant, seed: int) -> Policy | None:
    if name in ("follow", "explore"):
        optimizer = StreamOptimizer(plant.bounds, seed=seed, threads=1)
        return OptimizerPolicy(optimizer, plant, explore=name == "explore")
    return _RIVALS[name](plant, seed) if name in _RIVALS else None
