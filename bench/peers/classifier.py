"""The classifier beside river's forest, LightGBM, scikit-learn's MLP and Vowpal Wabbit's network.

Times are for one row, predicted and then learned, unless the case says otherwise.
"""

import itertools
import os
import tracemalloc
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import vowpalwabbit
from river.forest import ARFClassifier
from sklearn.neural_network import MLPClassifier

from bench.accuracy.boosting import fitted, refitted_probabilities, with_categories
from bench.accuracy.forest import forest_answers
from bench.accuracy.streams import load_stream
from bench.peers.timing import Comparison, seconds_per_call
from gemcore import StreamClassifier
from gemcore.checks import Floats, Ints
from gemcore.integrations import river
from gemcore.problems import DriftingClasses

SIZES = [(3, 2), (8, 2), (30, 2), (100, 2), (1000, 2), (10, 10), (100, 10), (10, 100)]
SEED = 1000
BATCH = 2000  # rows; whole windows, so that a batch bears its share of the work between them
FOREST = "river ARF, 10 trees"

Step = Callable[[Any, Any], object]


def stream(features: int, classes: int, rows: int) -> tuple[Floats, Ints]:
    return DriftingClasses(features, classes, seed=SEED).take(rows)


def per_step(step: Step, pairs: Iterable[tuple[Any, Any]], stretch: int, warm_up: int) -> float:
    """The time of a step, as the median over stretches of so many steps."""
    endless = itertools.cycle(list(pairs))

    def run(count: int) -> None:
        for rows, labels in itertools.islice(endless, count):
            step(rows, labels)

    run(warm_up)
    return seconds_per_call(lambda: run(stretch), budget=0.15) / stretch


def in_batches(X: Any, y: Ints, size: int) -> Iterator[tuple[Any, Ints]]:
    return ((X[start : start + size], y[start : start + size]) for start in range(0, len(y), size))


def river_step(model: Any) -> Step:
    return lambda x, label: (model.predict_one(x), model.learn_one(x, label))


def array_step(model: Any) -> Step:
    return lambda X, y: (model.predict(X), model.partial_fit(X, y))


def batch_time(X: Any, y: Ints, threads: int = 1) -> float:
    model = StreamClassifier(seed=SEED, threads=threads)
    return per_step(model.test_then_train, in_batches(X, y, BATCH), 1, 1) / BATCH


def stream_time(X: Any, y: Any, threads: int = 1, delay: int = 0) -> float:
    """From a new model to the end of the rows. Trees grow in bursts, which a median would hide."""

    def run() -> None:
        StreamClassifier(delay=delay, seed=SEED, threads=threads).test_then_train(X, y)

    return seconds_per_call(run) / len(y)


def mlp_time(X: Floats, y: Ints, batch: int) -> float:
    model = MLPClassifier((20,), solver="sgd", random_state=SEED)
    model.partial_fit(X[:1], y[:1], classes=np.unique(y))
    return per_step(array_step(model), in_batches(X, y, batch), 10, 1) / batch


def wabbit_time(X: Floats, y: Ints, classes: int) -> float:
    """Its `learn` predicts first. Writing the rows as its text is left out of the time."""
    loss = "--loss_function logistic" if classes == 2 else f"--oaa {classes}"
    model = vowpalwabbit.Workspace(f"--nn 20 --quiet {loss}")
    labels = (2 * y - 1 if classes == 2 else y + 1)[:200]
    cells = (" ".join(f"{j}:{value:.5g}" for j, value in enumerate(row)) for row in X[:200])
    lines = [(f"{label} | {row}", None) for label, row in zip(labels, cells, strict=True)]
    return per_step(lambda line, _: model.learn(line), lines, 100, 100)


def at_size(features: int, classes: int) -> Iterator[Comparison]:
    X, y = stream(features, classes, 4 * BATCH)
    frame = pd.DataFrame(X).add_prefix("x")
    dict_rows = list(zip(frame[: 2 * BATCH].to_dict("records"), y.tolist(), strict=False))
    size = f"{features} features, {classes} classes"

    forest = per_step(river_step(ARFClassifier(seed=SEED)), dict_rows, 200, BATCH)
    batch = batch_time(X, y)
    yield Comparison(f"{size}: test_then_train", batch, FOREST, forest)
    whole = stream_time(*stream(features, classes, 20 * BATCH))
    yield Comparison(f"{size}: 40,000 rows from the start", whole, FOREST, forest)
    yield Comparison(f"{size}: data frames", batch_time(frame, y), FOREST, forest)
    model = StreamClassifier(seed=SEED)
    single = per_step(array_step(model), in_batches(X, y, 1), BATCH, BATCH)
    yield Comparison(f"{size}: one array row", single, FOREST, forest)
    served = per_step(
        StreamClassifier(seed=SEED).test_then_train, in_batches(X, y, 1), BATCH, BATCH
    )
    yield Comparison(f"{size}: test_then_train on one row", served, FOREST, forest)
    single_dict = per_step(river_step(river.StreamClassifier(seed=SEED)), dict_rows, BATCH, BATCH)
    yield Comparison(f"{size}: one dict row", single_dict, FOREST, forest)

    case = f"{size}: test_then_train"
    yield Comparison(case, batch, "scikit-learn MLP, batches of 16", mlp_time(X, y, 16))
    yield Comparison(case, batch, "Vowpal Wabbit --nn 20", wabbit_time(X, y, classes))


def paper_window() -> Iterator[Comparison]:
    """A trial trains a network on the window once. scikit-learn's time is 600 times that of one."""
    X, y = stream(8, 2, 10_000)

    def trial() -> None:
        model = MLPClassifier((20,), solver="sgd", batch_size=16, shuffle=False, random_state=SEED)
        model.partial_fit(X[:500], y[:500], classes=[0, 1])

    trials = 600 * seconds_per_call(trial)
    for batch_size in (16, 1):
        model = StreamClassifier(method="dgoa", batch_size=batch_size, seed=SEED, threads=1)
        ours = per_step(model.partial_fit, in_batches(X, y, 500), 1, 1)
        case = f"one 30 × 20 window, batches of {batch_size}"
        yield Comparison(case, ours, "scikit-learn MLP, batches of 16", trials)


def predicting() -> Iterator[Comparison]:
    for features in (8, 100):
        X, y = stream(features, 2, 4 * BATCH)
        boosted = fitted(X, y, SEED)
        models = StreamClassifier(seed=SEED, threads=1), MLPClassifier((20,), random_state=SEED)
        models[0].partial_fit(X, y)
        models[1].partial_fit(X, y, classes=[0, 1])
        for asked in (X[:1], X):
            ours, peer = (
                seconds_per_call(partial(model.predict, asked)) / len(asked) for model in models
            )
            case = f"{features} features: predict alone, {len(asked):,} at a time"
            yield Comparison(case, ours, "scikit-learn MLP", peer)
            peer = seconds_per_call(partial(boosted.predict, asked)) / len(asked)
            yield Comparison(case, ours, "LightGBM", peer)


def real_streams() -> Iterator[Comparison]:
    """They need GEMCORE_DATA to name the studies' folder."""
    if "GEMCORE_DATA" not in os.environ:
        return
    for name in ("Electricity", "adult", "occupancy"):
        X, y = load_stream(name, Path(os.environ["GEMCORE_DATA"]), SEED)
        ours = stream_time(X, y)
        if name == "Electricity":
            forest = seconds_per_call(partial(forest_answers, X, y, 1, SEED)) / len(y)
            yield Comparison(name, ours, FOREST, forest)
        refits = seconds_per_call(partial(refitted_probabilities, X, y, 0, SEED)) / len(y)
        yield Comparison(name, ours, "LightGBM, refitted", refits)
        yield Comparison(
            f"{name}, late", stream_time(X, y, delay=500), "LightGBM, refitted", refits
        )
        model, table = StreamClassifier(seed=SEED, threads=1).partial_fit(X, y), with_categories(X)
        calls = partial(model.predict, X), partial(fitted(table, y, SEED).predict, table)
        ours, peer = (seconds_per_call(call) / len(y) for call in calls)
        yield Comparison(f"{name}: predict alone", ours, "LightGBM", peer)


def threads() -> Iterator[Comparison]:
    for features, classes in ((3, 2), (1000, 10)):
        X, y = stream(features, classes, 4 * BATCH)
        case = f"{features} features, {classes} classes: two threads"
        yield Comparison(case, batch_time(X, y, threads=2), "one thread", batch_time(X, y))
        models = [StreamClassifier(seed=SEED, threads=count).partial_fit(X, y) for count in (2, 1)]
        two, one = (seconds_per_call(partial(model.predict, X)) / len(y) for model in models)
        yield Comparison(f"{case}, predict alone", two, "one thread", one)
    X, y = stream(100, 10, 2000)
    two, one = (
        per_step(
            StreamClassifier(method="dgoa", seed=SEED, threads=count).partial_fit,
            in_batches(X, y, 500),
            1,
            1,
        )
        for count in (2, 1)
    )
    yield Comparison("one 30 × 20 window, 100 features: two threads", two, "one thread", one)


def growth(case: str, batches: list[tuple[Floats, Ints]]) -> Comparison:
    """The first tenth of a million rows, against them all."""

    def run(tenths: int) -> None:
        model = StreamClassifier(seed=SEED)
        for X, y in batches[: tenths * len(batches) // 10]:
            model.test_then_train(X, y)

    def peak(tenths: int) -> str:
        tracemalloc.start()
        run(tenths)
        _, size = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return f"peak {size / 1e6:.1f} MB"

    short, long = (seconds_per_call(partial(run, tenths), budget=1) for tenths in (1, 10))
    return Comparison(f"100,000 {case} ({peak(1)})", short, f"1,000,000 ({peak(10)})", long)


def comparisons() -> Iterator[Comparison]:
    for size in SIZES:
        yield from at_size(*size)
    yield from predicting()
    yield from real_streams()
    yield from paper_window()
    yield from threads()
    batches = list(DriftingClasses(8, 2, seed=SEED).batches(1_000_000, 10_000))
    yield growth("rows that then come round again", 10 * batches[:10])
    yield growth("fresh rows", batches)
