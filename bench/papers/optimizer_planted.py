"""A known effect planted in real logs: how much of it the advice captures, and how honestly."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from bench.papers.output import print_table
from bench.papers.runner import Settings, Task
from gemcore import StreamOptimizer
from gemcore.checks import Floats

_BATCH, _WARM_UP = 50, 500
_DEAD_TIME, _TIME_CONSTANT = 3, 4
# The size of the effect, as a share of the outcome's standard deviation.
_CASES = {"placebo": 0.0, "small": 0.1, "steady": 0.3, "moved": 0.3, "lagged": 0.3}


def tasks(settings: Settings) -> Iterator[Task]:
    for values in itertools.product(settings.seeds(5), ("turbine", "chiller"), _CASES):
        yield dict(zip(("seed", "log", "case"), values, strict=True))


def run(settings: Settings, seed: int, log: str, case: str) -> Task:
    columns, context, y = _read(settings, log)
    rng, rows = np.random.default_rng(seed), len(y)
    # Rolling real columns in time cuts their link to the outcome, and keeps how they move.
    X = np.roll(columns, int(rows * rng.uniform(0.3, 0.7)), axis=0)
    X = ((X - np.median(X, axis=0)) / X.std(axis=0)).clip(-2.5, 2.5)
    low, high = np.quantile(X, [0.2, 0.8], axis=0)
    is_high = np.tile(rng.integers(2, size=X.shape[1]) == 1, (rows, 1))
    is_high[rows // 2 :] ^= case == "moved"
    optima = np.where(is_high, high, low)
    scale = _CASES[case] * y.std() / _bowl(X - optima).std()
    effect = scale * _bowl(X - optima)
    y = y + (_lagged(effect) if case == "lagged" else effect)

    optimizer, scores = StreamOptimizer(seed=seed, threads=1), []
    for end in range(_BATCH, rows + 1, _BATCH):
        batch = slice(end - _BATCH, end)
        optimizer.tell(X[batch], y[batch], context[batch])
        if end > _WARM_UP:
            best = optimizer.recommend()
            gain = effect[end - 1] - scale * _bowl(best.x - optima[end - 1])
            is_covered = best.gain_interval[0] <= gain <= best.gain_interval[1]
            scores.append((gain, effect[end - 1], best.verdict == "move", is_covered))
    return dict(zip(("gain", "possible", "move", "covered"), np.mean(scores, axis=0), strict=True))


def report(settings: Settings, results: pd.DataFrame) -> None:
    means = results.groupby(["log", "case"], sort=False).mean()
    table = means[["move", "covered"]].assign(captured=means.gain / means.possible)
    print_table(f"Mean of {results.seed.nunique()} runs", table, ".2f")


def _read(settings: Settings, log: str) -> tuple[Floats, Floats, Floats]:
    """The columns that become settings, the context and the outcome."""
    if log == "turbine":
        table = pd.read_csv(settings.data_file("gas_turbine.csv"), nrows=12_000)
        parts = table[["TIT", "AFDP", "AP"]], table[["AT", "AH", "TEY"]], table.NOX
    else:
        table = pd.read_csv(settings.data_file("chiller.csv")).iloc[:, 1:].dropna()
        parts = table.iloc[:, [0, 1, 8]], table.iloc[:, [2, 4, 6]], table.iloc[:, 3]
    columns, context, y = (
        part.to_numpy(float)[: 800 if settings.quick else None] for part in parts
    )
    return columns, context, y


def _bowl(offsets: Floats) -> Floats:
    return np.sqrt(1 + np.square(offsets).sum(axis=-1)) - 1


def _lagged(effect: Floats) -> Floats:
    late, kept = np.pad(effect, (_DEAD_TIME, 0), "edge")[:-_DEAD_TIME], np.exp(-1 / _TIME_CONSTANT)
    return lfilter([1 - kept], [1, -kept], late, zi=[kept * late[0]])[0]
