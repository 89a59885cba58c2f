"""The regressor through each interface, against river's adaptive random forest."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from bench.logs import wandering
from bench.peers.timing import Comparison, seconds_per_call
from bench.regressor.rivals import forest_answers
from gemcore import StreamRegressor
from gemcore.integrations import river

_ROWS = 12_000


def comparisons() -> Iterator[Comparison]:
    for width in (3, 10, 50):
        yield from _interfaces(width)
    yield _with_threads()


def _with_threads() -> Comparison:
    X = wandering(np.random.default_rng(1000), (200_000, 10), 0.9)
    y = np.sin(X[:_ROWS, 0]) + X[:_ROWS, 1] * X[:_ROWS, 2]
    models = (StreamRegressor(seed=0, threads=count).partial_fit(X[:_ROWS], y) for count in (2, 1))
    two, one = (seconds_per_call(partial(model.predict, X), 1) for model in models)
    return Comparison("`predict`, 200,000 rows, 2 threads", two, "1 thread", one)


def _interfaces(width: int) -> Iterator[Comparison]:
    rng = np.random.default_rng(1000)
    X = wandering(rng, (_ROWS, width), 0.9)
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + 0.3 * wandering(rng, (_ROWS,), 0.9)
    frame = pd.DataFrame(X).add_prefix("x")
    pairs = list(zip(frame.to_dict("records"), y.tolist(), strict=True))

    def as_river() -> None:
        model = river.StreamRegressor(seed=0)
        for row, outcome in pairs:
            model.predict_one(row)
            model.learn_one(row, outcome)

    def singly() -> None:
        model = StreamRegressor(seed=0)
        for row, outcome in pairs:
            model.test_then_train(row, outcome)

    def by_id() -> None:
        model = StreamRegressor(seed=0)
        for key, (row, outcome) in enumerate(pairs):
            model.remember(row, key)
            model.label(key, outcome)

    cases = {
        "an array": lambda: StreamRegressor(seed=0).test_then_train(X, y),
        "a frame": lambda: StreamRegressor(seed=0).test_then_train(frame, y),
        "`test_then_train` on each dict": singly,
        "`predict_one` and `learn_one`": as_river,
        "`remember` and `label` on each dict": by_id,
    }
    theirs = forest_answers(frame, y, 0, 0)[1] / _ROWS
    for name, work in cases.items():
        ours = seconds_per_call(work) / _ROWS
        yield Comparison(f"{width} inputs, {name}; a row", ours, "`ARFRegressor`", theirs)
