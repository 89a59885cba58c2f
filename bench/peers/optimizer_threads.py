"""The optimiser with threads, and beside other work, against one thread alone."""

import itertools
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

from bench.peers.optimizer import stream
from bench.peers.timing import Comparison, seconds_per_call
from gemcore import GemParameters, StreamOptimizer


def _follow(threads: int | None, method: str = "auto", batches: int = 100) -> float:
    optimizer = StreamOptimizer([(-5, 5)] * 10, method=method, seed=0, threads=threads)
    start = time.perf_counter()
    for X, y in itertools.islice(stream(10, 50), batches):
        optimizer.tell(X, y)
        optimizer.recommend()
    return time.perf_counter() - start


def _large_work(threads: int) -> dict[str, Callable[[], object]]:
    parameters = GemParameters(population=6000, anchors=5)
    paper = StreamOptimizer(method="gem-ea", seed=0, threads=threads, parameters=parameters)
    default = StreamOptimizer(seed=0, threads=threads)
    for optimizer in (paper, default):
        optimizer.tell(*next(stream(30, 1000)))
    points = next(stream(30, 100_000))[0]
    return {
        "`predict`, 100,000 rows": lambda: default.predict(points),
        "`predict` with `std`, 10,000 rows": lambda: default.predict(
            points[:10_000], return_std=True
        ),
        "island search, population 6,000": paper.recommend,
    }


def comparisons() -> Iterator[Comparison]:
    for (case, two), one in zip(_large_work(2).items(), _large_work(1).values(), strict=True):
        yield Comparison(
            f"{case}, 2 threads", seconds_per_call(two), "1 thread", seconds_per_call(one)
        )
    for method in ("gem-ea", "auto"):
        two, alone = (min(_follow(threads, method) for _ in range(3)) for threads in (2, 1))
        yield Comparison(f"`{method}`, 100 batches of 50, 2 threads", two, "1 thread", alone)
    with ProcessPoolExecutor(2, get_context("spawn")) as processes:
        together = min(max(processes.map(_follow, [None, None])) for _ in range(3))
    yield Comparison("the same, in each of 2 processes at once", together, "1 thread", alone)
    with ThreadPoolExecutor(2) as pool:
        both = seconds_per_call(lambda: list(pool.map(_follow, [1, 1])))
    yield Comparison("2 models on 2 Python threads", both, "one after the other", 2 * alone)
